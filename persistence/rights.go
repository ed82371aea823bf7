package persistence

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"wardn/access"
)

// Rights holds every revision of every right.
var Rights = newTable[access.Right](tableSpec{
	name: "rights", noun: "access right", owner: ofZone, refine: overLiveness,
	columns: "id, tenant_id, zone_id, user_id, door_group_id, schedule_id, granted, emergency, valid_from, valid_to, source_timezone, external_id, metadata, " +
		"credentials::json, generated, limits::json, respelled::json, status, supersedes, superseded_by, generation, live, by_person, sender, " +
		"override::json, revision, changed_at, revoked_at, created_at",
})

// UsingSchedule selects the rights that are limited to a schedule.
func UsingSchedule(id access.ID) Filter {
	return func(s *selection) { s.check("? IN (schedule_id, (limits->>'schedule')::uuid)", id) }
}

// ActiveAt selects the rights that are neither superseded, revoked nor ended.
func ActiveAt(now time.Time) Filter {
	return func(s *selection) {
		s.and("live")
		s.check("valid_to > ?", now)
	}
}

// UsingGroup selects the rights that are limited to a door group.
func UsingGroup(id access.ID) Filter { return equal("door_group_id", id) }

// overLiveness lets the indexes of tenants and zones, which keep live rights
// apart, also give all rights in order.
func overLiveness(s *selection) {
	if (s.driver == "tenant_id" || s.driver == "zone_id") && !slices.Contains(s.conditions, "live") {
		s.fan("live", "(VALUES (true), (false))")
	}
}

// SaveRights queues what a plan adds and alters.
func (tx *Tx) SaveRights(added, altered []*access.Right) {
	if n := len(altered); n > 0 {
		ids, successors := make([]access.ID, n), make([]access.ID, n)
		statuses, senders := make([]string, n), make([]string, n)
		overrides, revoked := make([][]byte, n), make([]*time.Time, n)
		live, byPerson := make([]bool, n), make([]bool, n)
		revisions, changed := make([]int64, n), make([]time.Time, n)
		for i, r := range altered {
			ids[i], successors[i] = r.ID, r.SupersededBy
			statuses[i], senders[i] = string(r.Status), string(r.Sender)
			revoked[i], live[i], byPerson[i] = r.RevokedAt, r.Live, r.ByPerson
			revisions[i], changed[i] = r.Revision, r.ChangedAt
			if r.Override != nil {
				overrides[i] = encodeJSON(r.Override)
			}
		}
		tx.write(`
			UPDATE rights r SET (superseded_by, status, revoked_at, live, by_person, override, revision, changed_at, sender) = (
				SELECT ($2::uuid[])[i], ($3::text[])[i], ($4::timestamptz[])[i], ($5::bool[])[i], ($6::bool[])[i], ($7::json[])[i],
					($8::int8[])[i], ($9::timestamptz[])[i], ($10::text[])[i]
				FROM array_position($1, r.id) AS i)
			WHERE r.id = ANY($1::uuid[])`, ids, successors, statuses, revoked, live, byPerson, overrides, revisions, changed, senders)
	}
	Rights.InsertAll(tx, added)
}

// NoteCancelled queues that a booking was cancelled before it had a right.
func (tx *Tx) NoteCancelled(booking access.Booking, at time.Time) {
	tx.write(`
		INSERT INTO early_cancellations AS known VALUES ($1, $2, $3)
		ON CONFLICT (zone_id, external_id) DO UPDATE SET cancelled_at = greatest(known.cancelled_at, excluded.cancelled_at)`,
		booking.Zone, booking.ExternalID, at)
}

// ErasedAt returns when each of some ids or keys was erased, and zero if it was not.
func (tx *Tx) ErasedAt(ctx context.Context, ids []access.ID) (map[access.ID]time.Time, error) {
	erased := map[access.ID]time.Time{}
	for _, id := range ids {
		erased[id] = time.Time{}
	}
	lookUp(tx, erased, erasedSQL)
	return erased, tx.Flush(ctx)
}

