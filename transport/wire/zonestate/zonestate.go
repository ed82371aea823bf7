// Package zonestate turns the records of a zone's state into what
// [access.Decide] takes. The cabinet and the server both decide through it.
//
// # Guarantees
//
//   - It reads only the records that bear on one door and one credential.
//   - A record that is missing or cannot be read opens nothing.
//   - A schedule follows the time zone rules in its own record.
package zonestate

import (
	"wardn/access"
	"wardn/transport/wire"
)

// View is a zone's state at one revision.
type View interface {
	// Get returns a record's value, or nil.
	Get(kind uint32, key []byte) []byte
	// Scan visits the records of a kind whose keys begin with prefix.
	Scan(kind uint32, prefix []byte, visit func(key, value []byte))
}

// Door returns a door's record, which is empty if there is none, in the mode
// that closures leave it.
func Door(zone View, id access.ID) *wire.Door {
	record := &wire.Door{}
	if record.UnmarshalVT(zone.Get(wire.KindDoor, id[:])) != nil {
		return &wire.Door{}
	}
	lockdown := string(zone.Get(wire.KindClosure, access.None[:]))
	switch mode := access.DoorMode(record.Mode); {
	case zone.Get(wire.KindClosure, id[:]) != nil:
		record.Mode = string(access.ModeLocked)
	case lockdown == "\x00":
		if mode == access.ModeLockdown {
			record.Mode = string(access.ModeNormal)
		}
	case lockdown != "" && (mode == access.ModeNormal || mode == access.ModeUnlocked):
		record.Mode = string(access.ModeLockdown)
	}
	return record
}

// Reader returns a reader's record, which is empty if there is none.
func Reader(zone View, id access.ID) *wire.Reader {
	record := &wire.Reader{}
	if record.UnmarshalVT(zone.Get(wire.KindReader, id[:])) != nil {
		return &wire.Reader{}
	}
	return record
}

// Gate returns a door as it is met at a reader, which may be nil.
func Gate(zone View, id access.ID, door *wire.Door, reader *wire.Reader) access.Gate {
	gate := access.Gate{
		Door:     id,
		Mode:     access.DoorMode(door.Mode),
		Exit:     access.Direction(reader.GetDirection()) == access.DirectionOut,
		Overstay: reader.GetOverstay(),
	}
	for _, group := range door.Groups {
		gate.Groups = append(gate.Groups, wire.ID(group))
	}
	if len(door.UnlockSchedule) > 0 {
		gate.Unlock = timetable(zone, door.UnlockSchedule)
	}
	return gate
}
