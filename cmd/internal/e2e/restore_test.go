package e2e

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/fasthttp/websocket"

	"wardn/access"
	"wardn/cmd/internal/server"
)

// eachTable runs a statement on every table, in one transaction and with no triggers.
func (w *world) eachTable(statement string) {
	w.t.Helper()
	w.exec(`DO $$ DECLARE name text; BEGIN
		SET LOCAL session_replication_role = replica;
		FOR name IN SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' AND relname NOT LIKE 'river%' LOOP
			EXECUTE format('` + statement + `', name, (
				SELECT string_agg(quote_ident(attname), ', ') FROM pg_attribute WHERE attrelid = name::regclass AND attnum > 0 AND NOT attisdropped AND attgenerated = ''));
		END LOOP; END $$`)
}

// saveDatabase returns a function that puts every row back as it is now. No
// connection breaks and no file changes, so nothing but the rows tells of it.
func (w *world) saveDatabase() (putBack func()) {
	w.t.Helper()
	schema := fmt.Sprint("saved_", serial.Add(1))
	w.exec("CREATE SCHEMA " + schema)
	w.eachTable("CREATE TABLE " + schema + ".%1$I AS TABLE %1$I")
	return func() { w.eachTable("DELETE FROM %1$I; INSERT INTO %1$I (%2$s) SELECT %2$s FROM " + schema + ".%1$I") }
}

// release waits for the report that shows a lockdown to have ended.
func (w *world) release(zone string) {
	w.t.Helper()
	w.await("the zone is released", func() bool { return w.admin.post("/zones/"+zone+"/release", nil).status == 204 })
}

func (w *world) held(cabinet string) {
	w.t.Helper()
	w.await("the cabinet is held", func() bool { return w.operator.get("/devices/"+cabinet).at("held") == true })
}

// answers waits until the entrance gives a reason for a badge.
func (w *world) answers(badge, reason string) {
	w.t.Helper()
	w.await(badge+" is "+reason, func() bool { return w.present(entranceReader, "badge", badge) == reason })
}

func (w *world) expect(reasons map[string]string) {
	w.t.Helper()
	for badge, want := range reasons {
		if reason := w.present(entranceReader, "badge", badge); reason != want {
			w.t.Fatalf("%s is %s, and should be %s", badge, reason, want)
		}
	}
}