// LatestRevision follows a right's successors to the last one. A booking that
// was cancelled and confirmed again for the same user goes on in its new right.
func LatestRevision(ctx context.Context, src Source, right access.Right) (access.Right, error) {
	if right.Status == access.RightActive {
		return right, nil
	}
	last, err := single[access.ID](ctx, src, `
		WITH RECURSIVE chain(id, next) AS (
			SELECT NULL::uuid, coalesce((
				SELECT id FROM rights WHERE external_id = $2 AND external_id <> '' AND zone_id = $3 AND (user_id = $4) IS TRUE
				ORDER BY generation DESC LIMIT 1), $1)
			UNION ALL SELECT next, (SELECT superseded_by FROM rights WHERE id = next) FROM chain WHERE next IS NOT NULL)
		SELECT id FROM chain WHERE next IS NULL`, right.ID, right.ExternalID, right.Zone, right.User)
	if err != nil {
		return right, err
	}
	return Rights.Get(ctx, src, access.KeyScope{Tenant: right.Tenant}, last)
}

// EndedBefore selects the rights that cabinets still hold although they ended,
// and were stored, before an instant.
func EndedBefore(instant time.Time) Filter {
	return func(s *selection) {
		s.and("live")
		s.check("greatest(valid_to, created_at) < ?", instant)
	}
}

// Booked is an active right, as far as reconciling needs to know it.
type Booked struct {
	ExternalID string
	ChangedAt  time.Time
	From       time.Time
	// SentTo is where the booking ends on its system's side, which a person may have changed here.
	SentTo time.Time
}

// BookedWithPrefix returns the bookings of a zone that begin so and are active at an instant.
func BookedWithPrefix(ctx context.Context, src Source, scope access.Scope, zone access.ID, prefix string, at time.Time) ([]Booked, error) {
	s := Rights.selection(scope, []Filter{InZone(zone), ActiveAt(at)})
	s.check("external_id <> '' AND starts_with(external_id, ?)", prefix)
	sql := s.sql("external_id, changed_at, valid_from, coalesce((override->'message'->>'to')::timestamptz, valid_to)", "rights", "", 0)
	return collect(ctx, src, pgx.RowToStructByPos[Booked], sql, s.args...)
}

// Subject names a user as another system does.
type Subject struct {
	Tenant access.ID
	ID     string
}

// UsersBySubject returns those of the subjects that are users.
func UsersBySubject(ctx context.Context, src Source, subjects []Subject) ([]access.User, error) {
	if len(subjects) == 0 {
		return nil, nil
	}
	tenants, ids := make([]access.ID, len(subjects)), make([]string, len(subjects))
	for i, subject := range subjects {
		tenants[i], ids[i] = subject.Tenant, subject.ID
	}
	return collect(ctx, src, pgx.RowToStructByPos[access.User], `
		SELECT u.* FROM (SELECT DISTINCT * FROM unnest($1::uuid[], $2::text[])) AS wanted(tenant, subject), LATERAL (
			SELECT `+Users.columns+` FROM users
			WHERE external_subject_id = wanted.subject AND external_subject_id <> '' AND (tenant_id = wanted.tenant) IS TRUE LIMIT 1) u`,
		tenants, ids)
}

// Head returns the latest revision of a booking in scope, or a fault that says there is none.
func Head(ctx context.Context, src Source, scope access.Scope, booking access.Booking) (access.Right, error) {
	s := Rights.selection(scope, []Filter{WithExternalID(booking.ExternalID), func(s *selection) { s.and("zone_id = ?", booking.Zone) }})
	sql := s.sql(Rights.columns, "rights", "generation DESC", 1)
	found, err := collect(ctx, src, pgx.RowToStructByPos[access.Right], sql, s.args...)
	if len(found) == 0 {
		return access.Right{}, cmp.Or(err, booking.NotFound())
	}
	return found[0], nil
}
