package estate

import (
	"cmp"
	"context"

	"wardn/access"
	"wardn/actors/control"
	"wardn/persistence"
	"wardn/transport/wire"
	"wardn/transport/wire/zonestate"
)

// CreateSchedule adds a schedule that rights and doors of its zone can follow.
func CreateSchedule(schedule access.Schedule) control.Change[access.Schedule] {
	return control.On(persistence.Zones, schedule.Zone, func(_ context.Context, tx *control.Tx, zone access.Zone) (access.Schedule, error) {
		schedule.Tenant, schedule.CreatedAt = zone.Tenant, tx.Now
		publishSchedules(tx, zone, schedule)
		return control.Insert(tx, persistence.Schedules, schedule), nil
	})
}

// EditSchedule changes a schedule. The rights and doors that use it follow.
func EditSchedule(id access.ID, edit func(*access.Schedule)) control.Change[access.Schedule] {
	return control.On(persistence.Schedules, id, func(ctx context.Context, tx *control.Tx, schedule access.Schedule) (access.Schedule, error) {
		zone, err := persistence.Zones.Get(ctx, tx.Tx, tx.Scope, schedule.Zone)
		if err != nil {
			return schedule, err
		}
		edit(&schedule)
		persistence.Schedules.Update(tx.Tx, schedule)
		publishSchedules(tx, zone, schedule)
		return schedule, nil
	})
}

// DeleteSchedule removes a schedule that no active right and no door uses.
func DeleteSchedule(id access.ID) control.Change[control.Nothing] {
	return control.On(persistence.Schedules, id, func(ctx context.Context, tx *control.Tx, schedule access.Schedule) (control.Nothing, error) {
		here := persistence.InZone(schedule.Zone)
		err := cmp.Or(
			refuseIfAny(ctx, tx, persistence.Rights, "schedule_in_use", "active rights use this schedule", here, persistence.UsingSchedule(id), persistence.ActiveAt(tx.Now)),
			refuseIfAny(ctx, tx, persistence.Doors, "schedule_in_use", "this schedule unlocks doors", here, persistence.UnlockedBy(id)))
		if err == nil {
			persistence.Schedules.Delete(tx.Tx, id)
			tx.PutRecords([]access.Record{control.NewRecord(schedule.Zone, wire.KindSchedule, id[:], nil)})
		}
		return control.Nothing{}, err
	})
}

// SetUnlockSchedule has a schedule unlock a door, or none for [access.None].
func SetUnlockSchedule(id, schedule access.ID) control.Change[access.Door] {
	return control.On(persistence.Doors, id, func(ctx context.Context, tx *control.Tx, door access.Door) (access.Door, error) {
		if door.UnlockSchedule = schedule; schedule != access.None {
			if _, err := persistence.Schedules.Get(ctx, tx.Tx, tx.Scope, schedule, persistence.InZone(door.Zone)); err != nil {
				return door, err
			}
		}
		persistence.Doors.Update(tx.Tx, door)
		return door, publishDoors(ctx, tx, door.Zone, id)
	}).About(control.Setting("unlock schedule", id))
}

func publishSchedules(tx *control.Tx, zone access.Zone, schedules ...access.Schedule) {
	records := make([]access.Record, len(schedules))
	for i, schedule := range schedules {
		records[i] = control.NewRecord(zone.ID, wire.KindSchedule, schedule.ID[:], zonestate.ScheduleValue(schedule.Week, zone.Timezone))
	}
	tx.PutRecords(records)
}