func TestARestoredDatabaseReopensNoDoor(t *testing.T) {
	w := newWorld(t)
	grant := func(badge string, changes ...obj) string {
		return w.acme.provision(booking(badge, "badge", badge, changes...)).is(201).id()
	}
	revoked, kept := grant("REVOKED"), grant("KEPT")
	grant("BARRED")
	denial := grant("denial", obj{"granted": false, "credentials": []obj{{"type": "badge", "value": "BARRED"}}})
	w.synced(edge1)
	putBack := w.saveDatabase()
	w.acme.delete("/access-rights/" + revoked).is(204)
	grant("LOST")
	w.synced(edge1)

	// By the time the cabinet is back, the log has passed its number.
	w.cut(edge1)
	putBack()
	var late string
	for n := range 5 {
		late = grant(fmt.Sprint("NEW-", n))
	}
	w.operator.put("/simulator/devices/"+edge1+"/uplink", obj{"up": true}).is(204)
	w.held(edge1)
	alerts := "/alerts?kind=held"
	w.acme.get(alerts).has("items.0.controllerId", edge1, "items.0.clearedAt", nil, "items.1", nil)
	w.acme.get("/access-rights/"+kept).has("delivery.state", "pending")
	w.acme.get("/access-rights/"+late).has("delivery.state", "pending")
	w.acme.post("/doors/"+entrance+"/actions/open", obj{"userId": visitor}).fails(409, "zone_held")
	w.acme.post("/devices/"+edge1+"/actions/full-resync", nil).fails(409, "zone_held")
	w.synced(edge2)

	// What closes doors reaches it, and nothing that opens one.
	lockdown := "/zones/" + brussels + "/lockdown"
	w.acme.delete("/access-rights/" + denial).is(204)
	w.acme.put(lockdown, nil).is(200)
	w.answers("LOST", "lockdown")
	w.acme.get(lockdown).has("confirmed", 0)
	w.acme.delete(lockdown).is(200)
	w.answers("LOST", "granted")
	w.acme.patch("/doors/"+entrance, obj{"mode": "locked"}).is(200)
	w.answers("LOST", "door_locked")
	w.acme.patch("/doors/"+entrance, obj{"mode": "normal"}).is(200)
	w.acme.delete("/access-rights/" + kept).is(204)
	w.answers("KEPT", "unknown_credential")
	w.acme.post("/blocked-credentials", obj{"tenantId": acme, "credential": obj{"type": "badge", "value": "STAFF-0001"}}).is(201)
	w.answers("STAFF-0001", "credential_blocked")

	// The hold outlasts the server and the cabinet, and a board with no state gets none.
	w.stop()
	w.start()
	empty := w.newBoard(brussels)
	empty.report(access.Revision{})
	w.held(empty.cabinet)
	w.acme.put(lockdown, nil).is(200)
	w.answers("LOST", "lockdown")
	w.acme.delete(lockdown).is(200)
	w.answers("LOST", "granted")
	w.expect(map[string]string{"REVOKED": "unknown_credential", "NEW-4": "unknown_credential", "KEPT": "unknown_credential", "BARRED": "explicit_denial"})
	for _, down := range empty.barrier(access.Revision{}) {
		if down.GetSync() != nil {
			t.Fatal("a board with no state was sent the restored rights")
		}
	}

	release := "/zones/" + brussels + "/release"
	w.acme.delete("/access-rights/" + revoked).is(204)
	w.acme.post(release, nil).is(403)
	w.operator.post(release, nil).is(403)
	w.release(brussels)
	w.admin.get("/audit-logs").has("items.0.action", "POST /zones/{id}/release", "items.0.zoneId", brussels)
	w.synced(edge1)
	w.expect(map[string]string{"REVOKED": "unknown_credential", "NEW-4": "granted", "LOST": "unknown_credential", "BARRED": "granted"})
	w.await("the alert clears", func() bool { return w.acme.get(alerts+"&controllerId="+edge1).at("items.0.clearedAt") != nil })
	if snapshot := empty.transfer(); reached(snapshot).Epoch != 2 {
		t.Errorf("after the release the empty board reached %v", reached(snapshot))
	}

	// The release can be lost too, and the next one must pass the cabinet's epoch.
	w.cut(edge1)
	putBack()
	w.operator.put("/simulator/devices/"+edge1+"/uplink", obj{"up": true}).is(204)
	w.held(edge1)
	w.expect(map[string]string{"REVOKED": "unknown_credential", "NEW-4": "granted"})
	w.admin.post(release, nil).is(204)
	w.synced(edge1)
	w.expect(map[string]string{"REVOKED": "granted", "NEW-4": "unknown_credential"})
}

func TestARestoreUnderAConnectedCabinetIsNoticed(t *testing.T) {
	w := newWorld(t)
	revoked := w.acme.provision(booking("a", "badge", "REVOKED")).is(201).id()
	w.synced(edge1)
	putBack := w.saveDatabase()
	w.acme.delete("/access-rights/" + revoked).is(204)
	w.synced(edge1)
	putBack()

	// The second change has the very number that the cabinet expects next.
	w.acme.provision(booking("b", "badge", "B")).is(201)
	w.acme.provision(booking("c", "badge", "C")).is(201)
	w.held(edge1)
	w.acme.put("/zones/"+brussels+"/lockdown", nil).is(200)
	w.answers("STAFF-0001", "lockdown")
	w.acme.delete("/zones/" + brussels + "/lockdown").is(200)
	w.answers("STAFF-0001", "granted")
	w.expect(map[string]string{"REVOKED": "unknown_credential", "C": "unknown_credential"})
}

