package persistence

import (
	"context"

	"github.com/jackc/pgx/v5/pgxpool"
)

// MigrateToFirstRelease makes the schema that release 0.1.0 had.
func MigrateToFirstRelease(ctx context.Context, pool *pgxpool.Pool) error {
	return migrateSchema(ctx, pool, 4)
}
