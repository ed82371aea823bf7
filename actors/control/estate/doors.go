package estate

import (
	"context"
	"slices"

	"wardn/access"
	"wardn/actors/control"
	"wardn/persistence"
	"wardn/transport/wire"
)

// CreateDoor adds a door to a cabinet.
func CreateDoor(door access.Door) control.Change[access.Door] {
	return control.On(persistence.Cabinets, door.Cabinet, func(ctx context.Context, tx *control.Tx, cabinet access.Cabinet) (access.Door, error) {
		door.Tenant, door.Zone, door.CreatedAt = cabinet.Tenant, cabinet.Zone, tx.Now
		return control.Insert(tx, persistence.Doors, door), publishDoors(ctx, tx, door.Zone, door.ID)
	})
}

// EditDoor changes a door's mode, timings or name.
func EditDoor(id access.ID, edit func(*access.Door)) control.Change[access.Door] {
	return control.On(persistence.Doors, id, func(ctx context.Context, tx *control.Tx, door access.Door) (access.Door, error) {
		edit(&door)
		persistence.Doors.Update(tx.Tx, door)
		return door, publishDoors(ctx, tx, door.Zone, id)
	})
}

// DeleteDoor removes a door with its readers, and takes it out of its groups.
func DeleteDoor(id access.ID) control.Change[control.Nothing] {
	return control.On(persistence.Doors, id, func(ctx context.Context, tx *control.Tx, door access.Door) (none control.Nothing, err error) {
		readers, err := persistence.Readers.IDs(ctx, tx.Tx, tx.Scope, persistence.OfDoor(id))
		if err != nil {
			return none, err
		}
		groups, err := persistence.DoorGroups.All(ctx, tx.Tx, tx.Scope, persistence.InZone(door.Zone))
		if err != nil {
			return none, err
		}
		removals := []access.Record{control.NewRecord(door.Zone, wire.KindDoor, id[:], nil)}
		for _, reader := range readers {
			persistence.Readers.Delete(tx.Tx, reader)
			removals = append(removals, control.NewRecord(door.Zone, wire.KindReader, reader[:], nil))
		}
		for _, group := range groups {
			if i := slices.Index(group.Doors, id); i >= 0 {
				group.Doors = slices.Delete(group.Doors, i, i+1)
				persistence.DoorGroups.Update(tx.Tx, group)
			}
		}
		persistence.Doors.Delete(tx.Tx, id)
		tx.PutRecords(removals)
		return none, trimWiring(ctx, tx, door.Zone, door.Cabinet)
	})
}

// publishDoors puts some doors, as they now are, into their zone's state.
func publishDoors(ctx context.Context, tx *control.Tx, zone access.ID, ids ...access.ID) error {
	lockdown, err := persistence.ZoneLockdown(ctx, tx.Tx, zone)
	if err != nil {
		return err
	}
	return putDoors(ctx, tx, zone, lockdown.Active, persistence.WithIDs(ids))
}

// putDoors tells of a lockdown in each door's mode, so that firmware which knows
// no lockdown locks the door.
func putDoors(ctx context.Context, tx *control.Tx, zone access.ID, lockdown bool, which persistence.Filter) error {
	doors, err := persistence.Doors.All(ctx, tx.Tx, tx.Scope, which)
	if err != nil {
		return err
	}
	groups, err := persistence.DoorGroups.All(ctx, tx.Tx, tx.Scope, persistence.InZone(zone))
	if err != nil {
		return err
	}
	var records []access.Record
	for _, door := range doors {
		if lockdown && door.Mode != access.ModeLocked {
			door.Mode = access.ModeLockdown
		}
		value := &wire.Door{
			Cabinet: door.Cabinet[:], Mode: string(door.Mode), StrikeSeconds: uint32(door.StrikeSeconds), HeldSeconds: uint32(door.HeldSeconds),
			UnlockSchedule: wire.IDBytes(door.UnlockSchedule),
		}
		for _, group := range groups {
			if slices.Contains(group.Doors, door.ID) {
				value.Groups = append(value.Groups, group.ID[:])
			}
		}
		records = append(records, control.NewRecord(zone, wire.KindDoor, door.ID[:], wire.Encode(value)))
	}
	tx.PutRecords(records)
	return nil
}

// CreateReader adds a reader to a door.
func CreateReader(reader access.Reader) control.Change[access.Reader] {
	return control.On(persistence.Doors, reader.Door, func(_ context.Context, tx *control.Tx, door access.Door) (access.Reader, error) {
		reader.Tenant, reader.Zone, reader.CreatedAt = door.Tenant, door.Zone, tx.Now
		if err := publishReader(tx, reader); err != nil {
			return reader, err
		}
		return control.Insert(tx, persistence.Readers, reader), nil
	})
}

// EditReader changes a reader's labels or direction.
func EditReader(id access.ID, edit func(*access.Reader)) control.Change[access.Reader] {
	return control.On(persistence.Readers, id, func(_ context.Context, tx *control.Tx, reader access.Reader) (access.Reader, error) {
		before := reader
		if edit(&reader); reader.Direction != before.Direction || reader.Overstay != before.Overstay {
			if err := publishReader(tx, reader); err != nil {
				return reader, err
			}
		}
		persistence.Readers.Update(tx.Tx, reader)
		return reader, nil
	})
}

func publishReader(tx *control.Tx, reader access.Reader) error {
	if reader.Overstay && reader.Direction != access.DirectionOut {
		return access.Invalid("allowOverstay", "can be true only for a reader whose direction is out")
	}
	value := &wire.Reader{Door: reader.Door[:], Direction: string(reader.Direction), Overstay: reader.Overstay}
	tx.PutRecords([]access.Record{control.NewRecord(reader.Zone, wire.KindReader, reader.ID[:], wire.Encode(value))})
	return nil
}

// DeleteReader removes a reader.
func DeleteReader(id access.ID) control.Change[control.Nothing] {
	return control.On(persistence.Readers, id, func(ctx context.Context, tx *control.Tx, reader access.Reader) (control.Nothing, error) {
		door, err := persistence.Doors.Get(ctx, tx.Tx, tx.Scope, reader.Door)
		if err != nil {
			return control.Nothing{}, err
		}
		persistence.Readers.Delete(tx.Tx, id)
		tx.PutRecords([]access.Record{control.NewRecord(reader.Zone, wire.KindReader, id[:], nil)})
		return control.Nothing{}, trimWiring(ctx, tx, door.Zone, door.Cabinet)
	})
}
