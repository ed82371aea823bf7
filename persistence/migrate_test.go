package persistence

import (
	"errors"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"wardn/persistence/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func TestServersMigrateInTurnAndRefuseANewerSchema(t *testing.T) {
	ownerURL, _ := pgtest.Database(t)
	migrate := func() error { return Migrate(t.Context(), ownerURL, slog.New(slog.DiscardHandler)) }
	var servers errgroup.Group
	for range 3 {
		servers.Go(migrate)
	}
	if err := servers.Wait(); err != nil {
		t.Fatal(err)
	}

	// Given only the owner's URL, queries still run as the application's role.
	db, err := Open(t.Context(), ownerURL)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if _, err := db.exec(t.Context(), "DELETE FROM control_plane_audit_logs"); err == nil || !strings.Contains(err.Error(), "permission denied") {
		t.Errorf("deleting the audit trail gave %v", err)
	}

	owner, err := pgx.Connect(t.Context(), ownerURL)
	if err != nil {
		t.Fatal(err)
	}
	defer owner.Close(t.Context())
	if _, err := owner.Exec(t.Context(), "INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, true)"); err != nil {
		t.Fatal(err)
	}
	// Every write, to the catalogue too, would give a row a later transaction.
	const lastWrite = "SELECT max(xmin::text::int8) FROM (SELECT xmin FROM pg_class UNION ALL SELECT xmin FROM goose_db_version UNION ALL SELECT xmin FROM river_migration) x"
	var before, after int64
	_, opening := Open(t.Context(), ownerURL)
	_, dumping := OpenDump(t.Context(), ownerURL)
	unread := owner.QueryRow(t.Context(), lastWrite).Scan(&before)
	for _, err := range []error{migrate(), opening, dumping} {
		if err == nil || !strings.Contains(err.Error(), "run a newer release") {
			t.Errorf("a newer schema gave %v", err)
		}
	}
	if err := errors.Join(unread, owner.QueryRow(t.Context(), lastWrite).Scan(&after)); err != nil || after != before {
		t.Errorf("the newer database was written to: %v", err)
	}
}

func TestADatabaseIsNotMigratedUnderAnOlderNode(t *testing.T) {
	ownerURL, _ := pgtest.Database(t)
	log := slog.New(slog.DiscardHandler)
	if err := migrateTo(t.Context(), ownerURL, firstRelease, log); err != nil {
		t.Fatal(err)
	}
	node, err := pgx.Connect(t.Context(), ownerURL+"&application_name=wardn")
	if err != nil {
		t.Fatal(err)
	}
	defer node.Close(t.Context())

	err = Migrate(t.Context(), ownerURL, log)
	if err == nil || !strings.Contains(err.Error(), "stop every node") {
		t.Errorf("migrating under an older node gave %v", err)
	}
	stored, err := storedVersions(t.Context(), node)
	if err != nil || stored != firstRelease {
		t.Errorf("the database has the versions %v: %v", stored, err)
	}

	node.Close(t.Context())
	if err := Migrate(t.Context(), ownerURL, log); err != nil {
		t.Errorf("migrating after the node has stopped: %v", err)
	}
}
