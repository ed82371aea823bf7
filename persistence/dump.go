package persistence

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"wardn/access"
)

// Contents describes a dump. The rows are in COPY's text format and the schema
// is named by its versions, so any supported PostgreSQL loads what another wrote.
type Contents struct {
	Versions
	Tables    []DumpedTable    `json:"Tables"`
	Sequences map[string]int64 `json:"Sequences"`
}

// DumpedTable is a table, or a partition of one.
type DumpedTable struct {
	Name    string   `json:"Name"`
	Columns []string `json:"Columns"`
}

func (t DumpedTable) target() string {
	columns := make([]string, len(t.Columns))
	for i, column := range t.Columns {
		columns[i] = pgx.Identifier{column}.Sanitize()
	}
	return pgx.Identifier{t.Name}.Sanitize() + " (" + strings.Join(columns, ", ") + ")"
}

// StoredFile is a file that a row refers to.
type StoredFile struct {
	ID   access.ID `json:"ID"`
	Size int64     `json:"Size"`
}

const (
	storedFiles = "SELECT id, size FROM firmware UNION ALL SELECT id, size FROM documents"

	// dataTables are those in pg_class whose rows a dump has. The others describe
	// the schema, or the processes that are running.
	dataTables = `pg_class c WHERE relnamespace = current_schema()::regnamespace AND relkind = 'r' AND relpersistence = 'p'
		AND relname NOT IN ('goose_db_version', 'river_migration')`

	// dumpSettings make the text of a value the same everywhere, and let a copy take its time.
	dumpSettings = `SET client_encoding = 'UTF8'; SET DateStyle = ISO; SET IntervalStyle = postgres; SET TimeZone = UTC; SET bytea_output = hex;
		SET statement_timeout = 0; SET idle_in_transaction_session_timeout = 0`
)

// Dump is the whole database at one instant. It holds up no one who changes it.
type Dump struct {
	Contents
	Installation Installation
	Files        []StoredFile
	conn         *pgx.Conn
}

// OpenDump begins a dump, as the owner of the tables.
func OpenDump(ctx context.Context, ownerURL string) (*Dump, error) {
	conn, err := pgx.Connect(ctx, ownerURL)
	if err != nil {
		return nil, fmt.Errorf("reach the database: %w", err)
	}
	d := &Dump{conn: conn}
	if err := d.begin(ctx); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *Dump) begin(ctx context.Context) (err error) {
	if d.Versions, err = storedVersions(ctx, d.conn); err != nil {
		return err
	}
	if _, err := d.conn.Exec(ctx, dumpSettings); err != nil {
		return err
	}
	// The lock keeps retention from dropping a partition that the dump has listed.
	if _, err := d.conn.Exec(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; LOCK activity IN ACCESS SHARE MODE"); err != nil {
		return err
	}
	if err := d.conn.QueryRow(ctx, "SELECT purpose, fingerprint FROM installation").Scan(&d.Installation.Purpose, &d.Installation.Fingerprint); err != nil {
		return fmt.Errorf("no server has started on this database: %w", err)
	}
	rows, _ := d.conn.Query(ctx, `
		SELECT relname, ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum)
		FROM `+dataTables+" ORDER BY 1")
	if d.Tables, err = pgx.CollectRows(rows, pgx.RowToStructByPos[DumpedTable]); err != nil {
		return err
	}
	rows, _ = d.conn.Query(ctx, storedFiles)
	if d.Files, err = pgx.CollectRows(rows, pgx.RowToStructByPos[StoredFile]); err != nil {
		return err
	}
	return d.conn.QueryRow(ctx, `
		SELECT json_object_agg(sequencename, last_value) FROM pg_sequences WHERE schemaname = current_schema() AND last_value IS NOT NULL`).Scan(&d.Sequences)
}

// Copy writes the rows of a table, and counts them.
func (d *Dump) Copy(ctx context.Context, table DumpedTable, to io.Writer) (int64, error) {
	tag, err := d.conn.PgConn().CopyTo(ctx, to, "COPY "+table.target()+" TO STDOUT")
	return tag.RowsAffected(), err
}

