package persistence

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"wardn/access"
)

// ErrKeyBusy refuses a request while another with its idempotency key is under way.
var ErrKeyBusy = access.Conflict("idempotency_busy", "a request with this Idempotency-Key is still running; retry when it has finished")

// ReceiptKey names a receipt.
type ReceiptKey struct {
	Caller, Key access.ID
}

// Receipts returns those of the receipts that exist and have not lapsed, and
// frees the keys of those that have.
func (tx *Tx) Receipts(ctx context.Context, keys []ReceiptKey, now time.Time) (map[ReceiptKey]access.Receipt, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	callers, ids := make([]access.ID, len(keys)), make([]access.ID, len(keys))
	for i, key := range keys {
		callers[i], ids[i] = key.Caller, key.Key
	}
	stored, err := collect(ctx, tx, pgx.RowToStructByPos[access.Receipt], `
		SELECT r.* FROM unnest($1::uuid[], $2::uuid[]) AS wanted(caller, id),
		LATERAL (SELECT `+receipts.columns+` FROM receipts WHERE caller_id = wanted.caller AND key = wanted.id LIMIT 1) r`, callers, ids)
	found := map[ReceiptKey]access.Receipt{}
	for _, receipt := range stored {
		if now.Sub(receipt.CreatedAt) < access.ReceiptLifetime {
			found[ReceiptKey{receipt.Caller, receipt.Key}] = receipt
		} else {
			tx.write("DELETE FROM receipts WHERE caller_id = $1 AND key = $2", receipt.Caller, receipt.Key)
		}
	}
	return found, err
}

// MayReplay reports whether a scope still reaches what a receipt is about. An
// answer about a user, and not about something in a zone, may hold their details.
func (tx *Tx) MayReplay(ctx context.Context, scope access.Scope, receipt access.Receipt) (bool, error) {
	bounds := scope.Bounds()
	switch {
	case receipt.Tenant == access.None:
		return true, nil
	case !bounds.Reaches(receipt.Place):
		return false, nil
	case receipt.User == access.None || receipt.Zone != access.None || bounds.Spans(receipt.Tenant):
		return true, nil
	}
	return SeesUser(ctx, tx, scope, receipt.User)
}

// AddReceipts queues new receipts.
func (tx *Tx) AddReceipts(added []*access.Receipt) { receipts.InsertAll(tx, added) }
