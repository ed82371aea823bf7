package persistence

import (
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"wardn/access"
)

// appRole is the role that every query runs as.
const appRole = "wardn_app"

// DB is the database. Reads, writes and jobs each have their own connections,
// so that slow reports cannot starve a revocation.
type DB struct {
	reads, writes, jobs *pgxpool.Pool
}

// Source is where a read is made: the [DB], or a [Tx] with its own writes.
type Source interface {
	query(ctx context.Context, sql string, args []any, read func(pgx.Rows) error) error
}

// indexedPlans keeps each statement on the index that it was written for. A
// plan is made once, often while its tables are still empty, and must hold when
// they are not.
var indexedPlans = map[string]string{
	"plan_cache_mode": "force_generic_plan", "enable_seqscan": "off", "enable_bitmapscan": "off",
	"enable_hashjoin": "off", "enable_mergejoin": "off", "max_parallel_workers_per_gather": "0",
}

// abandonedLocks has PostgreSQL end the transaction of a node that has frozen, or
// lost its power or its network. Its locks would stop the other nodes for hours.
var abandonedLocks = map[string]string{
	"idle_in_transaction_session_timeout": "20s",
	"tcp_keepalives_idle":                 "3", "tcp_keepalives_interval": "1", "tcp_user_timeout": "8s",
}

// Open connects to a database that [Migrate] has prepared. The URL's user is
// the application's role, or a member of it.
func Open(ctx context.Context, url string) (*DB, error) {
	var db DB
	var errs [3]error
	db.reads, errs[0] = connect(ctx, url, 12, indexedPlans)
	db.writes, errs[1] = connect(ctx, url, 12, indexedPlans, abandonedLocks)
	db.jobs, errs[2] = connect(ctx, url, 4)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	if _, err := storedVersions(ctx, db.reads); err != nil {
		db.Close()
		return nil, err
	}
	return &db, nil
}

func connect(ctx context.Context, url string, size int32, settings ...map[string]string) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	config.MaxConns = size
	config.AfterConnect = registerTypes
	config.ConnConfig.Tracer = tracer{}
	params := config.ConnConfig.RuntimeParams
	params["role"], params["application_name"], params["jit"], params["synchronous_commit"] = appRole, applicationName, "off", "on"
	for _, some := range settings {
		maps.Copy(params, some)
	}
	return pgxpool.NewWithConfig(ctx, config)
}

// Close waits for the queries that are running, and disconnects.
func (db *DB) Close() {
	db.reads.Close()
	db.writes.Close()
	db.jobs.Close()
}

// JobPool returns the connections for the job queue, which brings its own SQL.
func (db *DB) JobPool() *pgxpool.Pool { return db.jobs }

func (db *DB) query(ctx context.Context, sql string, args []any, read func(pgx.Rows) error) error {
	rows, err := db.reads.Query(ctx, sql, args...)
	if err != nil {
		return explain(err)
	}
	defer rows.Close()
	if err := read(rows); err != nil {
		return explain(err)
	}
	rows.Close()
	return explain(rows.Err())
}

// exec runs one statement in a transaction of its own, and counts its rows.
func (db *DB) exec(ctx context.Context, sql string, args ...any) (int64, error) {
	tag, err := db.writes.Exec(ctx, sql, args...)
	return tag.RowsAffected(), explain(err)
}

// collect reads every row of a query.
func collect[T any](ctx context.Context, src Source, scan pgx.RowToFunc[T], sql string, args ...any) (found []T, err error) {
	err = src.query(ctx, sql, args, func(rows pgx.Rows) (err error) {
		found, err = pgx.CollectRows(rows, scan)
		return err
	})
	return found, err
}

// single reads the one value that a query gives.
func single[T any](ctx context.Context, src Source, sql string, args ...any) (value T, err error) {
	err = src.query(ctx, sql, args, func(rows pgx.Rows) (err error) {
		value, err = pgx.CollectExactlyOneRow(rows, pgx.RowTo[T])
		return err
	})
	return value, err
}

// conflicts gives the sentence for each unique constraint that a caller can run
// into. The constraint's name is the fault's code.
var conflicts = map[string]string{
	"cabinet_name_taken": "another device already has this name",
	"email_taken":        "another account already has this email",
	"subject_id_taken":   "another user of this tenant already has this externalSubjectId",
	"in_another_rollout": "one of these devices is in another rollout that has not ended",
	"version_taken":      "this version is already published",
	"idempotency_busy":   ErrKeyBusy.Error(),
}

// explain turns what a caller can act on into an [access.Fault].
func explain(err error) error {
	if err == nil {
		return nil
	}
	_, network := errors.AsType[net.Error](err)
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	away := network || connecting || pgconn.SafeToRetry(err) || errors.Is(err, io.ErrUnexpectedEOF)
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		if sentence, known := conflicts[refusal.ConstraintName]; known {
			return access.Conflict(refusal.ConstraintName, "%s", sentence)
		}
		// A backend that ends may have committed first. The codes are those of a lost
		// connection, a standby, lacking resources, a shutdown and a failing disk.
		away = away || refusal.SeverityUnlocalized == "FATAL" || refusal.SeverityUnlocalized == "PANIC" ||
			slices.ContainsFunc([]string{"08", "25006", "53", "57", "58"}, func(class string) bool { return strings.HasPrefix(refusal.Code, class) })
	}
	if away {
		return errors.Join(access.NewFault(access.FaultUnavailable, "database_unavailable", "the database did not answer"), err)
	}
	return err
}
