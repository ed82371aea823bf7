package actors

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"wardn/access"
	"wardn/transport/wire"
)

// decodedEvent is activity, unless it has a note for the technical journal instead.
type decodedEvent struct {
	access.Activity
	note *access.JournalEntry
	// alarm is set if either tells of one.
	alarm access.Condition
	// held is set if the cabinet did not know the credential, and someone held it elsewhere at the time.
	held bool
}

// decode reads one event. Whose it is comes from the enrolment and never from
// the event, and nothing in it can fail the transaction that stores it.
func (d *decodedEvent) decode(batch *eventBatch, number uint64, encoded []byte, e *wire.Event, hashKey access.HashKey) {
	// The scratch event's buffers are used again, and nothing below keeps one.
	*e = wire.Event{Door: e.Door[:0], Reader: e.Reader[:0], Right: e.Right[:0], User: e.User[:0]}
	if e.UnmarshalVT(encoded) != nil {
		d.reject(batch, number, "it cannot be decoded")
		return
	}
	if e.Kind == wire.EventNote {
		level := access.Level(e.Level)
		if level != access.LevelWarning && level != access.LevelError {
			level = access.LevelInfo
		}
		d.note = journalEntry(batch.who, level, wire.EventNote, clean(e.Text, maxText), wire.ID(e.Command), instant(e.OccurredAt, batch.heardAt))
		d.alarm = access.Condition{Kind: access.AlertKind(e.Alarm), Subject: cmp.Or(wire.ID(e.Reader), wire.ID(e.Door))}
		return
	}

	d.Activity = access.Activity{
		ID: wire.EventID(batch.stream, number), OccurredAt: time.UnixMicro(e.OccurredAt).UTC(), ClockTrusted: e.ClockTrusted,
		Tenant: batch.who.Tenant, Zone: batch.who.Zone, Cabinet: batch.who.Cabinet, Door: wire.ID(e.Door), Reader: wire.ID(e.Reader),
		Kind: access.ActivityKind(e.Kind), Reason: access.Reason(e.Reason), Right: wire.ID(e.Right), User: wire.ID(e.User), Operation: wire.ID(e.Command),
	}
	if direction := access.Direction(e.Direction); direction == access.DirectionIn || direction == access.DirectionOut {
		d.Direction = direction
		d.PassageKey = wire.ID(e.PassageKey)
	}
	d.alarm = access.Condition{Kind: access.AlertKind(d.Kind), Subject: d.Door}
	// A reader can deliver any bytes, and the passage happened all the same.
	presented := access.Credential{Type: clean(e.CredentialType, access.MaxCredentialType), Value: clean(e.CredentialValue, access.MaxCredentialValue)}
	if d.Credential = presented; presented.Value != "" {
		if d.Credential = presented.Loggable(cmp.Or(d.Right, d.User)); d.Credential.Value != "" {
			d.CredentialKey = access.ID(hashKey.Lookup(presented.Normal()))
		}
	}
	switch {
	case !slices.Contains(access.ActivityKinds, d.Kind):
		d.reject(batch, number, "its kind is unknown")
	case (d.Kind == access.ActivityAccess || d.Reason != "") && !slices.Contains(access.Reasons, d.Reason):
		d.reject(batch, number, "its reason is unknown")
	case !plausible(e.OccurredAt):
		d.reject(batch, number, "its time is impossible")
	}
}

// reject sends an event to the journal, without its content, which may be personal.
func (d *decodedEvent) reject(batch *eventBatch, number uint64, why string) {
	d.alarm = access.Condition{}
	d.note = journalEntry(batch.who, access.LevelWarning, "malformed_event",
		fmt.Sprintf("Event %d of stream %s was left out: %s.", number, batch.stream, why), access.None, batch.heardAt)
}
