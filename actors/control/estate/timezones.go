package estate

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"wardn/access"
	"wardn/actors/control"
	"wardn/persistence"
	"wardn/transport/wire"
	"wardn/transport/wire/zonestate"
)

// hostsOwn is the name under which release 0.1.0 let a zone follow /etc/localtime.
const hostsOwn = "localtime"

// refreshesAtOnce lets the zones of a tenant share commits, and leaves room for other changes.
const refreshesAtOnce = 16

// RefreshTimezones publishes again the schedules whose records do not have this
// program's time zone rules. If all have, it makes one query and writes nothing.
// Several nodes may run it at once. A zone in "localtime" is moved to hostTimezone.
func RefreshTimezones(ctx context.Context, env *control.Env, hostTimezone string) error {
	var stale []access.ID
	err := env.DB.VisitZones(ctx, wire.KindSchedule, func(zone access.ID, timezone string, schedules [][]byte) {
		switch {
		case timezone == hostsOwn:
			stale = append(stale, zone)
		case access.Timezone(timezone) == nil:
			env.Log.Error("a zone's time zone is unknown, so its schedules cannot be followed", "zone", zone, "timezone", timezone)
		case slices.ContainsFunc(schedules, func(value []byte) bool { return !zonestate.HasRulesOf(value, timezone) }):
			stale = append(stale, zone)
		}
	})
	if err != nil {
		return fmt.Errorf("read the zones' schedules: %w", err)
	}

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(refreshesAtOnce)
	for _, zone := range stale {
		group.Go(func() error {
			_, err := control.Do(ctx, env, "update time zone rules", refreshZone(zone, hostTimezone))
			if err != nil && !access.IsFault(err, access.FaultNotFound) {
				return fmt.Errorf("update the time zone rules of zone %s: %w", zone, err)
			}
			return nil
		})
	}
	return group.Wait()
}

// refreshZone looks at the records again under the tenant's lock, since another node may have been first.
func refreshZone(id access.ID, hostTimezone string) control.Change[control.Nothing] {
	return control.On(persistence.Zones, id, func(ctx context.Context, tx *control.Tx, zone access.Zone) (none control.Nothing, err error) {
		if zone.Timezone == hostsOwn {
			zone.Timezone = hostTimezone
			persistence.Zones.Update(tx.Tx, zone)
		}
		schedules, err := persistence.Schedules.All(ctx, tx.Tx, tx.Scope, persistence.InZone(id))
		if err != nil {
			return none, err
		}
		records := persistence.ViewZone(ctx, tx.Tx, id)
		stale := slices.DeleteFunc(schedules, func(schedule access.Schedule) bool {
			return zonestate.HasRulesOf(records.Get(wire.KindSchedule, schedule.ID[:]), zone.Timezone)
		})
		publishSchedules(tx, zone, stale...)
		return none, records.Err
	})
}