func TestEventsThatARestoreLostComeBackOnce(t *testing.T) {
	w := newWorld(t, allowLoopback)
	hook := w.subscribe(w.acme, "activity")
	names := map[string]string{}
	pass := func(value string) {
		t.Helper()
		w.present(entranceReader, "qrCode", value)
		message := hook.next("activity").has("data.credential.value", value)
		names[value] = messageID(message)
		w.logged(hook, w.deliveryOf(hook, message), "succeeded")
	}
	feed := func(cursor string) *reply { return w.acme.get("/activity-logs/feed?cursor=" + cursor) }
	pass("before")
	early := w.acme.get("/activity-logs/feed").text("cursor")
	w.await("the webhook's turn ends", func() bool { return w.count("SELECT count(*) FROM webhook_turns WHERE leased_until > now()") == 0 })
	putBack := w.saveDatabase()

	// What is lost spans two starts of the cabinet, and so two streams.
	pass("lost-1")
	w.finished(w.acme.post("/devices/"+edge1+"/actions/restart", nil)).has("status", "succeeded")
	socket := w.acme.watch("/ws/activity")
	pass("lost-2")
	late, heard := feed(early).text("cursor"), socket.next("activity").text("cursor")
	putBack()
	w.present(entranceReader, "qrCode", "after")

	want := []string{"after", "lost-1", "lost-2"}
	var resent, stored []string
	for range want {
		message := hook.next("activity")
		value := message.text("data.credential.value")
		if resent = append(resent, value); value != "after" && messageID(message) != names[value] {
			t.Errorf("%s came again under another webhook-id", value)
		}
	}
	for _, event := range feed(early).is(200).list("items") {
		stored = append(stored, event.text("credential.value"))
	}
	slices.Sort(resent)
	if slices.Sort(stored); !slices.Equal(resent, want) || !slices.Equal(stored, want) {
		t.Errorf("after the restore the webhook got %v and the feed has %v", resent, stored)
	}
	// The feed has passed their position again, with other events.
	feed(late).fails(410, "cursor_expired")
	feed(heard).fails(410, "cursor_expired")
	socket.closes(websocket.CloseInternalServerErr)
}

func TestALostLockdownEndsOnlyWhenSomeoneEndsIt(t *testing.T) {
	w := newWorld(t)
	lockdown := "/zones/" + brussels + "/lockdown"
	putBack := w.saveDatabase()
	w.acme.put(lockdown, nil).is(200)
	w.synced(edge1)
	w.cut(edge1)
	putBack()
	w.operator.put("/simulator/devices/"+edge1+"/uplink", obj{"up": true}).is(204)
	w.held(edge1)
	w.admin.post("/zones/"+brussels+"/release", nil).fails(409, "release_would_open")
	w.expect(map[string]string{"STAFF-0001": "lockdown"})
	w.acme.delete(lockdown).is(200)
	w.answers("STAFF-0001", "granted")
	w.release(brussels)
	w.synced(edge1)
}

func TestRestoreHoldsACabinetThatIsBehindAndPausesRollouts(t *testing.T) {
	w := newWorld(t)
	w.cut(edge1)
	w.acme.provision(booking("a", "badge", "A")).is(201)
	w.admin.post("/firmware?version=2.0.0", "image").is(201)
	rollout := "/rollouts/" + w.admin.post("/rollouts", obj{"version": "2.0.0", "controllerIds": []string{edge1}}).is(201).has("status", "running").id()
	w.stop()
	path, disk := filepath.Join(t.TempDir(), "backup"), filepath.Join(server.SimulatedFolder, edge1)
	must(t, server.Backup(t.Context(), w.settings, path, noLog, io.Discard))
	old := w.settings.Data
	w.restore(path)
	must(t, os.CopyFS(filepath.Join(w.settings.Data, disk), os.DirFS(filepath.Join(old, disk))))
	w.start()
	w.held(edge1)
	w.admin.get(rollout).has("status", "paused")
	w.expect(map[string]string{"A": "unknown_credential", "STAFF-0001": "granted"})
	w.release(brussels)
	w.answers("A", "granted")
}
