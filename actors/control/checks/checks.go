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
		normal := q.Credential.Normal()
		gate := zonestate.Gate(zone, zonestate.Door(zone, door.ID), reader)
		found := zonestate.Entries(zone, tx.Env.HashKey(door.Tenant).Lookup(normal))
		decision := access.Decide(gate, access.Request{At: cmp.Or(q.At, tx.Now), Shape: normal.Shape}, found)
		tx.Subject.User = decision.User
		return decision, zone.Err
	})
}

// User decides from the live rights that one user has in a door's zone,
// whatever credentials they name.
func User(ctx context.Context, src persistence.Source, door access.Door, rights []access.Right, at time.Time) (access.Decision, error) {
	zone := persistence.ViewZone(ctx, src, door.Zone)
	found := make([]access.Entry, len(rights))
	for i := range rights {
		found[i] = zonestate.Entry(zone, rights[i].ID, zonestate.RightValue(&rights[i], nil))
	}
	decision := access.Decide(zonestate.Gate(zone, zonestate.Door(zone, door.ID), nil), access.Request{At: at}, found)
	return decision, zone.Err
}
