package persistence

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"wardn/access"
)

// Tx is a transaction. Its writes are queued, and travel with the next read or
// with the commit, so a write's error comes from that call.
type Tx struct {
	conn   *pgx.Conn
	tx     pgx.Tx
	queued *pgx.Batch
	writes int
	moves  []*ZoneMove
}

// Transact runs work in a transaction that holds the lock of each tenant, and
// commits unless work fails. It returns how the commit moved zones.
func (db *DB) Transact(ctx context.Context, tenants []access.ID, work func(*Tx) error) ([]*ZoneMove, error) {
	conn, err := db.writes.Acquire(ctx)
	if err != nil {
		return nil, explain(err)
	}
	// The pool discards a connection that is still in a transaction, as after a panic.
	defer conn.Release()
	tx := &Tx{conn: conn.Conn(), queued: &pgx.Batch{}}
	if tx.tx, err = conn.BeginTx(ctx, pgx.TxOptions{BeginQuery: beginLocking(ctx, tenants)}); err != nil {
		return nil, explainBegin(err)
	}
	if err = work(tx); err == nil {
		err = tx.commit(ctx)
	}
	if err != nil {
		cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		_ = tx.tx.Rollback(cleanup) // A connection that cannot roll back is closed.
		return nil, err
	}
	return tx.moves, nil
}

func (tx *Tx) commit(ctx context.Context) error {
	tx.queued.Queue("COMMIT").Exec(func(tag pgconn.CommandTag) error {
		if tag.String() != "COMMIT" {
			return errors.New("the transaction had failed, and was rolled back")
		}
		return nil
	})
	return tx.Flush(ctx)
}

// Flush sends what is queued.
func (tx *Tx) Flush(ctx context.Context) error {
	if tx.queued.Len() == 0 {
		return nil
	}
	batch := tx.queued
	tx.queued = &pgx.Batch{}
	return explain(tx.conn.SendBatch(ctx, batch).Close())
}

// Mark returns a value for [Tx.UntouchedSince].
func (tx *Tx) Mark() int { return tx.writes }

// UntouchedSince reports whether nothing has been written, and nothing has
// failed, since the mark: whether the transaction can go on without a rollback.
func (tx *Tx) UntouchedSince(mark int) bool {
	return tx.writes == mark && tx.conn.PgConn().TxStatus() == 'T' && !tx.conn.IsClosed()
}

// Lend lets the job queue, which brings its own SQL, write in the transaction.
// Its error is told apart like any other of the database.
func (tx *Tx) Lend(write func(pgx.Tx) error) error {
	tx.writes++
	return explain(write(tx.tx))
}

func (tx *Tx) write(sql string, args ...any) *pgx.QueuedQuery {
	tx.writes++
	return tx.queued.Queue(sql, args...)
}

// expect queues a read, whose rows are scanned into targets and handed to each
// by the next [Tx.Flush].
func (tx *Tx) expect(sql string, args, targets []any, each func()) {
	tx.queued.Queue(sql, args...).Query(func(rows pgx.Rows) error {
		_, err := pgx.ForEachRow(rows, targets, func() error { each(); return nil })
		return err
	})
}

func (tx *Tx) query(ctx context.Context, sql string, args []any, read func(pgx.Rows) error) error {
	tx.queued.Queue(sql, args...).Query(read)
	return tx.Flush(ctx)
}
