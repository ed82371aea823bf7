package persistence

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"wardn/access"
)

// Tally counts the activity of a span of time.
type Tally struct{ Passages, Refusals int }

// Tally counts a zone's activity between each edge and the next, in one pass over an index.
func (db *DB) Tally(ctx context.Context, scope access.Scope, zone access.ID, edges []time.Time) ([]Tally, error) {
	// The scope is checked on the zone, since the index has no tenant.
	if _, err := Zones.Locate(ctx, db, scope, zone); err != nil {
		return nil, err
	}
	tallies := make([]Tally, len(edges)-1)
	err := db.query(ctx, `
		SELECT width_bucket(occurred_at, $2::timestamptz[]), count(*) FILTER (WHERE class = $5), count(*) FILTER (WHERE class = $6)
		FROM activity WHERE zone_id = $1 AND class IN ($5, $6) AND occurred_at >= $3 AND occurred_at < $4 GROUP BY 1`,
		[]any{zone, edges, edges[0], edges[len(tallies)], int16(access.ClassPassage), int16(access.ClassRefusal)},
		func(rows pgx.Rows) error {
			var span int
			var tally Tally
			_, err := pgx.ForEachRow(rows, []any{&span, &tally.Passages, &tally.Refusals}, func() error {
				tallies[span-1] = tally
				return nil
			})
			return err
		})
	return tallies, err
}

// InZones selects the rows of some zones.
func InZones(ids []access.ID) Filter { return func(s *selection) { s.among("zone_id", ids) } }

// GrantingAt selects the live grants whose window holds an instant.
func GrantingAt(at time.Time) Filter {
	return func(s *selection) {
		ActiveAt(at)(s)
		s.check("granted AND valid_from <= ?", at)
	}
}

// Reaching selects the rights that reach a door that is in some groups.
func Reaching(groups []access.ID) Filter {
	return func(s *selection) { s.check("door_group_id IS NULL OR door_group_id = ANY(?)", groups) }
}

// RecordsUnder returns, in one round trip, a zone's records of a kind whose keys
// are one of the prefixes, alone or followed by an id.
func (db *DB) RecordsUnder(ctx context.Context, zone access.ID, kind uint32, prefixes []access.ID) (map[access.ID][]access.Record, error) {
	found := make(map[access.ID][]access.Record, len(prefixes))
	var distinct [][]byte
	for _, prefix := range prefixes {
		if _, seen := found[prefix]; !seen {
			found[prefix], distinct = nil, append(distinct, prefix[:])
		}
	}
	return found, db.query(ctx, `
		SELECT record.* FROM unnest($3::bytea[]) AS prefix, LATERAL (
			SELECT key, value FROM zone_records WHERE zone_id = $1 AND kind = $2
				AND key BETWEEN prefix AND prefix || '\xffffffffffffffffffffffffffffffff'::bytea AND value IS NOT NULL OFFSET 0) record`,
		[]any{zone, kind, distinct}, func(rows pgx.Rows) error {
			record := access.Record{Zone: zone, Kind: kind}
			_, err := pgx.ForEachRow(rows, []any{&record.Key, &record.Value}, func() error {
				found[access.ID(record.Key)] = append(found[access.ID(record.Key)], record)
				return nil
			})
			return err
		})
}
