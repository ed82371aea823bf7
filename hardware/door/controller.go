// Package door drives a cabinet's doors from the zone state on its disk.
//
// # Guarantees
//
//   - Nothing here waits for the network.
//   - A passage is recorded before its lock is released. A passage that cannot be
//     recorded still opens the door.
//   - The exit button opens in every mode, and is the one release that does not
//     wait for the disk: its event follows at once.
//   - A fire alarm releases its doors in every mode, and does not wait for the disk.
//   - No door unlocks on a schedule while the clock is not trusted.
//   - Wrong PINs lock one keypad, and never a badge or the exit button.
//   - An event never carries a PIN, or the value of a credential that a right names.
package door

import (
	"bytes"
	"cmp"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"wardn/access"
	"wardn/hardware/store"
	"wardn/transport/wire"
	"wardn/transport/wire/zonestate"
)

// These stand in for times that a door's record leaves at 0.
const (
	defaultStrike = 5 * time.Second
	defaultHeld   = 30 * time.Second
)

// maxNoteBytes bounds a sentence for the technical journal.
const maxNoteBytes = 1024

// The reasons why a request was not decided.
var (
	ErrUnknownReader = errors.New("the cabinet has no such reader")
	ErrUnknownDoor   = errors.New("the cabinet has no such door")
	ErrLocked        = errors.New("the door is locked")
	ErrLockdown      = errors.New("the zone is in lockdown")
)

// Driver is the wiring of a board. It passes what it senses to a [Controller]'s
// methods, but never from inside one of its own, which must not block.
type Driver interface {
	// SetLock releases or secures a lock. It is called for each passage, also
	// when the lock is released already.
	SetLock(door access.ID, released bool)
	// IsOpen reads a door's contact when the controller takes the door on.
	IsOpen(door access.ID) bool
	// Responds reports whether a reader answers.
	Responds(reader access.ID) bool
}

// Inputs is where a board's drivers send what they sense: to a [Controller], or
// to an installer's terminal.
type Inputs interface {
	Present(reader access.ID, credential access.Credential) (access.Decision, error)
	PressExit(door access.ID) error
	SetContact(door access.ID, open bool) error
	AdoptContact(door access.ID, open bool) error
	SetFireAlarm(doors []access.ID)
	SetTampered(reader access.ID, open bool) error
	Note(door, reader access.ID, sentence string)
	DriverChanged()
}

// unwired is the driver of a board to which nothing is attached.
type unwired struct{}

func (unwired) SetLock(access.ID, bool) {}
func (unwired) IsOpen(access.ID) bool   { return false }
func (unwired) Responds(access.ID) bool { return false }

// Config describes a controller. Only Driver may be nil.
type Config struct {
	// Cabinet picks this cabinet's doors from the zone's.
	Cabinet access.ID
	Zone    *store.Zone
	Driver  Driver
	Now     func() (now time.Time, trusted bool)
	// Record makes an event durable.
	Record func(*wire.Event) (uint64, error)
	// Changed is told when [Controller.Status] may differ. It must not block.
	Changed func()
	Log     *slog.Logger
}

// Controller drives the doors of one cabinet. It is safe for concurrent use.
type Controller struct {
	cfg Config
	// alarms counts the timers that are recording a held door.
	alarms sync.WaitGroup

	// mu is never held while waiting for the disk.
	mu      sync.Mutex
	doors   map[access.ID]*door
	readers map[access.ID]*reader
	// fire may name doors that are not taken on yet.
	fire []access.ID
	// nextMinute runs while a door unlocks on a schedule.
	nextMinute *time.Timer
}

type door struct {
	id access.ID
	// mode is what gate comes to at present.
	gate         access.Gate
	mode         access.DoorMode
	strike, hold time.Duration

	released, open, forced, held, fire bool
	// strikeEnds and heldAt are on the monotonic clock. heldAt is zero unless the
	// door is open in a mode in which it should close.
	strikeEnds, heldAt time.Time
	timer              *time.Timer
}

// New returns a controller that has no doors until [Controller.Reload].
func New(cfg Config) *Controller {
	if cfg.Driver == nil {
		cfg.Driver = unwired{}
	}
	return &Controller{cfg: cfg, doors: map[access.ID]*door{}}
}

