package persistence

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"wardn/access"
)

// subject is the expression behind the index of whom an event is about.
const subject = "coalesce(user_id, credential_key)"

// withTimezone completes a query for activity. It drops no row, or a full page
// would pass for the last: a deleted tenant's rows outlive its zones for a moment.
func withTimezone(sql, order string) string {
	return "SELECT a.*, coalesce((SELECT timezone FROM zones WHERE id = a.zone_id), 'UTC') FROM (" + sql + ") a ORDER BY " + order
}

func scanActivity(row pgx.CollectableRow) (a access.Activity, err error) {
	err = row.Scan(&a.Position, &a.OccurredAt, &a.ReceivedAt, &a.ID, &a.Tenant, &a.Zone, &a.Cabinet, &a.Door, &a.Reader, &a.Right,
		&a.User, &a.CredentialKey, &a.Operation, &a.NamedBy, nil, &a.ClockTrusted, (*string)(&a.Kind), (*string)(&a.Reason),
		&a.Credential.Type, &a.Credential.Value, (*string)(&a.Direction), &a.ZoneTimezone)
	return a, err
}

// ActivityFilter selects activity. Its zero values select everything.
type ActivityFilter struct {
	Tenant, Zone, Cabinet, Door, User access.ID
	Level                             access.Level
	RefusalsOnly                      bool
	access.Window
}

// ActivityPage asks for the events that are older than one.
type ActivityPage struct {
	// Position is 0 for the first page.
	OccurredAt time.Time
	Position   int64
	Limit      int
}

const (
	newestFirst = "occurred_at DESC, position DESC"
	// fewZones is how many zones are always read one by one.
	fewZones = 4
	// sieveDepth is how many pages of all activity are looked through for one page of a tenant's.
	sieveDepth = 20
)

// Activity returns a page of the activity in scope, newest first.
func (db *DB) Activity(ctx context.Context, scope access.Scope, f ActivityFilter, page ActivityPage) ([]access.Activity, error) {
	q := activityQuery{db, scope, f, page, access.Classes(f.Level, f.RefusalsOnly)}
	switch {
	case len(q.classes) == 0:
		return nil, nil
	case f.User != access.None:
		// Otherwise the filter would tell whose the events are that do not say.
		if seen, err := SeesUser(ctx, db, scope, f.User); !seen {
			return nil, err
		}
		return q.read(ctx, exactly(subject, f.User))
	case f.Door != access.None:
		return q.read(ctx, OfDoor(f.Door))
	case f.Cabinet != access.None:
		return q.read(ctx, func(s *selection) { s.fan("door_id", "(SELECT id FROM doors WHERE cabinet_id = ?)", f.Cabinet) })
	case f.Zone != access.None:
		return q.read(ctx, InZone(f.Zone))
	case f.Tenant == access.None && scope.Bounds().Everything:
		return q.read(ctx, func(*selection) {})
	}

	// No index is by tenant. One with many zones mostly has a good share of all
	// activity, and finds its page there. Otherwise its zones are merged.
	zones, err := Zones.WithDeleted().IDs(ctx, db, scope, InTenant(f.Tenant))
	if err != nil {
		return nil, err
	}
	if len(zones) > fewZones {
		if found, err := q.sieve(ctx); err != nil || len(found) == page.Limit {
			return found, err
		}
	}
	return q.read(ctx, func(s *selection) { s.among("zone_id", zones) })
}

type activityQuery struct {
	db    *DB
	scope access.Scope
	ActivityFilter
	page    ActivityPage
	classes []access.Class
}

// read finds the page in the index that drive chooses.
func (q activityQuery) read(ctx context.Context, drive Filter) ([]access.Activity, error) {
	var s selection
	drive(&s)
	q.match(&s)
	sql := q.mergeClasses(&s, q.page.Limit)
	return q.db.readActivity(ctx, q.scope, withTimezone(sql, newestFirst), s.args...)
}

// sieve looks for the page among the newest rows of all tenants. A short page proves nothing.
func (q activityQuery) sieve(ctx context.Context) ([]access.Activity, error) {
	var all selection
	newest := q.mergeClasses(&all, q.page.Limit*sieveDepth)
	own := selection{args: all.args}
	q.match(&own)
	sql := own.sql("*", "("+newest+") newest", newestFirst, q.page.Limit)
	return q.db.readActivity(ctx, q.scope, withTimezone(sql, newestFirst), own.args...)
}

// match adds the filters and the scope, none of which chooses an index.
func (q activityQuery) match(s *selection) {
	s.driver = "class"
	for _, filter := range []Filter{OfUser(q.User), OfDoor(q.Door), OfCabinet(q.Cabinet), InZone(q.Zone), InTenant(q.Tenant)} {
		filter(s)
	}
	s.confine(ofZone, q.scope)
}

