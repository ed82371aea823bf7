package private

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

var quiet = slog.New(slog.DiscardHandler)

func start(t *testing.T, dir string, log *slog.Logger) *Server {
	t.Helper()
	s, err := Start(t.Context(), dir, log)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Stop(); err != nil {
			t.Error(err)
		}
	})
	return s
}

// query runs statements on a new connection, and returns the last one's value.
func query(ctx context.Context, url string, statements ...string) (value string, err error) {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	last := len(statements) - 1
	for _, statement := range statements[:last] {
		if _, err := conn.Exec(ctx, statement); err != nil {
			return "", err
		}
	}
	return value, conn.QueryRow(ctx, statements[last]).Scan(&value)
}

func wantValue(t *testing.T, want, url string, statements ...string) {
	t.Helper()
	if got, err := query(t.Context(), url, statements...); err != nil || got != want {
		t.Fatalf("%q = %q, %v; want %q", statements, got, err, want)
	}
}

func remember(t *testing.T, url string) {
	t.Helper()
	wantValue(t, "kept", url, "CREATE TABLE notes (note text)", "INSERT INTO notes VALUES ('kept') RETURNING note")
}

const recall = "SELECT note FROM notes"

// eventually polls, for other processes give no signal to wait on.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func postmasterOf(t *testing.T, dir string) int {
	t.Helper()
	pid, _ := readPIDFile(dataFolder(dir))
	if pid <= 0 {
		t.Fatal("there is no postmaster")
	}
	return pid
}

func send(t *testing.T, pid int, signal syscall.Signal) {
	t.Helper()
	if err := syscall.Kill(pid, signal); err != nil {
		t.Fatal(err)
	}
}

type lockedBuffer struct {
	sync.Mutex
	bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.Buffer.Write(p)
}

func (b *lockedBuffer) contains(text string) bool {
	b.Lock()
	defer b.Unlock()
	return strings.Contains(b.String(), text)
}

func TestServerInAnAwkwardFolder(t *testing.T) {
	t.Parallel()
	home := filepath.Join(t.TempDir(), "home")
	if err := os.Mkdir(home, 0o700); err != nil {
		t.Fatal(err)
	}
	dir := filepath.Join(home, strings.Repeat(`it's "long", 100% `, 8), "postgres")
	var logged lockedBuffer
	s := start(t, dir, slog.New(slog.NewTextHandler(&logged, &slog.HandlerOptions{Level: slog.LevelDebug})))
	owner, app := URLs(dir)

	for setting, want := range map[string]string{
		"fsync": "on", "synchronous_commit": "on", "listen_addresses": "", "server_encoding": "UTF8",
		"jit": "off", "log_parameter_max_length": "0", "is_superuser": "on",
	} {
		wantValue(t, want, owner, "SHOW "+setting)
	}
	wantValue(t, "wardn_app wardn off é", app, "SELECT concat_ws(' ', current_user, current_database(), current_setting('is_superuser'), lower('É'))")
	for _, folder := range []string{home, dir, dataFolder(dir)} {
		if info, err := os.Stat(folder); err != nil || info.Mode().Perm() != 0o700 {
			t.Errorf("%s is open to other users: %v, %v", folder, info.Mode(), err)
		}
	}
	if group, _ := syscall.Getpgid(postmasterOf(t, dir)); group == syscall.Getpgrp() {
		t.Error("Ctrl-C would reach PostgreSQL, which is in our process group")
	}

	if _, err := query(t.Context(), app, "SELECT E'pin-4821\\npin-4821'::uuid"); err == nil {
		t.Error("a malformed id was accepted")
	}
	remember(t, owner)
	wantValue(t, "", owner, "ALTER SYSTEM SET fsync = off", "ALTER SYSTEM SET work_mem = '5MB'", "SELECT ''")
	if err := s.Stop(); err != nil {
		t.Fatal(err)
	}
	<-s.Exited()
	eventually(t, "the shutdown is logged", func() bool { return logged.contains("database system is shut down") })
	if logged.contains("pin-4821") {
		t.Error("a statement's value reached the log")
	}

	s = start(t, dir, quiet)
	wantValue(t, "kept", s.OwnerURL(), recall)
	wantValue(t, "on", s.OwnerURL(), "SHOW fsync")
	wantValue(t, "5MB", s.OwnerURL(), "SHOW work_mem")
}

