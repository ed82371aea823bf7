package e2e

import (
	"archive/zip"
	"errors"
	"flag"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/uuid"

	"wardn/cmd/internal/demo"
	"wardn/cmd/internal/server"
	"wardn/hardware/store"
)

// What the first release stored, on which every later migration is tried. Once
// that is released they are never written again.
const (
	storedServer   = "testdata/first-release/server.tar.gz"
	storedCabinets = "testdata/first-release/cabinets.zip"
)

var writeFixtures = flag.Bool("write-fixtures", false, "write testdata/first-release anew")

// storeRelease leaves something of most kinds, and an event in an outbox.
func (w *world) storeRelease() {
	t := w.t
	right := func(badge string, changes ...obj) obj {
		return booking(badge, "badge", badge, append(changes, obj{"validFrom": "2020-01-01T00:00:00Z", "validTo": "2120-01-01T00:00:00Z"})...)
	}
	group := w.acme.post("/door-groups", obj{"zoneId": brussels, "name": "Parking", "doorIds": []string{carPark}}).is(201).id()
	never := w.acme.post("/schedules", obj{"zoneId": brussels, "name": "Holidays", "periods": []obj{{"days": []string{"holiday"}, "from": "09:00", "to": "17:00"}}}).is(201).id()
	for _, r := range []obj{
		right("GRANTED"), right("BLOCKED"), right("DENIED", obj{"granted": false}), right("PARKING", obj{"doorGroupId": group}),
		right("SCHEDULED", obj{"scheduleId": never}), right("SUSPENDED", obj{"userId": acmeStaff}),
	} {
		w.acme.with("Idempotency-Key", uuid.NewString()).provision(r).is(201)
	}
	w.acme.delete("/access-rights/" + w.acme.provision(right("REVOKED")).is(201).id()).is(204)
	w.acme.post("/blocked-credentials", obj{"tenantId": acme, "credential": obj{"type": "badge", "value": "BLOCKED"}}).is(201)
	w.acme.put("/users/"+acmeStaff+"/suspension", nil).is(200)
	w.acme.put("/zones/"+lisbon+"/lockdown", nil).is(200)
	hook := w.subscribe(w.acme, "activity")
	w.acme.post("/devices/"+edge1+"/documentation?title=Wiring&filename=a.txt", "red to red").is(201)
	w.admin.post("/firmware?version=2.0.0", "image").is(201)
	w.newMember(t, obj{"zoneIds": []string{brussels}})
	w.finished(w.acme.post("/doors/"+entrance+"/actions/open", nil))
	hook.next("activity")
	w.acme.patch(hook.path, obj{"enabled": false}).is(200) // Its receiver ends with this test.
	w.synced(edge1)
	w.synced(edge2)
	w.cut(edge1)
	w.present(entranceReader, "qrCode", "in the outbox")
	w.stop()

	must(t, errors.Join(os.RemoveAll(filepath.Dir(storedServer)), os.MkdirAll(filepath.Dir(storedServer), 0o755)))
	must(t, server.Backup(t.Context(), w.settings, storedServer, noLog, io.Discard))
	file := orPanic(os.Create(storedCabinets))
	disks := zip.NewWriter(file)
	must(t, errors.Join(disks.AddFS(os.DirFS(filepath.Join(w.settings.Data, server.SimulatedFolder))), disks.Close(), file.Close()))
}

func TestWhatTheFirstReleaseStoredStillWorks(t *testing.T) {
	w := newWorld(t, allowLoopback, func(s *server.Settings) { s.ActivityRetentionDays, s.RecordRetentionDays = 36500, 36500 })
	if *writeFixtures {
		w.storeRelease()
	}
	w.stop()
	w.restore(storedServer)
	disks, cabinets := orPanic(zip.OpenReader(storedCabinets)), filepath.Join(w.settings.Data, server.SimulatedFolder)
	defer disks.Close()
	must(t, os.CopyFS(cabinets, disks))
	for _, id := range []string{edge1, edge2, edge3} {
		disk := orPanic(store.Open(filepath.Join(cabinets, id)))
		whole, err := disk.Zone.Verify()
		if !whole || disk.Zone.State().Records == 0 {
			t.Errorf("the zone state of %s is %v", id, disk.Zone.State())
		}
		must(t, errors.Join(err, disk.Zone.Discarded(), disk.Close()))
	}

	w.start()
	w.operator = w.signIn(demo.OperatorEmail, demo.OperatorPassword)
	w.synced(edge1)
	w.await("the outbox is empty", func() bool { return w.acme.get("/activity-logs").at("items.0.credential.value") == "in the outbox" })
	w.acme.get("/activity-logs").has("items.1.kind", "remote_open", "items.2", nil)
	w.acme.get("/devices/"+edge1+"/enrolments").has("items.0.revokedAt", nil, "items.1", nil)
	w.expect(map[string]string{
		"GRANTED": "granted", "BLOCKED": "credential_blocked", "DENIED": "explicit_denial", "PARKING": "wrong_door",
		"SCHEDULED": "outside_schedule", "SUSPENDED": "user_suspended", "REVOKED": "unknown_credential",
	})
	if reason := w.present(lisbonReader, "badge", "STAFF-0002"); reason != "lockdown" {
		t.Errorf("the zone that was locked down answers %s", reason)
	}
	if content := w.acme.get(w.acme.get("/devices/" + edge1 + "/documentation").text("items.0.url")).is(200).body; string(content) != "red to red" {
		t.Errorf("the document is now %q", content)
	}
	w.acme.provision(booking("new", "badge", "NEW")).is(201)
	w.answers("NEW", "granted")
}
