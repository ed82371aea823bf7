package e2e

import (
	"strings"
	"testing"

	"wardn/transport/wire"
)

func (w *world) awaitRollout(id string, pairs ...any) {
	w.t.Helper()
	w.await("the rollout gets there", func() bool {
		rollout := w.admin.get("/rollouts/" + id).is(200)
		for i := 0; i < len(pairs); i += 2 {
			if rollout.at(pairs[i].(string)) != pairs[i+1] {
				return false
			}
		}
		return true
	})
}

func TestARolloutGoesInStagesAndSurvivesARestart(t *testing.T) {
	w := newWorld(t)
	w.admin.post("/firmware?version=1.1.0", "a new image").is(201)
	w.operator.post("/rollouts", obj{"version": "1.1.0"}).fails(403, "forbidden")
	w.admin.post("/rollouts", obj{"version": "1.1.0", "stages": []int{50, 10}}).fails(400, "validation_failed")
	w.admin.post("/rollouts", obj{"version": "1.1.0", "fromVersion": "0.0.1"}).fails(409, "no_devices")

	w.cut(edge3)
	id := w.admin.post("/rollouts", obj{"version": "1.1.0", "stages": []int{10, 100}}).is(201).has("progress.total", 3).id()
	w.admin.post("/rollouts", obj{"version": "1.1.0", "zoneId": seattle}).fails(409, "in_another_rollout")
	w.awaitRollout(id, "progress.succeeded", 2.0, "progress.waiting", 1.0, "status", "running", "stage", 2.0)
	if overlaps := w.count("SELECT count(*) FROM operations a, operations b WHERE a.id < b.id AND a.finished_at > b.created_at"); overlaps != 0 {
		t.Error("the second stage did not wait for the first")
	}
	w.admin.get("/rollouts/"+id+"/devices?status=waiting").has("items.0.controllerId", edge3, "items.1", nil)

	// The cabinet that was away comes back with the server, and waits for the pause to end.
	w.admin.post("/rollouts/"+id+"/pause", nil).is(200).has("status", "paused")
	w.stop()
	w.start()
	const attempts = "SELECT coalesce((metadata->>'snoozes')::int, 0) FROM river_job WHERE kind = 'drive_rollout'"
	before := w.count(attempts)
	w.await("the job has looked again", func() bool { return w.count(attempts) > before })
	w.admin.get("/rollouts").has("items.0.progress.waiting", 1)
	w.admin.post("/rollouts/"+id+"/resume", nil).is(200)
	w.awaitRollout(id, "status", "completed", "progress.succeeded", 3.0)
	w.admin.get("/devices/fleet?firmware=1.1.0").has("total", 3)
	w.admin.post("/rollouts/"+id+"/cancel", nil).fails(409, "rollout_ended")
}

func TestARolloutHaltsWhenUpdatesFail(t *testing.T) {
	w := newWorld(t)
	w.admin.post("/firmware?version=2.0.0&signature="+strings.Repeat("A", 86), "a bad image").is(201).has("publisherSigned", true)
	boards := map[any]*board{}
	var ids []string
	for range 3 {
		b := w.newBoard(lisbon)
		b.catchUp()
		boards[b.cabinet], ids = b, append(ids, b.cabinet)
	}
	id := w.admin.post("/rollouts", obj{"version": "2.0.0", "controllerIds": ids, "concurrency": 1}).is(201).id()
	rollBack := func(failed float64) {
		t.Helper()
		w.awaitRollout(id, "progress.updating", 1.0)
		b := boards[w.admin.get("/rollouts/"+id+"/devices?status=updating").at("items.0.controllerId")]
		command := next(b, (*wire.Down).GetCommand)
		if update := command.GetUpdate(); len(update.Signature) == 0 || len(update.PublisherSignature) != 64 {
			t.Errorf("the update is not signed: %v", update)
		}
		b.send(&wire.Up{Body: &wire.Up_Result{Result: &wire.CommandResult{Id: command.Id, Refusal: wire.RefusedRolledBack}}})
		w.awaitRollout(id, "status", "halted", "progress.failed", failed, "progress.waiting", 3-failed)
	}
	rollBack(1)
	w.admin.get("/rollouts/"+id+"/devices?status=failed").has("items.0.reason", "rolled_back")
	w.admin.post("/rollouts/"+id+"/resume", nil).is(200)
	rollBack(2)
	w.admin.post("/rollouts/"+id+"/cancel", nil).is(200).has("status", "cancelled", "progress.skipped", 1)
	if sent := w.count("SELECT count(*) FROM operations"); sent != 2 {
		t.Errorf("%d updates were sent", sent)
	}
}

func TestWiringIsCheckedAndKeepsItsSecrets(t *testing.T) {
	w := newWorld(t)
	const key = "00112233445566778899aabbccddeeff"
	path := "/devices/" + edge1 + "/wiring"
	reader := func(id string, address int) obj {
		return obj{"readerId": id, "driver": "osdp", "port": "/dev/ttyUSB0", "address": address, "format": "wiegand26", "secureChannelKey": key}
	}
	w.acme.get(path).is(200)
	w.acme.put(path, obj{"readers": []obj{reader(entranceReader, 1), reader(carParkReader, 1)}}).fails(400, "validation_failed")
	w.acme.put(path, obj{"readers": []obj{reader(seattleReader, 1)}}).fails(404, "not_found")
	stored := w.acme.with("Idempotency-Key", demoID(1, 1)).put(path, obj{"readers": []obj{reader(entranceReader, 1), reader(carParkReader, 2)}}).is(200)
	stored.has("readers.1.address", 2, "readers.1.secureChannelKey", nil)

	// What was read can be put back, which changes nothing.
	revision := w.acme.get("/devices/" + edge1).at("zoneRevision")
	w.acme.put(path, w.acme.get(path).value).is(200)
	w.acme.get("/devices/"+edge1).has("zoneRevision", revision)
	if tables := w.tablesHolding(key); len(tables) != 1 || tables[0] != "zone_records" {
		t.Errorf("the key is in %v", tables)
	}
	w.acme.delete("/doors/" + carPark).is(204)
	w.acme.get(path).has("readers.0.readerId", entranceReader, "readers.1", nil)
	w.synced(edge1)
}
