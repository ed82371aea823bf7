package baseline

import (
	"context"
	"fmt"
	"iter"
	"math"
	"time"

	"github.com/jackc/pgx/v5"

	"wardn/access"
	"wardn/persistence"
)

// copyBatch is large enough for a commit's cost to vanish.
const copyBatch = 20_000

// Copier writes activity with COPY, on one connection.
type Copier struct {
	conn *pgx.Conn
	// position stays below zero, where the feed never looks.
	position int64
}

// NewCopier connects to a database that has this month's partition.
func NewCopier(ctx context.Context, url string) (*Copier, error) {
	conn, err := connect(ctx, url)
	return &Copier{conn: conn, position: math.MinInt64}, err
}

// Close disconnects.
func (c *Copier) Close() { c.conn.Close(context.Background()) }

// Copy stores events, and returns how many it committed and the time that took,
// without the time to produce them. Each is stored under the shadows of its ids,
// so it loads the indexes as the original would, and neither a tenant nor the feed finds it.
func (c *Copier) Copy(ctx context.Context, events iter.Seq[Activity]) (stored int64, took time.Duration, err error) {
	rows := make([]*Activity, 0, copyBatch)
	flush := func() error {
		began := time.Now()
		if err := persistence.CopyActivity(ctx, c.conn, rows); err != nil {
			return fmt.Errorf("copy activity: %w", err)
		}
		stored, took, rows = stored+int64(len(rows)), took+time.Since(began), rows[:0]
		return nil
	}
	for a := range events {
		c.position++
		a.Position, a.ReceivedAt = c.position, time.Now()
		for _, id := range []*access.ID{&a.ID, &a.Tenant, &a.Zone, &a.Cabinet, &a.Door, &a.Reader, &a.Right, &a.User, &a.CredentialKey} {
			*id = shadow(*id)
		}
		if rows = append(rows, &a); len(rows) == copyBatch {
			if err := flush(); err != nil {
				return stored, took, err
			}
		}
	}
	err = flush()
	return stored, took, err
}

// shadow returns an id that nothing has, and that keeps the order of ids.
func shadow(id access.ID) access.ID {
	if id != access.None {
		id[0] ^= 0x80
	}
	return id
}
