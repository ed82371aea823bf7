package estate

import (
	"cmp"
	"context"

	"wardn/access"
	"wardn/actors/control"
	"wardn/actors/control/fleet"
	"wardn/persistence"
)

// CreateZone adds a site.
func CreateZone(zone access.Zone) control.Change[access.Zone] {
	return control.On(persistence.Tenants, zone.Tenant, func(ctx context.Context, tx *control.Tx, _ access.Tenant) (access.Zone, error) {
		if err := cmp.Or(control.RequireWholeTenant(tx.Scope, zone.Tenant), access.CheckTimezone("timezone", zone.Timezone)); err != nil {
			return zone, err
		}
		zone.CreatedAt = tx.Now
		control.Insert(tx, persistence.Zones, zone)
		tx.OpenZone(zone.ID)
		return zone, inheritBars(ctx, tx, zone)
	})
}

// EditZone changes a site's details.
func EditZone(id access.ID, edit func(*access.Zone)) control.Change[access.Zone] {
	return control.On(persistence.Zones, id, func(ctx context.Context, tx *control.Tx, zone access.Zone) (access.Zone, error) {
		timezone := zone.Timezone
		edit(&zone)
		if err := access.CheckTimezone("timezone", zone.Timezone); err != nil {
			return zone, err
		}
		persistence.Zones.Update(tx.Tx, zone)
		if zone.Timezone == timezone {
			return zone, nil
		}
		schedules, err := persistence.Schedules.All(ctx, tx.Tx, tx.Scope, persistence.InZone(id))
		publishSchedules(tx, zone, schedules...)
		return zone, err
	})
}

// DeleteZone removes a site that has no cabinet, door group, schedule or active right left.
func DeleteZone(id access.ID) control.Change[control.Nothing] {
	return control.On(persistence.Zones, id, func(ctx context.Context, tx *control.Tx, _ access.Zone) (control.Nothing, error) {
		here := persistence.InZone(id)
		err := cmp.Or(
			refuseIfAny(ctx, tx, persistence.Cabinets, "zone_not_empty", "the zone still has devices", here),
			refuseIfAny(ctx, tx, persistence.DoorGroups, "zone_not_empty", "the zone still has door groups", here),
			refuseIfAny(ctx, tx, persistence.Schedules, "zone_not_empty", "the zone still has schedules", here),
			refuseIfAny(ctx, tx, persistence.Rights, "zone_not_empty", "the zone still has active rights", here, persistence.ActiveAt(tx.Now)))
		if err == nil {
			persistence.Zones.Delete(tx.Tx, id)
		}
		return control.Nothing{}, err
	})
}

func refuseIfAny[T any](ctx context.Context, tx *control.Tx, table *persistence.Table[T], code, sentence string, filters ...persistence.Filter) error {
	found, err := table.Find(ctx, tx.Tx, access.Everywhere, filters...)
	if found != nil {
		return access.Conflict(code, "%s, such as %s", sentence, table.ID(found))
	}
	return err
}

// CreateCabinet adds a cabinet, which a board then enrols as.
func CreateCabinet(cabinet access.Cabinet) control.Change[access.Cabinet] {
	return control.On(persistence.Zones, cabinet.Zone, func(_ context.Context, tx *control.Tx, zone access.Zone) (access.Cabinet, error) {
		cabinet.Tenant, cabinet.CreatedAt = zone.Tenant, tx.Now
		control.Insert(tx, persistence.Cabinets, cabinet)
		tx.ResetCabinetState(cabinet.ID)
		return cabinet, nil
	})
}

// DeleteCabinet removes a cabinet that has no doors. The board of a cabinet that
// is gone hears nothing more, and would go on opening them.
func DeleteCabinet(id access.ID) control.Change[control.Nothing] {
	return control.On(persistence.Cabinets, id, func(ctx context.Context, tx *control.Tx, _ access.Cabinet) (none control.Nothing, err error) {
		if err := refuseIfAny(ctx, tx, persistence.Doors, "device_in_use", "the device still drives doors", persistence.OfCabinet(id)); err != nil {
			return none, err
		}
		if err := refuseIfUnaware(ctx, tx, id); err != nil {
			return none, err
		}
		if err := fleet.Decommission(ctx, tx, persistence.OfCabinet(id)); err != nil {
			return none, err
		}
		persistence.Cabinets.Delete(tx.Tx, id)
		tx.ResetCabinetState(id)
		return none, nil
	})
}

// refuseIfUnaware keeps a cabinet whose board has not heard that its doors are gone.
func refuseIfUnaware(ctx context.Context, tx *control.Tx, id access.ID) error {
	row, err := persistence.FleetRow(ctx, tx.Tx, tx.Scope, id)
	if err != nil || row.Online || row.InSync() || row.Telemetry == nil || len(row.Telemetry.Doors) == 0 {
		return err
	}
	return refuseIfAny(ctx, tx, persistence.Enrolments, "device_in_use",
		"the device is offline and still opens its deleted doors; wait for it, or if its board is gone revoke its enrolment",
		persistence.OfCabinet(id), persistence.Unrevoked())
}
