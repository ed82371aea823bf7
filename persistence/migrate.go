package persistence

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

//go:embed migrations/*.sql
var migrations embed.FS

// applicationName marks the sessions of a running node.
const applicationName = "wardn"

// privileges are set again at every start, so that they cover new tables. They
// take the lock of the partitions, whose catalogue rows another node may be changing.
const privileges = `
SELECT pg_advisory_xact_lock(1, 1);
DO $$ BEGIN
    IF to_regrole('` + appRole + `') IS NULL THEN CREATE ROLE ` + appRole + `; END IF;
    -- From version 16 a role's creator is its member, and yet may not switch to it.
    IF NOT pg_has_role('` + appRole + `', CASE WHEN current_setting('server_version_num')::int >= 160000 THEN 'SET' ELSE 'MEMBER' END) THEN
        GRANT ` + appRole + ` TO CURRENT_USER;
    END IF;
    EXECUTE format('GRANT USAGE ON SCHEMA %1$I TO %2$I;
        GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA %1$I TO %2$I;
        REVOKE CREATE ON SCHEMA %1$I FROM %2$I;
        GRANT USAGE ON ALL SEQUENCES IN SCHEMA %1$I TO %2$I', current_schema(), '` + appRole + `');
END $$;
REVOKE UPDATE, DELETE ON control_plane_audit_logs, installation, goose_db_version FROM ` + appRole + `;
GRANT EXECUTE ON FUNCTION add_activity_partition, drop_activity_partitions, end_frozen_sessions TO ` + appRole

// Migrate brings the schema up to date, as the owner of the tables. It refuses
// a database that a newer release has written or an older one still uses, and leaves it untouched.
func Migrate(ctx context.Context, ownerURL string, log *slog.Logger) error {
	return migrateTo(ctx, ownerURL, knownVersions(), log)
}

// Versions says how far a database has been migrated.
type Versions struct {
	Schema int `json:"Schema"`
	Queue  int `json:"Queue"`
}

func knownVersions() Versions {
	// Neither can fail: the files are embedded, and the queue needs no connection to list its own.
	files, _ := migrations.ReadDir("migrations")
	schema, _ := goose.NumericComponent(files[len(files)-1].Name())
	queue, _ := rivermigrate.New(riverpgxv5.New(nil), nil)
	return Versions{int(schema), len(queue.AllVersions())}
}

// Check refuses the versions of a later release.
func (v Versions) Check() error {
	if known := knownVersions(); v.Schema > known.Schema || v.Queue > known.Queue {
		return fmt.Errorf("it has schema version %d.%d and this wardn knows only %d.%d: run a newer release", v.Schema, v.Queue, known.Schema, known.Queue)
	}
	return nil
}

// storedVersions reads and checks a database's versions, which are 0 if it is empty.
func storedVersions(ctx context.Context, db interface {
	QueryRow(context.Context, string, ...any) pgx.Row
}) (v Versions, err error) {
	for sql, version := range map[string]*int{
		"SELECT coalesce(max(version_id), 0) FROM goose_db_version": &v.Schema, "SELECT coalesce(max(version), 0) FROM river_migration": &v.Queue,
	} {
		const undefinedTable = "42P01"
		err := db.QueryRow(ctx, sql).Scan(version)
		if refusal, ok := errors.AsType[*pgconn.PgError](err); err != nil && (!ok || refusal.Code != undefinedTable) {
			return v, fmt.Errorf("reach the database: %w", err)
		}
	}
	if err := v.Check(); err != nil {
		return v, fmt.Errorf("a newer release has written the database, which is left as it is: %w", err)
	}
	return v, nil
}

