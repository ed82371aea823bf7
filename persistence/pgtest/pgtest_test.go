package pgtest_test

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"wardn/persistence/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func execute(t *testing.T, url, statement string) error {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	if err != nil {
		return err
	}
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), statement)
	return err
}

func wantCode(t *testing.T, err error, code string) {
	t.Helper()
	if refusal, ok := errors.AsType[*pgconn.PgError](err); !ok || refusal.Code != code {
		t.Fatalf("err = %v, want SQLSTATE %s", err, code)
	}
}

func TestParallelTestsGetDatabasesOfTheirOwn(t *testing.T) {
	for i := range 4 {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			owner, app := pgtest.Database(t)
			if err := execute(t, owner, "CREATE TABLE same_name ()"); err != nil {
				t.Fatal(err)
			}
			const insufficientPrivilege = "42501"
			wantCode(t, execute(t, app, "SELECT FROM same_name"), insufficientPrivilege)
		})
	}
}

func TestDatabaseIsDroppedAfterItsTest(t *testing.T) {
	var owner string
	t.Run("user", func(t *testing.T) { owner, _ = pgtest.Database(t) })
	const noSuchDatabase = "3D000"
	wantCode(t, execute(t, owner, "SELECT"), noSuchDatabase)
}
