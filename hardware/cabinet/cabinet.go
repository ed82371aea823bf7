// Package cabinet is one start of a cabinet's program: its store, doors and
// uplink put together, with the commands that an operator can give it.
//
// # Guarantees
//
//   - Doors work from [Open] until [Cabinet.Close], with or without a server.
//   - What belongs to a board comes in through [Board]. A command that the board
//     cannot carry out is refused, never pretended.
//   - Firmware is installed only with the size, digest and signatures announced,
//     and a status names its update only once it has proved healthy.
//   - Wiring that cannot be used is reported, and the one before stays in force.
package cabinet

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"wardn/access"
	"wardn/hardware/door"
	"wardn/hardware/firmware"
	"wardn/hardware/store"
	"wardn/hardware/uplink"
	"wardn/transport/client"
	"wardn/transport/wire"
)

const (
	// outboxShare keeps the outbox to a quarter of a small disk, which leaves room
	// for zone state and a snapshot of it.
	outboxShare = 4
)

// Board is what differs between one machine and another. Every field is optional.
type Board struct {
	Driver      door.Driver
	Peripherals Peripherals
	// Firmware is the version that is running.
	Firmware string
	// SystemTime is the board's own clock, by default [time.Now].
	SystemTime func() time.Time
	// Slots takes updates. The caller of [Cabinet.Run] starts what it chooses.
	Slots *firmware.Slots
	// Probation is how long a new version must be healthy before it is confirmed.
	Probation time.Duration
	// Reboots says that the caller of [Cabinet.Run] carries out [EndReboot].
	Reboots bool
	// RebootFailure is why it could not, when the start before asked for one.
	RebootFailure string
}

// Config describes a start.
type Config struct {
	Dir string
	// ServerURL and BrokerURL, if set, override those of the enrolment.
	ServerURL, BrokerURL string
	Route                client.Route
	Board                Board
	// Log gets the lines at or above the cabinet's level, which starts at LogLevel.
	Log      *slog.Logger
	LogLevel slog.Level
	// Ready, if set, is told whether the cabinet is connected, has the server's
	// time and holds zone state, whenever that may have changed.
	Ready func(ready bool)
}

// End says why [Cabinet.Run] returned.
type End int32

// The ends of a run.
const (
	EndStop End = iota
	EndRestart
	EndReboot
)

// Cabinet is one start of the program.
type Cabinet struct {
	Doors *door.Controller
	Link  *uplink.Link

	cfg       Config
	store     *store.Store
	clock     *uplink.Clock
	console   *console
	log       *slog.Logger
	startedBy atomic.Pointer[access.ID]
	// trial is the update that this start has to prove, if any.
	trial *firmware.Trial

	reloading     sync.Mutex
	wiring        wiring
	wiringRefusal atomic.Pointer[string]

	ready    atomic.Bool
	linkDown atomic.Pointer[string] // Why the last connection failed.

	// running ends with Run, and stop ends it.
	running context.Context
	stop    context.CancelFunc
	end     atomic.Int32
	// busy is set during an update and its trial, and once a new start is on its way.
	busy atomic.Bool
	work sync.WaitGroup

	// These belong to the link's goroutine.
	connected, timeSaved bool
}

