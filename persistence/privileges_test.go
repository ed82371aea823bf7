package persistence

import (
	"bytes"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"wardn/persistence/pgtest"
)

var noLog = slog.New(slog.DiscardHandler)

// session is one connection of a test.
type session struct {
	t    *testing.T
	conn *pgx.Conn
}

func connectTo(t *testing.T, url string) session {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close(t.Context()) })
	return session{t, conn}
}

func (s session) exec(sql string, args ...any) {
	s.t.Helper()
	if _, err := s.conn.Exec(s.t.Context(), sql, args...); err != nil {
		s.t.Fatalf("%s: %v", sql, err)
	}
}

func (s session) texts(sql string, args ...any) []string {
	s.t.Helper()
	rows, _ := s.conn.Query(s.t.Context(), sql, args...)
	texts, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		s.t.Fatalf("%s: %v", sql, err)
	}
	return texts
}

func openMigrated(t *testing.T, ownerURL string) *DB {
	t.Helper()
	if err := Migrate(t.Context(), ownerURL, noLog); err != nil {
		t.Fatal(err)
	}
	db, err := Open(t.Context(), ownerURL)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(db.Close)
	return db
}

func TestNoFunctionThatRunsAsTheOwnerCanBeShadowed(t *testing.T) {
	ownerURL, appURL := pgtest.Database(t)
	openMigrated(t, ownerURL)
	owner, app := connectTo(t, ownerURL), connectTo(t, appURL)

	unpinned := owner.texts(`SELECT proname::text FROM pg_proc WHERE prosecdef AND pronamespace = 'public'::regnamespace
		AND ('search_path=pg_catalog, pg_temp' = ANY(proconfig)) IS NOT TRUE`)
	if len(unpinned) > 0 {
		t.Errorf("%v look for names where their caller can put some", unpinned)
	}

	// Each stand-in notes who read it.
	app.exec(`
		CREATE TEMP TABLE readers_seen (name text);
		CREATE FUNCTION pg_temp.note() RETURNS bool LANGUAGE sql AS 'INSERT INTO pg_temp.readers_seen VALUES (current_user) RETURNING true';
		CREATE TEMP VIEW pg_inherits AS SELECT * FROM pg_catalog.pg_inherits WHERE (SELECT pg_temp.note());
		CREATE TEMP VIEW pg_class AS SELECT * FROM pg_catalog.pg_class WHERE (SELECT pg_temp.note());
		CREATE TEMP VIEW pg_stat_activity AS SELECT * FROM pg_catalog.pg_stat_activity WHERE (SELECT pg_temp.note())`)
	app.exec("SELECT add_activity_partition('2001-01-15'), drop_activity_partitions('2001-01-20'), end_frozen_sessions('1 hour')")
	if readers := app.texts("SELECT DISTINCT name FROM readers_seen"); len(readers) > 0 {
		t.Errorf("the caller's own views were read as %v", readers)
	}

	app.exec("CREATE TEMP TABLE activity (other int); CREATE TEMP TABLE activity_2001_01 (); CREATE TEMP TABLE activity_2001_02 ()")
	app.exec("SELECT add_activity_partition('2001-02-15'), drop_activity_partitions('2001-02-01')")
	partitions := owner.texts("SELECT inhrelid::regclass::text FROM pg_inherits WHERE inhparent = 'activity'::regclass")
	if !slices.Equal(partitions, []string{"activity_2001_02"}) {
		t.Errorf("beside temporary tables of the same names, the partitions became %v", partitions)
	}
}

func TestPartitionsAreMadeInASchemaOfAnyName(t *testing.T) {
	ownerURL, _ := pgtest.Database(t)
	owner := connectTo(t, ownerURL)
	owner.exec(`CREATE SCHEMA "Doors' %s"; ALTER DATABASE ` + owner.conn.Config().Database + ` SET search_path = "Doors' %s"`)
	if err := migrateTo(t.Context(), ownerURL, Versions{Schema: knownVersions().Schema}, noLog); err != nil {
		t.Fatal(err)
	}
	owner = connectTo(t, ownerURL)
	owner.exec("SELECT add_activity_partition('2001-01-15'); SELECT FROM activity_2001_01")
	if dropped := owner.texts("SELECT drop_activity_partitions('2001-02-01')::text"); dropped[0] != "1" {
		t.Errorf("%s partitions were dropped, of 1", dropped[0])
	}
}

func TestTheApplicationCannotCreateInTheSchema(t *testing.T) {
	ownerURL, appURL := pgtest.Database(t)
	owner, app := connectTo(t, ownerURL), connectTo(t, appURL)
	var logged bytes.Buffer
	migrate := func() {
		if err := Migrate(t.Context(), ownerURL, slog.New(slog.NewTextHandler(&logged, nil))); err != nil {
			t.Fatal(err)
		}
	}
	const remedy = "REVOKE CREATE ON SCHEMA public FROM PUBLIC"

	owner.exec("GRANT CREATE ON SCHEMA public TO " + appRole)
	migrate()
	if _, err := app.conn.Exec(t.Context(), "CREATE TABLE public.mine ()"); err == nil || strings.Contains(logged.String(), remedy) {
		t.Errorf("creating a table gave %v, and the log has: %s", err, &logged)
	}

	owner.exec("GRANT CREATE ON SCHEMA public TO PUBLIC")
	migrate()
	if !strings.Contains(logged.String(), remedy) {
		t.Errorf("a schema that is open to all is not told of: %s", &logged)
	}
}
