package persistence

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"wardn/access"
)

// A server that was killed leaves its cabinets marked online, so presence also
// needs a recent sign of life.
var isOnline = "(s.online AND s.last_seen_at > now() - interval '" + strconv.Itoa(int(access.PresenceTimeout.Seconds())) + " seconds')"

// The fleet is found by its states alone. PostgreSQL leaves out each of the outer joins that a statement does not use.
const (
	fleetTables = "(SELECT cabinet_id AS id, * FROM cabinet_states) s LEFT JOIN (SELECT id AS named, name, description, created_at FROM cabinets) c ON named = id"
	fleetHeads  = " LEFT JOIN zone_heads h USING (zone_id)"
	// fleetByZone finds each head once, and has no order.
	fleetByZone = `(SELECT tenant_id, h.* FROM zones JOIN zone_heads h ON zone_id = id) h, LATERAL (
		SELECT deleted_at, last_seen_at, epoch, number, digest, held_in, firmware_version FROM cabinet_states WHERE zone_id = h.zone_id OFFSET 0) s`
)

// FleetState is a state that cabinets can be selected by.
type FleetState string

// The states. A cabinet that is out of sync may be online or not.
const (
	StateOnline    FleetState = "online"
	StateOffline   FleetState = "offline"
	StateOutOfSync FleetState = "out_of_sync"
	StateNeverSeen FleetState = "never_seen"
)

// InState selects the rows of the fleet that are in a state.
func InState(state FleetState) Filter {
	return func(s *selection) {
		switch state {
		case StateOnline:
			s.check(isOnline)
		case StateOffline:
			s.check("NOT " + isOnline)
		case StateOutOfSync:
			s.comparesHeads = true
			s.check("s.last_seen_at IS NOT NULL AND " + confirmedBy + " <> h.number")
		case StateNeverSeen:
			s.and("s.firmware_version = '' AND s.last_seen_at IS NULL")
		}
	}
}

// RunningFirmware selects the rows of the fleet that last reported a version.
func RunningFirmware(version string) Filter { return beside("s.firmware_version", version) }

// WithIDs selects some rows.
func WithIDs(ids []access.ID) Filter { return func(s *selection) { s.narrow("id", " = ANY(?)", ids) } }

// Fleet returns a page of the cabinets in scope, each with its state.
func Fleet(ctx context.Context, src Source, scope access.Scope, page Page, filters ...Filter) ([]access.FleetRow, error) {
	return readFleet(ctx, src, Cabinets.selection(scope, filters), page, "s.telemetry")
}

// FleetInBrief returns all of [Fleet] without the telemetry, which is most of what that costs.
func FleetInBrief(ctx context.Context, src Source, scope access.Scope, filters ...Filter) ([]access.FleetRow, error) {
	return readFleet(ctx, src, Cabinets.selection(scope, filters), Page{}, "NULL::json")
}

func readFleet(ctx context.Context, src Source, s *selection, page Page, telemetryColumn string) ([]access.FleetRow, error) {
	sql := Cabinets.paged(s, page, Cabinets.columns+", "+isOnline+", s.last_seen_at, "+telemetryColumn+", "+confirmedBy+
		", s.held_in = h.epoch, s.epoch, s.number, s.digest, 0, h.epoch, h.number, h.digest, 0",
		fleetTables+fleetHeads)
	return collect(ctx, src, func(row pgx.CollectableRow) (r access.FleetRow, err error) {
		var confirmed, wanted storedRevision
		var telemetry []byte
		err = row.Scan(wanted.after(confirmed.after(
			&r.ID, &r.Tenant, &r.Zone, &r.Name, &r.Description, &r.CreatedAt, &r.Online, &r.LastSeenAt, &telemetry, &r.Reached, &r.Held)...)...)
		r.Confirmed, r.Wanted = confirmed.revision(), wanted.revision()
		if err == nil && telemetry != nil {
			err = json.Unmarshal(telemetry, &r.Telemetry)
		}
		return r, err
	}, sql, s.args...)
}

