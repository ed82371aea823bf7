package e2e

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/crypto/bcrypt"

	"wardn/access"
	"wardn/cmd/internal/demo"
	"wardn/cmd/internal/server"
	"wardn/hardware/sim"
	"wardn/persistence/pgtest"
)

func TestMain(m *testing.M) {
	var err error
	if programs, err = os.MkdirTemp("", "wardn-programs-"); err != nil {
		panic(err)
	}
	code := pgtest.Main(m)
	_ = os.RemoveAll(programs)
	os.Exit(code)
}

// patience bounds every wait. It is long because only a failing test reaches it.
const patience = 60 * time.Second

// The demo's data. edge-01 drives the first three doors, and Northwind has the fifth.
var (
	acme, northwind                  = demoID(demo.Tenant, 1), demoID(demo.Tenant, 2)
	brussels, lisbon, seattle        = demoID(demo.Zone, 1), demoID(demo.Zone, 2), demoID(demo.Zone, 3)
	edge1, edge2, edge3              = demoID(demo.Cabinet, 1), demoID(demo.Cabinet, 2), demoID(demo.Cabinet, 3)
	entrance, carPark, seattleDoor   = demoID(demo.Door, 1), demoID(demo.Door, 2), demoID(demo.Door, 5)
	entranceReader, carParkReader    = demoID(demo.Reader, 1), demoID(demo.Reader, 2)
	lisbonReader, seattleReader      = demoID(demo.Reader, 4), demoID(demo.Reader, 5)
	visitor, acmeStaff, seattleStaff = demoID(demo.User, 1), demoID(demo.User, 2), demoID(demo.User, 4)
)

func demoID(kind byte, n int) string { return demo.ID(kind, n).String() }

// world is one test's own demo, without background passages.
type world struct {
	t        *testing.T
	demo     *demo.Demo
	settings *server.Settings
	log      *logBuffer
	// sql is the database as its owner sees it.
	sql *pgxpool.Pool

	stranger, acme, northwind, operator, admin *caller
}

// newWorld starts a demo whose rate limits are out of the way, unless adjust brings them back.
func newWorld(t *testing.T, adjust ...func(*server.Settings)) *world {
	t.Helper()
	t.Parallel()
	s := server.Throwaway(t.TempDir())
	s.DatabaseURL, s.DatabaseAppURL = pgtest.Database(t)
	for _, limit := range []*int{
		&s.RateLimitMax, &s.WSHandshakeLimit, &s.LoginLimit, &s.EnrolmentLimit, &s.AccountReadLimit, &s.AccountChangeLimit, &s.BulkLimit, &s.RevocationLimit,
	} {
		*limit = 1 << 30
	}
	for _, change := range adjust {
		change(s)
	}

	w := &world{t: t, settings: s, log: &logBuffer{}}
	var err error
	if w.sql, err = pgxpool.New(context.Background(), s.DatabaseURL); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		w.stop()
		w.sql.Close()
		if t.Failed() {
			t.Logf("the server's log:\n%s", w.log)
		}
	})
	w.start()
	w.stranger, w.acme, w.northwind = w.as(), w.withKey(demo.AcmeKey), w.withKey(demo.NorthwindKey)
	w.operator, w.admin = w.signIn(demo.OperatorEmail, demo.OperatorPassword), w.signIn(demo.AdminEmail, demo.AdminPassword)
	return w
}

func (w *world) start() {
	w.t.Helper()
	var err error
	options := server.Options{Log: slog.New(slog.NewTextHandler(w.log, &slog.HandlerOptions{Level: slog.LevelDebug})), HashCost: bcrypt.MinCost}
	if w.demo, err = demo.Start(w.t.Context(), w.settings, options, false); err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) stop() {
	if w.demo != nil {
		idleConnections.CloseIdleConnections()
		if err := w.demo.Close(); err != nil {
			w.t.Errorf("stop: %v", err)
		}
		w.demo = nil
	}
}

