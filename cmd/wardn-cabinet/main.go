// Command wardn-cabinet is the program that runs on a door controller.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"wardn/hardware/cabinet"
	"wardn/hardware/store"
)

const enrolTimeout = time.Minute

// version is set by the linker.
var version = "dev"

type options struct {
	Data    string           `default:"/var/lib/wardn-cabinet" env:"WARDN_CABINET_DATA" placeholder:"DIR" help:"Folder of the cabinet's identity, rights and events (default: ${default})."`
	Version kong.VersionFlag `help:"Print the version."`

	Enrol enrolCommand `cmd:"" help:"Join a server with a one-time token."`
	Run   runCommand   `cmd:"" help:"Run the cabinet until it is stopped."`
}

type enrolCommand struct {
	Server string `required:"" env:"WARDN_CABINET_SERVER" placeholder:"URL" help:"Address of the wardn server."`
	Token  string `required:"" env:"WARDN_CABINET_TOKEN" help:"Enrolment token of this cabinet."`
	Wipe   bool   `env:"WARDN_CABINET_WIPE" help:"Erase the rights and the undelivered events of the cabinet that this board was before."`
}

func (e *enrolCommand) Run(ctx context.Context, opts *options) error {
	ctx, cancel := context.WithTimeout(ctx, enrolTimeout)
	defer cancel()
	id, err := cabinet.Enrol(ctx, opts.Data, e.Server, e.Token, e.Wipe)
	if errors.Is(err, store.ErrOtherCabinet) {
		return fmt.Errorf("%w; to erase its rights and undelivered events, repeat this command with --wipe", err)
	}
	if err == nil {
		fmt.Printf("Enrolled as cabinet %s. Start it with: wardn-cabinet run --data %s\n", id.Cabinet, opts.Data)
	}
	return err
}

type runCommand struct {
	LogLevel slog.Level `default:"info" env:"WARDN_CABINET_LOG_LEVEL" help:"Level to start at: debug, info, warn or error."`
}

func (r *runCommand) Run(ctx context.Context, opts *options) error {
	// The cabinet applies the level itself, so that a command can change it.
	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelDebug}))
	for {
		c, err := cabinet.Open(cabinet.Config{Dir: opts.Data, Board: cabinet.Board{Firmware: version}, Log: log, LogLevel: r.LogLevel})
		if errors.Is(err, store.ErrNotEnrolled) {
			return fmt.Errorf("%w; first run: wardn-cabinet enrol --data %s --server URL --token TOKEN", err, opts.Data)
		}
		if err != nil {
			return err
		}
		end := c.Run(ctx)
		if err := c.Close(); err != nil {
			log.Error("store not closed cleanly", "err", err)
		}
		if end == cabinet.EndStop {
			return nil
		}
	}
}

func settings(ctx context.Context) []kong.Option {
	return []kong.Option{
		kong.Name("wardn-cabinet"), kong.Description("The program of a wardn door controller."),
		kong.Vars{"version": version}, kong.BindTo(ctx, (*context.Context)(nil)),
	}
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var opts options
	command := kong.Parse(&opts, settings(ctx)...)
	command.FatalIfErrorf(command.Run(&opts))
}
