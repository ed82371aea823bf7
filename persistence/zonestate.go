package persistence

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"wardn/access"
)

// ZoneMove is one step of a zone's log.
type ZoneMove struct {
	Zone access.ID
	// To is the new head. The step began one number earlier.
	To access.Revision
	// Parent is the stamp of the revision before.
	Parent  uint64
	Records []access.Record
}

// OpenZone queues the empty log of a new zone.
func (tx *Tx) OpenZone(zone access.ID) {
	tx.write("INSERT INTO zone_heads (zone_id) VALUES ($1)", zone)
}

// PutRecords queues one step in the log of each zone that the records belong
// to. No key may occur twice.
func (tx *Tx) PutRecords(records []access.Record) {
	if len(records) == 0 {
		return
	}
	moves := map[access.ID]*ZoneMove{}
	var zones []access.ID
	var fresh, others recordColumns
	for _, r := range records {
		if moves[r.Zone] == nil {
			moves[r.Zone], zones = &ZoneMove{Zone: r.Zone}, append(zones, r.Zone)
			tx.moves = append(tx.moves, moves[r.Zone])
		}
		if moves[r.Zone].Records = append(moves[r.Zone].Records, r); r.Fresh {
			fresh.add(r)
		} else {
			others.add(r)
		}
	}
	added := make([]int64, len(zones))
	for i, zone := range zones {
		for _, r := range moves[zone].Records {
			added[i] ^= int64(r.Hash)
		}
	}
	tx.write(`
		WITH stamped AS (INSERT INTO stamps VALUES ($3)),
		others AS (SELECT * FROM unnest($9::uuid[], $10::int8[], $11::bytea[], $12::bytea[], $13::int8[]) AS i(zone_id, kind, key, value, hash)),
		heads AS (
			UPDATE zone_heads h SET number = number + 1, parent_stamp = stamp, stamp = $3,
				digest = digest # ($2::int8[])[array_position($1, zone_id)] # coalesce((
					SELECT bit_xor((SELECT hash FROM zone_records z WHERE (z.zone_id, z.kind, z.key) = (i.zone_id, i.kind, i.key)))
					FROM others i WHERE i.zone_id = h.zone_id), 0)
			WHERE h.zone_id = ANY($1::uuid[]) RETURNING zone_id, parent_stamp, epoch, number, digest, stamp),
		fresh AS (
			INSERT INTO zone_records (zone_id, kind, key, value, hash, revision)
			SELECT i.*, (SELECT number FROM heads WHERE zone_id = i.zone) FROM unnest($4::uuid[], $5::int8[], $6::bytea[], $7::bytea[], $8::int8[]) AS i(zone)),
		put AS (
			INSERT INTO zone_records (zone_id, kind, key, value, hash, revision)
			SELECT i.*, (SELECT number FROM heads WHERE zone_id = i.zone_id) FROM others i
			ON CONFLICT (zone_id, kind, key) DO UPDATE SET value = excluded.value, hash = excluded.hash, revision = excluded.revision)
		SELECT * FROM heads`, others.after(fresh.after(zones, added, access.NewStamp())...)...).Query(func(rows pgx.Rows) error {
		var zone access.ID
		var parent uint64
		var head storedRevision
		_, err := pgx.ForEachRow(rows, head.after(&zone, &parent), func() error {
			moves[zone].To, moves[zone].Parent = head.revision(), parent
			return nil
		})
		return err
	})
}

// recordColumns is some records, as the arguments of unnest.
type recordColumns struct {
	zones         []access.ID
	kinds, hashes []int64
	keys, values  [][]byte
}

func (c *recordColumns) add(r access.Record) {
	c.zones, c.kinds, c.hashes = append(c.zones, r.Zone), append(c.kinds, int64(r.Kind)), append(c.hashes, int64(r.Hash))
	c.keys, c.values = append(c.keys, r.Key), append(c.values, r.Value)
}

func (c *recordColumns) after(args ...any) []any {
	return append(args, c.zones, c.kinds, c.keys, c.values, c.hashes)
}

// RecordValue returns the value of one record of a zone, or nil.
func RecordValue(ctx context.Context, src Source, zone access.ID, kind uint32, key []byte) ([]byte, error) {
	return single[[]byte](ctx, src, "SELECT (SELECT value FROM zone_records WHERE zone_id = $1 AND kind = $2 AND key = $3)", zone, kind, key)
}

// storedRevision is a revision in PostgreSQL's signed integers.
type storedRevision struct {
	epoch, number, digest, stamp int64
}