// FileDeleted reports whether the row of one of the dump's files has gone since.
func (d *Dump) FileDeleted(ctx context.Context, id access.ID) (gone bool, err error) {
	conn, err := pgx.ConnectConfig(ctx, d.conn.Config())
	if err != nil {
		return false, err
	}
	defer conn.Close(ctx)
	err = conn.QueryRow(ctx, "SELECT NOT EXISTS (SELECT FROM ("+storedFiles+") f WHERE id = $1)", id).Scan(&gone)
	return gone, err
}

// Close ends the dump.
func (d *Dump) Close() error { return d.conn.Close(context.Background()) }

// CheckUnused refuses a database that has tables, unless they are wardn's and
// no server has started on them, as after a [Load] that failed.
func CheckUnused(ctx context.Context, ownerURL string) error {
	conn, err := pgx.Connect(ctx, ownerURL)
	if err != nil {
		return fmt.Errorf("reach the database: %w", err)
	}
	defer conn.Close(ctx)
	var used, ours bool
	err = conn.QueryRow(ctx, "SELECT EXISTS (SELECT FROM "+dataTables+"), to_regclass('installation') IS NOT NULL AND to_regclass('zone_heads') IS NOT NULL").Scan(&used, &ours)
	if err == nil && ours {
		err = conn.QueryRow(ctx, "SELECT EXISTS (SELECT FROM installation)").Scan(&used)
	}
	if err == nil && used {
		return errors.New("the database is not empty, and a restore overwrites nothing; create a new one")
	}
	return err
}

// Load fills a database that [CheckUnused] accepts with all of a dump's rows or
// none, in the dump's own schema, and then brings that up to date. It asks rows
// for each table in turn.
func Load(ctx context.Context, ownerURL string, contents Contents, rows func(DumpedTable) io.Reader, log *slog.Logger) error {
	if err := migrateTo(ctx, ownerURL, contents.Versions, log); err != nil {
		return err
	}
	conn, err := pgx.Connect(ctx, ownerURL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, dumpSettings); err != nil {
		return err
	}
	if err := pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error { return load(ctx, tx, contents, rows) }); err != nil {
		return err
	}
	return Migrate(ctx, ownerURL, log)
}

func load(ctx context.Context, tx pgx.Tx, contents Contents, rows func(DumpedTable) io.Reader) error {
	// Foreign keys are checked once, at the end, and no trigger queues a message again.
	var before, after string
	err := tx.QueryRow(ctx, `
		SELECT string_agg(before, '; ' ORDER BY step), string_agg(after, '; ') FROM (
			SELECT 1, format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname),
				format('ALTER TABLE %s ADD CONSTRAINT %I %s', conrelid::regclass, conname, pg_get_constraintdef(oid))
			FROM pg_constraint WHERE contype = 'f' AND connamespace = current_schema()::regnamespace
			UNION ALL
			SELECT 2, format('DELETE FROM %1$I; ALTER TABLE %1$I DISABLE TRIGGER USER', relname), format('ALTER TABLE %I ENABLE TRIGGER USER', relname)
			FROM `+dataTables+`) steps(step, before, after)`).Scan(&before, &after)
	if err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, before); err != nil {
		return err
	}
	for _, table := range contents.Tables {
		if month, err := time.Parse("activity_2006_01", table.Name); err == nil {
			if _, err := tx.Exec(ctx, "SELECT add_activity_partition($1)", month); err != nil {
				return err
			}
		}
		if _, err := tx.Conn().PgConn().CopyFrom(ctx, rows(table), "COPY "+table.target()+" FROM STDIN"); err != nil {
			return fmt.Errorf("load the table %s: %w", table.Name, err)
		}
	}
	for name, value := range contents.Sequences {
		if _, err := tx.Exec(ctx, "SELECT setval(quote_ident($1), $2)", name, value); err != nil {
			return err
		}
	}
	// No cabinet is connected to this database yet, whatever the dump says, and
	// its rights may have been revoked and its rollouts cancelled since.
	_, err = tx.Exec(ctx, after+`;
		UPDATE cabinet_states SET online = false WHERE online;
		UPDATE rollouts SET status = 'paused' WHERE status = 'running';
		INSERT INTO zone_holds SELECT zone_id, epoch, number FROM zone_heads ON CONFLICT (zone_id, epoch) DO UPDATE SET restored = excluded.restored`)
	return err
}
