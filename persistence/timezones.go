package persistence

import (
	"context"

	"github.com/jackc/pgx/v5"

	"wardn/access"
)

// VisitZones calls visit for every zone, with its time zone and the values of
// its records of one kind. It makes one query, during which visit must not make another.
func (db *DB) VisitZones(ctx context.Context, kind uint32, visit func(zone access.ID, timezone string, values [][]byte)) error {
	const sql = `
		SELECT id, timezone, ARRAY(SELECT value FROM zone_records WHERE zone_id = zones.id AND kind = $1 AND value IS NOT NULL)
		FROM zones WHERE deleted_at IS NULL`
	return db.query(ctx, sql, []any{kind}, func(rows pgx.Rows) error {
		var zone access.ID
		var timezone string
		var values [][]byte
		_, err := pgx.ForEachRow(rows, []any{&zone, &timezone, &values}, func() error {
			visit(zone, timezone, values)
			return nil
		})
		return err
	})
}
