package persistence

import (
	"context"
	"errors"
	"time"

	"wardn/access"
)

// deleteChunk bounds the rows that one statement of a purge locks.
const deleteChunk = "10000"

// deleteAll deletes the matching rows, in short transactions, and counts them.
func (db *DB) deleteAll(ctx context.Context, table, condition string, args ...any) (total int64, err error) {
	for {
		n, err := db.exec(ctx, "DELETE FROM "+table+" WHERE ctid = ANY(ARRAY(SELECT ctid FROM "+table+" WHERE "+condition+" LIMIT "+deleteChunk+"))", args...)
		if total += n; err != nil || n == 0 {
			return total, err
		}
	}
}

// dropSpans deletes the matching spans of the feed, and counts their events.
func (db *DB) dropSpans(ctx context.Context, condition string, args ...any) (total int64, err error) {
	for {
		var n int64
		err := db.writes.QueryRow(ctx, `
			WITH gone AS (
				DELETE FROM feed_spans WHERE last_position = ANY(ARRAY(SELECT last_position FROM feed_spans WHERE `+condition+` LIMIT 1000))
				RETURNING cardinality(classes) AS events),
			counted AS (SELECT coalesce(sum(events), 0) AS events FROM gone)
			UPDATE feed_head SET stored = stored - events FROM counted RETURNING events`, args...).Scan(&n)
		if total += n; err != nil || n == 0 {
			return total, explain(err)
		}
	}
}

// Purged counts what a purge removed.
type Purged struct {
	Partitions, Events, JournalEntries, Operations, Alerts, Receipts, Secrets int64
}

// Purge removes the activity of the months that ended before activityBefore,
// the fleet's records from before recordsBefore, and what has lapsed by now.
func (db *DB) Purge(ctx context.Context, now, activityBefore, recordsBefore time.Time) (p Purged, err error) {
	year, month, _ := activityBefore.UTC().Date()
	boundary := time.Date(year, month, 1, 0, 0, 0, 0, time.UTC)
	step := func(count *int64, run func() (int64, error)) {
		if err == nil {
			*count, err = run()
		}
	}
	rows := func(count *int64, table, condition string, args ...any) {
		step(count, func() (int64, error) { return db.deleteAll(ctx, table, condition, args...) })
	}

	rows(&p.JournalEntries, "journal", "id < $1", firstIDAt(recordsBefore))
	rows(&p.Operations, "operations", "id < $1 AND finished_at IS NOT NULL", firstIDAt(recordsBefore))
	rows(&p.Alerts, "alerts", "id < $1 AND cleared_at < $2", firstIDAt(recordsBefore), recordsBefore)
	rows(new(int64), "early_cancellations", "cancelled_at < $1", recordsBefore)
	rows(new(int64), "last_changes", "arrived_at < now() - interval '1 hour'") // No request waits that long.
	rows(&p.Receipts, "receipts", "created_at < $1", now.Add(-access.ReceiptLifetime))
	rows(&p.Secrets, "secrets", "expires_at < $1", now)
	rows(new(int64), "occupants", "since < $1", boundary)
	rows(new(int64), "webhook_messages", "id < $1", firstIDAt(now.Add(-WebhookLogLifetime)))

	// The floor rises first, so that a reader of the feed never misses events unawares.
	step(new(int64), func() (int64, error) {
		return db.exec(ctx, `
			UPDATE feed_head SET floor = greatest(floor, (
				SELECT last_position FROM feed_spans WHERE last_position < coalesce(
					(SELECT last_position FROM feed_spans WHERE received_at >= $1 ORDER BY last_position LIMIT 1), position + 1)
				ORDER BY last_position DESC LIMIT 1))`, boundary)
	})
	step(&p.Partitions, func() (dropped int64, err error) {
		err = db.writes.QueryRow(ctx, "SELECT drop_activity_partitions($1)", boundary).Scan(&dropped)
		return dropped, explain(err)
	})
	step(&p.Events, func() (int64, error) { return db.dropSpans(ctx, "last_position <= (SELECT floor FROM feed_head)") })
	return p, err
}

// Remains names what a deleted tenant leaves in the tables that have no foreign keys.
type Remains struct {
	Tenant   access.ID   `json:"Tenant"`
	Zones    []access.ID `json:"Zones"`
	Cabinets []access.ID `json:"Cabinets"`
}

// DeleteTenant queues the removal of a tenant and of all that refers to it.
func (tx *Tx) DeleteTenant(tenant access.ID) {
	tx.write("DELETE FROM receipts WHERE tenant_id = $1", tenant)
	tx.write("DELETE FROM alerts WHERE tenant_id = $1", tenant)
	tx.write("DELETE FROM rights WHERE tenant_id = $1", tenant)
	Tenants.Delete(tx, tenant)
}

// PurgeRemains removes what [Tx.DeleteTenant] leaves, which can be many rows.
func (db *DB) PurgeRemains(ctx context.Context, r Remains) error {
	for _, zone := range r.Zones {
		for {
			// A row's ctid is unique only within its partition.
			n, err := db.exec(ctx, `DELETE FROM activity WHERE (zone_id = $1) IS TRUE
				AND ctid = ANY(ARRAY(SELECT ctid FROM activity WHERE zone_id = $1 LIMIT `+deleteChunk+`))`, zone)
			if err != nil {
				return err
			}
			if n == 0 {
				break
			}
		}
	}
	_, spans := db.dropSpans(ctx, "tenant_id = $1", r.Tenant)
	_, records := db.deleteAll(ctx, "zone_records", "zone_id = ANY($1)", r.Zones)
	_, journal := db.deleteAll(ctx, "journal", "cabinet_id = ANY($1)", r.Cabinets)
	_, marks := db.deleteAll(ctx, "stream_marks", "cabinet_id = ANY($1)", r.Cabinets)
	_, alerts := db.deleteAll(ctx, "alerts", "tenant_id = $1", r.Tenant)
	_, occupants := db.deleteAll(ctx, "occupants", "zone_id = ANY($1)", r.Zones)
	_, followed := db.deleteAll(ctx, "webhook_zones", "zone_id = ANY($1)", r.Zones)
	_, holds := db.deleteAll(ctx, "zone_holds", "zone_id = ANY($1)", r.Zones)
	_, messages := db.deleteAll(ctx, "webhook_messages", "tenant_id = $1", r.Tenant)
	return errors.Join(spans, records, journal, marks, alerts, occupants, followed, holds, messages)
}
