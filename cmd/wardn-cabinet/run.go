package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"wardn/cmd/internal/cli"
	"wardn/hardware/board"
	"wardn/hardware/cabinet"
	"wardn/hardware/firmware"
	"wardn/hardware/launcher"
	"wardn/hardware/store"
)

// runCommand's flags go to every later version too, so none may be removed.
type runCommand struct {
	LogLevel slog.Level `default:"info" env:"WARDN_CABINET_LOG_LEVEL" help:"Level to start at: debug, info, warn or error."`
	routeFlag
	RebootCommand string        `default:"systemctl reboot" env:"WARDN_CABINET_REBOOT_COMMAND" help:"Shell command that reboots the board. If empty, reboots are refused."`
	Probation     time.Duration `default:"30s" env:"WARDN_CABINET_PROBATION" help:"How long a new version must be healthy before it is confirmed."`
	RollbackAfter time.Duration `default:"5m" env:"WARDN_CABINET_ROLLBACK_AFTER" help:"How long a new version has to be confirmed."`
	Watchdog      time.Duration `default:"30s" env:"WARDN_CABINET_WATCHDOG" help:"How long the program may be unresponsive before it is killed."`
	CameraCert    string        `env:"WARDN_CABINET_CAMERA_CERT" placeholder:"FILE" help:"PEM file with a certificate and its key, which makes the cameras' listener speak HTTPS."`
}

func (r *runCommand) Validate() error {
	switch {
	case r.Probation < 0 || r.RollbackAfter <= r.Probation:
		return errors.New("--rollback-after must be longer than --probation, or no update could succeed")
	case r.Watchdog < time.Second:
		return errors.New("--watchdog must be at least 1s")
	}
	return nil
}

func (r *runCommand) Run(ctx context.Context, opts *options) error {
	// The cabinet applies the level itself, so that a command can change it.
	log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelDebug}))
	cameraTLS, err := r.cameraTLS()
	if err != nil {
		return err
	}
	if child, launched := launcher.Launched(); launched {
		return r.work(ctx, opts, child, board.New(cameraTLS), log)
	}
	// Any other error may be the launcher's alone: it can be older than the store.
	if err := store.CheckEnrolled(opts.Data); errors.Is(err, store.ErrNotEnrolled) || errors.Is(err, os.ErrPermission) {
		return opts.advise(err)
	}
	return launcher.Run(ctx, launcher.Config{
		// This path stays the launcher's own program when a package replaces the file.
		Dir: opts.Data, Program: "/proc/self/exe", Version: cli.Version(), Args: os.Args[1:],
		Trial: r.RollbackAfter, Hang: r.Watchdog, RebootCommand: r.RebootCommand, Log: log,
	})
}

func (r *runCommand) cameraTLS() (*tls.Config, error) {
	if r.CameraCert == "" {
		return nil, nil
	}
	pair, err := tls.LoadX509KeyPair(r.CameraCert, r.CameraCert)
	if err != nil {
		return nil, fmt.Errorf("read --camera-cert: %w", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}, nil
}

// work is one start of the cabinet, as the launcher's child.
func (r *runCommand) work(ctx context.Context, opts *options, child launcher.Child, drivers *board.Board, log *slog.Logger) error {
	c, err := cabinet.Open(cabinet.Config{
		Dir: opts.Data, Route: r.route(), Log: log, LogLevel: r.LogLevel,
		Board: cabinet.Board{
			Driver: drivers, Peripherals: drivers, Firmware: child.Version, Slots: firmware.In(opts.Data), Probation: r.Probation,
			Reboots: r.RebootCommand != "", RebootFailure: child.RebootFailure,
		},
	})
	if err != nil {
		return opts.advise(err)
	}
	go child.Pulse(c.Probe)
	if err := c.ServeReports(); err != nil {
		log.Warn("status not served", "err", err)
	}
	end := c.Run(ctx)
	if err := c.Close(); err != nil {
		log.Error("store not closed cleanly", "err", err)
	}
	switch end {
	case cabinet.EndRestart:
		os.Exit(launcher.ExitRestart)
	case cabinet.EndReboot:
		os.Exit(launcher.ExitReboot)
	}
	return nil
}
