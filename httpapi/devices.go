package httpapi

import (
	"cmp"
	"context"
	"time"

	"wardn/access"
	"wardn/actors/control"
	"wardn/actors/control/estate"
	"wardn/persistence"
)

// DeviceView is a cabinet.
type DeviceView struct {
	ID              access.ID  `json:"id"`
	TenantID        access.ID  `json:"tenantId"`
	ZoneID          access.ID  `json:"zoneId"`
	Name            string     `json:"name" example:"edge-01"`
	Description     *string    `json:"description"`
	Online          bool       `json:"online"`
	InSync          bool       `json:"inSync" doc:"Whether the cabinet has confirmed its zone's latest revision and digest."`
	Held            bool       `json:"held" doc:"The database was restored, and the cabinet keeps its own state until its zone is released."`
	Revision        uint64     `json:"revision" doc:"The revision that the cabinet has confirmed."`
	ZoneRevision    uint64     `json:"zoneRevision"`
	FirmwareVersion *string    `json:"firmwareVersion"`
	LastSeenAt      *time.Time `json:"lastSeenAt"`
	CreatedAt       time.Time  `json:"createdAt"`
}

func (v DeviceView) location() string { return "/devices/" + v.ID.String() }

func showDevice(row access.FleetRow) DeviceView {
	view := DeviceView{
		row.ID, row.Tenant, row.Zone, row.Name, orNull(row.Description),
		row.Online, row.InSync(), row.Held, row.Confirmed.Number, row.Wanted.Number, nil, row.LastSeenAt, row.CreatedAt,
	}
	if row.Telemetry != nil {
		view.FirmwareVersion = orNull(row.Telemetry.FirmwareVersion)
	}
	return view
}

type fleetRowView struct {
	DeviceView
	Telemetry *telemetryView `json:"telemetry" doc:"The last report. Null if there has been none."`
}

func showFleetRow(row access.FleetRow) fleetRowView {
	view := fleetRowView{DeviceView: showDevice(row)}
	if row.Telemetry != nil {
		view.Telemetry = new(showTelemetry(row.Telemetry))
	}
	return view
}

type telemetryView struct {
	ReportedAt       time.Time         `json:"reportedAt"`
	FirmwareVersion  string            `json:"firmwareVersion" example:"1.0.0"`
	UptimeSeconds    uint64            `json:"uptimeSeconds"`
	ClockSkewSeconds int64             `json:"clockSkewSeconds" doc:"How far the board's own clock is ahead of the server's. Doors use the server's time."`
	ClockTrusted     bool              `json:"clockTrusted"`
	LogLevel         string            `json:"logLevel" example:"info"`
	DebugEnabled     bool              `json:"debugEnabled"`
	DebugUntil       *time.Time        `json:"debugUntil"`
	DiskTotalBytes   uint64            `json:"diskTotalBytes"`
	DiskFreeBytes    uint64            `json:"diskFreeBytes"`
	MemoryBytes      uint64            `json:"memoryBytes"`
	LoadAverage      float64           `json:"loadAverage"`
	Records          uint64            `json:"records" doc:"Credentials, doors and readers that the cabinet holds."`
	OutboxDepth      uint64            `json:"outboxDepth" doc:"Events that the server has not acknowledged yet."`
	EventsLost       uint64            `json:"eventsLost" doc:"Events that found the outbox full."`
	WiringFault      *string           `json:"wiringFault" doc:"Why the wiring, or a part of it, is not in force."`
	Doors            []doorStateView   `json:"doors"`
	Readers          []readerStateView `json:"identificationDevices"`
}

type readerStateView struct {
	ID           access.ID `json:"identificationDeviceId"`
	Responding   bool      `json:"responding"`
	Tampered     bool      `json:"tampered"`
	KeypadLocked bool      `json:"keypadLocked"`
}

func showTelemetry(t *access.Telemetry) telemetryView {
	return telemetryView{
		t.ReportedAt, t.FirmwareVersion, t.UptimeSeconds, t.ClockSkewSeconds, t.ClockTrusted, t.LogLevel, t.DebugUntil != nil, t.DebugUntil,
		t.DiskTotalBytes, t.DiskFreeBytes, t.MemoryBytes, t.LoadAverage, t.Records, t.OutboxDepth, t.EventsLost, orNull(t.WiringFault),
		each(t.Doors, showDoorState), each(t.Readers, func(r access.ReaderState) readerStateView { return readerStateView(r) }),
	}
}

