package cabinet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"wardn/hardware/store"
	"wardn/hardware/uplink"
	"wardn/transport/client"
	"wardn/transport/wire"
)

const (
	// socketFile is guarded by the data folder's mode, as the store is.
	socketFile     = "status.sock"
	reportPatience = 5 * time.Second
)

// Report is what an installer's commands can learn of a data folder. It holds
// the cabinet's key and its readers' keys.
type Report struct {
	Identity     client.Identity
	Zone         uplink.State
	Waiting      uint64
	Lost         uint64
	Wiring       []byte
	HasPublisher bool
	// Live is nil unless the cabinet is running.
	Live *Live
}

// Live is what only a running cabinet knows.
type Live struct {
	// Ready is as for [Config.Ready], and LinkDown why the last connection failed.
	Ready    bool
	LinkDown string
	Time     time.Time
	Status   *wire.Status
}

func report(s *store.Store) (r Report, err error) {
	if r.Identity, err = s.Identity(); err != nil {
		return r, err
	}
	r.Zone = s.Zone.State()
	r.Waiting, r.Lost = s.Outbox.Backlog()
	publisher, err := s.PublisherKey()
	if r.HasPublisher = publisher != nil; err != nil {
		return r, err
	}
	r.Wiring, err = s.Wiring()
	return r, err
}

// socketPath goes through an open folder, since a socket's path must be short.
func socketPath(dir *os.File) string { return fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), socketFile) }

// ServeReports answers [Inspect] from other processes until the run ends. It is
// called before [Cabinet.Run].
func (c *Cabinet) ServeReports() error {
	dir, err := os.Open(c.cfg.Dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	path := socketPath(dir)
	os.Remove(path) // Whoever has the store has the socket.
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if err != nil {
		return err
	}
	listener.SetUnlinkOnClose(false)
	if err := os.Chmod(path, 0o600); err != nil {
		return errors.Join(err, listener.Close())
	}
	context.AfterFunc(c.running, func() { listener.Close() })
	c.work.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			c.answer(conn)
		}
	})
	return nil
}

func (c *Cabinet) answer(conn net.Conn) {
	defer conn.Close()
	r, err := report(c.store)
	if err != nil {
		c.log.Error("report not made", "err", err)
		return
	}
	r.Live = &Live{Ready: c.ready.Load(), Status: &wire.Status{}}
	if why := c.linkDown.Load(); why != nil {
		r.Live.LinkDown = *why
	}
	r.Live.Time, r.Live.Status.ClockTrusted = c.clock.Now()
	c.status(r.Live.Status)
	_ = conn.SetDeadline(time.Now().Add(reportPatience))
	_ = json.NewEncoder(conn).Encode(r)
}

// Inspect asks the cabinet that runs in a folder, or else reads its store. It
// returns [store.ErrNotEnrolled] for a folder that has none, and creates nothing.
func Inspect(dataDir string) (r Report, err error) {
	if !store.Exists(dataDir) {
		return r, store.ErrNotEnrolled
	}
	dir, err := os.Open(dataDir)
	if err != nil {
		return r, err
	}
	defer dir.Close()
	if conn, err := net.DialTimeout("unix", socketPath(dir), reportPatience); err == nil {
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(reportPatience))
		if err := json.NewDecoder(conn).Decode(&r); err != nil {
			return r, fmt.Errorf("ask the running cabinet: %w", err)
		}
		return r, nil
	}
	s, err := store.Open(dataDir)
	if err != nil {
		return r, err
	}
	defer s.Close()
	return report(s)
}
