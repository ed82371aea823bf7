// Package launcher is the part of wardn-cabinet that no update replaces. It runs
// the chosen version of the program as a child process, and watches it.
//
// # Guarantees
//
//   - A version on trial that cannot start, ends, hangs or stays unconfirmed is
//     rolled back, with no help from that version or from the server.
//   - A confirmed version that ends or hangs is started again.
//   - The child dies with the launcher, and the launcher opens no device, so
//     every start finds the serial ports and GPIO lines free.
//
// A launcher starts programs of later releases, so the exit codes, the
// environment and the pulse between them never change.
package launcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"wardn/hardware/firmware"
)

// The exit codes with which a child asks for something.
const (
	ExitRestart = 75
	ExitReboot  = 76
)

const (
	childVariable  = "WARDN_CABINET_CHILD"
	rebootVariable = "WARDN_CABINET_REBOOT_FAILURE"
	// pulseFD is the first descriptor after the standard ones.
	pulseFD = 3

	pulseInterval = 250 * time.Millisecond
	stopPatience  = 10 * time.Second
	// rebootPatience is how long the system may take to stop the launcher.
	rebootPatience = time.Minute
	firstPause     = 100 * time.Millisecond
	longestPause   = 5 * time.Second
)

// Config describes a launcher.
type Config struct {
	Dir string
	// Program and Version are those of the installed program.
	Program, Version string
	// Args are given to every version.
	Args []string
	// Trial is how long a new version has to confirm itself, and Hang how long any
	// may go without a pulse.
	Trial, Hang time.Duration
	// RebootCommand is run by /bin/sh.
	RebootCommand string
	Log           *slog.Logger
}

type launcher struct {
	Config
	slots *firmware.Slots
	// pulses paces the launcher's own sign of life to systemd.
	pulses *time.Ticker
}

// Run keeps the program running until ctx ends.
func Run(ctx context.Context, cfg Config) error {
	lock, err := os.Open(cfg.Dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return fmt.Errorf("another wardn-cabinet is running in %s: %w", cfg.Dir, err)
	}
	// The kernel kills the child when the thread that started it ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	l := &launcher{Config: cfg, slots: firmware.In(cfg.Dir), pulses: time.NewTicker(pulseInterval)}
	defer l.pulses.Stop()
	notify(daemon.SdNotifyReady)
	defer notify(daemon.SdNotifyStopping)

	var rebootFailure string
	for pause := firstPause; ctx.Err() == nil; {
		state, err := l.slots.Begin(cfg.Version)
		if err != nil {
			l.Log.Error("start not counted", "err", err)
		}
		began := time.Now()
		code, why := l.watch(ctx, state, rebootFailure)
		rebootFailure = ""
		switch {
		case ctx.Err() != nil:
		case state.Trial != nil && l.stillOnTrial(state.Trial):
			l.Log.Error("update rolled back", "version", state.Trial.Version, "why", why)
			if err := l.slots.RollBack(why); err != nil {
				l.Log.Error("rollback not saved", "err", err)
			}
		case code == ExitRestart:
		case code == ExitReboot:
			rebootFailure = l.reboot(ctx)
		default:
			if time.Since(began) > longestPause {
				pause = firstPause
			}
			l.Log.Error("program ended", "version", state.Running().Version, "why", why)
			l.wait(ctx, pause)
			pause = min(2*pause, longestPause)
		}
	}
	return nil
}

// notify does nothing outside systemd.
func notify(state string) { _, _ = daemon.SdNotify(false, state) }

func (l *launcher) stillOnTrial(trial *firmware.Trial) bool {
	state, err := l.slots.State()
	return err != nil || state.Trial != nil && state.Trial.Command == trial.Command
}

func (l *launcher) wait(ctx context.Context, d time.Duration) {
	for over := time.After(d); ; {
		select {
		case <-l.pulses.C:
			notify(daemon.SdNotifyWatchdog)
		case <-over:
			return
		case <-ctx.Done():
			return
		}
	}
}

// watch runs one child to its end, and says how that came.
func (l *launcher) watch(ctx context.Context, state firmware.State, rebootFailure string) (code int, why string) {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	child, pulse, err := l.start(ctx, state.Running(), rebootFailure)
	if err != nil {
		return -1, "could not be started: " + err.Error()
	}
	defer pulse.Close()
	go func() {
		for beats := make([]byte, 64); pulse.SetReadDeadline(time.Now().Add(l.Hang)) == nil; {
			if _, err := pulse.Read(beats); err != nil {
				break
			}
		}
		// A closed pipe usually means an exit, which then tells its own cause.
		select {
		case <-time.After(time.Second):
			end(errors.New("stopped responding"))
			_ = child.Process.Kill()
		case <-ctx.Done():
		}
	}()
	if state.Trial != nil {
		defer time.AfterFunc(l.Trial, func() {
			if l.stillOnTrial(state.Trial) {
				end(fmt.Errorf("did not reach the server and report healthy within %v", l.Trial))
			}
		}).Stop()
	}
	exited := make(chan error, 1)
	go func() { exited <- child.Wait() }()
	for {
		select {
		case <-l.pulses.C:
			notify(daemon.SdNotifyWatchdog)
		case <-exited:
			if cause := context.Cause(ctx); cause != nil {
				return -1, cause.Error()
			}
			return child.ProcessState.ExitCode(), "ended with " + child.ProcessState.String()
		}
	}
}

func (l *launcher) start(ctx context.Context, release firmware.Release, rebootFailure string) (*exec.Cmd, *os.File, error) {
	pulse, childsEnd, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer childsEnd.Close()
	child := exec.CommandContext(ctx, cmp.Or(l.slots.Path(release), l.Program), l.Args...)
	child.Args[0] = "wardn-cabinet"
	child.Env = append(os.Environ(), childVariable+"="+release.Version, rebootVariable+"="+rebootFailure)
	child.Stdout, child.Stderr, child.ExtraFiles = os.Stdout, os.Stderr, []*os.File{childsEnd}
	child.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	child.Cancel, child.WaitDelay = func() error { return child.Process.Signal(syscall.SIGTERM) }, stopPatience
	if err := child.Start(); err != nil {
		pulse.Close()
		return nil, nil, err
	}
	return child, pulse, nil
}

// reboot returns why the board did not, unless ctx has ended.
func (l *launcher) reboot(ctx context.Context) (failure string) {
	l.Log.Info("rebooting")
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	command := exec.CommandContext(ctx, "/bin/sh", "-c", l.RebootCommand)
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	go func() {
		if err := command.Run(); err != nil {
			fail(err)
		}
	}()
	l.wait(ctx, rebootPatience)
	if err := context.Cause(ctx); err != nil {
		return "the reboot command failed: " + err.Error()
	}
	return "the reboot command succeeded, but the board did not go down"
}
