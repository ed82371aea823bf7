package persistence

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"wardn/access"
)

// Stream is the events of one start of one cabinet.
type Stream struct {
	Cabinet, ID access.ID
}

// Intake is what storing a batch of events depends on. Its maps come with the
// keys to look up, and [Tx.BeginIntake] fills them in.
type Intake struct {
	// Marks holds the number up to which each stream is stored.
	Marks map[Stream]uint64
	// Timezones stays empty for a zone that is gone.
	Timezones map[access.ID]string
	// Cabinets holds the cabinet of each door.
	Cabinets map[access.ID]access.ID
	// Erased holds when each user or credential key was erased, and stays zero if it was not.
	Erased map[access.ID]time.Time
	// Directions holds which way the remote opening of each operation led.
	Directions map[access.ID]string
	// HashKey is given by the caller, and returns a tenant's.
	HashKey func(tenant access.ID) access.HashKey

	// Head is where the feed ends, with the events of [Intake.Place] once they have one.
	Head       FeedCursor
	receivedAt time.Time
	// transaction is this intake's. after is the one that it follows, or 0.
	transaction, after uint32
}

// ErrOvertaken means that an intake was not the next after the one that it
// followed, so what it read may be out of date.
var ErrOvertaken = errors.New("the feed was changed by another than the intake that this one followed")

// BeginIntake takes the lock that orders all intake, and reads what it depends on.
//
// Given an intake that has placed its events and may not have committed, it
// takes no lock, and reads as if that one had. [Tx.FinishIntake] then fails
// unless that one did commit, and no one has held the lock since. So whoever
// takes the lock must also update its row.
func (tx *Tx) BeginIntake(ctx context.Context, in, follows *Intake) error {
	if follows == nil {
		tx.expect("SELECT position, greatest(received_at, clock_timestamp()), pg_current_xact_id()::xid FROM feed_head FOR UPDATE",
			nil, []any{&in.Head.Position, &in.receivedAt, &in.transaction}, func() {})
	} else {
		in.Head, in.after = follows.Head, follows.transaction
		tx.expect("SELECT greatest($1, clock_timestamp()), pg_current_xact_id()::xid", []any{follows.receivedAt}, []any{&in.receivedAt, &in.transaction}, func() {})
	}

	var cabinets, streams []access.ID
	for stream := range in.Marks {
		cabinets, streams = append(cabinets, stream.Cabinet), append(streams, stream.ID)
		if follows != nil {
			in.Marks[stream] = follows.Marks[stream]
		}
	}
	var stream Stream
	var mark uint64
	tx.expect(`
		SELECT m.* FROM unnest($1::uuid[], $2::uuid[]) AS s(cabinet, id),
		LATERAL (SELECT * FROM stream_marks WHERE cabinet_id = s.cabinet AND stream_id = s.id LIMIT 1) m`,
		[]any{cabinets, streams}, []any{&stream.Cabinet, &stream.ID, &mark}, func() { in.Marks[stream] = max(in.Marks[stream], mark) })
	lookUp(tx, in.Timezones, "SELECT id, timezone FROM zones WHERE id = ANY($1)")
	lookUp(tx, in.Cabinets, "SELECT id, cabinet_id FROM doors WHERE id = ANY($1)")
	lookUp(tx, in.Erased, erasedSQL)
	lookUp(tx, in.Directions, "SELECT id, direction FROM operations WHERE id = ANY($1)")
	return tx.Flush(ctx)
}

func lookUp[V any](tx *Tx, values map[access.ID]V, sql string) {
	if len(values) == 0 {
		return
	}
	var id access.ID
	var value V
	tx.expect(sql, []any{slices.Collect(maps.Keys(values))}, []any{&id, &value}, func() { values[id] = value })
}

// maxSpan bounds the events of one feed span, and so the work to find a cursor in it.
const maxSpan = 128

