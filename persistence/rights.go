package persistence

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"wardn/access"
)

// Rights holds every revision of every right.
var Rights = newTable[access.Right](tableSpec{
	name: "rights", noun: "access right", owner: ofZone, refine: overLiveness,
	columns: "id, tenant_id, zone_id, user_id, door_group_id, schedule_id, granted, emergency, valid_from, valid_to, source_timezone, external_id, metadata, " +
		"credentials::json, generated, limits::json, respelled::json, status, supersedes, superseded_by, generation, live, by_person, imported, " +
		"hold::json, revision, changed_at, revoked_at, created_at",
})

// UsingSchedule selects the rights that are limited to a schedule.
func UsingSchedule(id access.ID) Filter { return equal("schedule_id", id) }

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

// Existing reads, in one round trip, all that [access.Plan] needs for some wishes.
// rightKind is the kind of the zone records that hold rights.
func (tx *Tx) Existing(ctx context.Context, wishes []access.Wish, rightKind uint32) (access.Existing, error) {
	var zones, users, groups, schedules, bookingZones, pinZones []access.ID
	var externalIDs []string
	var pinKeys [][]byte
	for _, wish := range wishes {
		terms := wish.Terms
		if wish.Target != nil {
			terms = wish.Target.Terms
			terms.Credentials = slices.Concat(terms.Credentials, wish.Terms.Credentials)
		}
		zones, users = append(zones, terms.Zone), append(users, terms.User)
		if terms.DoorGroup != access.None {
			groups = append(groups, terms.DoorGroup)
		}
		if terms.Schedule != access.None {
			schedules = append(schedules, terms.Schedule)
		}
		if terms.ExternalID != "" {
			bookingZones, externalIDs = append(bookingZones, terms.Zone), append(externalIDs, terms.ExternalID)
		}
		for _, pin := range wish.HashKey.PINs(terms.Zone, slices.Concat(terms.Credentials, wish.SparePINs)) {
			pinZones, pinKeys = append(pinZones, pin.Zone), append(pinKeys, pin.Key[:])
		}
	}

	existing := access.Existing{
		Zones:      tx.expectReferences("zones", "tenant_id", zones),
		Users:      tx.expectReferences("users", "tenant_id", users),
		DoorGroups: tx.expectReferences("door_groups", "zone_id", groups),
		Schedules:  tx.expectReferences("schedules", "zone_id", schedules),
		Heads:      map[access.Booking]*access.Right{},
		PINs:       map[access.PINKey][]access.Entry{},
		Cancelled:  map[access.Booking]time.Time{},
		Followers:  map[access.ID]access.Followers{},
	}
	tx.expectPINs(existing.PINs, rightKind, pinZones, pinKeys)
	tx.queued.Queue(followersSQL, zones).Query(readFollowers(existing.Followers))
	if len(externalIDs) == 0 {
		return existing, tx.Flush(ctx)
	}
	if slices.ContainsFunc(wishes, func(w access.Wish) bool { return !w.AsOf.IsZero() }) {
		var booking access.Booking
		var at time.Time
		tx.expect(`
			SELECT c.* FROM unnest($1::uuid[], $2::text[]) AS booking(zone, name),
			LATERAL (SELECT * FROM early_cancellations WHERE zone_id = booking.zone AND external_id = booking.name LIMIT 1) c`,
			[]any{bookingZones, externalIDs}, []any{&booking.Zone, &booking.ExternalID, &at}, func() { existing.Cancelled[booking] = at })
	}
	heads, err := collect(ctx, tx, pgx.RowToAddrOfStructByPos[access.Right], `
		SELECT head.* FROM unnest($1::uuid[], $2::text[]) AS booking(zone, name), LATERAL (
			SELECT `+Rights.columns+` FROM rights WHERE external_id = booking.name AND external_id <> '' AND zone_id = booking.zone
			ORDER BY generation DESC LIMIT 1) head`, bookingZones, externalIDs)
	if err != nil {
		return existing, err
	}
	// A resend can keep credentials that a person added or that were generated, and their PINs count too.
	pinZones, pinKeys = nil, nil
	var overruled []access.ID
	for _, head := range heads {
		booking, _ := head.Booking()
		existing.Heads[booking] = head
		if head.Hold != nil && head.User != access.None {
			overruled = append(overruled, head.User)
		}
		if i := slices.IndexFunc(wishes, func(w access.Wish) bool { return (head.Hold != nil || head.Generated != 0) && w.Tenant == head.Tenant }); i >= 0 {
			for _, pin := range wishes[i].HashKey.PINs(head.Zone, head.Credentials) {
				pinZones, pinKeys = append(pinZones, pin.Zone), append(pinKeys, pin.Key[:])
			}
		}
	}
	tx.expectPINs(existing.PINs, rightKind, pinZones, pinKeys)
	remaining := tx.expectReferences("users", "tenant_id", overruled)
	err = tx.Flush(ctx)
	maps.Copy(existing.Users, remaining)
	return existing, err
}

func (tx *Tx) expectReferences(table, owner string, ids []access.ID) map[access.Reference]bool {
	found := map[access.Reference]bool{}
	if len(ids) > 0 {
		var ref access.Reference
		tx.expect("SELECT "+owner+", id FROM "+table+" WHERE id = ANY($1) AND deleted_at IS NULL",
			[]any{ids}, []any{&ref.Owner, &ref.ID}, func() { found[ref] = true })
	}
	return found
}

