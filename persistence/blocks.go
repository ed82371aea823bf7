package persistence

import (
	"context"

	"github.com/jackc/pgx/v5"

	"wardn/access"
)

// The tables of what is barred in a whole tenant.
var (
	Blocks = newTable[access.Block](tableSpec{
		name: "blocks", noun: "blocked credential", owner: ofTenant,
		columns: "id, tenant_id, credential_type, description, created_at",
	})
	BlockKeys = newTable[access.BlockKey](tableSpec{
		name: "block_keys", noun: "blocked credential", owner: ofTenant,
		columns: "block_id, tenant_id, key, shape, typed",
	})
	Suspensions = newTable[access.Suspension](tableSpec{
		name: "suspensions", noun: "suspension", owner: ofTenant,
		columns: "id, tenant_id, source, reason, created_at",
	})
)

// OfCredentials selects the blocks under some lookup keys.
func OfCredentials(keys []access.ID) Filter {
	return func(s *selection) {
		s.narrow("id", " = ANY(ARRAY(SELECT block_id FROM block_keys WHERE key = ANY(?)))", keys)
	}
}

// KeysOfBlocks returns the keys of some blocks that were read in the caller's scope.
func KeysOfBlocks(ctx context.Context, src Source, blocks []access.ID) ([]access.BlockKey, error) {
	return collect(ctx, src, pgx.RowToStructByPos[access.BlockKey], "SELECT "+BlockKeys.columns+" FROM block_keys WHERE block_id = ANY($1)", blocks)
}

// BlocksUnder returns the blocks that have one of some lookup keys.
func (tx *Tx) BlocksUnder(ctx context.Context, keys []access.ID) (access.Blocks, error) {
	found := access.Blocks{}
	tx.expectBlocks(found, keys)
	return found, tx.Flush(ctx)
}

// expectBlocks needs no tenant, since no two tenants share a lookup key.
func (tx *Tx) expectBlocks(found access.Blocks, keys []access.ID) {
	if len(keys) == 0 {
		return
	}
	var key access.BlockKey
	tx.expect("SELECT "+BlockKeys.columns+" FROM block_keys WHERE key = ANY($1)",
		[]any{keys}, []any{&key.Block, &key.Tenant, &key.Key, &key.Shape, &key.Typed},
		func() { found[key.Key] = append(found[key.Key], key) })
}

// SaveSuspension queues a suspension, or its new reason.
func (tx *Tx) SaveSuspension(s access.Suspension) {
	Suspensions.insertAllOr(tx, []*access.Suspension{&s}, " ON CONFLICT (id, source) DO UPDATE SET reason = excluded.reason")
}

// DeleteSuspension queues the end of a user's suspension from one source.
func (tx *Tx) DeleteSuspension(s access.Suspension) {
	tx.write("DELETE FROM suspensions WHERE id = $1 AND source = $2", s.User, s.Source)
}