// Place orders events by tenant, and gives each its position and its time of
// arrival. After that another intake may follow this one, which must not change.
func (in *Intake) Place(events []*access.Activity) {
	slices.SortStableFunc(events, func(a, b *access.Activity) int { return bytes.Compare(a.Tenant[:], b.Tenant[:]) })
	for _, event := range events {
		in.Head.Position++
		event.Position, event.ReceivedAt = in.Head.Position, in.receivedAt
	}
}

// CopyActivity writes placed events at once, and leaves what is queued so. It
// waits for no row's lock, so it can run beside the intake that it follows.
func (tx *Tx) CopyActivity(ctx context.Context, events []*access.Activity) error {
	if len(events) == 0 {
		return nil
	}
	tx.writes++
	return explain(CopyActivity(ctx, tx.conn, events))
}

// FinishIntake puts copied events in the feed, and moves the streams' marks. The
// intake that this one follows must have ended.
func (tx *Tx) FinishIntake(ctx context.Context, in *Intake, events []*access.Activity, marks map[Stream]uint64) error {
	const advance = "UPDATE feed_head SET position = $1, stored = stored + $2, received_at = $3"
	if in.after == 0 {
		tx.write(advance, in.Head.Position, len(events), in.receivedAt)
	} else {
		// It goes ahead of what is queued, which needs the lock.
		tag, err := tx.conn.Exec(ctx, advance+" WHERE xmin = $4", in.Head.Position, len(events), in.receivedAt, in.after)
		if err != nil {
			return explain(err)
		}
		if tag.RowsAffected() == 0 {
			return ErrOvertaken
		}
	}
	if len(marks) > 0 {
		var cabinets, streams []access.ID
		var numbers []uint64
		for stream, mark := range marks {
			cabinets, streams, numbers = append(cabinets, stream.Cabinet), append(streams, stream.ID), append(numbers, mark)
		}
		tx.write(`INSERT INTO stream_marks SELECT * FROM unnest($1::uuid[], $2::uuid[], $3::int8[])
			ON CONFLICT (cabinet_id, stream_id) DO UPDATE SET mark = excluded.mark`, cabinets, streams, numbers)
	}
	if len(events) > 0 {
		tx.addSpans(events)
	}
	return tx.moveOccupants(ctx, withoutStrangers(events), in.HashKey)
}

// withoutStrangers leaves out the events whose user the cabinet did not know. An unlocked
// door opens for their badge too, but they have no right here and are not counted out.
func withoutStrangers(events []*access.Activity) []*access.Activity {
	if !slices.ContainsFunc(events, (*access.Activity).NamesHolder) {
		return events
	}
	return slices.DeleteFunc(slices.Clone(events), (*access.Activity).NamesHolder)
}

func (tx *Tx) addSpans(events []*access.Activity) {
	classes, instants := make([]int16, len(events)), make([]time.Time, len(events))
	var tenants []access.ID
	var firsts, lasts []int
	for i, event := range events {
		classes[i], instants[i] = int16(event.Class()), event.OccurredAt
		if span := len(tenants) - 1; span >= 0 && tenants[span] == event.Tenant && i+1-firsts[span] < maxSpan {
			lasts[span]++
		} else {
			tenants, firsts, lasts = append(tenants, event.Tenant), append(firsts, i+1), append(lasts, i+1)
		}
	}
	tx.write(`
		INSERT INTO feed_spans SELECT $1::int8 + s.last, $2, s.tenant, ($3::int2[])[s.first:s.last], ($4::timestamptz[])[s.first:s.last]
		FROM unnest($5::uuid[], $6::int[], $7::int[]) AS s(tenant, first, last)`,
		events[0].Position-1, events[0].ReceivedAt, classes, instants, tenants, firsts, lasts)
}

// AddPartitions makes sure that activity can arrive this month and the next.
func (db *DB) AddPartitions(ctx context.Context) error {
	_, err := db.exec(ctx, `
		SELECT add_activity_partition(instant)
		FROM feed_head, unnest(ARRAY[now(), now() + interval '1 month', greatest(received_at, now())]) AS instant`)
	return err
}
