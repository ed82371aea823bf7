// Package checks answers whether a door would open.
//
// # Guarantees
//
// It gives [access.Decide] the records that the cabinet would, and reads no others.
package checks

import (
	"cmp"
	"context"
	"time"

	"wardn/access"
	"wardn/actors/control"
	"wardn/persistence"
	"wardn/transport/wire"
	"wardn/transport/wire/zonestate"
)

// Question is a credential at a door. Reader may be [access.None], and a zero At is now.
type Question struct {
	Door, Reader access.ID
	Credential   access.Credential
	At           time.Time
}

// Credential answers a question. It is a change for the sake of the audit trail,
// which shows who has been guessing, and of the tenant's lock, under which all
// its records are of one revision.
func Credential(q Question) control.Change[access.Decision] {
	if faults := access.FieldsOf("credential.", q.Credential.Check()); len(faults) > 0 {
		return control.Refuse[access.Decision](access.InvalidFields(faults))
	}
	return control.On(persistence.Doors, q.Door, func(ctx context.Context, tx *control.Tx, door access.Door) (access.Decision, error) {
		zone := persistence.ViewZone(ctx, tx.Tx, door.Zone)
		var reader *wire.Reader
		if q.Reader != access.None {
			if reader = zonestate.Reader(zone, q.Reader); wire.ID(reader.Door) != door.ID {
				return access.Decision{}, cmp.Or(zone.Err, access.NewFault(access.FaultNotFound, "not_found", "no identification device %s at this door", q.Reader))
			}
		}
		gate := zonestate.Gate(zone, door.ID, zonestate.Door(zone, door.ID), reader)
		found := zonestate.Entries(zone, tx.Env.HashKey(door.Tenant), formsIn(zone, q.Credential)...)
		decision := access.Decide(gate, access.Request{At: cmp.Or(q.At, tx.Now)}, found)
		tx.Subject.User = decision.User
		return decision, zone.Err
	})
}

// formsIn returns what the cabinets of a zone would look up for a credential that was typed.
func formsIn(zone zonestate.View, typed access.Credential) []access.Normal {
	readings := typed.Readings()
	if len(readings) == 1 {
		return typed.AsRead()
	}
	formats := zonestate.BadgeFormats(zone)
	var forms []access.Normal
	for _, reading := range readings {
		if !formats.RuleOut(reading.Formats, reading.OtherFormats) {
			forms = append(forms, reading.Normal)
		}
	}
	return forms
}
