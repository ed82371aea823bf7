package e2e

import (
	"encoding/hex"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"wardn/transport/wire"
)

// tablesHolding searches every row of every table for a text, also inside bytes.
func (w *world) tablesHolding(text string) (found []string) {
	w.t.Helper()
	rows, _ := w.sql.Query(w.t.Context(), "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
	tables, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil || len(tables) < 20 {
		w.t.Fatalf("%d tables: %v", len(tables), err)
	}
	for _, table := range tables {
		if w.count("SELECT count(*) FROM "+table+" t WHERE strpos(lower(t::text), lower($1)) > 0 OR strpos(t::text, $2) > 0", text, hex.EncodeToString([]byte(text))) > 0 {
			found = append(found, table)
		}
	}
	return found
}

func TestErasureLeavesNoTrace(t *testing.T) {
	w := newWorld(t)
	keyed := func(n int) *caller { return w.acme.with("Idempotency-Key", demoID(1, n)) }
	traces := []string{"Zzyzx Quux", "zzyzx@acme.example", "subject-zzyzx", "limps a little", "room-zzyzx", "OLD-ZZYZX", "NEW-ZZYZX", "90817263", "Zzyzx Renamed"}

	// The badge is refused as unknown before it is enrolled, which keeps its value.
	w.present(entranceReader, "badge", "old-zzyzx")
	person := obj{"tenantId": acme, "fullName": traces[0], "email": traces[1], "externalSubjectId": traces[2], "description": traces[3]}
	user := keyed(1).post("/users", person).is(201).id()
	keyed(2).patch("/users/"+user, obj{"fullName": traces[8]}).is(200)
	stay := booking("stay", "", "", obj{"userId": user, "metadata": obj{"room": traces[4]}, "credentials": []obj{
		{"type": "badge", "value": traces[5]}, {"type": "pin", "value": traces[7]}, {"type": "licensePlate", "value": "1-CAR-001"},
	}})
	first := keyed(3).provision(stay).is(201).id()
	w.acme.provision(booking("shared car", "licensePlate", "1-CAR-001")).is(201)
	w.operator.with("Idempotency-Key", demoID(1, 4)).post("/access-rights/"+first+"/credentials", obj{"credentials": []obj{{"type": "badge", "value": traces[6]}}}).is(201)
	w.synced(edge1)
	w.present(entranceReader, "badge", traces[6])
	w.present(entranceReader, "pin", traces[7])
	w.await("the passages are stored", func() bool { return len(w.acme.all("/activity-logs")) == 3 })

	w.acme.post("/blocked-credentials", obj{"tenantId": acme, "credential": obj{"type": "pin", "value": traces[7]}, "description": "Seen by another"}).is(201)
	w.acme.put("/users/"+user+"/suspension", nil).is(200)
	export := w.acme.get("/users/"+user+"/personal-data").is(200).has("blockedCredentials.0.description", "Seen by another", "accessRights.2", nil, "activityLogs.1.credential.value", "old-zzyzx")
	export.text("suspendedSince")
	for _, trace := range traces[1:] {
		if !strings.Contains(export.String(), trace) || len(w.tablesHolding(trace)) == 0 {
			t.Fatalf("%s is not held, or not exported, so its erasure would prove nothing", trace)
		}
	}

	// A passage waits in an offline cabinet's outbox.
	w.cut(edge1)
	w.present(entranceReader, "badge", traces[6])
	w.present(entranceReader, "badge", traces[5]) // The cabinet no longer knows this one, and keeps its value.
	w.acme.delete("/users/" + user + "/personal-data").is(204)
	w.reconnect(edge1)
	w.await("the late passages are stored", func() bool { return len(w.acme.all("/activity-logs")) == 5 })

	for _, trace := range traces {
		if tables := w.tablesHolding(trace); tables != nil {
			t.Errorf("%s is still in %v", trace, tables)
		}
		if strings.Contains(strings.ToLower(w.log.String()), strings.ToLower(trace)) {
			t.Errorf("%s is in the log", trace)
		}
	}
	for _, event := range w.acme.all("/activity-logs") {
		event.has("userId", nil, "accessRightId", nil, "credential.value", nil)
	}
	w.acme.get("/users/" + user + "/personal-data").is(404)
	keyed(1).post("/users", person).fails(410, "erased")
	if reasons := w.present(entranceReader, "badge", traces[6]) + " " + w.present(carParkReader, "licensePlate", "1CAR001"); reasons != "unknown_credential granted" {
		t.Errorf("the erased badge and the shared plate are %s", reasons)
	}

	// The nightly resend does not bring the booking back, even with a new user.
	w.acme.provision(stay).is(200).has("status", "revoked", "externalId", "stay", "credentials", []any{}, "userId", nil)
	stay["userId"] = visitor
	w.acme.provision(stay).is(200).has("status", "revoked")
}

func TestADeletedTenantLeavesOnlyItsTrail(t *testing.T) {
	w := newWorld(t)
	b := w.newBoard(seattle)
	b.catchUp()
	b.store(1, 2, b.event(), b.event(func(e *wire.Event) { e.Kind = "door_forced" }))
	w.northwind.post("/devices/"+b.cabinet+"/documentation?title=Plan", "a plan").is(201)
	w.northwind.with("Idempotency-Key", demoID(1, 1)).provision(booking("b", "badge", "B", obj{"zoneId": seattle, "userId": seattleStaff})).is(201)
	live := w.northwind.watch("/ws/activity")

	w.admin.delete("/tenants/"+northwind+"?confirm=Acme").fails(400, "validation_failed")
	w.admin.delete("/tenants/" + northwind + "?confirm=Northwind").is(204)
	live.closes(4401)
	<-b.conn.Done()
	w.northwind.get("/zones").is(401)
	w.await("its rows are purged", func() bool {
		return w.count("SELECT count(*) FROM river_job WHERE kind IN ('purge_tenant', 'delete_file') AND state = 'completed'") == 2
	})
	for _, id := range []string{northwind, seattle, b.cabinet} {
		for _, table := range w.tablesHolding(id) {
			if table != "control_plane_audit_logs" && table != "river_job" && table != "secrets" {
				t.Errorf("%s is still in %s", id, table)
			}
		}
	}
	w.stranger.get("/health/ready").has("activityRows", 0)
	w.operator.get("/zones").has("items.1.id", lisbon, "items.2", nil)
}

func TestErasureReachesTheItemsOfARunningBatch(t *testing.T) {
	w := newWorld(t)
	holder := obj{"externalSubjectId": `subject "zzyzx"`, "fullName": "Zzyzx Quux"}
	user := w.acme.post("/users", obj{"tenantId": acme, "externalSubjectId": holder["externalSubjectId"]}).is(201).id()
	release := w.holdBatches()
	bySubject := w.acme.post("/provisioning/batches", obj{"items": append(bookings("a-", 2), booking("one", "badge", "Zzyzx-1", obj{"userId": nil, "user": holder}))}).is(202)
	byID := w.acme.post("/provisioning/batches", obj{"items": append(bookings("b-", 2), booking("two", "badge", "Zzyzx-2", obj{"userId": user}))}).is(202)
	if w.tablesHolding("Zzyzx Quux") == nil || w.tablesHolding("Zzyzx-2") == nil {
		t.Fatal("the items are not held, so their erasure would prove nothing")
	}

	w.acme.delete("/users/" + user + "/personal-data").is(204)
	if tables := w.tablesHolding("Zzyzx"); tables != nil {
		t.Errorf("the user is still in %v", tables)
	}
	release()
	w.ran(bySubject).has("created", 2, "skipped", 1)
	w.ran(byID).has("created", 2, "skipped", 1)
}
