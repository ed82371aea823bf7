package door

import (
	"fmt"
	"strings"

	"wardn/access"
	"wardn/hardware/store"
	"wardn/transport/wire"
	"wardn/transport/wire/zonestate"
)

// Present decides on a credential that a reader has read, records the decision,
// and releases the door if it may.
func (c *Controller) Present(reader access.ID, credential access.Credential) (access.Decision, error) {
	var (
		at     *wire.Reader
		record *wire.Door
		gate   access.Gate
		found  []access.Entry
		key    access.LookupKey
	)
	// The door and the rights come from one revision.
	err := c.cfg.Zone.Read(func(zone store.View) {
		at = zonestate.Reader(zone, reader)
		record = zonestate.Door(zone, wire.ID(at.Door))
		gate = zonestate.Gate(zone, wire.ID(at.Door), record, at)
		found = zonestate.Entries(zone, zone.HashKey, credential.AsRead()...)
		if at.Direction != "" {
			key = access.HashKey(zone.HashKey).Lookup(credential.Normal())
		}
	})
	if err != nil {
		return access.Decision{}, fmt.Errorf("read zone state: %w", err)
	}
	if !c.owns(record) {
		return access.Decision{}, ErrUnknownReader
	}
	doorID := wire.ID(at.Door)
	if c.underFireAlarm(doorID) {
		gate.Mode = access.ModeUnlocked
	}
	now, trusted := c.cfg.Now()
	decision := access.Decide(gate, access.Request{At: now, ClockUntrusted: !trusted}, found)
	var locksKeypad bool
	if decision.Reason != access.ReasonDoorLocked && decision.Reason != access.ReasonDoorUnlocked && credential.IsPIN() {
		decision, locksKeypad = c.guardKeypad(reader, decision)
	}

	loggable := credential.Loggable(decision.Right)
	event := &wire.Event{
		OccurredAt: now.UnixMicro(), ClockTrusted: trusted,
		Reader: reader[:], Reason: string(decision.Reason), Direction: at.Direction,
		Right: wire.IDBytes(decision.Right), User: wire.IDBytes(decision.User),
		CredentialType:  storable(loggable.Type, access.MaxCredentialType),
		CredentialValue: storable(loggable.Value, access.MaxCredentialValue),
	}
	if decision.Reason.Opens() && decision.Right != access.None {
		event.PassageKey = wire.IDBytes(access.ID(key))
	}
	c.record(access.ActivityAccess, doorID, event)
	if locksKeypad {
		c.record(wire.EventNote, doorID, &wire.Event{
			Reader: reader[:], Alarm: wire.AlarmKeypadLocked, Level: "warning", Text: "The keypad is locked for a while after repeated wrong PINs.",
		})
	}
	if decision.Reason.Opens() {
		err = c.release(doorID)
	}
	return decision, err
}

// storable makes whatever a reader sent into text that the server accepts, so
// that a garbled read is still logged as an attempt.
func storable(text string, limit int) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text[:min(len(text), limit)], "\x00", "?"), "?")
}

func (c *Controller) owns(door *wire.Door) bool { return wire.ID(door.Cabinet) == c.cfg.Cabinet }
