// Package server assembles a running wardn from its settings.
//
// # Guarantees
//
//   - One process at a time has a data folder, and wardn serve and wardn demo
//     never open each other's.
//   - A server whose secret files are missing, or are not its database's,
//     refuses to start.
//   - [Server.Close], and a start that fails, stop everything that was started,
//     last first: requests finish, and what has been heard is stored.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	_ "net/http/pprof" // It is served only on PPROF_LISTEN.
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fasthttp/websocket"

	"wardn/actors"
	"wardn/actors/control"
	"wardn/actors/control/callers"
	"wardn/actors/control/estate"
	"wardn/actors/control/upgrade"
	"wardn/actors/control/upkeep"
	"wardn/actors/control/webhooks"
	"wardn/cmd/internal/tracing"
	"wardn/httpapi"
	"wardn/httpapi/oidc"
	"wardn/persistence"
	"wardn/persistence/files"
	"wardn/persistence/private"
	"wardn/transport"
	"wardn/transport/broker"
	"wardn/transport/client"
	"wardn/transport/tunnel"
)

// patience bounds each step of stopping, and the wait for an external broker.
const patience = 15 * time.Second

// Options are what the commands add to the settings.
type Options struct {
	// Purpose is the command: serve or demo.
	Purpose string
	Log     *slog.Logger
	// Simulator adds the simulator routes.
	Simulator httpapi.Simulator
	// HashCost is bcrypt's cost, or 0 for its default. Tests lower it.
	HashCost int
}

// Server is a running wardn.
type Server struct {
	Env    *control.Env
	Hasher *callers.Hasher
	// URL and BrokerURL are where this machine reaches it.
	URL, BrokerURL string

	pipe     pipe
	failed   chan error
	closers  []func() error
	settings *Settings
}

// Start starts a server, and returns once it answers.
func Start(ctx context.Context, settings *Settings, options Options) (_ *Server, err error) {
	s := &Server{Env: &control.Env{Log: options.Log}, Hasher: callers.NewHasher(options.HashCost), failed: make(chan error, 4), settings: settings}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	lock, err := lockFolder(settings.Data)
	if err != nil {
		return nil, err
	}
	s.onClose(lock.Close)
	if err := claimFolder(settings.Data, options.Purpose); err != nil {
		return nil, err
	}
	listener, err := s.listen()
	if err != nil {
		return nil, err
	}

	instance, _ := os.Hostname()
	instance = cmp.Or(settings.Instance, instance, "wardn")
	traces, stopTracing, err := tracing.Start(ctx, tracing.Config{OTLPEndpoint: settings.OTLPEndpoint, Console: settings.TracesConsole, Instance: instance}, options.Log)
	if err != nil {
		return nil, err
	}
	s.onStop(stopTracing)

	if err := s.openStorage(ctx, &settings.Storage, options.Purpose); err != nil {
		return nil, err
	}
	if err := s.openFiles(); err != nil {
		return nil, err
	}
	if err := upgrade.Run(ctx, s.Env); err != nil {
		return nil, err
	}
	receivers, _ := settings.webhookNetworks() // Validate has seen them.
	courier := webhooks.NewCourier(s.Env, receivers, httpapi.SpellWebhook)
	s.onClose(func() error { courier.Close(); return nil })
	system, err := s.startActors(ctx, courier)
	if err != nil {
		return nil, err
	}
	if err := estate.RefreshTimezones(ctx, s.Env, hostTimezone()); err != nil {
		return nil, err
	}

	proxies, _ := settings.proxies() // Validate has seen them.
	config := httpapi.Config{
		Env: s.Env, Actors: system, Hasher: s.Hasher, Courier: courier, Tracing: traces, Simulator: options.Simulator, Instance: instance,
		PublicURL: settings.PublicURL, BrokerURL: s.brokerURLFor, TrustedProxies: proxies,
		Tunnel:          func(ws *websocket.Conn) { tunnel.Serve(ws, s.pipe.Adopt) },
		DefaultPageSize: settings.DefaultPageSize, MaxPageSize: settings.MaxPageSize, Limits: settings.limits(), Periods: settings.periods(),
	}
	if settings.OIDCIssuer != "" {
		config.Realm = oidc.New(oidc.Config{Issuer: settings.OIDCIssuer, Audiences: settings.OIDCAudiences, Log: options.Log})
	}
	api := httpapi.New(config)
	served := make(chan struct{})
	go func() {
		defer close(served)
		if err := api.Serve(listener); err != nil {
			s.failed <- fmt.Errorf("serve HTTP: %w", err)
		}
	}()
	s.onStop(func(ctx context.Context) error {
		err := api.Shutdown(ctx)
		_ = listener.Close() // In case serving had not begun.
		<-served
		return err
	})
	return s, s.serveProfiles()
}

// Failed delivers the error that a server cannot go on after.
func (s *Server) Failed() <-chan error { return s.failed }

// Close stops the server.
func (s *Server) Close() (err error) {
	for _, closer := range slices.Backward(s.closers) {
		err = errors.Join(err, closer())
	}
	s.closers = nil
	return err
}

func (s *Server) onClose(closer func() error) { s.closers = append(s.closers, closer) }

func (s *Server) onStop(stop func(context.Context) error) {
	s.onClose(func() error {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		return stop(ctx)
	})
}