// Reload takes on the doors and readers that zone state gives this cabinet.
// While there is no zone state, or it cannot be read, the wired doors are taken on
// as locked, so that exit buttons and fire alarms still work.
func (c *Controller) Reload(wired ...access.ID) error {
	doors, gates, readers := map[access.ID]*wire.Door{}, map[access.ID]access.Gate{}, map[access.ID]access.ID{}
	err := c.cfg.Zone.Read(func(zone store.View) {
		zone.Scan(wire.KindDoor, nil, func(key, _ []byte) {
			if record := zonestate.Door(zone, wire.ID(key)); c.owns(record) {
				doors[wire.ID(key)], gates[wire.ID(key)] = record, zonestate.Gate(zone, wire.ID(key), record, nil)
			}
		})
		zone.Scan(wire.KindReader, nil, func(key, value []byte) {
			if record := new(wire.Reader); record.UnmarshalVT(value) == nil && doors[wire.ID(record.Door)] != nil {
				readers[wire.ID(key)] = wire.ID(record.Door)
			}
		})
	})
	if err != nil || c.cfg.Zone.State().Epoch == 0 {
		for _, id := range wired {
			if doors[id] == nil {
				doors[id], gates[id] = &wire.Door{}, access.Gate{Mode: access.ModeLocked}
			}
		}
	}
	c.configure(doors, gates, readers)
	return err
}

// Close secures every lock and stops the timers.
func (c *Controller) Close() {
	c.configure(nil, nil, nil)
	c.alarms.Wait()
}

func (c *Controller) configure(doors map[access.ID]*wire.Door, gates map[access.ID]access.Gate, readers map[access.ID]access.ID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before, changed := c.readers, len(c.readers) != len(readers)
	c.readers = map[access.ID]*reader{}
	for id, door := range readers {
		r := before[id]
		if r == nil {
			r, changed = &reader{}, true
		}
		r.door, c.readers[id] = door, r
	}
	for id, d := range c.doors {
		if doors[id] == nil {
			d.timer.Stop()
			c.cfg.Driver.SetLock(id, false)
			delete(c.doors, id)
			changed = true
		}
	}
	for id, record := range doors {
		d := c.doors[id]
		if d == nil {
			d = &door{id: id, open: c.cfg.Driver.IsOpen(id), fire: slices.Contains(c.fire, id)}
			d.timer = time.AfterFunc(time.Hour, func() { c.tick(d) })
			c.doors[id] = d
		}
		d.strike = cmp.Or(time.Duration(record.StrikeSeconds)*time.Second, defaultStrike)
		d.hold = cmp.Or(time.Duration(record.HeldSeconds)*time.Second, defaultHeld)
		d.gate = gates[id]
	}
	if c.applyModes(); changed {
		c.cfg.Changed()
	}
}

// settle brings a door's lock and timer into line with its state.
func (c *Controller) settle(d *door) {
	now, unlocked := time.Now(), d.mode == access.ModeUnlocked || d.fire
	striking := now.Before(d.strikeEnds)
	if released := unlocked || striking; released != d.released {
		d.released = released
		c.cfg.Driver.SetLock(d.id, released)
	}
	if !d.open || unlocked {
		d.heldAt, d.held = time.Time{}, false
	} else if d.heldAt.IsZero() {
		d.heldAt = now.Add(d.hold)
	}
	switch watching := !d.heldAt.IsZero() && !d.held; {
	case watching && (!striking || d.heldAt.Before(d.strikeEnds)):
		d.timer.Reset(d.heldAt.Sub(now))
	case striking:
		d.timer.Reset(d.strikeEnds.Sub(now))
	default:
		d.timer.Stop()
	}
	c.cfg.Changed()
}

func (c *Controller) tick(d *door) {
	c.mu.Lock()
	if c.doors[d.id] != d {
		c.mu.Unlock()
		return
	}
	alarm := !d.held && !d.heldAt.IsZero() && !time.Now().Before(d.heldAt)
	d.held = d.held || alarm
	c.settle(d)
	if alarm {
		c.alarms.Go(func() { c.record(access.ActivityDoorHeld, d.id, &wire.Event{}) })
	}
	c.mu.Unlock()
}

