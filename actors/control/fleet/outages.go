package fleet

import (
	"context"
	"slices"
	"time"

	"wardn/access"
	"wardn/actors/control"
	"wardn/persistence"
)

// outageSpread is how long after a mass outage began further absences count as part of it.
const outageSpread = 5 * time.Minute

// WatchAbsences raises alerts for cabinets that have been away for longer than
// grace, and clears those of cabinets that are back or gone.
func WatchAbsences(ctx context.Context, env *control.Env, grace time.Duration, now time.Time) error {
	_, err := env.DB.Transact(ctx, []access.ID{access.None}, func(tx *persistence.Tx) error {
		defer tx.RecountOutages(now)
		away, err := tx.Absences(ctx)
		overdue := slices.DeleteFunc(slices.Clone(away), func(a persistence.Absence) bool { return now.Sub(a.LastSeenAt) < grace })
		if len(overdue) == 0 {
			return err
		}
		recent, err := persistence.Alerts.All(ctx, tx, access.Everywhere, persistence.InAlertState(persistence.AlertsOpen),
			persistence.OfKind(access.AlertMassOutage), persistence.CreatedIn(access.Window{From: now.Add(-outageSpread)}))
		if err != nil {
			return err
		}
		// Cabinets that fail together are noticed up to a heartbeat apart, so all
		// that are away count, however briefly.
		if len(away) >= access.MassOutage {
			raiseMassOutage(tx, away, recent, now)
			return nil
		}
		for _, absence := range overdue {
			if i := slices.IndexFunc(recent, func(a access.Alert) bool { return a.Tenant == absence.Tenant }); i >= 0 {
				tx.Cover(recent[i].ID, []access.ID{absence.Cabinet})
				continue
			}
			alert := NewAlert(absence.Place, absence.Cabinet, access.Condition{Kind: access.AlertOffline, Subject: absence.Cabinet}, absence.Name+" is offline.", now)
			alert.Firmware = absence.Firmware
			tx.Raise([]*access.Alert{alert})
			tx.Cover(alert.ID, []access.ID{absence.Cabinet})
		}
		return nil
	})
	return err
}

// raiseMassOutage gives each tenant one alert. Those of several tenants are
// parts of one more, which is all that an operator sees.
func raiseMassOutage(tx *persistence.Tx, away []persistence.Absence, recent []access.Alert, now time.Time) {
	alerts := map[access.ID]*access.Alert{}
	for i := range recent {
		alerts[recent[i].Tenant] = &recent[i]
	}
	alertFor := func(place access.Place) *access.Alert {
		if alerts[place.Tenant] == nil {
			alert := NewAlert(place, access.None, access.Condition{Kind: access.AlertMassOutage}, "Many cabinets went offline together.", now)
			alert.Subject = alert.ID
			alerts[place.Tenant] = alert
			tx.Raise([]*access.Alert{alert})
		}
		return alerts[place.Tenant]
	}
	covered := map[*access.Alert][]access.ID{}
	for _, absence := range away {
		alert := alertFor(absence.Place)
		if alert.Zone != absence.Zone {
			alert.Zone = access.None
		}
		covered[alert] = append(covered[alert], absence.Cabinet)
	}
	if len(alerts) > 1 {
		whole := alertFor(access.Place{})
		for _, alert := range alerts {
			if alert != whole {
				alert.PartOf = whole.ID
			}
		}
	}
	for _, alert := range alerts {
		persistence.Alerts.Update(tx, *alert)
		tx.Cover(alert.ID, covered[alert])
	}
}
