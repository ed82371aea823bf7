package stage

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"

	"github.com/google/uuid"

	"wardn/bench/rig"
	"wardn/hardware/store"
	"wardn/hardware/uplink"
	"wardn/transport/client"
	"wardn/transport/wire"
)

// Why a badge got no decision.
var (
	ErrOff = errors.New("the cabinet is off")
	// ErrDied leaves open whether the passage was recorded, and the door released.
	ErrDied = errors.New("the cabinet died before it answered")
)

// Cabinet is the cabinet's own program in a process of its own, with virtual readers and locks.
type Cabinet struct {
	*Process
	Link *Proxy
	// Through is a program, such as prlimit, that is to run its later starts.
	Through []string
	dir     string

	// asking keeps one badge at a time before the readers.
	asking    sync.Mutex
	decisions chan Decision

	mu       sync.Mutex
	input    io.Writer
	releases []Release
}

// AddCabinet starts an enrolled cabinet, which reaches its broker directly or through the tunnel.
func (s *Stage) AddCabinet(ctx context.Context, enrolled *rig.Cabinet, route client.Route) (_ *Cabinet, err error) {
	name := fmt.Sprint("cabinet", enrolled.Index+1)
	c := &Cabinet{dir: filepath.Join(s.dir, name), decisions: make(chan Decision, 1)}
	backends := s.brokers
	if route == client.RouteTunnel {
		backends = s.web
	}
	if c.Link, err = s.link(enrolled.Index, backends...); err != nil {
		return nil, err
	}
	config, err := json.Marshal(boardConfig{c.dir, "http://" + c.Link.Addr(), "mqtts://" + c.Link.Addr(), route})
	if err != nil {
		return nil, err
	}
	if err := c.withStore(func(disk *store.Store) error { return disk.SaveIdentity(enrolled.Identity) }); err != nil {
		return nil, err
	}
	c.Process = &Process{Name: name, stage: s, ready: boardReady, hear: c.hear, command: func() (*exec.Cmd, error) {
		self, err := os.Executable()
		if err != nil {
			return nil, err
		}
		words := append(slices.Clone(c.Through), self)
		cmd := exec.Command(words[0], words[1:]...)
		cmd.Env = []string{boardVariable + "=" + string(config)}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.input, err = cmd.StdinPipe()
		return cmd, err
	}}
	s.onClose(func() error { c.Kill(); return nil })
	return c, c.Start(ctx)
}

func (c *Cabinet) withStore(use func(*store.Store) error) error {
	disk, err := store.Open(c.dir)
	if err != nil {
		return err
	}
	return errors.Join(use(disk), disk.Close())
}

func (c *Cabinet) hear(line string) bool {
	var n news
	if json.Unmarshal([]byte(line), &n) != nil {
		return false
	}
	if n.Decision != nil {
		c.decisions <- *n.Decision
	} else if n.Release != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.releases = append(c.releases, *n.Release)
	}
	return true
}

// send returns the start of the program that got the order, or nil.
func (c *Cabinet) send(o order) *life {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := c.life.Load()
	if !closed(l.serving) || closed(l.over) || json.NewEncoder(c.input).Encode(o) != nil {
		return nil
	}
	return l
}

// Present shows a badge at a door, and returns the decision and how often the door's lock let go.
func (c *Cabinet) Present(door rig.Door, badge string) (_ Decision, released int, _ error) {
	c.asking.Lock()
	defer c.asking.Unlock()
	before := len(c.Releases(door.ID))
	l := c.send(order{Reader: door.Reader, Badge: badge})
	if l == nil {
		return Decision{}, 0, ErrOff
	}
	var decision Decision
	select {
	case decision = <-c.decisions:
	case <-l.over:
		if len(c.decisions) == 0 {
			return Decision{}, len(c.Releases(door.ID)) - before, ErrDied
		}
		decision = <-c.decisions
	}
	return decision, len(c.Releases(door.ID)) - before, nil
}

// Impair has the running program lose and delay whole messages, which a proxy cannot do inside TLS.
func (c *Cabinet) Impair(impairment uplink.Impairment) { c.send(order{Impair: &impairment}) }

// Releases returns each time that a door's lock has let go.
func (c *Cabinet) Releases(door uuid.UUID) []Release {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.releases), func(r Release) bool { return r.Door != door })
}

// Rights reads the rights on the disk of a cabinet that is off, by their ids.
func (c *Cabinet) Rights() (map[uuid.UUID]*wire.Right, error) {
	rights := map[uuid.UUID]*wire.Right{}
	return rights, c.withStore(func(disk *store.Store) (damage error) {
		err := disk.Zone.Read(func(zone store.View) {
			zone.Scan(wire.KindRight, nil, func(key, value []byte) {
				right := &wire.Right{}
				damage = errors.Join(damage, right.UnmarshalVT(value))
				rights[wire.ID(key[len(key)-len(uuid.Nil):])] = right
			})
		})
		return errors.Join(err, damage)
	})
}
