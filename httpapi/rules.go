package httpapi

import (
	"time"

	"wardn/access"
	"wardn/actors/control"
	"wardn/actors/control/checks"
	"wardn/actors/control/estate"
	"wardn/persistence"
)

type lockdownView struct {
	ZoneID    access.ID            `json:"zoneId"`
	Active    bool                 `json:"active"`
	ChangedAt *time.Time           `json:"changedAt" doc:"When it last began or ended. Null if the zone never had one."`
	Confirmed int                  `json:"confirmed" doc:"How many of the zone's cabinets have confirmed that change."`
	Total     int                  `json:"total"`
	Devices   []lockdownDeviceView `json:"devices"`
}

type lockdownDeviceView struct {
	ControllerID access.ID `json:"controllerId"`
	Name         string    `json:"name" example:"edge-01"`
	Online       bool      `json:"online"`
	Confirmed    bool      `json:"confirmed"`
}

func showLockdown(report estate.LockdownReport) lockdownView {
	view := lockdownView{ZoneID: report.Zone, Active: report.Active, ChangedAt: orNull(report.ChangedAt), Total: len(report.Cabinets)}
	for _, row := range report.Cabinets {
		confirmed := report.ConfirmedBy(row.CabinetState)
		if view.Devices = append(view.Devices, lockdownDeviceView{row.ID, row.Name, row.Online, confirmed}); confirmed {
			view.Confirmed++
		}
	}
	return view
}

func getLockdown(r *request, _ *none) (lockdownView, error) {
	report, err := estate.ReportLockdown(r.ctx, r.s.Env.DB, r.scope, r.id("id"))
	return showLockdown(report), err
}

func setLockdown(active bool) func(*request, *none) control.Change[estate.LockdownReport] {
	return func(r *request, _ *none) control.Change[estate.LockdownReport] {
		return estate.SetLockdown(r.id("id"), active)
	}
}

type accessCheck struct {
	DoorID                 access.ID  `json:"doorId"`
	IdentificationDeviceID access.ID  `json:"identificationDeviceId,omitzero" doc:"A reader of the door, whose direction then counts."`
	Credential             credential `json:"credential"`
	At                     time.Time  `json:"at,omitzero" doc:"Now by default. The rights and rules are always the present ones."`
}

type accessVerdictView struct {
	Granted       bool          `json:"granted"`
	Reason        access.Reason `json:"reason" example:"outside_schedule"`
	AccessRightID *access.ID    `json:"accessRightId" doc:"The right that decided. Null if none names the credential."`
	UserID        *access.ID    `json:"userId"`
}

func checkAccess(_ *request, in *accessCheck) control.Change[access.Decision] {
	return checks.Credential(checks.Question{Door: in.DoorID, Reader: in.IdentificationDeviceID, Credential: in.Credential.domain(), At: in.At})
}

func showVerdict(d access.Decision) accessVerdictView {
	return accessVerdictView{d.Reason.Opens(), d.Reason, orNull(d.Right), orNull(d.User)}
}

type occupantView struct {
	UserID        access.ID  `json:"userId"`
	AccessRightID *access.ID `json:"accessRightId"`
	DoorID        access.ID  `json:"doorId" doc:"Where they came in."`
	Since         time.Time  `json:"since"`
}

func showOccupant(o access.Occupant) occupantView {
	return occupantView{o.User, orNull(o.Right), o.Door, o.Since}
}

func listOccupants(r *request, p *Paging) (pageView[occupantView], error) {
	page, err := listUnder(persistence.Zones, persistence.Occupants, persistence.InZone, showOccupant)(r, p)
	if err != nil {
		return page, err
	}
	return page.counted(*p, func() (int, error) { return persistence.CountOccupants(r.ctx, r.s.Env.DB, r.scope, r.id("id")) })
}
