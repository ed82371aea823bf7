package launcher

import (
	"context"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"wardn/hardware/firmware"
)

const (
	patience = 20 * time.Second
	// Each program notes its version in the file that it is given.
	note = "#!/bin/sh\necho \"$" + childVariable + "\" >>\"$1\"\n"
	live = note + "while echo >&3; do sleep 0.05; done\n"
)

func TestMain(m *testing.M) {
	os.Unsetenv("NOTIFY_SOCKET")
	os.Exit(m.Run())
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// board has version 1 installed, and perhaps version 2 on trial.
type board struct {
	Config
	t     *testing.T
	slots *firmware.Slots
}

func newBoard(t *testing.T, installed, trial string) *board {
	dir := t.TempDir()
	b := &board{t: t, slots: firmware.In(dir), Config: Config{
		Dir: dir, Program: filepath.Join(dir, "installed"), Version: "1", Args: []string{filepath.Join(dir, "starts")},
		Trial: patience, Hang: patience, RebootCommand: "exit 1", Log: slog.New(slog.DiscardHandler),
	}}
	check(t, os.WriteFile(b.Program, []byte(installed), 0o700))
	_, err := b.slots.Begin("1")
	check(t, err)
	if trial != "" {
		digest := fmt.Sprintf("%x", sha256.Sum256([]byte(trial)))
		check(t, os.WriteFile(filepath.Join(dir, "firmware", digest+".partial"), []byte(trial), 0o700))
		check(t, b.slots.Install(firmware.Trial{Release: firmware.Release{Version: "2", SHA256: digest}, Command: uuid.New()}))
	}
	return b
}

func (b *board) run() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := Run(ctx, b.Config); err != nil {
			b.t.Error(err)
		}
	}()
	stop = func() {
		cancel()
		<-done
	}
	b.t.Cleanup(stop)
	return stop
}

// started waits until these are the first versions to have started.
func (b *board) started(want string) {
	b.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		text, _ := os.ReadFile(b.Args[0])
		got := strings.Join(strings.Fields(string(text)), " ")
		if strings.HasPrefix(got, want) {
			return
		}
		if !strings.HasPrefix(want, got) || time.Now().After(deadline) {
			b.t.Fatalf("started %q, want %q", got, want)
		}
	}
}

func (b *board) state() firmware.State {
	state, err := b.slots.State()
	check(b.t, err)
	return state
}

func TestABadVersionIsRolledBack(t *testing.T) {
	for why, c := range map[string]struct {
		program, starts string
		trial, hang     time.Duration
	}{
		"could not be started":     {"not a program", "1", patience, patience},
		"ended with exit status 3": {note + "exit 3", "2 1", patience, patience},
		"ended with exit status 0": {note, "2 1", patience, patience},
		"ended with signal":        {note + "kill -KILL $$", "2 1", patience, patience},
		"stopped responding":       {note + "echo >&3; kill -STOP $$", "2 1", patience, time.Second},
		"did not reach the server": {live, "2 1", time.Second, patience},
	} {
		t.Run(why, func(t *testing.T) {
			b := newBoard(t, live, c.program)
			b.Trial, b.Hang = c.trial, c.hang
			b.run()
			b.started(c.starts)
			if state := b.state(); state.Trial != nil || !strings.HasPrefix(state.Outcome.Failure, "version 2 "+why) {
				t.Errorf("trial %v, outcome %v", state.Trial, state.Outcome)
			}
		})
	}
}

func TestAStopIsNoFailureAndAConfirmedVersionStays(t *testing.T) {
	b := newBoard(t, live, note+"until [ -e \"$1.crash\" ]; do echo >&3; sleep 0.05; done; exit 3")
	stop := b.run()
	b.started("2")
	stop()
	b.run()
	b.started("2 2")
	_, err := b.slots.Confirm()
	check(t, err)
	check(t, os.WriteFile(b.Args[0]+".crash", nil, 0o600))
	b.started("2 2 2 2")
}

func TestAHungProgramIsStartedAgainWhileSystemdIsFed(t *testing.T) {
	address := &net.UnixAddr{Name: "@wardn-test-" + uuid.NewString(), Net: "unixgram"}
	systemd, err := net.ListenUnixgram(address.Net, address)
	check(t, err)
	t.Setenv("NOTIFY_SOCKET", address.Name)
	b := newBoard(t, note+"exec sleep 60", "")
	b.Hang = 500 * time.Millisecond
	b.run()
	check(t, systemd.SetReadDeadline(time.Now().Add(patience)))
	for _, want := range []string{"READY=1", "WATCHDOG=1", "WATCHDOG=1"} {
		text := make([]byte, 64)
		if n, err := systemd.Read(text); err != nil || string(text[:n]) != want {
			t.Errorf("systemd heard %q, %v, want %s", text[:n], err, want)
		}
	}
	systemd.Close()
	b.started("1 1")
}
