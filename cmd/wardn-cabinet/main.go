// Command wardn-cabinet is the program that runs on a door controller, and the
// installer's tools for it. docs/installer.md is its guide.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"wardn/cmd/internal/cli"
	"wardn/hardware/cabinet"
	"wardn/hardware/store"
	"wardn/transport/client"
)

const enrolTimeout = time.Minute

type options struct {
	Data string `default:"/var/lib/wardn-cabinet" env:"WARDN_CABINET_DATA" placeholder:"DIR" help:"Folder of the cabinet's identity, rights and events (default: ${default})."`

	Enrol        enrolCommand        `cmd:"" help:"Join a server with a one-time token." example:"enrol --server https://wardn.example --token wenr_SECRET.PIN"`
	Run          runCommand          `cmd:"" help:"Run the cabinet until it is stopped." example:"run --log-level debug"`
	Status       statusCommand       `cmd:"" help:"Show the cabinet's link, doors and readers." example:"status"`
	Doctor       doctorCommand       `cmd:"" help:"Try each hop to the server, and name the one that fails." example:"doctor --server https://wardn.example"`
	Scan         scanCommand         `cmd:"" help:"List the OSDP readers on a serial port. Stop the cabinet first." example:"scan /dev/ttyUSB0 --baud 9600,115200"`
	InstallKey   installKeyCommand   `cmd:"" help:"Give an OSDP reader in install mode the key that the wiring holds for it. Stop the cabinet first." example:"install-key 0e000000-0000-4000-8000-000000000001"`
	TestWiring   testWiringCommand   `cmd:"" help:"Show what each reader and input senses, and pulse relays. Stop the cabinet first." example:"test-wiring --pulse 0d000000-0000-4000-8000-000000000001"`
	FirmwareKey  firmwareKeyCommand  `cmd:"" help:"Make a publisher's key for signing firmware." example:"firmware-key publisher.key"`
	SignFirmware signFirmwareCommand `cmd:"" help:"Sign a firmware release with a publisher's key." example:"sign-firmware --key publisher.key 1.1.0 ./wardn-cabinet"`
	cli.Common

	out io.Writer
}

func (o *options) printf(format string, args ...any) { fmt.Fprintf(o.out, format+"\n", args...) }

// inspect is [cabinet.Inspect] with advice.
func (o *options) inspect() (cabinet.Report, error) {
	report, err := cabinet.Inspect(o.Data)
	return report, o.advise(err)
}

func (o *options) advise(err error) error {
	switch {
	case errors.Is(err, store.ErrNotEnrolled):
		return fmt.Errorf("%w; first run: wardn-cabinet enrol --data %s --server URL --token TOKEN", err, o.Data)
	case errors.Is(err, store.ErrOtherCabinet):
		return fmt.Errorf("%w; to erase its rights and undelivered events, repeat this command with --wipe", err)
	case errors.Is(err, store.ErrInUse):
		return fmt.Errorf("%w; %s", err, stopFirst)
	}
	return err
}

const stopFirst = "first run: systemctl stop wardn-cabinet"

type routeFlag struct {
	Route string `default:"auto" enum:"auto,direct,tunnel" env:"WARDN_CABINET_ROUTE" help:"How to reach the broker: direct to its port, through a tunnel at the server's URL, or auto, which tries both, and behind HTTPS_PROXY only the tunnel."`
}

func (f routeFlag) route() client.Route {
	if f.Route == "auto" {
		return client.RouteAuto
	}
	return client.Route(f.Route)
}

type enrolCommand struct {
	Server         string       `required:"" env:"WARDN_CABINET_SERVER" placeholder:"URL" help:"Address of the wardn server."`
	Token          string       `required:"" env:"WARDN_CABINET_TOKEN" help:"Enrolment token of this cabinet."`
	Wipe           bool         `env:"WARDN_CABINET_WIPE" help:"Erase the rights and the undelivered events of the cabinet that this board was before."`
	FirmwareKey    publisherKey `env:"WARDN_CABINET_FIRMWARE_KEY" placeholder:"KEY" help:"Take only firmware that this publisher's key has signed, as well as the server, and never an older version."`
	AllowPlaintext bool         `env:"WARDN_CABINET_ALLOW_PLAINTEXT" help:"Accept an http:// server on another machine, over a network that nobody else can reach."`
}

func (e *enrolCommand) Run(ctx context.Context, opts *options) error {
	if client.InTheClear(e.Server) && !e.AllowPlaintext {
		return errors.New("whoever overhears the token can enrol as this cabinet, so --server must begin with https://, unless you give --allow-plaintext")
	}
	ctx, cancel := context.WithTimeout(ctx, enrolTimeout)
	defer cancel()
	id, err := cabinet.Enrol(ctx, opts.Data, cabinet.Enrolment{ServerURL: e.Server, Token: e.Token, Wipe: e.Wipe, Publisher: e.FirmwareKey.key})
	if err == nil {
		opts.printf("Enrolled as cabinet %s. Start it with: wardn-cabinet run --data %s", id.Cabinet, opts.Data)
	}
	return opts.advise(err)
}

func newParser(ctx context.Context, opts *options) *kong.Kong {
	return cli.New(opts, kong.Name("wardn-cabinet"), kong.Description("The program of a wardn door controller."),
		kong.Writers(opts.out, os.Stderr), kong.BindTo(ctx, (*context.Context)(nil)))
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	opts := options{out: os.Stdout}
	parser := newParser(ctx, &opts)
	command, err := parser.Parse(os.Args[1:])
	parser.FatalIfErrorf(err)
	parser.FatalIfErrorf(command.Run(&opts))
}