// after returns scan targets for some columns followed by a revision.
func (r *storedRevision) after(targets ...any) []any {
	return append(targets, &r.epoch, &r.number, &r.digest, &r.stamp)
}

func (r *storedRevision) revision() access.Revision {
	return access.Revision{Epoch: uint32(r.epoch), Number: uint64(r.number), Digest: uint64(r.digest), Stamp: uint64(r.stamp)}
}

// LogPosition is how far a reader of a zone's state has come. At Revision 0 it
// reads the present records by key, which is the fastest order for a cabinet to
// store. Otherwise it reads the changes from that revision on.
type LogPosition struct {
	Revision uint64
	Kind     uint32
	Key      []byte
}

// LogPage is a run of a zone's log, and the head at the moment it was read.
type LogPage struct {
	Head access.Revision
	// Held is whether the cabinet that it was read for must keep its state.
	Held bool
	// Floor is the revision up to which removals have been forgotten.
	Floor   uint64
	Records []access.Record
	Next    LogPosition
	// More is whether records may follow.
	More bool
}

// A page ends at either limit, so that it fits one message to a cabinet.
const (
	pageRecords = 2000
	pageBytes   = 256 << 10
)

// ReadLog returns the records that follow a position, for a cabinet that holds some revision.
// A record that changes
// meanwhile moves to the end of the log, so a reader of changes that reaches the
// last page has all of them up to that page's head, and holds no transaction
// between pages.
func (db *DB) ReadLog(ctx context.Context, zone access.ID, holds access.Revision, after LogPosition) (LogPage, error) {
	page := LogPage{Next: after}
	records := "SELECT revision, kind, key, value FROM zone_records WHERE zone_id = $1 AND (revision, kind, key) > ($2, $3, $4) ORDER BY 1, 2, 3"
	if after.Revision == 0 {
		records = "SELECT $2::int8 AS revision, kind, key, value FROM zone_records WHERE zone_id = $1 AND (kind, key) > ($3, $4) AND value IS NOT NULL ORDER BY 2, 3"
	}
	err := db.query(ctx, `
		SELECT h.floor, h.held, page.*, h.epoch, h.number, h.digest, h.stamp FROM (
			SELECT h.*, `+isHeld+` AS held FROM zone_heads h, (SELECT $6::int8, $7::int8, $8::int8) r(epoch, number, stamp) WHERE h.zone_id = $1 OFFSET 0) h
		LEFT JOIN LATERAL (`+records+` LIMIT $5) page ON true
		ORDER BY page.revision, page.kind, page.key`,
		[]any{zone, after.Revision, after.Kind, append([]byte{}, after.Key...), pageRecords, holds.Epoch, int64(holds.Number), int64(holds.Stamp)},
		func(rows pgx.Rows) error {
			var head storedRevision
			var revision, kind pgtype.Int8
			var key, value []byte
			size := 0
			_, err := pgx.ForEachRow(rows, head.after(&page.Floor, &page.Held, &revision, &kind, &key, &value), func() error {
				if revision.Valid && !page.More {
					page.Next = LogPosition{uint64(revision.Int64), uint32(kind.Int64), key}
					page.Records = append(page.Records, access.Record{Zone: zone, Kind: page.Next.Kind, Key: key, Value: value})
					size += len(key) + len(value)
					page.More = size >= pageBytes || len(page.Records) == pageRecords
				}
				return nil
			})
			page.Head = head.revision()
			return err
		})
	if err == nil && page.Head.Epoch == 0 {
		err = access.NotFound("zone", zone)
	}
	return page, err
}

// ForgetRemovals drops the removals that were already in the logs at the last
// time it did so before an instant. A cabinet from before them gets a snapshot,
// which a held one cannot, so its zone keeps them.
func (db *DB) ForgetRemovals(ctx context.Context, before time.Time) error {
	zones, err := collect(ctx, db, pgx.RowTo[access.ID], "SELECT zone_id FROM zone_heads h WHERE next_floor_at < $1 AND NOT "+hasHold, before)
	for _, zone := range zones {
		if _, err := db.exec(ctx, "UPDATE zone_heads SET floor = next_floor, next_floor = number, next_floor_at = now() WHERE zone_id = $1", zone); err != nil {
			return err
		}
		_, err := db.deleteAll(ctx, "zone_records", "zone_id = $1 AND revision <= (SELECT floor FROM zone_heads WHERE zone_id = $1) AND value IS NULL", zone)
		if err != nil {
			return err
		}
	}
	return err
}