// expectPINs finds rights as a cabinet does: under a record key that is the
// credential's lookup key followed by the right's id.
func (tx *Tx) expectPINs(found map[access.PINKey][]access.Entry, rightKind uint32, zones []access.ID, keys [][]byte) {
	if len(keys) == 0 {
		return
	}
	var pin access.PINKey
	var key []byte
	var entry access.Entry
	tx.expect(`
		SELECT pin.zone, pin.key, holder.id, holder.user_id, coalesce(holder.valid_from, 'epoch'), coalesce(holder.valid_to, 'epoch')
		FROM unnest($1::uuid[], $2::bytea[]) AS pin(zone, key),
		LATERAL (
			SELECT encode(substr(z.key, 17), 'hex')::uuid AS id FROM zone_records z
			WHERE z.zone_id = pin.zone AND z.kind = $3 AND z.key > pin.key
				AND z.key <= pin.key || '\xffffffffffffffffffffffffffffffff'::bytea AND z.value IS NOT NULL OFFSET 0) record
		LEFT JOIN LATERAL (SELECT id, user_id, valid_from, valid_to FROM rights WHERE id = record.id AND granted OFFSET 0) holder ON true`,
		[]any{zones, keys, rightKind}, []any{&pin.Zone, &key, &entry.Right, &entry.User, &entry.Window.From, &entry.Window.To},
		func() {
			pin.Key = access.LookupKey(key)
			found[pin] = append(found[pin], entry)
		})
}

// SaveRights queues what a plan adds and alters.
func (tx *Tx) SaveRights(added, altered []*access.Right) {
	if n := len(altered); n > 0 {
		ids, successors := make([]access.ID, n), make([]access.ID, n)
		statuses, holds, revoked := make([]string, n), make([][]byte, n), make([]*time.Time, n)
		live, byPerson := make([]bool, n), make([]bool, n)
		revisions, changed := make([]int64, n), make([]time.Time, n)
		for i, r := range altered {
			revisions[i], changed[i] = r.Revision, r.ChangedAt
			ids[i], successors[i], statuses[i], revoked[i], live[i], byPerson[i] = r.ID, r.SupersededBy, string(r.Status), r.RevokedAt, r.Live, r.ByPerson
			if r.Hold != nil {
				holds[i] = encodeJSON(r.Hold)
			}
		}
		tx.write(`
			UPDATE rights r SET (superseded_by, status, revoked_at, live, by_person, hold, revision, changed_at) = (
				SELECT ($2::uuid[])[i], ($3::text[])[i], ($4::timestamptz[])[i], ($5::bool[])[i], ($6::bool[])[i], ($7::json[])[i],
					($8::int8[])[i], ($9::timestamptz[])[i]
				FROM array_position($1, r.id) AS i)
			WHERE r.id = ANY($1::uuid[])`, ids, successors, statuses, revoked, live, byPerson, holds, revisions, changed)
	}
	Rights.InsertAll(tx, added)
}

// NoteCancelled queues that a booking was cancelled before it had a right.
func (tx *Tx) NoteCancelled(booking access.Booking, at time.Time) {
	tx.write("INSERT INTO early_cancellations VALUES ($1, $2, $3) ON CONFLICT (zone_id, external_id) DO UPDATE SET cancelled_at = excluded.cancelled_at",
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
}

// BookedWithPrefix returns the bookings of a zone that begin so and are active at an instant.
func BookedWithPrefix(ctx context.Context, src Source, scope access.Scope, zone access.ID, prefix string, at time.Time) ([]Booked, error) {
	s := Rights.selection(scope, []Filter{InZone(zone), ActiveAt(at)})
	s.check("external_id <> '' AND starts_with(external_id, ?)", prefix)
	sql := s.sql("external_id, changed_at", "rights", "", 0)
	return collect(ctx, src, pgx.RowToStructByPos[Booked], sql, s.args...)
}

// Subject names a user as another system does.
type Subject struct {
	Tenant access.ID
	ID     string
}

// UsersBySubject returns the ids of those of the subjects that are users.
func (tx *Tx) UsersBySubject(ctx context.Context, subjects []Subject) (map[Subject]access.ID, error) {
	found := map[Subject]access.ID{}
	if len(subjects) == 0 {
		return found, nil
	}
	tenants, ids := make([]access.ID, len(subjects)), make([]string, len(subjects))
	for i, subject := range subjects {
		tenants[i], ids[i] = subject.Tenant, subject.ID
	}
	var subject Subject
	var user access.ID
	tx.expect(`
		SELECT wanted.*, u.id FROM unnest($1::uuid[], $2::text[]) AS wanted(tenant, subject), LATERAL (
			SELECT id FROM users WHERE external_subject_id = wanted.subject AND external_subject_id <> '' AND (tenant_id = wanted.tenant) IS TRUE LIMIT 1) u`,
		[]any{tenants, ids}, []any{&subject.Tenant, &subject.ID, &user}, func() { found[subject] = user })
	return found, tx.Flush(ctx)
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