func TestDeadPostgreSQLIsStartedAgain(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "a b")
	s := start(t, dir, quiet)
	remember(t, s.OwnerURL())

	// A busy backend does not notice that its postmaster has died, and would
	// keep a new one from starting.
	go query(t.Context(), s.OwnerURL(), "DO 'BEGIN LOOP END LOOP; END'") //nolint:errcheck // It can only be cut off.
	eventually(t, "a backend is busy", func() bool {
		_, err := query(t.Context(), s.OwnerURL(), "SELECT state FROM pg_stat_activity WHERE query LIKE 'DO %' AND state = 'active'")
		return err == nil
	})
	send(t, postmasterOf(t, dir), syscall.SIGKILL)

	eventually(t, "PostgreSQL is back", func() bool {
		note, _ := query(t.Context(), s.OwnerURL(), recall)
		return note == "kept"
	})
	select {
	case <-s.Exited():
		t.Fatal("the server counts as gone, though it was started again")
	default:
	}
}

func TestFailedStartSaysWhy(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := start(t, dir, quiet).Stop(); err != nil {
		t.Fatal(err)
	}
	if err := os.Remove(filepath.Join(dataFolder(dir), "global", "pg_control")); err != nil {
		t.Fatal(err)
	}
	if _, err := Start(t.Context(), dir, quiet); err == nil || !strings.Contains(err.Error(), "pg_control") {
		t.Errorf("err = %v, want one that names pg_control", err)
	}
}

func TestChoiceOfBinaries(t *testing.T) {
	root := t.TempDir()
	installed := func(majors ...string) (folders []string) {
		for _, major := range majors {
			folder := filepath.Join(root, major)
			if err := os.MkdirAll(folder, 0o700); err != nil {
				t.Fatal(err)
			}
			script := "#!/bin/sh\necho 'postgres (PostgreSQL) " + major + ".2'\n"
			if err := os.WriteFile(filepath.Join(folder, "postgres"), []byte(script), 0o700); err != nil {
				t.Fatal(err)
			}
			folders = append(folders, folder)
		}
		return folders
	}
	for _, c := range []struct {
		name           string
		folders        []string
		data           int
		chosen, advice string
	}{
		{name: "the first that is recent enough", folders: installed("14", "17", "15"), chosen: "17"},
		{name: "the one that made the data", folders: installed("17", "15"), data: 15, chosen: "15"},
		{name: "none that made the data", folders: installed("17"), data: 16, advice: "apt install postgresql-16"},
		{name: "only an old one", folders: installed("14"), advice: "is version 14"},
		{name: "none", folders: []string{root}, advice: "apt install postgresql"},
	} {
		t.Run(c.name, func(t *testing.T) {
			folder, err := findBinaries(t.Context(), c.folders, c.data, nil)
			if c.advice == "" && (err != nil || filepath.Base(folder) != c.chosen) {
				t.Errorf("chose %q, %v; want version %s", folder, err, c.chosen)
			}
			if c.advice != "" && (err == nil || !strings.Contains(err.Error(), c.advice)) {
				t.Errorf("err = %v, want one with %q", err, c.advice)
			}
		})
	}
}

func FuzzClassify(f *testing.F) {
	f.Add("invalid input syntax for type uuid: \"a|LOG: b\"")
	f.Fuzz(func(t *testing.T, message string) {
		for _, line := range []string{"client backend|ERROR:  " + message, "\t" + message} {
			if text, _, ok := classify(line); ok {
				t.Errorf("%q would be logged", text)
			}
		}
	})
}