// Open starts the doors from the store, or returns [store.ErrNotEnrolled].
func Open(cfg Config) (*Cabinet, error) {
	if cfg.Log == nil {
		cfg.Log = slog.New(slog.DiscardHandler)
	}
	if cfg.Board.SystemTime == nil {
		cfg.Board.SystemTime = time.Now
	}
	s, err := store.Open(cfg.Dir)
	if err != nil {
		return nil, err
	}
	c := &Cabinet{cfg: cfg, store: s}
	if err := c.assemble(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	c.running, c.stop = context.WithCancel(context.Background())
	return c, nil
}

func (c *Cabinet) assemble() error {
	id, err := c.store.Identity()
	if err != nil {
		return err
	}
	saved, err := c.store.SavedTime()
	if err != nil {
		return err
	}
	startedBy, err := c.store.TakeStartedBy()
	if err != nil {
		return err
	}
	if total, _ := diskSpace(c.cfg.Dir); total > 0 {
		c.store.Outbox.SetCapacity(min(store.DefaultOutboxBytes, total/outboxShare))
	}
	c.clock = uplink.NewClock(c.cfg.Board.SystemTime, saved)
	c.console = &console{clock: c.clock}
	c.console.level.Set(c.cfg.LogLevel)
	c.log = slog.New(logHandler{console: c.console, next: c.cfg.Log.With("cabinet", id.Cabinet).Handler()})
	c.Link = uplink.New(uplink.Config{
		Identity: id, ServerURL: c.cfg.ServerURL, BrokerURL: c.cfg.BrokerURL, Route: c.cfg.Route, SaveIdentity: c.store.SaveIdentity,
		Store: c.store.Zone, Outbox: c.store.Outbox, Results: c.store, Clock: c.clock, Log: c.log,
		Status: c.status, Execute: c.execute,
		Hooks: uplink.Hooks{Connected: c.onConnected, ClockConfirmed: c.onClockConfirmed, Synced: c.onSynced, Failed: c.onFailed},
	})
	c.console.link = c.Link
	c.Doors = door.New(door.Config{
		Cabinet: id.Cabinet, Zone: c.store.Zone, Driver: c.cfg.Board.Driver,
		Now: c.clock.Now, Record: c.Link.Record, Changed: c.Link.StatusChanged, Log: c.log,
	})
	switch failure := c.cfg.Board.RebootFailure; {
	case startedBy == access.None:
	case failure != "":
		c.Link.Fail(startedBy, refuse(refusedReboot, failure))
	default:
		c.startedBy.Store(&startedBy)
	}
	if err := c.openSlots(); err != nil {
		return err
	}
	if err := c.store.Zone.Discarded(); err != nil {
		c.noteDamage(err)
	}
	c.restoreWiring()
	c.reload()
	return nil
}

// Run talks to the server until ctx ends or a command asks for a new start. It
// is called once.
func (c *Cabinet) Run(ctx context.Context) End {
	defer context.AfterFunc(ctx, c.stop)()
	c.work.Go(c.tend)
	if c.trial != nil {
		c.work.Go(c.standTrial)
	}
	c.Link.Run(c.running)
	c.work.Wait()
	if ctx.Err() != nil {
		return EndStop
	}
	return End(c.end.Load())
}

// Close saves the time, secures the doors and closes the store, after Run.
func (c *Cabinet) Close() error { return errors.Join(c.keepHouse(), c.Abandon()) }

// Abandon is Close with nothing saved, which is what a power cut leaves.
func (c *Cabinet) Abandon() error {
	c.stop()
	// The relays go straight to their state for a failure, without locking first.
	if p := c.cfg.Board.Peripherals; p != nil {
		p.Stop()
	}
	c.Doors.Close()
	c.console.open(0)
	return c.store.Close()
}

func (c *Cabinet) onConnected(up bool) {
	if c.connected = up; up {
		c.linkDown.Store(new(""))
		c.tellOutcome()
	}
	c.tellReady()
}

func (c *Cabinet) onClockConfirmed() {
	c.Doors.FollowClock()
	if !c.timeSaved {
		c.timeSaved = true
		if err := c.store.SaveTime(c.clock.Reading()); err != nil {
			c.log.Error("time not saved", "err", err)
		}
	}
	c.tellReady()
}

func (c *Cabinet) onSynced() {
	c.reload()
	c.tellReady()
}

func (c *Cabinet) onFailed(err error) { c.linkDown.Store(new(err.Error())) }

func (c *Cabinet) tellReady() {
	_, trusted := c.clock.Now()
	ready := c.connected && trusted && c.Link.State().Epoch > 0
	c.ready.Store(ready)
	if c.cfg.Ready != nil {
		c.cfg.Ready(ready)
	}
}

func (c *Cabinet) status(status *wire.Status) {
	status.FirmwareVersion = c.cfg.Board.Firmware
	if command := c.startedBy.Load(); command != nil {
		status.StartedBy = command[:]
	}
	status.LogLevel, status.DebugUntil = levelName(c.console.level.Level()), c.console.until.Load()
	status.DiskTotalBytes, status.DiskFreeBytes = diskSpace(c.cfg.Dir)
	status.MemoryBytes, status.LoadAverage = residentBytes(), loadAverage()
	status.Doors, status.Readers = c.Doors.Status()
	status.WiringFault = c.wiringFault()
}
