package estate

import (
	"context"
	"slices"

	"wardn/access"
	"wardn/actors/control"
	"wardn/persistence"
)

// CreateDoorGroup adds a set of doors that rights can be limited to.
func CreateDoorGroup(group access.DoorGroup) control.Change[access.DoorGroup] {
	return control.On(persistence.Zones, group.Zone, func(ctx context.Context, tx *control.Tx, zone access.Zone) (_ access.DoorGroup, err error) {
		group.Tenant, group.CreatedAt = zone.Tenant, tx.Now
		if group.Doors, err = members(ctx, tx, group); err != nil {
			return group, err
		}
		return control.Insert(tx, persistence.DoorGroups, group), publishDoors(ctx, tx, group.Zone, group.Doors...)
	})
}

// EditDoorGroup changes a group's name or doors. The rights that use it follow.
func EditDoorGroup(id access.ID, edit func(*access.DoorGroup)) control.Change[access.DoorGroup] {
	return control.On(persistence.DoorGroups, id, func(ctx context.Context, tx *control.Tx, group access.DoorGroup) (_ access.DoorGroup, err error) {
		before := group.Doors
		edit(&group)
		if group.Doors, err = members(ctx, tx, group); err != nil {
			return group, err
		}
		persistence.DoorGroups.Update(tx.Tx, group)
		return group, publishDoors(ctx, tx, group.Zone, slices.Concat(before, group.Doors)...)
	})
}

// DeleteDoorGroup removes a group that no active right uses.
func DeleteDoorGroup(id access.ID) control.Change[control.Nothing] {
	return control.On(persistence.DoorGroups, id, func(ctx context.Context, tx *control.Tx, group access.DoorGroup) (none control.Nothing, err error) {
		err = refuseIfAny(ctx, tx, persistence.Rights, "door_group_in_use", "active rights use this door group",
			persistence.InZone(group.Zone), persistence.UsingGroup(id), persistence.ActiveAt(tx.Now))
		if err != nil {
			return none, err
		}
		persistence.DoorGroups.Delete(tx.Tx, id)
		return none, publishDoors(ctx, tx, group.Zone, group.Doors...)
	})
}

// members returns a group's doors, each once, if all of them are in its zone.
func members(ctx context.Context, tx *control.Tx, group access.DoorGroup) ([]access.ID, error) {
	found, err := persistence.Doors.IDs(ctx, tx.Tx, tx.Scope, persistence.WithIDs(group.Doors), persistence.InZone(group.Zone))
	if door, absent := control.Absent(group.Doors, found); err == nil && absent {
		err = access.NewFault(access.FaultNotFound, "not_found", "no door %s in zone %s", door, group.Zone)
	}
	return found, err
}
