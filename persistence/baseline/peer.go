package baseline

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
)

const (
	// PeerTable is where another product writes activity.
	PeerTable = "peer_activity"
	// PeerApplication is the application_name that it must connect with.
	PeerApplication = "peer"
)

// PeerIDs are the columns of [PeerTable] in which events have ids.
var PeerIDs = [...]string{"id", "tenant_id", "zone_id", "cabinet_id", "door_id", "reader_id", "right_id", "user_id", "credential_key"}

// AddPeerTable makes a table with the columns and indexes of activity, which
// fills in what an event does not carry.
func (c *Copier) AddPeerTable(ctx context.Context, textIDs bool) error {
	sql := `
		CREATE TABLE ` + PeerTable + ` (LIKE activity INCLUDING ALL);
		CREATE SEQUENCE peer_position;
		ALTER TABLE ` + PeerTable + ` ALTER position SET DEFAULT nextval('peer_position'), ALTER received_at SET DEFAULT now(),
			ALTER reason DROP NOT NULL, ALTER credential_type DROP NOT NULL, ALTER credential_value DROP NOT NULL`
	if textIDs {
		for _, column := range PeerIDs {
			sql += ", ALTER " + column + ` TYPE text COLLATE "C"`
		}
	}
	_, err := c.conn.Exec(ctx, sql)
	return err
}

// PeerOwes returns how many of some rows the peer has not written, and at least
// 1 until it has committed them all. Its cost does not grow with them.
func (c *Copier) PeerOwes(ctx context.Context, rows int64) (owed int64, err error) {
	err = c.conn.QueryRow(ctx, `
		SELECT CASE WHEN written < $1 THEN $1 - written
			ELSE (SELECT count(*) FROM pg_stat_activity WHERE application_name = $2 AND backend_xid IS NOT NULL) END
		FROM (SELECT last_value * is_called::int AS written FROM peer_position) sequence`, rows, PeerApplication).Scan(&owed)
	return owed, err
}

// Each visits the rows of activity or of [PeerTable], except for those of
// [Copier.Copy]. It reads their id, tenant, door, user, kind, reason and time.
func (c *Copier) Each(ctx context.Context, table string, visit func(*Activity)) error {
	var a Activity
	rows, _ := c.conn.Query(ctx, `
		SELECT id::uuid, tenant_id::uuid, door_id::uuid, coalesce(user_id::uuid, '00000000-0000-0000-0000-000000000000'), kind, coalesce(reason, ''), occurred_at
		FROM `+pgx.Identifier{table}.Sanitize()+` WHERE position > 0`) // ForEachRow returns the error.
	targets := []any{(*[16]byte)(&a.ID), (*[16]byte)(&a.Tenant), (*[16]byte)(&a.Door), (*[16]byte)(&a.User), (*string)(&a.Kind), (*string)(&a.Reason), &a.OccurredAt}
	if _, err := pgx.ForEachRow(rows, targets, func() error { visit(&a); return nil }); err != nil {
		return fmt.Errorf("read %s: %w", table, err)
	}
	return nil
}