// openStorage brings up the database, and the keys that belong to it.
func (s *Server) openStorage(ctx context.Context, storage *Storage, purpose string) (err error) {
	ownerURL, appURL := storage.DatabaseURL, cmp.Or(storage.DatabaseAppURL, storage.DatabaseURL)
	if ownerURL == "" {
		postgres, err := private.Start(ctx, filepath.Join(storage.Data, DatabaseFolder), s.Env.Log)
		if err != nil {
			return err
		}
		s.onClose(postgres.Stop)
		go func() {
			<-postgres.Exited()
			s.failed <- errors.New("the private PostgreSQL has stopped")
		}()
		ownerURL, appURL = postgres.OwnerURL(), postgres.AppURL()
	}
	if err := persistence.Migrate(ctx, ownerURL, control.WarningsOnly(s.Env.Log)); err != nil {
		return err
	}
	if err := s.connect(ctx, appURL); err != nil {
		return err
	}

	known, err := s.Env.DB.Installation(ctx)
	if err != nil {
		return err
	}
	// A lost or mistyped URL must not start an empty installation that refuses every cabinet.
	claimed := filepath.Join(storage.Data, claimedFile)
	if _, err := os.Stat(claimed); known == nil && err == nil {
		return fmt.Errorf("%s was used with another database, and this one is empty; check DATABASE_URL, or remove %s to start afresh", storage.Data, claimed)
	}
	keys, err := loadKeys(storage.Data, known == nil)
	if err != nil {
		return err
	}
	s.Env.Master, s.Env.Authority = keys.master, keys.authority
	if err := s.Env.DB.Claim(ctx, persistence.Installation{Purpose: purpose, Fingerprint: keys.fingerprint}); err != nil {
		return err
	}
	if _, err := readOrCreate(claimed, func() ([]byte, error) { return nil, nil }); err != nil {
		return err
	}
	return s.Env.DB.AddPartitions(ctx)
}

func (s *Server) connect(ctx context.Context, appURL string) (err error) {
	if s.Env.DB, err = persistence.Open(ctx, appURL); err == nil {
		s.onClose(func() error { s.Env.DB.Close(); return nil })
	}
	return err
}

func (s *Server) openFiles() (err error) {
	if c := s.settings; c.S3Endpoint != "" {
		s.Env.Files, err = files.S3(files.S3Config{Endpoint: c.S3Endpoint, Bucket: c.S3Bucket, Region: c.S3Region, AccessKey: c.S3AccessKey, SecretKey: c.S3SecretKey})
	} else {
		s.Env.Files, err = files.Folder(c.filesFolder())
	}
	return err
}

func (s *Server) startActors(ctx context.Context, courier *webhooks.Courier) (*actors.System, error) {
	if err := upkeep.Prepare(s.Env, s.settings.periods(), courier); err != nil {
		return nil, err
	}
	membership, err := s.membership()
	if err != nil {
		return nil, err
	}
	if s.pipe, err = s.openPipe(); err != nil {
		return nil, err
	}
	starting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	system, err := actors.Start(starting, s.Env, s.pipe, httpapi.NewFramer(s.Env.Master), membership)
	if err != nil {
		return nil, err
	}
	s.onClose(func() error { system.Stop(); return nil })
	if err := s.Env.Jobs.Start(context.WithoutCancel(ctx)); err != nil {
		return nil, fmt.Errorf("start the job queue: %w", err)
	}
	s.onStop(s.Env.Jobs.StopAndCancel)
	return system, nil
}

// pipe is a broker that also takes the connections that come through the tunnel.
type pipe interface {
	transport.Pipe
	Adopt(net.Conn)
}

func (s *Server) openPipe() (pipe, error) {
	if s.BrokerURL = s.settings.MQTTURL; s.BrokerURL != "" {
		certificate, key, err := s.Env.Authority.ServerCertificate()
		if err != nil {
			return nil, err
		}
		return client.NewBridge(s.BrokerURL, s.Env.Authority.CertificatePEM(), certificate, key, s.Env.Log)
	}
	embedded, err := broker.Listen(s.settings.MQTTListen, s.Env.Authority, s.Env.Log)
	if err != nil {
		return nil, fmt.Errorf("--mqtt-listen: %w", err)
	}
	s.BrokerURL = "mqtts://" + reachable(embedded.Addr())
	return embedded, nil
}

// brokerURLFor returns where a cabinet that reached the server at a host finds the broker.
func (s *Server) brokerURLFor(host string) string {
	if configured := cmp.Or(s.settings.PublicMQTTURL, s.settings.MQTTURL); configured != "" {
		return configured
	}
	_, port, _ := net.SplitHostPort(strings.TrimPrefix(s.BrokerURL, "mqtts://"))
	return "mqtts://" + net.JoinHostPort(host, port)
}

// reachable returns the address at which this machine reaches a listener.
func reachable(address net.Addr) string {
	tcp := *address.(*net.TCPAddr)
	if tcp.IP.IsUnspecified() {
		tcp.IP = net.IPv4(127, 0, 0, 1)
	}
	return tcp.String()
}

func (s *Server) serveProfiles() error {
	if s.settings.PprofListen == "" {
		return nil
	}
	listener, err := net.Listen("tcp", s.settings.PprofListen)
	if err != nil {
		return fmt.Errorf("--pprof-listen: %w", err)
	}
	profiles := &http.Server{ReadHeaderTimeout: patience}
	go func() { _ = profiles.Serve(listener) }() // It ends when it is closed.
	s.onClose(profiles.Close)
	return nil
}