// with runs a function on a door under the lock.
func (c *Controller) with(id access.ID, use func(*door)) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	d := c.doors[id]
	if d == nil {
		return ErrUnknownDoor
	}
	use(d)
	return nil
}

// release lets one person through.
func (c *Controller) release(id access.ID) error {
	return c.with(id, func(d *door) {
		d.strikeEnds, d.released = time.Now().Add(d.strike), true
		c.cfg.Driver.SetLock(id, true)
		c.settle(d)
	})
}

func (c *Controller) record(kind access.ActivityKind, door access.ID, event *wire.Event) {
	event.Kind, event.Door = string(kind), wire.IDBytes(door)
	c.cfg.Log.Debug("door event", "kind", kind, "door", door, "reason", event.Reason)
	if _, err := c.cfg.Record(event); err != nil {
		c.cfg.Log.Error("event lost", "kind", kind, "door", door, "err", err)
		c.cfg.Changed()
	}
}

// PressExit opens a door from the inside.
func (c *Controller) PressExit(id access.ID) error {
	if err := c.release(id); err != nil {
		return err
	}
	c.record(access.ActivityExitButton, id, &wire.Event{})
	return nil
}

// OpenRemotely opens a door for a command, or returns [ErrLocked] or [ErrLockdown].
func (c *Controller) OpenRemotely(open *wire.OpenDoor, command access.ID) error {
	id := wire.ID(open.GetDoor())
	var refusal error
	err := c.with(id, func(d *door) {
		switch {
		case d.fire:
		case d.mode == access.ModeLocked:
			refusal = ErrLocked
		case d.mode == access.ModeLockdown && !open.GetEmergency():
			refusal = ErrLockdown
		}
	})
	if err = cmp.Or(err, refusal); err != nil {
		return err
	}
	c.record(access.ActivityRemoteOpen, id, &wire.Event{
		Command: wire.IDBytes(command), User: wire.IDBytes(wire.ID(open.GetUser())), Right: wire.IDBytes(wire.ID(open.GetRight())),
	})
	return c.release(id)
}

// SetContact takes a change of a door's contact.
func (c *Controller) SetContact(id access.ID, open bool) error {
	var alarm bool
	err := c.with(id, func(d *door) {
		if d.open != open {
			d.open, d.forced = open, open && !d.released
			alarm = d.forced
			c.settle(d)
		}
	})
	if alarm {
		c.record(access.ActivityDoorForced, id, &wire.Event{})
	}
	return err
}

// AdoptContact takes the first reading of a contact. A door that is found open
// was not seen being forced, and can only come to be held.
func (c *Controller) AdoptContact(id access.ID, open bool) error {
	return c.with(id, func(d *door) {
		d.open, d.forced = open, d.forced && open
		c.settle(d)
	})
}

// HasDoor reports whether a door is this cabinet's.
func (c *Controller) HasDoor(id access.ID) bool { return c.with(id, func(*door) {}) == nil }

// HasReader reports whether a reader is at one of this cabinet's doors.
func (c *Controller) HasReader(id access.ID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.readers[id] != nil
}

// Status describes the doors and readers, in the order of their ids.
func (c *Controller) Status() (doors []*wire.DoorStatus, readers []*wire.ReaderStatus) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, d := range c.doors {
		doors = append(doors, &wire.DoorStatus{
			Id: id[:], Mode: string(d.mode), Open: d.open, Released: d.released, Forced: d.forced, Held: d.held, FireAlarm: d.fire,
		})
	}
	slices.SortFunc(doors, func(a, b *wire.DoorStatus) int { return bytes.Compare(a.Id, b.Id) })
	for id, r := range c.readers {
		readers = append(readers, &wire.ReaderStatus{
			Id: id[:], Responding: c.cfg.Driver.Responds(id), Tampered: r.tampered, KeypadLocked: r.keypadLocked(),
		})
	}
	slices.SortFunc(readers, func(a, b *wire.ReaderStatus) int { return bytes.Compare(a.Id, b.Id) })
	return doors, readers
}
