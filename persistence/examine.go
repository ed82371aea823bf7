package persistence

import (
	"context"
	"io/fs"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/pressly/goose/v3"
)

// Condition is the state that a database is in.
type Condition struct {
	// Major is PostgreSQL's version.
	Major             int
	Durable, ReadOnly bool
	Bytes             int64
	// Skew is how far the database's clock is ahead of this machine's.
	Skew time.Duration
	// Schema is the version that is stored, and KnownSchema this release's.
	Schema, KnownSchema int64
	// Installation is nil until a server has started on the database.
	Installation *Installation
}

// Examine looks at a database as the owner of its tables, and changes nothing.
func Examine(ctx context.Context, ownerURL string) (c Condition, err error) {
	names, _ := fs.Glob(migrations, "migrations/*.sql") // Only a malformed pattern fails.
	if c.KnownSchema, err = goose.NumericComponent(names[len(names)-1]); err != nil {
		return c, err
	}
	conn, err := pgx.Connect(ctx, ownerURL)
	if err != nil {
		return c, err
	}
	defer conn.Close(ctx)
	var now time.Time
	var migrated bool
	err = conn.QueryRow(ctx, `SELECT current_setting('server_version_num')::int / 10000, current_setting('fsync')::bool,
		current_setting('transaction_read_only')::bool, pg_database_size(current_database()), to_regclass('installation') IS NOT NULL,
		clock_timestamp()`).Scan(&c.Major, &c.Durable, &c.ReadOnly, &c.Bytes, &migrated, &now)
	if c.Skew = time.Until(now); err != nil || !migrated {
		return c, err
	}
	var purpose *string
	var fingerprint []byte
	err = conn.QueryRow(ctx, `SELECT max(version_id), (SELECT purpose FROM installation), (SELECT fingerprint FROM installation)
		FROM goose_db_version`).Scan(&c.Schema, &purpose, &fingerprint)
	if purpose != nil {
		c.Installation = &Installation{Purpose: *purpose, Fingerprint: fingerprint}
	}
	return c, err
}
