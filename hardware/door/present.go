package door

import (
	"fmt"
	"math"
	"strings"
	"time"

	"wardn/access"
	"wardn/hardware/store"
	"wardn/transport/wire"
)

// Present decides on a credential that a reader has read, records the decision,
// and releases the door if it may.
func (c *Controller) Present(reader access.ID, credential access.Credential) (access.Decision, error) {
	var (
		doorID access.ID
		record *wire.Door
		found  []access.Entry
	)
	normal := credential.Normal()
	// The door and the rights come from one revision.
	err := c.cfg.Zone.Read(func(zone store.View) {
		doorID = readerDoor(zone.Get(wire.KindReader, reader[:]))
		record = c.ownDoor(zone.Get(wire.KindDoor, doorID[:]))
		lookup := access.HashKey(zone.HashKey).Lookup(normal)
		zone.Scan(wire.KindRight, lookup[:], func(key, value []byte) {
			found = append(found, entry(wire.ID(key[len(lookup):]), value))
		})
	})
	if err != nil {
		return access.Decision{}, fmt.Errorf("read zone state: %w", err)
	}
	if record == nil {
		return access.Decision{}, ErrUnknownReader
	}
	gate := access.Gate{Mode: access.DoorMode(record.Mode)}
	for _, group := range record.Groups {
		gate.Groups = append(gate.Groups, wire.ID(group))
	}
	if c.underFireAlarm(doorID) {
		gate.Mode = access.ModeUnlocked
	}
	now, trusted := c.cfg.Now()
	decision := access.Decide(gate, access.Request{At: now, Shape: normal.Shape}, found)
	var locksKeypad bool
	if gate.Mode == access.ModeNormal && credential.IsPIN() {
		decision, locksKeypad = c.guardKeypad(reader, decision)
	}

	loggable := credential.Loggable(decision.Right)
	c.record(access.ActivityAccess, doorID, &wire.Event{
		OccurredAt: now.UnixMicro(), ClockTrusted: trusted,
		Reader: reader[:], Reason: string(decision.Reason),
		Right: wire.IDBytes(decision.Right), User: wire.IDBytes(decision.User),
		CredentialType:  storable(loggable.Type, access.MaxCredentialType),
		CredentialValue: storable(loggable.Value, access.MaxCredentialValue),
	})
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

// ownDoor returns nil for a door that is not this cabinet's.
func (c *Controller) ownDoor(value []byte) *wire.Door {
	var record wire.Door
	if record.UnmarshalVT(value) != nil || wire.ID(record.Cabinet) != c.cfg.Cabinet {
		return nil
	}
	return &record
}

func readerDoor(value []byte) access.ID {
	var record wire.Reader
	if record.UnmarshalVT(value) != nil {
		return access.None
	}
	return wire.ID(record.Door)
}

// entry reads a right. One that cannot be read may be a denial, so it denies.
func entry(id access.ID, value []byte) access.Entry {
	right := &wire.Right{}
	if right.UnmarshalVT(value) != nil || len(right.DoorGroup) > 0 && wire.ID(right.DoorGroup) == access.None {
		right = &wire.Right{ValidTo: math.MaxInt64}
	}
	e := access.Entry{
		Right: id, User: wire.ID(right.User), Granted: right.Granted, DoorGroup: wire.ID(right.DoorGroup),
		Window: access.Window{From: time.UnixMicro(right.ValidFrom), To: time.UnixMicro(right.ValidTo)},
		// This release understands no kind of restriction.
		UnknownRestriction: len(right.Restrictions) > 0,
	}
	for _, shape := range right.Shapes {
		e.Shapes = append(e.Shapes, access.Shape(shape))
	}
	return e
}
