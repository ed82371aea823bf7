package fleet

import (
	"context"
	"fmt"
	"slices"
	"time"

	"wardn/access"
	"wardn/actors/control"
	"wardn/persistence"
)

// Acknowledge records that someone has seen an alert. It stays open until its cause ends.
func Acknowledge(id access.ID) control.Change[access.Alert] {
	return control.On(persistence.Alerts, id, func(ctx context.Context, tx *control.Tx, _ access.Alert) (access.Alert, error) {
		tx.Acknowledge(id, tx.Caller.Name, tx.Now)
		return persistence.Alerts.Get(ctx, tx.Tx, tx.Scope, id)
	})
}

// NewAlert returns an open alert for a condition of one cabinet.
func NewAlert(place access.Place, cabinet access.ID, condition access.Condition, message string, now time.Time) *access.Alert {
	return &access.Alert{
		ID: access.NewID(), Tenant: place.Tenant, Zone: place.Zone, Cabinet: cabinet,
		Condition: condition, Message: message, Cabinets: 1, RaisedAt: now,
	}
}

// Assess raises and clears the alerts that follow from reports that have just
// been saved, with these standings.
func Assess(ctx context.Context, tx *persistence.Tx, reports []persistence.Report, standings map[access.ID]persistence.Standing, now time.Time) error {
	var assessed []persistence.Report
	var cabinets []access.ID
	returned := false
	for _, report := range reports {
		standing, inForce := standings[report.Enrolment]
		returned = returned || report.Online && standing.Outage != access.None
		if inForce && report.Telemetry != nil {
			assessed, cabinets = append(assessed, report), append(cabinets, report.Cabinet)
		}
	}
	if returned {
		tx.RecountOutages(now)
	}
	alerts, err := tx.OpenAlerts(ctx, cabinets)
	if err != nil {
		return err
	}
	open := map[access.ID][]access.Alert{}
	for _, alert := range alerts {
		open[alert.Cabinet] = append(open[alert.Cabinet], alert)
	}

	var raised []*access.Alert
	var cleared []access.ID
	for _, report := range assessed {
		found := conditions(report, standings[report.Enrolment], open[report.Cabinet])
		for _, alert := range open[report.Cabinet] {
			// A report cannot end what was raised after it was made.
			if _, lasts := found[alert.Condition]; !lasts && alert.Kind != access.AlertOffline && alert.RaisedAt.Before(report.Telemetry.ReportedAt) {
				cleared = append(cleared, alert.ID)
			}
			delete(found, alert.Condition)
		}
		for condition, message := range found {
			alert := NewAlert(report.Place, report.Cabinet, condition, message, report.Telemetry.ReportedAt)
			alert.Firmware = report.Telemetry.FirmwareVersion
			raised = append(raised, alert)
		}
	}
	tx.Clear(cleared, now)
	tx.Raise(raised)
	return nil
}

func conditions(report persistence.Report, standing persistence.Standing, open []access.Alert) map[access.Condition]string {
	found := report.Telemetry.Conditions(report.Cabinet, func(c access.Condition) bool {
		return slices.ContainsFunc(open, func(a access.Alert) bool { return a.Condition == c })
	})
	if standing.Held {
		found[access.Condition{Kind: access.AlertHeld, Subject: report.Cabinet}] = "The database has lost changes to this zone, as after a restore. " +
			"The cabinet keeps what it has and gets no new rights. Repeat the revocations made since the backup, and release the zone."
	} else if report.Lagging {
		found[access.Condition{Kind: access.AlertOutOfSync, Subject: report.Cabinet}] = "The cabinet is connected, but has not confirmed its zone's rights."
	}
	if lost := report.Telemetry.EventsLost; lost > standing.EventsLost {
		found[access.Condition{Kind: access.AlertEventsLost, Subject: report.Cabinet}] = fmt.Sprintf(
			"The cabinet's outbox was full, and %d events were not recorded.", lost-standing.EventsLost)
	}
	return found
}
