package persistence

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"wardn/access"
)

// ErrContended means that an [Impatient] transaction did not begin, because
// another holds the lock of one of its tenants.
var ErrContended = access.NewFault(access.FaultUnavailable, "overloaded", "the tenant is busy on another node; retry shortly")

type impatientKey struct{}

// Impatient returns a context in which a transaction waits only briefly for its
// tenants' locks, so that one tenant's long change holds up no other's.
func Impatient(ctx context.Context) context.Context {
	return context.WithValue(ctx, impatientKey{}, true)
}

// beginLocking takes the locks in one order, so that two holders cannot deadlock.
func beginLocking(ctx context.Context, tenants []access.ID) string {
	keys := make([]uint64, len(tenants))
	for i, tenant := range tenants {
		keys[i] = (binary.BigEndian.Uint64(tenant[:8]) ^ binary.BigEndian.Uint64(tenant[8:])) >> 1
	}
	slices.Sort(keys)
	var locks []byte
	separator := "; SELECT "
	for _, key := range slices.Compact(keys) {
		locks = append(strconv.AppendUint(append(locks, separator+"pg_advisory_xact_lock("...), key, 10), ')')
		separator = ", "
	}
	if ctx.Value(impatientKey{}) != nil {
		return "BEGIN; SET LOCAL lock_timeout = 250" + string(locks) + "; SET LOCAL lock_timeout = DEFAULT"
	}
	return "BEGIN" + string(locks)
}

// explainBegin is [explain] for the error of [beginLocking].
func explainBegin(err error) error {
	const lockNotAvailable = "55P03"
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == lockNotAvailable {
		return ErrContended
	}
	return explain(err)
}

// EndFrozen ends the sessions that hold up others, and have waited for their own
// node in the middle of a statement that began some time ago. No timeout of
// PostgreSQL's ends a COPY whose sender has been paused.
func (db *DB) EndFrozen(ctx context.Context, after time.Duration) (ended int, err error) {
	return single[int](ctx, db, "SELECT end_frozen_sessions($1)", after)
}
