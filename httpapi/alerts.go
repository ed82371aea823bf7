package httpapi

import (
	"time"

	"wardn/access"
	"wardn/persistence"
)

const maxAlertsPage = 200

type alertView struct {
	ID              access.ID        `json:"id"`
	TenantID        *access.ID       `json:"tenantId" doc:"Null for an outage that spans tenants."`
	ZoneID          *access.ID       `json:"zoneId"`
	ControllerID    *access.ID       `json:"controllerId"`
	Kind            access.AlertKind `json:"kind" doc:"The filter of the list names the kinds." example:"offline"`
	SubjectID       access.ID        `json:"subjectId" doc:"The device, door or identification device that it is about."`
	Level           access.Level     `json:"level" enum:"warning,error"`
	Message         string           `json:"message" example:"edge-01 is offline."`
	Devices         int              `json:"devices" doc:"How many cabinets it affects."`
	FirmwareVersion *string          `json:"firmwareVersion" doc:"What the cabinet ran when the alert was raised."`
	State           string           `json:"state" enum:"open,cleared"`
	RaisedAt        time.Time        `json:"raisedAt"`
	ClearedAt       *time.Time       `json:"clearedAt"`
	AcknowledgedAt  *time.Time       `json:"acknowledgedAt"`
	AcknowledgedBy  *string          `json:"acknowledgedBy"`
}

func showAlert(a access.Alert) alertView {
	state := persistence.AlertsOpen
	if a.ClearedAt != nil {
		state = persistence.AlertsCleared
	}
	return alertView{
		a.ID, orNull(a.Tenant), orNull(a.Zone), orNull(a.Cabinet), a.Kind, a.Subject, a.Kind.Level(), a.Message, a.Cabinets,
		orNull(a.Firmware), string(state), a.RaisedAt, a.ClearedAt, a.AcknowledgedAt, orNull(a.AcknowledgedBy),
	}
}

type alertQuery struct {
	ControllerID access.ID              `json:"controllerId,omitzero"`
	Kind         access.AlertKind       `json:"kind,omitzero" enum:"offline,mass_outage,out_of_sync,held,clock,disk,events_lost,silent_reader,door_forced,door_held,fire_alarm,keypad_locked,reader_tampered,wiring"`
	State        persistence.AlertState `json:"state,omitzero" enum:"open,unacknowledged,acknowledged,cleared" doc:"open is unacknowledged and acknowledged together."`
	Firmware     string                 `json:"firmware,omitzero" minLength:"1" doc:"The version that the cabinet ran when the alert was raised."`
	Placing
}

func listAlerts(r *request, q *alertQuery) (pageView[alertView], error) {
	filters := append(q.filters(persistence.OfCabinet(q.ControllerID)), persistence.OfKind(q.Kind), persistence.OnFirmware(q.Firmware), persistence.InAlertState(q.State))
	if r.caller.SeesEverything() && q.TenantID == access.None && q.ZoneID == access.None {
		filters = append(filters, persistence.WholeAlerts())
	}
	q.Limit = min(r.s.pageSize(q.Limit), maxAlertsPage)
	page, err := list(r, persistence.Alerts, q.Paging, showAlert, filters...)
	if err != nil {
		return page, err
	}
	return page.counted(q.Paging, func() (int, error) { return persistence.Alerts.Count(r.ctx, r.s.Env.DB, r.scope, filters...) })
}
