package e2e

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"
)

// ran waits for a batch to end, and returns it.
func (w *world) ran(accepted *reply) *reply {
	w.t.Helper()
	return w.operator.get("/provisioning/batches/" + w.finished(accepted).has("status", "succeeded").id()).is(200)
}

func bookings(prefix string, n int) (items []any) {
	for i := range n {
		items = append(items, booking(fmt.Sprint(prefix, i), "badge", fmt.Sprint(prefix, i)))
	}
	return items
}

func TestABadItemOfABatchFailsAlone(t *testing.T) {
	w := newWorld(t)
	items := append(bookings("b-", 1100),
		booking("typo", "badge", "T", obj{"vaildTo": 1}), "not an object", booking("theirs", "badge", "T", obj{"zoneId": seattle}),
		booking("nobody", "badge", "T", obj{"userId": seattleStaff}), booking("b-7", "badge", "AGAIN"),
		booking("guest", "badge", "Secret-Qwxz", obj{"userId": nil, "user": obj{"externalSubjectId": "guest"}}))

	w.ran(w.acme.post("/provisioning/batches", obj{"items": items, "dryRun": true})).has("created", 1101, "failed", 5)
	w.acme.get("/access-rights?externalId=b-1").has("items", []any{})
	w.acme.get("/users?externalSubjectId=guest").has("items", []any{})

	// The server stops with the batch under way.
	accepted := w.acme.post("/provisioning/batches", obj{"items": items})
	w.stop()
	w.start()
	batch := w.ran(accepted).has("total", 1106, "done", 1106, "created", 1101, "failed", 5)
	results := "/provisioning/batches/" + batch.id() + "/results"
	w.acme.get(results+"?outcome=failed").has("items.0.index", 1100, "items.0.externalId", "typo", "items.0.detail", "vaildTo: is not known here",
		"items.1.code", "validation_failed", "items.2.code", "not_found", "items.3.code", "not_found", "items.4.code", "repeated_external_id", "items.5", nil)
	if all := w.acme.all(results + "?limit=300"); len(all) != 1106 || all[1105].at("index") != 1105.0 {
		t.Errorf("there are %d results", len(all))
	}
	w.northwind.get(results).is(404)
	w.synced(edge1)
	if reasons := w.present(entranceReader, "badge", "b-1099") + " " + w.present(entranceReader, "badge", "b-7"); reasons != "granted granted" {
		t.Errorf("the last right and the one that was repeated are %s", reasons)
	}
	if tables := w.tablesHolding("Secret-Qwxz"); len(tables) != 1 {
		t.Errorf("a credential is in %v", tables)
	}

	revision := w.acme.get("/devices/" + edge1).at("zoneRevision")
	w.ran(w.acme.post("/provisioning/batches", obj{"items": items[8:1100]})).has("unchanged", 1092)
	w.acme.get("/devices/"+edge1).has("zoneRevision", revision)
	w.acme.post("/provisioning/batches", obj{"items": make([]int, 100_001)}).fails(400, "validation_failed")
}

func TestReconcilingRevokesOnlyWhatIsSurelyGone(t *testing.T) {
	w := newWorld(t)
	set := func(items []any, changes obj) *reply {
		t.Helper()
		return w.acme.post("/provisioning/reconciliations", amended(obj{"zoneId": brussels, "externalIdPrefix": "pms-", "items": items}, changes))
	}
	status := func(externalID string) any {
		return w.acme.get("/provisioning/access-rights?zoneId=" + brussels + "&externalId=" + externalID).at("status")
	}
	w.acme.provision(booking("staff-1", "badge", "S")).is(201)
	w.ran(set(bookings("pms-", 30), nil)).has("created", 30)

	// An empty or a truncated export locks no building.
	set([]any{}, nil).fails(409, "too_many_revocations")
	set(bookings("pms-", 20), nil).fails(409, "too_many_revocations")
	set(bookings("other-", 1), nil).fails(400, "validation_failed")
	w.ran(set([]any{}, obj{"dryRun": true})).has("revoked", 30, "needsForce", true)

	// After the export was read, one booking is made, one changed and one cancelled.
	exported := time.Now()
	w.acme.provision(booking("pms-new", "badge", "N")).is(201)
	w.acme.provision(booking("pms-0", "badge", "CHANGED")).is(201)
	w.acme.delete("/provisioning/access-rights?externalId=pms-1&zoneId=" + brussels).is(204)
	items := append(bookings("pms-", 27), booking("pms-27", "badge", "pms-27", obj{"validTo": "soon"}))
	batch := w.ran(set(items, obj{"asOf": exported})).has("unchanged", 25, "skipped", 3, "failed", 1, "revoked", 2)
	w.acme.get("/provisioning/batches/"+batch.id()+"/results?outcome=skipped").has("items.0.code", "changed_later", "items.2.externalId", "pms-new")
	for externalID, want := range map[string]string{"pms-new": "active", "pms-1": "revoked", "pms-27": "active", "pms-28": "revoked", "staff-1": "active"} {
		if got := status(externalID); got != want {
			t.Errorf("%s is %v, and should be %s", externalID, got, want)
		}
	}

	// An older batch that runs late does not undo a newer one, and a newer one is not held up by it.
	late := func(value string, asOf time.Time) *reply {
		return w.ran(w.acme.post("/provisioning/batches", obj{"items": []obj{booking("late", "badge", value)}, "asOf": asOf}))
	}
	late("1", today.Add(-3*time.Hour)).has("created", 1)
	late("3", today.Add(-time.Hour)).has("replaced", 1)
	late("2", today.Add(-2*time.Hour)).has("skipped", 1)
	w.ran(set([]any{}, obj{"force": true})).has("revoked", 28)
}

