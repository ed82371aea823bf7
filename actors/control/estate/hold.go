package estate

import (
	"context"

	"wardn/access"
	"wardn/actors/control"
	"wardn/persistence"
	"wardn/transport/wire"
	"wardn/transport/wire/zonestate"
)

// ReleaseZone has every cabinet of a zone take the database's state, also one
// that knows of changes which a restore has lost.
func ReleaseZone(id access.ID) control.Change[control.Nothing] {
	return control.On(persistence.Zones, id, func(ctx context.Context, tx *control.Tx, _ access.Zone) (none control.Nothing, err error) {
		if err := refuseReopening(ctx, tx, id); err != nil {
			return none, err
		}
		tx.BeginEpoch(id)
		return none, nil
	})
}

// heldDoors returns what the held cabinets of a zone that have a state last said of their doors.
func heldDoors(ctx context.Context, tx *control.Tx, zone access.ID) (doors []access.DoorState, err error) {
	rows, err := persistence.Fleet(ctx, tx.Tx, tx.Scope, persistence.Page{}, persistence.InZone(zone))
	for _, row := range rows {
		if row.Held && row.Confirmed.Epoch != 0 && row.Telemetry != nil {
			doors = append(doors, row.Telemetry.Doors...)
		}
	}
	return doors, err
}

// refuseReopening keeps a release from ending a lockdown or a lock that the database has lost.
func refuseReopening(ctx context.Context, tx *control.Tx, zone access.ID) error {
	reported, err := heldDoors(ctx, tx, zone)
	if err != nil {
		return err
	}
	view := persistence.ViewZone(ctx, tx.Tx, zone)
	for _, door := range reported {
		// A door that the database lacks has no mode, and opens for no one afterwards.
		switch wanted := access.DoorMode(zonestate.Door(view, door.ID).Mode); {
		case wanted == "" || wanted == access.ModeLocked || wanted == door.Mode:
		case door.Mode == access.ModeLocked:
			return access.Conflict("release_would_open", "door %s is locked at its cabinet and not in the database; set its mode to locked, release, and then change the mode", door.ID)
		case door.Mode == access.ModeLockdown:
			return access.Conflict("release_would_open", "door %s is in a lockdown that the database has lost; start the zone's lockdown again, or end it, and then release", door.ID)
		}
	}
	return view.Err
}

// Closures is a page of a zone's log, of which only what opens nothing is left.
type Closures persistence.LogPage

// ReadClosures returns what a held cabinet may have of the changes after a
// position: the removal of grants, and denials, blocks, suspensions, locked
// doors and the lockdown. The last two lie over the cabinet's own door records,
// so lifting them leaves a door as it was before the restore.
func ReadClosures(ctx context.Context, db *persistence.DB, zone access.ID, holds access.Revision, after persistence.LogPosition) (Closures, error) {
	after.Revision = max(after.Revision, 1)
	page, err := db.ReadLog(ctx, zone, holds, after)
	if err != nil || !page.Held {
		return Closures{Head: page.Head}, err
	}
	lockdown, err := persistence.ZoneLockdown(ctx, db, zone)
	if err != nil {
		return Closures{}, err
	}
	closures := []access.Record{closure(zone, access.None[:], lockdown.Active)}
	if !lockdown.Active && lockdown.ChangedAt.After(holds.MadeAt()) {
		// Someone has ended it since the cabinet's revision, so the cabinet's own ends too.
		closures[0] = control.NewRecord(zone, wire.KindClosure, access.None[:], []byte{0})
	}
	removals := map[access.ID][]access.Record{}
	var removed []access.ID
	for _, record := range page.Records {
		var right wire.Right
		var door wire.Door
		switch {
		case record.Kind == wire.KindRight && record.Value == nil:
			id := wire.ID(record.Key[len(access.LookupKey{}):])
			removed, removals[id] = append(removed, id), append(removals[id], record)
		case record.Kind == wire.KindRight && right.UnmarshalVT(record.Value) == nil && !right.Granted,
			record.Kind == wire.KindSuspension && record.Value != nil:
			closures = append(closures, record)
		case record.Kind == wire.KindDoor && door.UnmarshalVT(record.Value) == nil:
			// A door that has been deleted is locked too.
			closures = append(closures, closure(zone, record.Key, record.Value == nil || door.Mode == string(access.ModeLocked)))
		}
	}
	grants, err := db.Grants(ctx, zone, removed)
	for _, id := range grants {
		closures = append(closures, removals[id]...)
	}
	page.Records = closures
	return Closures(page), err
}

func closure(zone access.ID, key []byte, closed bool) access.Record {
	var value []byte
	if closed {
		value = []byte{1}
	}
	return control.NewRecord(zone, wire.KindClosure, key, value)
}