func migrateTo(ctx context.Context, ownerURL string, target Versions, log *slog.Logger) error {
	pool, err := pgxpool.New(ctx, ownerURL)
	if err != nil {
		return err
	}
	defer pool.Close()
	// Servers that start together take turns. Closing the connection unlocks.
	turn, err := pgx.ConnectConfig(ctx, pool.Config().ConnConfig)
	if err != nil {
		return fmt.Errorf("reach the database: %w", err)
	}
	defer turn.Close(ctx)
	if _, err := turn.Exec(ctx, "SELECT pg_advisory_lock(1, 0)"); err != nil {
		return err
	}

	stored, err := storedVersions(ctx, turn)
	if err != nil {
		return err
	}
	if stored.Schema > 0 && stored.Schema < target.Schema {
		if err := refuseOlderNodes(ctx, turn); err != nil {
			return err
		}
	}
	if err := migrateSchema(ctx, pool, target.Schema); err != nil {
		return err
	}
	queue, err := rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Logger: log})
	if err == nil && stored.Queue < target.Queue {
		_, err = queue.Migrate(ctx, rivermigrate.DirectionUp, &rivermigrate.MigrateOpts{TargetVersion: target.Queue})
	}
	if err != nil {
		return fmt.Errorf("migrate the job queue: %w", err)
	}
	if target != knownVersions() {
		return nil // The privileges name what only the latest schema may have.
	}
	if _, err := pool.Exec(ctx, privileges); err != nil {
		return fmt.Errorf("set up the role %s (the database's user needs CREATEROLE, or membership of that role): %w", appRole, err)
	}
	return warnOfOpenSchema(ctx, turn, log)
}

// refuseOlderNodes fails while a node uses the database that is about to be migrated, since it would go on
// writing in the old form. It gives the sessions of a node that has just stopped two seconds to end.
func refuseOlderNodes(ctx context.Context, conn *pgx.Conn) error {
	const sessions = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = $1"
	deadline := time.Now().Add(2 * time.Second)
	for {
		var open int
		err := conn.QueryRow(ctx, sessions, applicationName).Scan(&open)
		if err != nil {
			return fmt.Errorf("look for other nodes: %w", err)
		}
		if open == 0 {
			return nil
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("the database needs a migration, and an older release still has %d connections to it, "+
				"with the application_name %q: stop every node, and then start this one", open, applicationName)
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// warnOfOpenSchema tells of a schema in which the application's role can create
// through PUBLIC or another role. Other programs may rely on that, so it is not revoked.
func warnOfOpenSchema(ctx context.Context, conn *pgx.Conn, log *slog.Logger) error {
	var schema string
	var open bool
	err := conn.QueryRow(ctx, "SELECT quote_ident(current_schema()), has_schema_privilege($1, current_schema(), 'CREATE')", appRole).
		Scan(&schema, &open)
	if err != nil {
		return fmt.Errorf("read the privileges of the role %s: %w", appRole, err)
	}
	if open {
		log.Warn("the application's role can create objects beside wardn's tables, which a later migration could run as their owner",
			"role", appRole, "remedy", "REVOKE CREATE ON SCHEMA "+schema+" FROM PUBLIC")
	}
	return nil
}

func migrateSchema(ctx context.Context, pool *pgxpool.Pool, version int) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	schema, err := goose.NewProvider(goose.DialectPostgres, stdlib.OpenDBFromPool(pool), files)
	if err != nil {
		return err
	}
	defer schema.Close()
	if _, err := schema.UpTo(ctx, int64(version)); err != nil {
		return fmt.Errorf("migrate the schema: %w", err)
	}
	return nil
}

// Installation is what ties a database to one data folder and one command.
type Installation struct {
	// Purpose is the command that made the database.
	Purpose string
	// Fingerprint is a hash of the server's secret files.
	Fingerprint []byte
}

// Installation returns what [DB.Claim] stored, or nil for a new database.
func (db *DB) Installation(ctx context.Context) (*Installation, error) {
	found, err := collect(ctx, db, pgx.RowToAddrOfStructByPos[Installation], "SELECT purpose, fingerprint FROM installation")
	if len(found) == 0 {
		return nil, err
	}
	return found[0], nil
}

// Claim stores the installation in a new database, and otherwise checks that it
// is the one that is stored.
func (db *DB) Claim(ctx context.Context, ours Installation) error {
	_, err := db.exec(ctx, "INSERT INTO installation (purpose, fingerprint) VALUES ($1, $2) ON CONFLICT DO NOTHING", ours.Purpose, ours.Fingerprint)
	if err != nil {
		return err
	}
	switch stored, err := db.Installation(ctx); {
	case err != nil:
		return err
	case stored.Purpose != ours.Purpose:
		return fmt.Errorf("this database belongs to `wardn %s`, and `wardn %s` does not open it", stored.Purpose, ours.Purpose)
	case !bytes.Equal(stored.Fingerprint, ours.Fingerprint):
		return errors.New("the secret files in the data folder are not the ones that this database was made with; restore its keys folder")
	}
	return nil
}