// mergeClasses returns the newest rows of the page's span of time. Each class is
// one range of an index, and PostgreSQL reads each only as far as the merge needs.
func (q activityQuery) mergeClasses(s *selection, limit int) string {
	if !q.From.IsZero() {
		s.and("occurred_at >= ?", q.From)
	}
	// One upper bound, or the index scan may start from the looser of two.
	if q.page.Position != 0 && (q.To.IsZero() || q.page.OccurredAt.Before(q.To)) {
		s.and("(occurred_at, position) < (?, ?)", q.page.OccurredAt, q.page.Position)
	} else if !q.To.IsZero() {
		s.and("occurred_at < ?", q.To)
	}
	ranges := make([]string, len(q.classes))
	for i, class := range q.classes {
		conditions := append([]string{"class = " + strconv.Itoa(int(class))}, s.conditions...)
		ranges[i] = "(SELECT " + activityColumns + " FROM activity WHERE " + strings.Join(conditions, " AND ") + " ORDER BY " + newestFirst + ")"
	}
	s.conditions = nil
	return s.sql("*", "("+strings.Join(ranges, " UNION ALL ")+") classes", newestFirst, limit)
}

// FeedCursor is a place in the order in which activity arrived.
type FeedCursor struct {
	// Arrival is when the event at Position arrived, in microseconds. A restored
	// database gives out the same positions again, at other times. It is 0 for
	// the start of what is kept.
	Arrival, Position int64
}

// CursorOf returns the place just after an event.
func CursorOf(event *access.Activity) FeedCursor {
	return FeedCursor{event.ReceivedAt.UnixMicro(), event.Position}
}

// FeedHead is the state of the feed.
type FeedHead struct {
	FeedCursor
	// Floor is the last position that retention has taken.
	Floor int64
	// Stored counts the events that are kept.
	Stored int64
}

// FeedHead reads the state of the feed, at a cost that does not depend on its size.
func (db *DB) FeedHead(ctx context.Context) (FeedHead, error) {
	heads, err := collect(ctx, db, pgx.RowToStructByPos[FeedHead], `
		SELECT (extract(epoch FROM coalesce((SELECT received_at FROM feed_spans WHERE last_position = position), received_at)) * 1000000)::int8,
			position, floor, stored FROM feed_head`)
	if err != nil {
		return FeedHead{}, err
	}
	return heads[0], nil
}

// Feed returns the activity in scope that arrived after a cursor, and the cursor
// to go on from. There is no gap and no repeat between two calls.
func (db *DB) Feed(ctx context.Context, scope access.Scope, after FeedCursor, limit int) ([]access.Activity, FeedCursor, error) {
	head, err := db.FeedHead(ctx)
	if err != nil {
		return nil, after, err
	}
	fromStart := after.Arrival == 0
	if fromStart {
		after.Position = head.Floor
	}
	events, err := db.feedBetween(ctx, scope, after.Position, head.Position, limit)
	if err != nil {
		return nil, after, err
	}
	// Retention raises the floor before it drops anything, so a floor that is
	// read afterwards shows whether something may have been missing.
	now, err := db.FeedHead(ctx)
	if err != nil {
		return nil, after, err
	}
	expired := !fromStart && (after.Position > now.Position || after.Position < now.Floor)
	if !fromStart && !expired && after != now.FeedCursor {
		if expired, err = db.contradicts(ctx, after); err != nil {
			return nil, after, err
		}
	}
	if expired {
		return nil, after, access.NewFault(access.FaultGone, "cursor_expired",
			"the cursor is from before a restore, or its events are past retention; read the feed again without one")
	}
	if len(events) == limit {
		head.FeedCursor = CursorOf(&events[limit-1])
	}
	if err := db.conceal(ctx, scope, events); err != nil {
		return nil, after, err
	}
	return events, head.FeedCursor, nil
}

// contradicts reports whether the feed passed a cursor's position at another
// time than the cursor says. The position's own span may have gone with its tenant.
func (db *DB) contradicts(ctx context.Context, at FeedCursor) (bool, error) {
	return single[bool](ctx, db, `SELECT (
		(SELECT received_at > $2 FROM feed_spans WHERE last_position < $1 ORDER BY last_position DESC LIMIT 1) OR
		(SELECT received_at <> $2 AND last_position - cardinality(classes) < $1 FROM feed_spans WHERE last_position >= $1 ORDER BY last_position LIMIT 1)
		) IS TRUE`, at.Position, time.UnixMicro(at.Arrival))
}

func (db *DB) feedBetween(ctx context.Context, scope access.Scope, after, upTo int64, limit int) ([]access.Activity, error) {
	if after >= upTo {
		return nil, nil
	}
	// Each lateral subquery depends on the one before, which makes nested loops
	// the only plan: the spans are read in order, as far as the limit needs.
	spans := selection{args: []any{after, upTo}}
	spans.and("last_position > $1 AND last_position <= $2")
	spans.confine(ofTenant, scope)
	spansSQL := spans.sql("*", "feed_spans", "last_position", 0)
	event := selection{args: spans.args, driver: "class"}
	event.and("(received_at, class, occurred_at, position) = (s.received_at, e.class, e.instant, e.position)")
	event.confine(ofZone, scope)
	eventSQL := event.sql(activityColumns, "activity", "", 0)
	sql := event.bind(`
		SELECT a.* FROM (`+spansSQL+` OFFSET 0) s,
		LATERAL (
			SELECT class, instant, s.last_position - cardinality(s.classes) + n AS position
			FROM unnest(s.classes, s.instants) WITH ORDINALITY AS e(class, instant, n)
			WHERE s.last_position - cardinality(s.classes) + n > $1 OFFSET 0) e,
		LATERAL (`+eventSQL+` LIMIT 1) a
		LIMIT ?`, limit)
	return collect(ctx, db, scanActivity, withTimezone(sql, "position"), event.args...)
}
