package persistence

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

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

	head       FeedCursor
	receivedAt time.Time
}

// BeginIntake takes the lock that orders all intake, and reads what it depends on.
func (tx *Tx) BeginIntake(ctx context.Context, in *Intake) error {
	tx.expect("SELECT epoch, position, greatest(received_at, clock_timestamp()) FROM feed_head FOR UPDATE",
		nil, []any{&in.head.Epoch, &in.head.Position, &in.receivedAt}, func() {})

	var cabinets, streams []access.ID
	for stream := range in.Marks {
		cabinets, streams = append(cabinets, stream.Cabinet), append(streams, stream.ID)
	}
	var stream Stream
	var mark uint64
	tx.expect(`
		SELECT m.* FROM unnest($1::uuid[], $2::uuid[]) AS s(cabinet, id),
		LATERAL (SELECT * FROM stream_marks WHERE cabinet_id = s.cabinet AND stream_id = s.id LIMIT 1) m`,
		[]any{cabinets, streams}, []any{&stream.Cabinet, &stream.ID, &mark}, func() { in.Marks[stream] = mark })
	lookUp(tx, in.Timezones, "SELECT id, timezone FROM zones WHERE id = ANY($1)")
	lookUp(tx, in.Cabinets, "SELECT id, cabinet_id FROM doors WHERE id = ANY($1)")
	lookUp(tx, in.Erased, erasedSQL)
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

// ActivityColumns are the columns of the activity table, in order.
var ActivityColumns = []string{
	"position", "occurred_at", "received_at", "id", "tenant_id", "zone_id", "cabinet_id", "door_id", "reader_id", "right_id",
	"user_id", "credential_key", "operation_id", "class", "clock_trusted", "kind", "reason", "credential_type", "credential_value", "direction",
}

// ActivityValues appends a row's value for each of [ActivityColumns].
func ActivityValues(values []any, a *access.Activity) []any {
	return append(values, a.Position, a.OccurredAt, a.ReceivedAt, a.ID, a.Tenant, a.Zone, a.Cabinet, a.Door, a.Reader, a.Right,
		a.User, a.CredentialKey, a.Operation, int16(a.Class()), a.ClockTrusted, string(a.Kind), string(a.Reason), a.Credential.Type, a.Credential.Value,
		string(a.Direction))
}

// maxSpan bounds the events of one feed span, and so the work to find a cursor in it.
const maxSpan = 128

// FinishIntake stores events and the streams' new marks. It orders the events
// by tenant, and gives each its position and its time of arrival.
func (tx *Tx) FinishIntake(ctx context.Context, in *Intake, events []*access.Activity, marks map[Stream]uint64) (FeedCursor, error) {
	if len(marks) > 0 {
		var cabinets, streams []access.ID
		var numbers []uint64
		for stream, mark := range marks {
			cabinets, streams, numbers = append(cabinets, stream.Cabinet), append(streams, stream.ID), append(numbers, mark)
		}
		tx.write(`INSERT INTO stream_marks SELECT * FROM unnest($1::uuid[], $2::uuid[], $3::int8[])
			ON CONFLICT (cabinet_id, stream_id) DO UPDATE SET mark = excluded.mark`, cabinets, streams, numbers)
	}
	head := in.head
	if len(events) == 0 {
		return head, nil
	}

	slices.SortStableFunc(events, func(a, b *access.Activity) int { return bytes.Compare(a.Tenant[:], b.Tenant[:]) })
	classes, instants := make([]int16, len(events)), make([]time.Time, len(events))
	var tenants []access.ID
	var firsts, lasts []int
	for i, event := range events {
		head.Position++
		event.Position, event.ReceivedAt = head.Position, in.receivedAt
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
		in.head.Position, in.receivedAt, classes, instants, tenants, firsts, lasts)
	tx.write("UPDATE feed_head SET position = $1, stored = stored + $2, received_at = $3", head.Position, len(events), in.receivedAt)
	tx.moveOccupants(events)

	var row []any
	_, err := tx.conn.CopyFrom(ctx, pgx.Identifier{"activity"}, ActivityColumns, pgx.CopyFromSlice(len(events), func(i int) ([]any, error) {
		row = ActivityValues(row[:0], events[i])
		return row, nil
	}))
	return head, explain(err)
}

// AddPartitions makes sure that activity can arrive this month and the next.
func (db *DB) AddPartitions(ctx context.Context) error {
	_, err := db.exec(ctx, `
		SELECT add_activity_partition(instant)
		FROM feed_head, unnest(ARRAY[now(), now() + interval '1 month', greatest(received_at, now())]) AS instant`)
	return err
}
