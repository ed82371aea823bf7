package persistence_test

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"wardn/access"
	"wardn/persistence"
	"wardn/persistence/pgtest"
)

func TestAFrozenNodeLosesItsLocks(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	owner, app := pgtest.Database(t)
	if err := persistence.Migrate(ctx, owner, slog.New(slog.DiscardHandler)); err != nil {
		t.Fatal(err)
	}
	db, err := persistence.Open(ctx, app)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()

	tenant := []access.ID{access.NewID()}
	_, err = db.Transact(ctx, tenant, func(*persistence.Tx) error {
		// This one stands still for as long as the other waits.
		if _, err := db.Transact(ctx, tenant, func(*persistence.Tx) error { return nil }); err != nil {
			t.Errorf("the tenant stayed locked: %v", err)
		}
		return nil
	})
	if !access.IsFault(err, access.FaultUnavailable) {
		t.Errorf("the frozen transaction ended with %v", err)
	}
}
