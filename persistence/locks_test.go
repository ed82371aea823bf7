package persistence_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"wardn/access"
	"wardn/persistence"
	"wardn/persistence/pgtest"
)

func openForLocks(t *testing.T) (context.Context, *persistence.DB) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	owner, app := pgtest.Database(t)
	if err := persistence.Migrate(ctx, owner, slog.New(slog.DiscardHandler)); err != nil {
		t.Fatal(err)
	}
	db, err := persistence.Open(ctx, app)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(db.Close)
	return ctx, db
}

func nothing(*persistence.Tx) error { return nil }

func TestAFrozenNodeLosesItsLocks(t *testing.T) {
	ctx, db := openForLocks(t)
	tenant := []access.ID{access.NewID()}
	_, err := db.Transact(ctx, tenant, func(*persistence.Tx) error {
		// This one stands still for as long as the other waits.
		if _, err := db.Transact(ctx, tenant, nothing); err != nil {
			t.Errorf("the tenant stayed locked: %v", err)
		}
		return nil
	})
	if !access.IsFault(err, access.FaultUnavailable) {
		t.Errorf("the frozen transaction ended with %v", err)
	}
}

func TestANodeThatFreezesInACopyLosesItsLocks(t *testing.T) {
	ctx, db := openForLocks(t)
	tenant := []access.ID{access.NewID()}
	rows, sender := io.Pipe()
	locked, frozen, waiting := make(chan struct{}), make(chan error, 1), make(chan error, 1)
	go func() {
		_, err := db.Transact(ctx, tenant, func(tx *persistence.Tx) error {
			close(locked)
			return tx.Lend(func(lent pgx.Tx) error {
				_, err := lent.Conn().PgConn().CopyFrom(ctx, rows, "COPY erased FROM STDIN")
				return err
			})
		})
		frozen <- err
	}()
	<-locked
	if ended, err := db.EndFrozen(ctx, 0); ended > 0 || err != nil {
		t.Fatalf("%d sessions that held up no one were ended: %v", ended, err)
	}
	go func() {
		_, err := db.Transact(ctx, tenant, nothing)
		waiting <- err
	}()
	for ended := 0; ended == 0; {
		var err error
		if ended, err = db.EndFrozen(ctx, 0); err != nil {
			t.Fatal(err)
		}
	}
	if err := <-waiting; err != nil {
		t.Errorf("the tenant stayed locked: %v", err)
	}
	if _ = sender.Close(); <-frozen == nil {
		t.Error("the frozen transaction committed")
	}
}

func TestASharedTransactionDoesNotWaitForOneBusyTenant(t *testing.T) {
	ctx, db := openForLocks(t)
	busy, other := access.NewID(), access.NewID()
	_, err := db.Transact(ctx, []access.ID{busy}, func(*persistence.Tx) error {
		if _, err := db.Transact(persistence.Impatient(ctx), []access.ID{busy, other}, nothing); !errors.Is(err, persistence.ErrContended) {
			t.Errorf("it ended with %v", err)
		}
		_, err := db.Transact(ctx, []access.ID{other}, nothing)
		return err
	})
	if err != nil {
		t.Error(err)
	}
}

func TestADatabaseThatDiesUnderTheJobQueueIsUnavailable(t *testing.T) {
	ctx, db := openForLocks(t)
	_, err := db.Transact(ctx, nil, func(tx *persistence.Tx) error {
		return tx.Lend(func(lent pgx.Tx) error {
			_, err := lent.Exec(ctx, "SELECT pg_terminate_backend(pg_backend_pid())")
			return err
		})
	})
	if !access.IsFault(err, access.FaultUnavailable) {
		t.Errorf("it ended with %v", err)
	}
}