func pageOfFleet[V any](r *request, p Paging, show func(access.FleetRow) V, filters []persistence.Filter) (pageView[V], error) {
	return paged(r, p, func(after [16]byte, limit int) ([]access.FleetRow, error) {
		return persistence.Fleet(r.ctx, r.s.Env.DB, r.scope, persistence.Page{After: after, Limit: limit}, filters...)
	}, func(row *access.FleetRow) [16]byte { return row.ID }, show)
}

func listDevices(r *request, q *Placing) (pageView[DeviceView], error) {
	return pageOfFleet(r, q.Paging, showDevice, q.filters())
}

type fleetQuery struct {
	State    persistence.FleetState `json:"state,omitzero" enum:"online,offline,out_of_sync,never_seen"`
	Firmware string                 `json:"firmware,omitzero" minLength:"1" doc:"The version that the cabinet last reported."`
	Placing
}

func listFleet(r *request, q *fleetQuery) (pageView[fleetRowView], error) {
	filters := append(q.filters(), persistence.RunningFirmware(q.Firmware), persistence.InState(q.State))
	page, err := pageOfFleet(r, q.Paging, showFleetRow, filters)
	if err != nil {
		return page, err
	}
	return page.counted(q.Paging, func() (int, error) { return persistence.CountFleet(r.ctx, r.s.Env.DB, r.scope, filters...) })
}

func getDevice(r *request, _ *none) (DeviceView, error) {
	row, err := persistence.FleetRow(r.ctx, r.s.Env.DB, r.scope, r.id("id"))
	return showDevice(row), err
}

func getTelemetry(r *request, _ *none) (view telemetryView, err error) {
	row, err := persistence.FleetRow(r.ctx, r.s.Env.DB, r.scope, r.id("id"))
	if row.Telemetry == nil {
		return view, cmp.Or(err, access.NewFault(access.FaultNotFound, "not_found", "device %s has never reported", row.ID))
	}
	return showTelemetry(row.Telemetry), nil
}

func withState(change control.Change[access.Cabinet]) control.Change[access.FleetRow] {
	return control.Then(change, func(ctx context.Context, tx *control.Tx, cabinet access.Cabinet) (access.FleetRow, error) {
		return persistence.FleetRow(ctx, tx.Tx, tx.Scope, cabinet.ID)
	})
}

type newDevice struct {
	ZoneID      access.ID `json:"zoneId" doc:"It never changes."`
	Name        string    `json:"name" maxLength:"200" pattern:"\\S" patternDescription:"more than spaces" doc:"Unique in the installation." example:"edge-02"`
	Description string    `json:"description,omitzero" maxLength:"2000"`
}

func createDevice(_ *request, in *newDevice) control.Change[access.FleetRow] {
	return withState(estate.CreateCabinet(access.Cabinet{ID: access.NewID(), Zone: in.ZoneID, Name: in.Name, Description: in.Description}))
}

type devicePatch struct{ Renaming }

func patchDevice(r *request, in *devicePatch) control.Change[access.FleetRow] {
	return withState(control.Edit(persistence.Cabinets, r.id("id"), func(c *access.Cabinet) { in.apply(&c.Name, &c.Description) }))
}

type journalEntryView struct {
	ID           access.ID    `json:"id"`
	ControllerID access.ID    `json:"controllerId"`
	Level        access.Level `json:"level" enum:"info,warning,error"`
	Kind         string       `json:"kind" doc:"command, note, malformed_event, malformed_message or events_lost." example:"command"`
	Message      string       `json:"message" example:"restart: accepted."`
	OperationID  *access.ID   `json:"operationId"`
	OccurredAt   time.Time    `json:"occurredAt"`
}

func showJournalEntry(e access.JournalEntry) journalEntryView {
	return journalEntryView{e.ID, e.Cabinet, e.Level, e.Kind, e.Message, orNull(e.Operation), e.OccurredAt}
}

func getWiring(r *request, _ *none) (access.Wiring, error) {
	cabinet, err := persistence.Cabinets.Get(r.ctx, r.s.Env.DB, r.scope, r.id("id"))
	if err != nil {
		return access.Wiring{}, err
	}
	wiring, err := estate.StoredWiring(r.ctx, r.s.Env.DB, cabinet.Zone, cabinet.ID)
	return wiring.WithoutSecrets(), err
}

func putWiring(r *request, in *access.Wiring) control.Change[access.Wiring] {
	return estate.SetWiring(r.id("id"), *in)
}
