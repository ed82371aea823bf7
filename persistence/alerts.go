package persistence

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"wardn/access"
)

// AlertState is a state that alerts can be selected by.
type AlertState string

// The states. An open alert is one that is not cleared, acknowledged or not.
const (
	AlertsOpen           AlertState = "open"
	AlertsUnacknowledged AlertState = "unacknowledged"
	AlertsAcknowledged   AlertState = "acknowledged"
	AlertsCleared        AlertState = "cleared"
)

// alertStages has the values of the column stage that each state stands for.
var alertStages = map[AlertState]string{
	AlertsUnacknowledged: "(0)", AlertsAcknowledged: "(1)", AlertsCleared: "(2)", AlertsOpen: "(0), (1)", "": "(0), (1), (2)",
}

// InAlertState selects the alerts that are in a state. Every index keeps the
// stages apart, so a list of alerts needs this filter, also for no state.
func InAlertState(state AlertState) Filter {
	return func(s *selection) { s.fan("stage", "(VALUES "+alertStages[state]+")") }
}

// OfKind selects the alerts of one kind.
func OfKind(kind access.AlertKind) Filter { return beside("kind", kind) }

// OnFirmware selects the alerts that were raised while their cabinet ran a version.
func OnFirmware(version string) Filter { return beside("firmware", version) }

// WholeAlerts leaves out the tenants' shares of an outage that spans tenants.
func WholeAlerts() Filter { return func(s *selection) { s.and("part_of IS NULL") } }

// OpenAlerts returns the open alerts of some cabinets.
func (tx *Tx) OpenAlerts(ctx context.Context, cabinets []access.ID) ([]access.Alert, error) {
	if len(cabinets) == 0 {
		return nil, nil
	}
	return collect(ctx, tx, pgx.RowToStructByPos[access.Alert],
		"SELECT "+Alerts.columns+" FROM alerts WHERE cabinet_id = ANY($1) AND cleared_at IS NULL", cabinets)
}

// Raise queues new alerts, leaving out any whose condition has an open one.
func (tx *Tx) Raise(alerts []*access.Alert) {
	Alerts.insertAllOr(tx, alerts, " ON CONFLICT DO NOTHING")
}

// RaiseForEvent queues an alert for something that happened at an instant,
// unless an alert of its condition was open then or has been since.
func (tx *Tx) RaiseForEvent(a access.Alert, occurredAt time.Time) {
	tx.write(`
		INSERT INTO alerts (id, tenant_id, zone_id, cabinet_id, kind, subject_id, message, cabinets, raised_at, acknowledged_by, firmware)
		SELECT $1, $2, $3, $4, $5, $6, $7, 1, $8, '', firmware_version FROM cabinet_states WHERE cabinet_id = $4 AND coalesce((
			SELECT cleared_at FROM alerts WHERE cabinet_id = $4 AND stage = 2 AND kind = $5 AND (subject_id = $6) IS TRUE ORDER BY id DESC LIMIT 1) < $9, true)
		ON CONFLICT DO NOTHING`, a.ID, a.Tenant, a.Zone, a.Cabinet, a.Kind, a.Subject, a.Message, a.RaisedAt, occurredAt)
}

// Clear queues the end of some alerts.
func (tx *Tx) Clear(alerts []access.ID, now time.Time) {
	if len(alerts) > 0 {
		tx.write("UPDATE alerts SET cleared_at = $2 WHERE id = ANY($1) AND cleared_at IS NULL", alerts, now)
	}
}

// Acknowledge queues a caller's having seen an alert, unless someone has before.
func (tx *Tx) Acknowledge(alert access.ID, by string, now time.Time) {
	tx.write("UPDATE alerts SET acknowledged_at = $2, acknowledged_by = $3 WHERE id = $1 AND acknowledged_at IS NULL", alert, now, by)
}

// Absence is a cabinet that is away, and that no alert tells of yet.
type Absence struct {
	Cabinet access.ID
	access.Place
	Name, Firmware string
	LastSeenAt     time.Time
}

// Absences returns, and locks, the absences that no alert tells of.
func (tx *Tx) Absences(ctx context.Context) ([]Absence, error) {
	return collect(ctx, tx, pgx.RowToStructByPos[Absence], `
		SELECT id, tenant_id, zone_id, name, s.firmware_version, s.last_seen_at FROM `+fleetTables+`
		WHERE s.outage_id IS NULL AND s.last_seen_at IS NOT NULL AND NOT `+isOnline+` ORDER BY id FOR UPDATE OF s SKIP LOCKED`)
}

// Cover queues that an alert tells of the absence of some cabinets.
func (tx *Tx) Cover(alert access.ID, cabinets []access.ID) {
	tx.write("UPDATE cabinet_states SET outage_id = $1 WHERE cabinet_id = ANY($2)", alert, cabinets)
}

// RecountOutages queues a new count of the cabinets that each outage still
// affects, and the end of those that affect none.
func (tx *Tx) RecountOutages(now time.Time) {
	tx.write(`
		WITH open AS (
			SELECT id, part_of, (SELECT count(*) FROM cabinet_states WHERE outage_id = alerts.id) AS away
			FROM alerts WHERE stage IN (0, 1) AND kind IN ('offline', 'mass_outage')),
		counted AS (
			SELECT id, sum(away) AS away FROM (SELECT id, away FROM open UNION ALL SELECT part_of, away FROM open) shares GROUP BY id)
		UPDATE alerts a SET cabinets = CASE WHEN c.away = 0 THEN a.cabinets ELSE c.away END, cleared_at = CASE WHEN c.away = 0 THEN $1::timestamptz END
		FROM counted c WHERE a.id = c.id AND a.cleared_at IS NULL AND c.away <> a.cabinets`, now)
}
