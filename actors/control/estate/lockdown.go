package estate

import (
	"context"
	"slices"

	"wardn/access"
	"wardn/actors/control"
	"wardn/persistence"
)

// LockdownReport is a zone's lockdown, and the cabinets that have to know of it.
type LockdownReport struct {
	access.Lockdown
	Cabinets []access.FleetRow
}

// ReportLockdown reads the lockdown of a zone in scope.
func ReportLockdown(ctx context.Context, src persistence.Source, scope access.Scope, zone access.ID) (report LockdownReport, err error) {
	if _, err = persistence.Zones.Get(ctx, src, scope, zone); err != nil {
		return report, err
	}
	// In this order a cabinet that is in sync has what the report says.
	if report.Lockdown, err = persistence.ZoneLockdown(ctx, src, zone); err != nil {
		return report, err
	}
	report.Cabinets, err = persistence.FleetInBrief(ctx, src, scope, persistence.InZone(zone), persistence.NotRemoved())
	return report, err
}

// SetLockdown begins or ends a zone's lockdown. Repeating it changes nothing.
func SetLockdown(id access.ID, active bool) control.Change[LockdownReport] {
	return control.On(persistence.Zones, id, func(ctx context.Context, tx *control.Tx, zone access.Zone) (LockdownReport, error) {
		before, err := persistence.ZoneLockdown(ctx, tx.Tx, id)
		changes := before.Active != active
		if err == nil && !changes && !active {
			// A held cabinet may be in a lockdown that the database has lost.
			var doors []access.DoorState
			doors, err = heldDoors(ctx, tx, id)
			changes = slices.ContainsFunc(doors, func(door access.DoorState) bool { return door.Mode == access.ModeLockdown })
		}
		if err == nil && changes {
			if err = putDoors(ctx, tx, id, active, persistence.InZone(id)); err == nil {
				tx.SaveLockdown(zone, active, tx.Now)
			}
		}
		if err != nil {
			return LockdownReport{}, err
		}
		return ReportLockdown(ctx, tx.Tx, tx.Scope, id)
	}).About(control.Lockdown(id))
}