// FleetRow returns one cabinet in scope with its state, or [access.NotFound].
func FleetRow(ctx context.Context, src Source, scope access.Scope, cabinet access.ID) (access.FleetRow, error) {
	rows, err := Fleet(ctx, src, scope, Page{}, WithID(cabinet))
	if len(rows) == 0 {
		return access.FleetRow{}, cmp.Or(err, access.NotFound(Cabinets.noun, cabinet))
	}
	return rows[0], nil
}

// DoorStates returns what those of some cabinets that are online last said of their doors.
func DoorStates(ctx context.Context, src Source, scope access.Scope, cabinets []access.ID) (map[access.ID][]access.DoorState, error) {
	s := Cabinets.selection(scope, []Filter{WithIDs(cabinets), InState(StateOnline)})
	sql := s.sql("id, s.telemetry->'doors'", fleetTables, "", 0)
	states := map[access.ID][]access.DoorState{}
	return states, src.query(ctx, sql, s.args, func(rows pgx.Rows) error {
		var cabinet access.ID
		var text []byte
		_, err := pgx.ForEachRow(rows, []any{&cabinet, &text}, func() error {
			var doors []access.DoorState
			if text == nil {
				return nil
			}
			err := json.Unmarshal(text, &doors)
			states[cabinet] = doors
			return err
		})
		return err
	})
}

// CountFleet counts the rows that [Fleet] has in all its pages.
func CountFleet(ctx context.Context, src Source, scope access.Scope, filters ...Filter) (int, error) {
	s := Cabinets.selection(scope, filters)
	if s.comparesHeads {
		return s.count(ctx, src, fleetByZone, 0)
	}
	return s.count(ctx, src, fleetTables, 0)
}

// ResetCabinetState queues the state of a cabinet that has no board yet, or has just been deleted.
func (tx *Tx) ResetCabinetState(cabinet access.ID) {
	tx.write("DELETE FROM cabinet_states WHERE cabinet_id = $1", cabinet)
	tx.write("INSERT INTO cabinet_states (cabinet_id, tenant_id, zone_id, deleted_at) SELECT id, tenant_id, zone_id, deleted_at FROM cabinets WHERE id = $1", cabinet)
	tx.write("UPDATE alerts SET cleared_at = now() WHERE cabinet_id = $1 AND cleared_at IS NULL", cabinet)
}

// Report is what a cabinet's actor knows of it.
type Report struct {
	Enrolment, Cabinet access.ID
	access.Place
	Online    bool
	SeenAt    time.Time
	Confirmed access.Revision
	// Telemetry is nil when there is none newer than what is stored.
	Telemetry *access.Telemetry
	// Lagging is whether the cabinet has been out of step for too long.
	Lagging bool
}

// Standing is what the database says to a [Report].
type Standing struct {
	Head access.Revision
	// Held is whether the cabinet must keep the state that it reported.
	Held bool
	// EventsLost is the count that was stored before.
	EventsLost uint64
	// Outage is the alert that told of the cabinet's absence, if one did.
	Outage access.ID
}