func (w *world) withKey(key string) *caller     { return w.as("X-API-Key", key) }
func (w *world) withToken(token string) *caller { return w.as("Authorization", "Bearer "+token) }

func (w *world) signIn(email, password string) *caller {
	w.t.Helper()
	return w.withToken(w.stranger.post("/auth/login", obj{"email": email, "password": password}).is(200).text("token"))
}

// cabinet returns a simulated cabinet, for what the simulator routes cannot do.
func (w *world) cabinet(id string) *sim.Cabinet {
	w.t.Helper()
	cabinet, err := w.demo.Simulated(w.t.Context(), parseID(id))
	if err != nil {
		w.t.Fatal(err)
	}
	return cabinet
}

func parseID(text string) (id access.ID) {
	if err := id.UnmarshalText([]byte(text)); err != nil {
		panic(err)
	}
	return id
}

// await returns once the server shows a state that only polling can see.
func (w *world) await(what string, holds func() bool) {
	w.t.Helper()
	deadline := time.After(patience)
	for ticks := time.Tick(10 * time.Millisecond); !holds(); {
		select {
		case <-ticks:
		case <-deadline:
			w.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// synced waits until a cabinet has confirmed every change to its zone.
func (w *world) synced(cabinet string) {
	w.t.Helper()
	w.await("the cabinet is in sync", func() bool {
		device := w.operator.get("/devices/" + cabinet).is(200)
		return device.at("online") == true && device.at("inSync") == true
	})
}

// cut cuts a cabinet's uplink, and waits until the server has noticed.
func (w *world) cut(cabinet string) {
	w.t.Helper()
	w.operator.put("/simulator/devices/"+cabinet+"/uplink", obj{"up": false}).is(204)
	w.await("the cabinet is offline", func() bool { return w.operator.get("/devices/"+cabinet).at("online") == false })
}

func (w *world) reconnect(cabinet string) {
	w.t.Helper()
	w.operator.put("/simulator/devices/"+cabinet+"/uplink", obj{"up": true}).is(204)
	w.synced(cabinet)
}

// present returns the reason that a cabinet gives for a credential.
func (w *world) present(reader, kind, value string) string {
	w.t.Helper()
	return w.operator.post("/simulator/identification-devices/"+reader+"/present", obj{"type": kind, "value": value}).is(200).text("reason")
}

// finished waits for the operation that an action started to end, and returns it.
func (w *world) finished(accepted *reply) (operation *reply) {
	w.t.Helper()
	path := "/operations/" + accepted.is(202).text("operationId")
	w.await("the operation ends", func() bool {
		operation = w.operator.get(path).is(200)
		return operation.at("finishedAt") != nil
	})
	return operation
}

// count returns the number that a query gives.
func (w *world) count(query string, args ...any) (n int) {
	w.t.Helper()
	if err := w.sql.QueryRow(w.t.Context(), query, args...).Scan(&n); err != nil {
		w.t.Fatalf("%s: %v", query, err)
	}
	return n
}

func (w *world) exec(statement string, args ...any) {
	w.t.Helper()
	if _, err := w.sql.Exec(w.t.Context(), statement, args...); err != nil {
		w.t.Fatalf("%s: %v", statement, err)
	}
}

// today is fixed for the run, so that two bookings made in one test are the same.
var today = time.Now().UTC().Truncate(time.Hour)

// booking returns a right of the visitor in Brussels that is valid now, with some fields changed.
func booking(externalID, kind, value string, changes ...obj) obj {
	right := obj{
		"userId": visitor, "zoneId": brussels, "externalId": externalID, "validFrom": today.Add(-time.Hour), "validTo": today.Add(24 * time.Hour),
		"credentials": []obj{{"type": kind, "value": value}},
	}
	for _, change := range changes {
		for name, value := range change {
			right[name] = value
		}
	}
	return right
}

// logBuffer is the server's log, which a test may read while it is written.
type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
