package persistence

import (
	"context"

	"github.com/jackc/pgx/v5"

	"wardn/access"
)

const (
	// hasHold is whether the zone with the head h waits for its release.
	hasHold = "(SELECT true FROM zone_holds WHERE zone_id = h.zone_id AND epoch = h.epoch) IS NOT NULL"

	// restoredAt is the number at which [Load] found that zone, or NULL.
	restoredAt = "(SELECT restored FROM zone_holds WHERE zone_id = h.zone_id AND epoch = h.epoch)"

	// isHeld is whether a cabinet at the revision r must keep its state. The
	// digest plays no part, since one that differs at a known stamp is damage.
	// A cabinet that has no state gets none from a zone known to have lost changes,
	// and one that is behind a loaded zone may lack rights that were revoked since.
	isHeld = `CASE
		WHEN r.epoch = 0 THEN ` + hasHold + `
		WHEN r.epoch > h.epoch THEN true
		WHEN r.epoch < h.epoch THEN ` + restoredAt + ` IS NOT NULL
		WHEN r.number > h.number THEN true
		WHEN r.number < h.number AND r.number < ` + restoredAt + ` THEN true
		WHEN r.stamp = h.stamp THEN false
		ELSE (SELECT true FROM stamps WHERE stamp = r.stamp LIMIT 1) IS NULL END`
)

// BeginEpoch queues a zone's move to an epoch after its own and its cabinets',
// whose state they then take. Numbers go on rising. An epoch that is further
// ahead than any restore explains is passed over, or one cabinet could use up all.
func (tx *Tx) BeginEpoch(zone access.ID) {
	move := &ZoneMove{Zone: zone}
	tx.moves = append(tx.moves, move)
	tx.write(`
		WITH stamped AS (INSERT INTO stamps VALUES ($2))
		UPDATE zone_heads h SET number = number + 1, parent_stamp = stamp, stamp = $2, epoch = 1 + greatest(epoch, (
			SELECT max(s.epoch) FROM cabinet_states s WHERE s.zone_id = $1 AND s.epoch < h.epoch + 1000))
		WHERE zone_id = $1 RETURNING parent_stamp, epoch, number, digest, stamp`, zone, access.NewStamp()).QueryRow(func(row pgx.Row) error {
		var head storedRevision
		err := row.Scan(head.after(&move.Parent)...)
		move.To = head.revision()
		return err
	})
}

// Grants returns those of some ids that are of rights which let someone through.
func (db *DB) Grants(ctx context.Context, zone access.ID, ids []access.ID) ([]access.ID, error) {
	return collect(ctx, db, pgx.RowTo[access.ID], "SELECT id FROM rights WHERE id = ANY($2) AND (zone_id = $1 AND granted) IS TRUE", zone, ids)
}
