package actors

import (
	"math"
	"slices"
	"strings"
	"time"

	"wardn/access"
	"wardn/transport/wire"
)

// Limits on what a cabinet can make the server store.
const (
	maxText  = 2000
	maxParts = 512
)

// clean returns a cabinet's text in a form that can be stored.
func clean(text string, limit int) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text[:min(len(text), limit)], "\x00", ""), "")
}

// plausible reports whether an instant on the wire is in a year that RFC 3339 can spell.
func plausible(micros int64) bool { return micros > -6e16 && micros < 25e16 }

func instant(micros int64, otherwise time.Time) time.Time {
	if !plausible(micros) {
		return otherwise.UTC()
	}
	return time.UnixMicro(micros).UTC()
}

func telemetryOf(s *wire.Status, now time.Time) *access.Telemetry {
	t := &access.Telemetry{
		ReportedAt: now.UTC().Truncate(time.Microsecond), FirmwareVersion: clean(s.FirmwareVersion, 64), UptimeSeconds: s.UptimeSeconds,
		ClockSkewSeconds: (s.SystemTime/1000 - now.UnixMilli()) / 1000, ClockTrusted: s.ClockTrusted, LogLevel: clean(s.LogLevel, 16),
		DiskTotalBytes: s.DiskTotalBytes, DiskFreeBytes: s.DiskFreeBytes, MemoryBytes: s.MemoryBytes,
		Records: s.Records, OutboxDepth: s.OutboxDepth, EventsLost: s.EventsLost, WiringFault: clean(s.WiringFault, maxText),
	}
	if !math.IsNaN(s.LoadAverage) && !math.IsInf(s.LoadAverage, 0) {
		t.LoadAverage = s.LoadAverage
	}
	if s.DebugUntil != 0 {
		t.DebugUntil = new(instant(s.DebugUntil, now))
	}
	for _, d := range s.Doors[:min(len(s.Doors), maxParts)] {
		if id := wire.ID(d.GetId()); id != access.None {
			t.Doors = append(t.Doors, access.DoorState{
				ID: id, Mode: access.DoorMode(clean(d.Mode, 16)), Open: d.Open, Released: d.Released, Forced: d.Forced, Held: d.Held, FireAlarm: d.FireAlarm,
			})
		}
	}
	for _, r := range s.Readers[:min(len(s.Readers), maxParts)] {
		if id := wire.ID(r.GetId()); id != access.None {
			t.Readers = append(t.Readers, access.ReaderState{ID: id, Responding: r.Responding, Tampered: r.Tampered, KeypadLocked: r.KeypadLocked})
		}
	}
	return t
}

// differs reports whether an operator who is watching would see a change.
func differs(before, now *access.Telemetry) bool {
	return before == nil || !slices.Equal(before.Doors, now.Doors) || !slices.Equal(before.Readers, now.Readers) ||
		before.LogLevel != now.LogLevel || before.WiringFault != now.WiringFault || before.ClockTrusted != now.ClockTrusted || (before.DebugUntil == nil) != (now.DebugUntil == nil)
}

func journalEntry(who *access.Enrolment, level access.Level, kind, message string, operation access.ID, at time.Time) *access.JournalEntry {
	return &access.JournalEntry{
		ID: access.NewID(), Tenant: who.Tenant, Zone: who.Zone, Cabinet: who.Cabinet,
		Level: level, Kind: kind, Message: message, Operation: operation, OccurredAt: at,
	}
}
