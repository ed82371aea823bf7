// Package pgtest gives each test an empty database on a real PostgreSQL.
//
// A test binary shares one private server, with production settings, which
// starts when the first test asks for a database. A machine without PostgreSQL
// fails those tests; it never skips them.
package pgtest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"wardn/persistence/private"
)

const patience = 2 * time.Minute

var (
	// inMain shows that something will remove the server afterwards.
	inMain    atomic.Bool
	databases atomic.Int64

	dir    string
	server *private.Server
	start  = sync.OnceValue(func() (err error) {
		if dir, err = os.MkdirTemp("", "wardn-pgtest-"); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		log := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
		server, err = private.Start(ctx, dir, log)
		return err
	})
)

// Main runs the tests, removes the server if one was started, and returns the
// exit code:
//
//	func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }
func Main(m *testing.M) int {
	inMain.Store(true)
	code := m.Run()
	var err error
	if server != nil {
		err = server.Stop()
	}
	if err := errors.Join(err, os.RemoveAll(dir)); err != nil {
		fmt.Fprintln(os.Stderr, "pgtest:", err)
		return max(code, 1)
	}
	return code
}

// Database creates an empty database that is dropped when the test ends, and
// returns URLs for its owner and for the application's role. Parallel tests
// may call it.
func Database(t testing.TB) (ownerURL, appURL string) {
	t.Helper()
	if !inMain.Load() {
		t.Fatal("pgtest: the package's TestMain must call pgtest.Main")
	}
	if err := start(); err != nil {
		t.Fatalf("pgtest: %v", err)
	}
	name := fmt.Sprintf("test_%d", databases.Add(1))
	if err := administer("CREATE DATABASE " + name + " TEMPLATE template0"); err != nil {
		t.Fatalf("pgtest: create a database: %v", err)
	}
	t.Cleanup(func() {
		if err := administer("DROP DATABASE " + name + " WITH (FORCE)"); err != nil {
			t.Errorf("pgtest: drop the database: %v", err)
		}
	})
	return withDatabase(t, server.OwnerURL(), name), withDatabase(t, server.AppURL(), name)
}

func administer(statement string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	conn, err := pgx.Connect(ctx, server.OwnerURL())
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement)
	return err
}

func withDatabase(t testing.TB, serverURL, name string) string {
	t.Helper()
	parsed, err := url.Parse(serverURL)
	if err != nil {
		t.Fatalf("pgtest: %v", err)
	}
	parsed.Path = "/" + name
	return parsed.String()
}