func TestABatchUndoesNothingThatOvertookIt(t *testing.T) {
	w := newWorld(t)
	cancel := func(externalID string) *reply {
		return w.acme.delete("/provisioning/access-rights?zoneId=" + brussels + "&externalId=" + externalID)
	}
	w.acme.provision(booking("twice", "badge", "T")).is(201)
	cancel("twice").is(204)
	user := w.acme.post("/users", obj{"tenantId": acme, "externalSubjectId": "leaver"}).is(201).id()

	exported := time.Now()
	cancel("unborn").is(404)
	cancel("twice").is(204)
	w.acme.delete("/users/" + user + "/personal-data").is(204)
	items := []any{
		booking("unborn", "badge", "U"), booking("twice", "badge", "T"),
		booking("new", "badge", "L", obj{"userId": nil, "user": obj{"externalSubjectId": "leaver"}}),
		json.RawMessage(`{"externalId":"cut \ud83d"}`), json.RawMessage(`{"granted":true,"granted":false}`),
	}
	w.ran(w.acme.post("/provisioning/batches", obj{"items": items, "asOf": exported})).has("skipped", 3, "failed", 2)
	w.ran(w.acme.post("/provisioning/batches", obj{"items": items[:3]})).has("created", 3)
}

// holdBatches has the database refuse every batch's results, as a full disk would.
func (w *world) holdBatches() (release func()) {
	w.t.Helper()
	w.exec("CREATE FUNCTION refuse_results() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END'")
	w.exec("CREATE TRIGGER refuse_results BEFORE INSERT ON batch_results FOR EACH ROW EXECUTE FUNCTION refuse_results()")
	return func() { w.exec("DROP FUNCTION refuse_results CASCADE") }
}

func TestABatchOutlastsTroubleWithoutBackingOff(t *testing.T) {
	w := newWorld(t)
	release := w.holdBatches()
	accepted := w.acme.post("/provisioning/batches", obj{"items": bookings("b-", 3)}).is(202)
	w.await("the batch has been tried twice", func() bool {
		return w.count("SELECT coalesce((metadata->>'snoozes')::int, 0) FROM river_job WHERE kind = 'run_batch'") >= 2
	})
	release()
	w.ran(accepted).has("created", 3)
}

func TestReconcilingMissesNothingThatAnEarlierBatchBrings(t *testing.T) {
	w := newWorld(t)
	set := func(prefix string, n int) *reply {
		t.Helper()
		return w.acme.post("/provisioning/reconciliations", obj{"zoneId": brussels, "externalIdPrefix": prefix, "items": bookings(prefix, n)})
	}
	release := w.holdBatches()
	earlier := w.acme.post("/provisioning/batches", obj{"items": bookings("pms-", 3)}).is(202)
	set("pms-", 2).fails(409, "batch_running")
	whole, unrelated := set("pms-", 3).is(202), set("staff-", 1).is(202)
	release()
	for _, accepted := range []*reply{earlier, whole, unrelated} {
		w.ran(accepted)
	}
	w.ran(set("pms-", 2)).has("unchanged", 2, "revoked", 1)
}
