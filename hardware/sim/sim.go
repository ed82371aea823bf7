// Package sim runs the cabinet's own program with virtual readers, locks and
// contacts. The store, the door logic and the MQTT connection are the real ones.
//
// # Guarantees
//
//   - A restart, a reboot or an update closes everything and starts again from
//     the disk, with a new boot id. A call that comes meanwhile waits for it.
//   - An update is downloaded and checked, and its version survives. The image
//     is not run.
//   - Every method is safe for concurrent use.
package sim

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"wardn/access"
	"wardn/hardware/cabinet"
	"wardn/hardware/door"
	"wardn/hardware/firmware"
	"wardn/hardware/store"
	"wardn/hardware/uplink"
)

// The errors of a cabinet's inputs.
var (
	ErrUnknownReader = door.ErrUnknownReader
	ErrUnknownDoor   = door.ErrUnknownDoor
	ErrReaderSilent  = errors.New("the reader is not responding")
	ErrStopped       = errors.New("the cabinet has stopped")
)

// Config describes a simulated cabinet.
type Config struct {
	Dir string
	// ServerURL is where to enrol. It and BrokerURL, if set, override what is stored.
	ServerURL, BrokerURL string
	// Token is called only if the store is not enrolled yet.
	Token func(context.Context) (string, error)
	// SystemTime is the board's own clock, by default [time.Now].
	SystemTime func() time.Time
	// Boots says whether a new version starts. One that does not is rolled back.
	// By default all do.
	Boots func(version string) bool
	Log   *slog.Logger
}

// Cabinet is a running simulated cabinet.
type Cabinet struct {
	cfg         Config
	wiring      *wiring
	skewSeconds atomic.Int64

	// power is held while the cabinet is switched on or off, and is taken before mu.
	power  sync.Mutex
	stop   context.CancelFunc
	done   chan struct{}
	closed bool

	// mu is held to write while the program starts or stops.
	mu sync.RWMutex
	// program is nil once the cabinet has stopped, and err then says what failed.
	program             *cabinet.Cabinet
	err                 error
	unplugged, powerOff bool
	impairment          uplink.Impairment

	// alarming keeps changes of the fire alarm in order.
	alarming sync.Mutex

	readyMu sync.Mutex
	ready   chan struct{}
	isReady bool
}

// Start enrols if it must, and returns once the doors work, without waiting for
// a connection. ctx bounds only that: the cabinet runs until it is closed.
func Start(ctx context.Context, cfg Config) (*Cabinet, error) {
	c := &Cabinet{
		cfg: cfg, ready: make(chan struct{}),
		wiring: &wiring{
			releases: map[access.ID]int{}, open: map[access.ID]bool{}, silent: map[access.ID]bool{},
			burning: map[access.ID]bool{}, tampered: map[access.ID]bool{},
		},
	}
	err := c.boot()
	if errors.Is(err, store.ErrNotEnrolled) && cfg.Token != nil {
		if err = enrol(ctx, cfg); err == nil {
			err = c.boot()
		}
	}
	if err != nil {
		return nil, err
	}
	c.launch(context.WithoutCancel(ctx))
	return c, nil
}

// launch runs the program that has booted.
func (c *Cabinet) launch(ctx context.Context) {
	ctx, c.stop = context.WithCancel(ctx)
	c.done = make(chan struct{})
	go c.run(ctx)
}

func enrol(ctx context.Context, cfg Config) error {
	token, err := cfg.Token(ctx)
	if err != nil {
		return fmt.Errorf("get an enrolment token: %w", err)
	}
	_, err = cabinet.Enrol(ctx, cfg.Dir, cabinet.Enrolment{ServerURL: cfg.ServerURL, Token: token})
	return err
}

func (c *Cabinet) boot() error {
	slots := firmware.In(c.cfg.Dir)
	state, err := slots.Begin(firstFirmware)
	if err == nil && state.Trial != nil && c.cfg.Boots != nil && !c.cfg.Boots(state.Trial.Version) {
		if err = slots.RollBack("did not start"); err == nil {
			state, err = slots.Begin(firstFirmware)
		}
	}
	if err != nil {
		return err
	}
	c.program, err = cabinet.Open(cabinet.Config{
		Dir: c.cfg.Dir, ServerURL: c.cfg.ServerURL, BrokerURL: c.cfg.BrokerURL, Log: c.cfg.Log, Ready: c.setReady,
		Board: cabinet.Board{
			Driver: c.wiring, Firmware: state.Running().Version, Slots: slots, SystemTime: c.systemTime, Reboots: true,
		},
	})
	if err == nil {
		c.program.Link.SetUp(!c.unplugged)
		c.program.Link.Impair(c.impairment)
		c.program.Doors.SetFireAlarm(c.wiring.raised(c.wiring.burning))
		for _, reader := range c.wiring.raised(c.wiring.tampered) {
			_ = c.program.Doors.SetTampered(reader, true) // The reader may be gone.
		}
	}
	return err
}

