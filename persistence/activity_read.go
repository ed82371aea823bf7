package persistence

import (
	"context"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"wardn/access"
)

var activityColumns = strings.Join(ActivityColumns, ", ")

// subject is the expression behind the index of whom an event is about.
const subject = "coalesce(user_id, credential_key)"

// withTimezone completes a query for activity, and hides what is left of a
// deleted tenant's.
func withTimezone(sql, order string) string {
	return "SELECT a.*, z.timezone FROM (" + sql + ") a, LATERAL (SELECT timezone FROM zones WHERE id = a.zone_id OFFSET 0) z ORDER BY " + order
}

func scanActivity(row pgx.CollectableRow) (a access.Activity, err error) {
	err = row.Scan(&a.Position, &a.OccurredAt, &a.ReceivedAt, &a.ID, &a.Tenant, &a.Zone, &a.Cabinet, &a.Door, &a.Reader, &a.Right,
		&a.User, &a.CredentialKey, &a.Operation, nil, &a.ClockTrusted, (*string)(&a.Kind), (*string)(&a.Reason),
		&a.Credential.Type, &a.Credential.Value, &a.ZoneTimezone)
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

// Activity returns a page of the activity in scope, newest first.
func (db *DB) Activity(ctx context.Context, scope access.Scope, f ActivityFilter, page ActivityPage) ([]access.Activity, error) {
	var s selection
	switch {
	case f.User != access.None:
		s.narrow(subject, " = ?", f.User)
	case f.Door != access.None:
		OfDoor(f.Door)(&s)
	case f.Cabinet != access.None:
		s.fan("door_id", "(SELECT id FROM doors WHERE cabinet_id = ?)", f.Cabinet)
	case f.Zone != access.None:
		InZone(f.Zone)(&s)
	case f.Tenant != access.None:
		s.fan("zone_id", "(SELECT id FROM zones WHERE tenant_id = ?)", f.Tenant)
	case !scope.Bounds().Everything:
		s.fan("zone_id", "(SELECT id FROM zones WHERE tenant_id = ANY(?) UNION SELECT unnest(?::uuid[]))", scope.Bounds().WholeTenants, scope.Bounds().Zones)
	}
	s.fan("class", "unnest(?::int2[])", access.Classes(f.Level, f.RefusalsOnly))
	s.driver = "class"
	for _, filter := range []Filter{OfUser(f.User), OfDoor(f.Door), OfCabinet(f.Cabinet), InZone(f.Zone), InTenant(f.Tenant)} {
		filter(&s)
	}
	s.confine(ofZone, scope)

	if !f.From.IsZero() {
		s.and("occurred_at >= ?", f.From)
	}
	// One upper bound, or the index scan may start from the looser of two.
	if page.Position != 0 && (f.To.IsZero() || page.OccurredAt.Before(f.To)) {
		s.and("(occurred_at, position) < (?, ?)", page.OccurredAt, page.Position)
	} else if !f.To.IsZero() {
		s.and("occurred_at < ?", f.To)
	}
	const order = "occurred_at DESC, position DESC"
	sql := withTimezone(s.sql(activityColumns, "activity", order, page.Limit), order)
	return collect(ctx, db, scanActivity, sql, s.args...)
}

// FeedCursor is a place in the order in which activity arrived.
type FeedCursor struct {
	// Epoch is 0 for the start of what is kept.
	Epoch, Position int64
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
	heads, err := collect(ctx, db, pgx.RowToStructByPos[FeedHead], "SELECT epoch, position, floor, stored FROM feed_head")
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
	fromStart := after.Epoch == 0
	if fromStart {
		after = FeedCursor{head.Epoch, head.Floor}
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
	if after.Epoch != now.Epoch || after.Position > now.Position || after.Position < now.Floor && !fromStart {
		return nil, after, access.NewFault(access.FaultGone, "cursor_expired",
			"the cursor is from before a restore, or its events are past retention; read the feed again without one")
	}
	if len(events) == limit {
		head.Position = events[limit-1].Position
	}
	return events, head.FeedCursor, nil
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
