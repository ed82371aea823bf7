// Package private runs a PostgreSQL that belongs to one wardn, from the
// binaries installed on the machine. It needs Linux.
//
// # Guarantees
//
//   - Commits are durable: fsync and synchronous_commit are on.
//   - It listens only on a unix socket, inside a folder that no other local
//     user can enter.
//   - It works for root and for ordinary users, in a folder with any path, and
//     loosens the mode of no folder. Under root PostgreSQL runs as the user
//     postgres, or as nobody if there is no such user.
//   - A database folder is either whole or absent, however a first start ends.
//   - PostgreSQL ignores the terminal's signals, shuts down when the process
//     that started it dies, and is started again if it dies first.
//   - What PostgreSQL says about a statement, which may quote its values, goes
//     to the client alone and never to the log.
//
// The caller must make sure that only one process calls [Start] on a folder.
package private

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"
)

const (
	// restartAttempts starts in a row must fail before a server gives up.
	// With the pause doubling, that takes about half a minute.
	restartAttempts   = 9
	firstRestartPause = 100 * time.Millisecond
)

// Server is a running private PostgreSQL. It is safe for concurrent use.
type Server struct {
	ownerURL, appURL string

	stop   context.CancelFunc
	exited chan struct{}
	err    error // Set before exited is closed.
}

// Start runs the PostgreSQL that lives in dir, creating it if need be, and
// returns once it accepts connections. The context bounds only the start: the
// server runs until [Server.Stop].
func Start(ctx context.Context, dir string, log *slog.Logger) (*Server, error) {
	c, err := openCluster(ctx, dir, log.With("component", "postgres"))
	if err != nil {
		return nil, fmt.Errorf("prepare PostgreSQL in %s: %w", dir, err)
	}
	postmaster, err := c.launch(ctx)
	if err != nil {
		return nil, fmt.Errorf("start PostgreSQL in %s: %w", dir, err)
	}

	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	s := &Server{stop: stop, exited: make(chan struct{})}
	s.ownerURL, s.appURL = URLs(dir)
	go func() {
		defer close(s.exited)
		s.err = c.supervise(life, postmaster)
	}()
	return s, nil
}

// OwnerURL connects as the superuser, who owns the tables.
func (s *Server) OwnerURL() string { return s.ownerURL }

// AppURL connects as a role that has only the rights granted to it.
func (s *Server) AppURL() string { return s.appURL }

// Exited is closed once PostgreSQL is gone for good: after [Server.Stop], or
// because it died and could not be started again. Stop then says why.
func (s *Server) Exited() <-chan struct{} { return s.exited }

// Stop ends open connections, shuts PostgreSQL down and waits for it. It may
// be called more than once.
func (s *Server) Stop() error {
	s.stop()
	<-s.exited
	return s.err
}

// cluster is a database folder together with what it takes to run it.
type cluster struct {
	data string // The absolute path of PostgreSQL's own folder.
	bin  string // The folder of the binaries.
	user *account
	log  *slog.Logger
}

func dataFolder(dir string) string {
	if abs, err := filepath.Abs(dir); err == nil {
		dir = abs
	}
	return filepath.Join(dir, "data")
}

func openCluster(ctx context.Context, dir string, log *slog.Logger) (*cluster, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	user, err := accountFor(dir)
	if err != nil {
		return nil, err
	}
	c := &cluster{data: dataFolder(dir), user: user, log: log}
	major, err := dataVersion(c.data)
	if err != nil {
		return nil, err
	}
	if c.bin, err = findBinaries(ctx, binaryFolders(), major, user); err != nil {
		return nil, err
	}
	if major == 0 {
		return c, c.create(ctx)
	}
	return c, user.own(c.data)
}

// supervise keeps PostgreSQL running until ctx ends, and then shuts it down.
func (c *cluster) supervise(ctx context.Context, postmaster *process) error {
	for {
		select {
		case <-ctx.Done():
			return postmaster.shutDown()
		case <-postmaster.done:
		}
		c.log.Error("PostgreSQL died and is being started again", "err", postmaster.failure())
		var err error
		if postmaster, err = c.relaunch(ctx); postmaster == nil {
			return err
		}
	}
}

// relaunch returns neither a process nor an error if ctx ends first.
func (c *cluster) relaunch(ctx context.Context) (*process, error) {
	var err error
	for attempt := range restartAttempts {
		var postmaster *process
		if postmaster, err = c.launch(ctx); err == nil {
			return postmaster, nil
		}
		select {
		case <-ctx.Done():
			return nil, nil
		case <-time.After(firstRestartPause << attempt):
		}
	}
	return nil, fmt.Errorf("start PostgreSQL again: %w", err)
}

// launch starts the postmaster and waits for it, through any crash recovery.
func (c *cluster) launch(ctx context.Context) (*process, error) {
	folder, err := claim(ctx, c.data)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	if err := clearStaleLocks(c.data); err != nil {
		return nil, err
	}
	if err := c.writeSettings(); err != nil {
		return nil, err
	}
	postmaster, err := c.spawn(folder, "", "postgres", postmasterArguments()...)
	if err != nil {
		return nil, err
	}
	for {
		if pid, ready := readPIDFile(c.data); ready && pid == postmaster.cmd.Process.Pid {
			return postmaster, nil
		}
		select {
		case <-postmaster.done:
			return nil, postmaster.failure()
		case <-ctx.Done():
			_ = postmaster.shutDown() // The cancellation is the cause worth reporting.
			return nil, ctx.Err()
		case <-time.After(pollInterval):
		}
	}
}
