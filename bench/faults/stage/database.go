package stage

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"wardn/persistence/private"
)

const socketName = ".s.PGSQL.5432"

// Database is a PostgreSQL. Whoever runs it, the bench or the server, starts it
// again as soon as it dies.
type Database struct {
	dir string
	// parent returns the id of the process that runs it.
	parent func() int
	paused []*os.Process
}

func (s *Stage) startDatabase(ctx context.Context) error {
	s.Database = &Database{dir: filepath.Join(s.dir, "postgres"), parent: os.Getpid}
	server, err := private.Start(ctx, s.Database.dir, slog.New(slog.NewTextHandler(s.log, nil)))
	if err == nil {
		s.onClose(func() error { s.Database.Resume(); return server.Stop() })
	}
	return err
}

// linkToDatabase returns a proxy and the URL that leads through it. It is a unix
// socket in the stage's private folder, since the database asks for no password.
func (s *Stage) linkToDatabase(folder string) (*Proxy, string, error) {
	direct, _ := private.URLs(s.Database.dir)
	address, err := url.Parse(direct)
	if err != nil {
		return nil, "", err
	}
	listener, err := net.Listen("unix", filepath.Join(folder, socketName))
	if err != nil {
		return nil, "", err
	}
	query := address.Query()
	link := newProxy(listener, 0, []string{filepath.Join(query.Get("host"), socketName)})
	s.onClose(link.close)
	query.Set("host", folder)
	address.RawQuery = query.Encode()
	return link, address.String(), nil
}

// Kill is kill -9 of all its processes. It reports whether there were any.
func (d *Database) Kill() bool { return len(d.signal(syscall.SIGKILL)) > 0 }

// Pause is SIGSTOP for all its processes. It reports whether there were any.
func (d *Database) Pause() bool {
	d.paused = d.signal(syscall.SIGSTOP)
	return len(d.paused) > 0
}

// Resume undoes Pause.
func (d *Database) Resume() {
	for _, p := range d.paused {
		_ = p.Signal(syscall.SIGCONT) // It may have ended.
	}
	d.paused = nil
}

// PIDs returns the ids of its processes.
func (d *Database) PIDs() (pids []int) {
	for _, p := range d.signal(syscall.SIGCONT) {
		pids = append(pids, p.Pid)
	}
	return pids
}

// signal goes by descent, since the id in a file may have passed to a stranger.
func (d *Database) signal(signal syscall.Signal) (family []*os.Process) {
	text, _ := os.ReadFile(filepath.Join(d.dir, "data", "postmaster.pid")) // There is none between starts.
	first, _, _ := strings.Cut(string(text), "\n")
	postmaster, _ := strconv.Atoi(first)
	adopt := func(pid, parent int) {
		if parentOf(pid) == parent {
			p, _ := os.FindProcess(pid) // It cannot fail on Unix.
			family = append(family, p)
		}
	}
	if adopt(postmaster, d.parent()); len(family) == 0 {
		return nil
	}
	_ = family[0].Signal(syscall.SIGSTOP) // It must have no more children.
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			adopt(pid, postmaster)
		}
	}
	for _, p := range family {
		_ = p.Signal(signal) // It may have ended.
	}
	return family
}

// parentOf returns 0 for a process that is not there.
func parentOf(pid int) (parent int) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if fields := strings.Fields(string(text[strings.LastIndexByte(string(text), ')')+1:])); len(fields) > 1 {
		parent, _ = strconv.Atoi(fields[1])
	}
	return parent
}
