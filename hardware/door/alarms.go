package door

import (
	"slices"
	"time"

	"wardn/access"
	"wardn/transport/wire"
)

// A keypad locks at maxWrongPINs within guessWindow. A right PIN does not clear
// the count, or whoever has one could guess the others for ever. Each lock-out
// is twice the one before, until the keypad has been left alone for forgiveAfter.
const (
	maxWrongPINs   = 5
	guessWindow    = 5 * time.Minute
	firstLockout   = time.Minute
	longestLockout = 16 * time.Minute
	forgiveAfter   = time.Hour
)

// reader is what is known of a reader besides its door. Its times are monotonic.
type reader struct {
	door     access.ID
	tampered bool

	wrong       []time.Time
	lockout     time.Duration
	lockedUntil time.Time
}

func (r *reader) keypadLocked() bool { return time.Now().Before(r.lockedUntil) }

// countWrongPIN reports whether this PIN locks the keypad.
func (r *reader) countWrongPIN() bool {
	now := time.Now()
	r.wrong = append(slices.DeleteFunc(r.wrong, func(at time.Time) bool { return now.Sub(at) >= guessWindow }), now)
	if len(r.wrong) < maxWrongPINs {
		return false
	}
	if now.Sub(r.lockedUntil) >= forgiveAfter {
		r.lockout = 0
	}
	r.lockout = min(max(2*r.lockout, firstLockout), longestLockout)
	r.wrong, r.lockedUntil = nil, now.Add(r.lockout)
	return true
}

// guardKeypad counts a PIN's decision, and replaces it while the keypad is
// locked, so that not even the event tells whether the PIN was right.
func (c *Controller) guardKeypad(id access.ID, decision access.Decision) (_ access.Decision, locksNow bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch r := c.readers[id]; {
	case r == nil:
	case r.keypadLocked():
		return access.Decision{Reason: access.ReasonTooManyAttempts}, false
	case decision.Right == access.None && r.countWrongPIN():
		time.AfterFunc(r.lockout, c.cfg.Changed)
		c.cfg.Changed()
		return decision, true
	}
	return decision, false
}

// SetFireAlarm releases exactly these doors, in every mode, until it is called
// again. The locks move before anything waits for the disk.
func (c *Controller) SetFireAlarm(doors []access.ID) {
	var began, ended []access.ID
	c.mu.Lock()
	c.fire = slices.Clone(doors)
	for id, d := range c.doors {
		switch on := slices.Contains(doors, id); {
		case on == d.fire:
			continue
		case on:
			began = append(began, id)
		default:
			ended = append(ended, id)
		}
		d.fire = !d.fire
		c.settle(d)
	}
	c.mu.Unlock()
	for _, id := range began {
		c.record(wire.EventNote, id, &wire.Event{Alarm: wire.AlarmFire, Level: "error", Text: "A fire alarm has released the door."})
	}
	for _, id := range ended {
		c.record(wire.EventNote, id, &wire.Event{Level: "info", Text: "The fire alarm has ended, and the door follows its mode again."})
	}
}

func (c *Controller) underFireAlarm(id access.ID) (on bool) {
	_ = c.with(id, func(d *door) { on = d.fire })
	return on
}

// SetTampered takes the state of a reader's tamper switch.
func (c *Controller) SetTampered(id access.ID, open bool) error {
	c.mu.Lock()
	r := c.readers[id]
	if r == nil {
		c.mu.Unlock()
		return ErrUnknownReader
	}
	door, changed := r.door, r.tampered != open
	r.tampered = open
	c.mu.Unlock()
	if changed {
		event := &wire.Event{Reader: id[:], Level: "info", Text: "The reader's case is closed again."}
		if open {
			event.Alarm, event.Level, event.Text = wire.AlarmReaderTampered, "warning", "The reader's case is open."
		}
		c.cfg.Changed()
		c.record(wire.EventNote, door, event)
	}
	return nil
}

// Note puts a driver's sentence in the technical journal. It is about a reader
// or a door, and the other is [access.None].
func (c *Controller) Note(door, reader access.ID, sentence string) {
	c.mu.Lock()
	if r := c.readers[reader]; r != nil {
		door = r.door
	}
	c.mu.Unlock()
	c.cfg.Log.Warn("device fault", "door", door, "reader", reader, "fault", sentence)
	c.record(wire.EventNote, door, &wire.Event{Reader: wire.IDBytes(reader), Level: "warning", Text: storable(sentence, maxNoteBytes)})
}

// DriverChanged says that the [Driver] would now answer differently.
func (c *Controller) DriverChanged() { c.cfg.Changed() }
