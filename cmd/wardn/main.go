// Command wardn is the server, and the operator's commands.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
	"github.com/coreos/go-systemd/v22/daemon"

	"wardn/actors/control/callers"
	"wardn/cmd/internal/cli"
	"wardn/cmd/internal/demo"
	"wardn/cmd/internal/server"
	"wardn/cmd/internal/tour"
	"wardn/httpapi"
)

type commands struct {
	EnvFile envFile `placeholder:"FILE" help:"Read settings from this file of NAME='value' lines. Flags and the environment win over it."`

	Serve         serveCommand         `cmd:"" set:"data=wardn-data" help:"Run the server." example:"serve --listen :443 --public-url https://wardn.example --tls-cert chain.pem --tls-key key.pem"`
	Demo          demoCommand          `cmd:"" set:"data=wardn-demo" help:"Run the server with example data and simulated cabinets, on loopback." example:"demo --data /tmp/wardn-demo --traffic=false"`
	Tour          tourCommand          `cmd:"" help:"Narrate the API against a throw-away demo." example:"tour"`
	Doctor        doctorCommand        `cmd:"" set:"data=wardn-data" help:"Check what the server depends on, and say what to do about each fault. It takes the settings of serve." example:"doctor --env-file /etc/wardn/wardn.env"`
	Backup        backupCommand        `cmd:"" set:"data=wardn-data" help:"Write the database, keys and files to one archive. The server may be running." example:"backup --data /var/lib/wardn monday.tar.gz"`
	Restore       restoreCommand       `cmd:"" set:"data=wardn-data" help:"Bring an archive up in a new data folder and an empty database." example:"restore --data /var/lib/wardn-restored monday.tar.gz"`
	ResetPassword resetPasswordCommand `cmd:"" set:"data=wardn-data" help:"Give an account a new password, and print it." example:"reset-password --data /var/lib/wardn admin@example.com"`
	BrokerFiles   brokerFilesCommand   `cmd:"" help:"Write the certificates that an external broker needs." example:"broker-files --data /var/lib/wardn /etc/mosquitto/wardn"`
	OpenAPI       openAPICommand       `cmd:"" name:"openapi" help:"Print the OpenAPI document." example:"openapi > openapi.json"`
	cli.Common
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	parser := newParser(ctx)
	command, err := parser.Parse(os.Args[1:])
	parser.FatalIfErrorf(err)
	parser.FatalIfErrorf(command.Run())
}

func newParser(ctx context.Context) *kong.Kong {
	return cli.New(&commands{}, kong.Name("wardn"), kong.Description("Self-hosted, multi-tenant door access control."), kong.BindTo(ctx, (*context.Context)(nil)))
}

// starting shows that a slow start is alive, until it is called off.
func starting(log *slog.Logger) (done func()) {
	ctx, done := context.WithCancel(context.Background())
	go func() {
		for began, ticks := time.Now(), time.Tick(5*time.Second); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
				log.Info("still starting; creating, recovering or migrating a database takes a while", "after", time.Since(began).Round(time.Second))
			}
		}
	}()
	return done
}

func newLog(format string, level slog.Level) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if format == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}

// wait returns when the server is told to stop, or cannot go on.
func wait(ctx context.Context, s *server.Server) error {
	select {
	case <-ctx.Done():
		return nil
	case err := <-s.Failed():
		return err
	}
}

type serveCommand struct {
	server.Settings `embed:"" set:"mqtt=:8883"`
}

func (c *serveCommand) Run(ctx context.Context) (err error) {
	log := newLog(c.LogFormat, c.LogLevel)
	started := starting(log)
	s, err := server.Start(ctx, &c.Settings, server.Options{Purpose: "serve", Log: log})
	started()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	token, err := callers.OfferSetup(ctx, s.Env)
	if err != nil {
		return err
	}
	if token != "" {
		fmt.Printf("Create the first administrator, within a day, at %s/setup#token=%s\n", cmp.Or(c.PublicURL, s.URL), token)
	}
	fmt.Println("wardn is listening on", s.URL)
	if _, err := daemon.SdNotify(true, daemon.SdNotifyReady); err != nil {
		return fmt.Errorf("tell systemd: %w", err)
	}
	return wait(ctx, s)
}

type demoCommand struct {
	server.Settings `embed:"" set:"mqtt=127.0.0.1:8883"`
	Traffic         bool `env:"DEMO_TRAFFIC" default:"true" help:"Have people come and go at the doors; --traffic=false stops them."`
}

// Validate puts the demo's own refusal before the server's advice to set up TLS.
func (c *demoCommand) Validate() error { return demo.CheckLocal(&c.Settings) }

func (c *demoCommand) Run(ctx context.Context) (err error) {
	log := newLog(c.LogFormat, c.LogLevel)
	started := starting(log)
	d, err := demo.Start(ctx, &c.Settings, server.Options{Log: log}, c.Traffic)
	started()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.Close()) }()
	if err := d.Welcome(ctx, os.Stdout); err != nil {
		return err
	}
	fmt.Println("wardn is listening on", d.URL)
	return wait(ctx, d.Server)
}

type tourCommand struct{}

func (tourCommand) Run(ctx context.Context) (err error) {
	dir, err := os.MkdirTemp("", "wardn-tour-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	d, err := demo.Start(ctx, server.Throwaway(dir), server.Options{Log: newLog("text", slog.LevelWarn)}, false)
	if err != nil {
		return err
	}
	return errors.Join(tour.Run(ctx, d.URL, os.Stdout), d.Close())
}

type resetPasswordCommand struct {
	server.Storage `embed:""`
	Email          string `arg:"" help:"The account's email."`
}

func (c *resetPasswordCommand) Run(ctx context.Context) error {
	password, err := server.ResetPassword(ctx, &c.Storage, c.Email, newLog("text", slog.LevelWarn))
	if err == nil {
		fmt.Printf("The password of %s is now %s\n", c.Email, password)
	}
	return err
}

type brokerFilesCommand struct {
	Data  string   `env:"DATA_DIR" default:"wardn-data" type:"path" placeholder:"DIR" help:"The server's data folder."`
	Hosts []string `name:"host" placeholder:"NAME" help:"Names to put in the certificate, for tools that check one. Cabinets do not."`
	Dir   string   `arg:"" type:"path" help:"Where to write authority.pem, broker.pem and broker.key."`
}

func (c *brokerFilesCommand) Run() error { return server.WriteBrokerFiles(c.Data, c.Dir, c.Hosts) }

type openAPICommand struct{}

func (openAPICommand) Run() error {
	_, err := os.Stdout.Write(httpapi.Describe())
	return err
}