// SaveReports stores at most one report an enrolment. It returns a standing for
// each enrolment that is still in force, and ignores the others.
func (tx *Tx) SaveReports(ctx context.Context, reports []Report) (map[access.ID]Standing, error) {
	standings := map[access.ID]Standing{}
	n := len(reports)
	if n == 0 {
		return standings, nil
	}
	enrolments, online, seen := make([]access.ID, n), make([]bool, n), make([]time.Time, n)
	epochs, numbers, digests, telemetry := make([]int64, n), make([]int64, n), make([]int64, n), make([][]byte, n)
	versions, lost, stamps := make([]string, n), make([]int64, n), make([]int64, n)
	for i, r := range reports {
		enrolments[i], online[i], seen[i] = r.Enrolment, r.Online, r.SeenAt
		epochs[i], numbers[i], digests[i] = int64(r.Confirmed.Epoch), int64(r.Confirmed.Number), int64(r.Confirmed.Digest)
		stamps[i] = int64(r.Confirmed.Stamp)
		if r.Telemetry != nil {
			telemetry[i], versions[i], lost[i] = encodeJSON(r.Telemetry), r.Telemetry.FirmwareVersion, int64(r.Telemetry.EventsLost)
		}
	}
	var enrolment access.ID
	var head storedRevision
	var eventsLost int64
	var outage access.ID
	var held bool
	tx.writes++
	tx.expect(`
		WITH report AS (
			SELECT r.*, known.*, head.* FROM unnest($1::uuid[], $2::bool[], $3::timestamptz[], $4::int8[], $5::int8[], $6::int8[], $7::json[], $8::text[], $9::int8[], $10::int8[])
				AS r(enrolment, online, seen_at, epoch, number, digest, telemetry, version, lost, stamp),
			LATERAL (SELECT cabinet_id, tenant_id, zone_id FROM enrolments WHERE id = r.enrolment AND revoked_at IS NULL OFFSET 0) known,
			LATERAL (SELECT h.epoch, h.number, h.digest, h.stamp, `+isHeld+` FROM zone_heads h WHERE h.zone_id = known.zone_id OFFSET 0)
				head(head_epoch, head_number, head_digest, head_stamp, held)),
		holds AS (INSERT INTO zone_holds SELECT zone_id, head_epoch FROM report WHERE held ORDER BY zone_id ON CONFLICT DO NOTHING),
		saved AS (
			INSERT INTO cabinet_states AS s (cabinet_id, tenant_id, zone_id, online, last_seen_at, epoch, number, digest, telemetry, firmware_version, events_lost, held_in)
			SELECT cabinet_id, tenant_id, zone_id, online, seen_at, epoch, number, digest, telemetry, version, lost, CASE WHEN held THEN head_epoch ELSE 0 END FROM report
			ON CONFLICT (cabinet_id) DO UPDATE SET
				online = excluded.online, last_seen_at = excluded.last_seen_at,
				epoch = excluded.epoch, number = excluded.number, digest = excluded.digest, held_in = excluded.held_in,
				telemetry = coalesce(excluded.telemetry, s.telemetry),
				firmware_version = CASE WHEN excluded.telemetry IS NULL THEN s.firmware_version ELSE excluded.firmware_version END,
				events_lost = CASE WHEN excluded.telemetry IS NULL THEN s.events_lost ELSE excluded.events_lost END,
				outage_id = CASE WHEN NOT excluded.online THEN s.outage_id END
			-- An actor that another has replaced hears nothing more, and concludes that the cabinet has left.
			WHERE excluded.online OR excluded.last_seen_at >= s.last_seen_at)
		SELECT r.enrolment, before.*, held, head_epoch, head_number, head_digest, head_stamp FROM report r,
		LATERAL (SELECT events_lost, outage_id FROM cabinet_states WHERE cabinet_id = r.cabinet_id OFFSET 0) before`,
		[]any{enrolments, online, seen, epochs, numbers, digests, telemetry, versions, lost, stamps}, head.after(&enrolment, &eventsLost, &outage, &held),
		func() { standings[enrolment] = Standing{head.revision(), held, uint64(eventsLost), outage} })
	return standings, tx.Flush(ctx)
}

// Progress is news of an operation.
type Progress struct {
	Operation, Cabinet access.ID
	Status             access.OperationStatus
	Reason, Detail     string
}

// Advance queues an operation's progress. A final status stays as it is, and so
// does the operation of another cabinet.
func (tx *Tx) Advance(p Progress) {
	tx.write(`
		UPDATE operations SET status = $3, reason = $4, detail = $5, finished_at = CASE WHEN $3 IN ('succeeded', 'failed') THEN now() END
		WHERE id = $1 AND (cabinet_id = $2) IS TRUE AND finished_at IS NULL`, p.Operation, p.Cabinet, p.Status, p.Reason, p.Detail)
}

// MarkOffline queues that a cabinet's board is no longer heard, so that nothing counts as confirmed by it.
func (tx *Tx) MarkOffline(cabinet access.ID) {
	tx.write("UPDATE cabinet_states SET online = false, epoch = 0, number = 0, digest = 0 WHERE cabinet_id = $1", cabinet)
}
