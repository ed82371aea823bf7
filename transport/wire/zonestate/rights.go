package zonestate

import (
	"math"
	"slices"
	"time"

	"wardn/access"
	"wardn/transport/wire"
)

// Entries returns the rights and blocks that name a credential in one of some forms.
func Entries(zone View, hashKey access.HashKey, forms ...access.Normal) (found []access.Entry) {
	for _, form := range forms {
		lookup := hashKey.Lookup(form)
		zone.Scan(wire.KindRight, lookup[:], func(key, value []byte) {
			record := decodeRight(value)
			if names(zone, record, form.Shape) {
				found = append(found, entry(zone, wire.ID(key[len(lookup):]), record))
			}
		})
	}
	return found
}

// names reports whether a record under a credential's key is meant for that credential.
func names(zone View, record *wire.Right, shape access.Shape) bool {
	fits := func(stored []byte) bool { return shape.Fits(access.Shape(stored)) }
	if len(record.Shapes) > 0 && !slices.ContainsFunc(record.Shapes, fits) {
		return false
	}
	if record.OtherBadgeFormats == 0 {
		return true
	}
	return !BadgeFormats(zone).RuleOut(access.BadgeFormats(record.BadgeFormats), access.BadgeFormats(record.OtherBadgeFormats))
}

// BadgeFormats returns the formats of the zone's card readers, as far as they are wired.
func BadgeFormats(zone View) access.BadgeFormats {
	value := zone.Get(wire.KindBadgeFormats, access.None[:])
	if len(value) == 0 {
		return 0
	}
	return access.BadgeFormats(value[0])
}

// Entry reads the value of a right's record.
func Entry(zone View, id access.ID, value []byte) access.Entry {
	return entry(zone, id, decodeRight(value))
}

// decodeRight makes a denial of a record that cannot be read, since it may be one.
func decodeRight(value []byte) *wire.Right {
	record := &wire.Right{}
	if record.UnmarshalVT(value) != nil || len(record.DoorGroup) > 0 && wire.ID(record.DoorGroup) == access.None {
		return &wire.Right{ValidTo: math.MaxInt64}
	}
	return record
}

func entry(zone View, id access.ID, record *wire.Right) access.Entry {
	e := access.Entry{
		Right:     id,
		User:      wire.ID(record.User),
		Granted:   record.Granted,
		DoorGroup: wire.ID(record.DoorGroup),
		Window:    access.Window{From: time.UnixMicro(record.ValidFrom), To: time.UnixMicro(record.ValidTo)},
		Emergency: record.Emergency,
		Block:     record.Block,
		Suspended: record.Granted && zone.Get(wire.KindSuspension, record.User) != nil,
	}
	for _, restriction := range record.Restrictions {
		if !restrict(zone, &e, restriction) {
			e.UnknownRestriction = true
		}
	}
	return e
}

// restrict adds a restriction to an entry, and reports whether it can be followed.
func restrict(zone View, e *access.Entry, restriction *wire.Restriction) bool {
	switch restriction.GetKind() {
	case wire.RestrictionSchedule:
		schedule := timetable(zone, restriction.Value)
		if schedule == nil {
			return false
		}
		e.Schedules = append(e.Schedules, schedule)
		return true
	case wire.RestrictionWithheldDoor:
		door := wire.ID(restriction.Value)
		e.WithheldDoors = append(e.WithheldDoors, door)
		return door != access.None
	}
	return false
}

// RightValue returns the value of a right's record under one lookup key, given
// those readings of its credentials that have the key.
func RightValue(right *access.Right, readings []access.Reading) []byte {
	record := &wire.Right{
		User:      right.User[:],
		Granted:   right.Granted,
		ValidFrom: right.From.UnixMicro(),
		ValidTo:   right.To.UnixMicro(),
		DoorGroup: wire.IDBytes(right.DoorGroup),
		Emergency: right.Emergency,
	}
	certain := false
	for _, reading := range readings {
		if reading.Shape != "" {
			record.Shapes = append(record.Shapes, []byte(reading.Shape))
		}
		record.BadgeFormats |= uint32(reading.Formats)
		record.OtherBadgeFormats |= uint32(reading.OtherFormats)
		certain = certain || reading.OtherFormats == 0
	}
	if certain {
		record.BadgeFormats, record.OtherBadgeFormats = 0, 0
	}
	for _, schedule := range right.Schedules() {
		record.Restrictions = append(record.Restrictions, &wire.Restriction{Kind: wire.RestrictionSchedule, Value: schedule[:]})
	}
	for _, door := range right.WithheldDoors() {
		record.Restrictions = append(record.Restrictions, &wire.Restriction{Kind: wire.RestrictionWithheldDoor, Value: door[:]})
	}
	return wire.Encode(record)
}

// BlockValue returns the value of a block's record: a denial without end, which
// is also what firmware that knows no blocks takes it for.
func BlockValue(shape access.Shape) []byte {
	record := &wire.Right{Block: true, ValidTo: math.MaxInt64}
	if shape != "" {
		record.Shapes = [][]byte{[]byte(shape)}
	}
	return wire.Encode(record)
}
