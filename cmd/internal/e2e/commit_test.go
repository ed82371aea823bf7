package e2e

import (
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// together sends requests that wait for one commit, by holding up the one before them.
func (w *world) together(n int, send func(i int) (*reply, error)) []*reply {
	w.t.Helper()
	gate, err := w.sql.Begin(w.t.Context())
	if err != nil {
		w.t.Fatal(err)
	}
	if _, err := gate.Exec(w.t.Context(), "LOCK TABLE control_plane_audit_logs IN SHARE MODE"); err != nil {
		w.t.Fatal(err)
	}
	replies, errs := make([]*reply, n+1), make([]error, n+1)
	var sending sync.WaitGroup
	sending.Go(func() { replies[n], errs[n] = w.acme.try("PATCH", "/tenants/"+acme, obj{}) })
	w.await("the first change is held up", func() bool {
		return w.count("SELECT count(*) FROM pg_locks WHERE NOT granted AND database = (SELECT oid FROM pg_database WHERE datname = current_database())") > 0
	})
	for i := range n {
		sending.Go(func() { replies[i], errs[i] = send(i) })
	}
	w.await("the others wait behind it", func() bool { return w.metric("wardn_mailbox_changes") == float64(n+1) })
	released := gate.Rollback(w.t.Context())
	sending.Wait()
	if err := errors.Join(append(errs, released)...); err != nil {
		w.t.Fatal(err)
	}
	return replies[:n]
}

func TestChangesShareACommitAndOneThatFailsFailsAlone(t *testing.T) {
	w := newWorld(t)
	// The database refuses the audit entry of one right, which nothing could foresee.
	w.exec(`ALTER TABLE control_plane_audit_logs ADD CHECK (payload->>'externalId' <> 'booking-7')`)
	replies := w.together(24, func(i int) (*reply, error) {
		key := w.acme.with("Idempotency-Key", demoID(1, i))
		switch {
		case i == 3:
			return key.try("POST", "/provisioning/access-rights", booking("stranger", "badge", "X", obj{"userId": seattleStaff}))
		case i < 16:
			return key.try("POST", "/provisioning/access-rights", booking(fmt.Sprint("booking-", i), "badge", fmt.Sprint(i)))
		case i == 20:
			return key.try("POST", "/devices", obj{"zoneId": brussels, "name": "edge-01"})
		}
		return key.try("POST", "/devices", obj{"zoneId": brussels, "name": fmt.Sprint("cabinet-", i)})
	})
	for i, r := range replies {
		want, fails := map[int]int{3: 404, 7: 500, 20: 409}[i]
		if !fails {
			want = 201
		}
		if r.is(want); !fails && w.count("SELECT count(*) FROM control_plane_audit_logs WHERE target_id = $1", r.id()) != 1 {
			t.Errorf("request %d does not have one audit entry", i)
		}
	}
	w.acme.get("/access-rights?externalId=booking-7").has("items", []any{})
	if receipts := w.count("SELECT count(*) FROM receipts"); receipts != 21 {
		t.Errorf("21 changes left %d receipts", receipts)
	}
	// Finding the right that failed split that commit. A change that is refused splits none.
	w.together(8, func(i int) (*reply, error) {
		name := fmt.Sprint("shared-", i)
		if i == 4 {
			name = "edge-01"
		}
		return w.acme.try("POST", "/devices", obj{"zoneId": brussels, "name": name})
	})
	if commits := w.count("SELECT count(DISTINCT xmin::text) FROM cabinets WHERE name LIKE 'shared-%'"); commits != 1 {
		t.Errorf("changes that waited together took %d commits", commits)
	}
	w.synced(edge1)
	if reasons := w.present(entranceReader, "badge", "7") + " " + w.present(entranceReader, "badge", "8"); reasons != "unknown_credential granted" {
		t.Errorf("the right that failed and its neighbour are %s", reasons)
	}
}

func TestOneBookingSentManyTimesAtOnceHasOneLiveRight(t *testing.T) {
	w := newWorld(t)
	replies := w.together(30, func(i int) (*reply, error) {
		if i < 10 {
			return w.acme.try("POST", "/provisioning/access-rights", booking(fmt.Sprint("pin-", i), "pin", "4821", obj{"userId": []string{visitor, acmeStaff}[i%2]}))
		}
		return w.acme.try("POST", "/provisioning/access-rights", booking("one", "badge", fmt.Sprint(i%4)))
	})
	holders := map[any]bool{}
	for _, r := range replies[:10] {
		if r.status != 409 {
			holders[r.is(201).at("userId")] = true
		}
	}
	if len(holders) != 1 {
		t.Errorf("%d users hold one PIN", len(holders))
	}
	live := w.acme.get("/access-rights?externalId=one&activeOnly=true").has("items.1", nil).text("items.0.credentials.0.value")
	w.synced(edge1)
	for i := range 4 {
		if granted := w.present(entranceReader, "badge", fmt.Sprint(i)) == "granted"; granted != (fmt.Sprint(i) == live) {
			t.Errorf("badge %d is granted: %t, and the live right has %s", i, granted, live)
		}
	}
}

func TestTheDatabaseItselfGuardsTheTrailAndTheTenants(t *testing.T) {
	w := newWorld(t)
	app, err := pgx.Connect(t.Context(), w.settings.DatabaseAppURL)
	if err != nil {
		t.Fatal(err)
	}
	defer app.Close(t.Context())
	const notAllowed, foreignKey = "42501", "23503"
	for statement, code := range map[string]string{
		"UPDATE control_plane_audit_logs SET caller_name = ''":                                 notAllowed,
		"DELETE FROM control_plane_audit_logs":                                                 notAllowed,
		"TRUNCATE control_plane_audit_logs":                                                    notAllowed,
		"DROP TABLE control_plane_audit_logs":                                                  notAllowed,
		"UPDATE rights SET user_id = '" + seattleStaff + "' WHERE tenant_id = '" + acme + "'":  foreignKey,
		"UPDATE rights SET zone_id = '" + seattle + "' WHERE tenant_id = '" + acme + "'":       foreignKey,
		"UPDATE doors SET cabinet_id = '" + edge3 + "' WHERE id = '" + entrance + "'":          foreignKey,
		"UPDATE readers SET door_id = '" + seattleDoor + "' WHERE id = '" + lisbonReader + "'": foreignKey,
	} {
		_, err := app.Exec(t.Context(), statement)
		if refusal, ok := errors.AsType[*pgconn.PgError](err); !ok || refusal.Code != code {
			t.Errorf("%s: want the error %s, got %v", statement, code, err)
		}
	}
}

func TestAServerOutlivesItsDatabaseConnections(t *testing.T) {
	w := newWorld(t)
	w.exec("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'wardn'")
	w.await("provisioning works again", func() bool {
		r := w.acme.provision(booking("after", "badge", "AFTER"))
		if r.status >= 300 {
			r.fails(503, "database_unavailable")
		}
		return r.status < 300
	})
	w.await("the door follows", func() bool {
		r := w.acme.post("/simulator/identification-devices/"+entranceReader+"/present", obj{"type": "badge", "value": "AFTER"})
		return r.at("reason") == "granted"
	})
}