func (c *Cabinet) run(ctx context.Context) {
	defer close(c.done)
	for c.program != nil {
		end := c.program.Run(ctx)
		c.mu.Lock()
		if c.powerOff {
			c.err = c.program.Abandon()
		} else {
			c.err = c.program.Close()
		}
		if c.program = nil; end != cabinet.EndStop && !c.powerOff {
			c.err = errors.Join(c.err, c.boot())
		}
		c.mu.Unlock()
	}
}

func (c *Cabinet) setReady(ready bool) {
	c.readyMu.Lock()
	defer c.readyMu.Unlock()
	switch {
	case ready == c.isReady:
	case ready:
		close(c.ready)
	default:
		c.ready = make(chan struct{})
	}
	c.isReady = ready
}

// Ready returns a channel that is closed once the cabinet is connected, has the
// server's time and holds zone state. Ask again after the link has been down.
func (c *Cabinet) Ready() <-chan struct{} {
	c.readyMu.Lock()
	defer c.readyMu.Unlock()
	return c.ready
}

func (c *Cabinet) with(use func(*cabinet.Cabinet) error) error {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if c.program == nil {
		return errors.Join(ErrStopped, c.err)
	}
	return use(c.program)
}

// Present shows a credential to a reader, and returns the cabinet's decision.
func (c *Cabinet) Present(reader access.ID, credential access.Credential) (decision access.Decision, err error) {
	err = c.with(func(p *cabinet.Cabinet) error {
		if !c.wiring.Responds(reader) {
			return ErrReaderSilent
		}
		decision, err = p.Doors.Present(reader, credential)
		return err
	})
	return decision, err
}

// PressExit presses a door's exit button.
func (c *Cabinet) PressExit(door access.ID) error {
	return c.with(func(p *cabinet.Cabinet) error { return p.Doors.PressExit(door) })
}

// SetContact opens or closes a door.
func (c *Cabinet) SetContact(door access.ID, open bool) error {
	return c.with(func(p *cabinet.Cabinet) error {
		err := p.Doors.SetContact(door, open)
		if err == nil {
			c.wiring.set(c.wiring.open, door, open)
		}
		return err
	})
}

// SetReaderResponding silences a reader, or brings it back.
func (c *Cabinet) SetReaderResponding(reader access.ID, responding bool) error {
	return c.with(func(p *cabinet.Cabinet) error {
		if !p.Doors.HasReader(reader) {
			return ErrUnknownReader
		}
		c.wiring.set(c.wiring.silent, reader, !responding)
		p.Link.StatusChanged()
		return nil
	})
}

// SetFireAlarm turns a door's fire-alarm input on or off.
func (c *Cabinet) SetFireAlarm(door access.ID, on bool) error {
	c.alarming.Lock()
	defer c.alarming.Unlock()
	return c.with(func(p *cabinet.Cabinet) error {
		if !p.Doors.HasDoor(door) {
			return ErrUnknownDoor
		}
		c.wiring.set(c.wiring.burning, door, on)
		p.Doors.SetFireAlarm(c.wiring.raised(c.wiring.burning))
		return nil
	})
}

// SetTampered opens or closes a reader's case.
func (c *Cabinet) SetTampered(reader access.ID, open bool) error {
	return c.with(func(p *cabinet.Cabinet) error {
		err := p.Doors.SetTampered(reader, open)
		if err == nil {
			c.wiring.set(c.wiring.tampered, reader, open)
		}
		return err
	})
}

// Releases counts how often a door's lock was told to release: once for each
// passage, and once each time that the door is set to stay unlocked.
func (c *Cabinet) Releases(door access.ID) int {
	c.wiring.mu.Lock()
	defer c.wiring.mu.Unlock()
	return c.wiring.releases[door]
}

// SetUplink pulls the network cable, and returns once the link is cut; or plugs
// it in again.
func (c *Cabinet) SetUplink(up bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unplugged = !up; c.program != nil && !c.powerOff {
		c.program.Link.SetUp(up)
	}
}

// Close stops the cabinet cleanly. It may be repeated, and may follow PowerCut.
func (c *Cabinet) Close() error {
	c.power.Lock()
	defer c.power.Unlock()
	c.closed = true
	c.stop()
	<-c.done
	return c.err
}
