package baseline

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"wardn/access"
	"wardn/persistence"
)

// copyBatch is large enough, also when it is halved, for a commit's cost to vanish.
const copyBatch = 40_000

// Copier writes activity with COPY, on two connections, as wardn does in a burst.
type Copier struct {
	conn, second *pgx.Conn
	// position stays below zero, where the feed never looks.
	position int64
}

// NewCopier connects to a database that has this month's partition.
func NewCopier(ctx context.Context, url string) (*Copier, error) {
	conn, err := connect(ctx, url)
	if err != nil {
		return nil, err
	}
	second, err := connect(ctx, url)
	if err != nil {
		return nil, errors.Join(err, conn.Close(ctx))
	}
	return &Copier{conn: conn, second: second, position: math.MinInt64}, nil
}

// Close disconnects.
func (c *Copier) Close() {
	c.conn.Close(context.Background())
	c.second.Close(context.Background())
}

// Copy stores events, and returns how many it committed and the time that took,
// without the time to produce them. Each is stored under the shadows of its ids,
// so it loads the indexes as the original would, and neither a tenant nor the feed finds it.
func (c *Copier) Copy(ctx context.Context, events iter.Seq[Activity]) (stored int64, took time.Duration, err error) {
	rows := make([]*Activity, 0, copyBatch)
	flush := func() error {
		began, half := time.Now(), len(rows)/2
		var copies errgroup.Group
		for conn, part := range map[*pgx.Conn][]*Activity{c.conn: rows[:half], c.second: rows[half:]} {
			if len(part) > 0 {
				copies.Go(func() error { return persistence.CopyActivity(ctx, conn, part) })
			}
		}
		if err := copies.Wait(); err != nil {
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
