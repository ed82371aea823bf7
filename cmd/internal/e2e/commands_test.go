package e2e

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"testing"

	"wardn/transport/wire"
)

func TestEveryActionIsCarriedOut(t *testing.T) {
	w := newWorld(t)
	act := func(action string, body any) {
		t.Helper()
		id := w.finished(w.admin.post("/devices/"+edge1+"/actions/"+action, body)).has("status", "succeeded", "action", action).id()
		w.acme.get("/devices/" + edge1 + "/journal").is(200)
		if n := w.count("SELECT count(*) FROM journal WHERE operation_id = $1", id); n == 0 {
			t.Errorf("%s left nothing in the journal", action)
		}
	}
	reports := func(field string, want any) {
		t.Helper()
		w.await("a heartbeat proves "+field, func() bool { return w.acme.get("/devices/"+edge1+"/telemetry").at(field) == want })
	}
	telemetry := w.acme.get("/devices/"+edge1+"/telemetry").is(200).has("firmwareVersion", "1.0.0", "doors.2.lock", "secured", "identificationDevices.2.responding", true)
	if telemetry.at("diskFreeBytes").(float64) <= 0 || telemetry.at("memoryBytes").(float64) <= 0 {
		t.Errorf("the telemetry is not real: %v", telemetry)
	}

	act("log-level", obj{"level": "debug"})
	reports("logLevel", "debug")

	console := w.operator.watch("/ws/debug?device=edge-01")
	act("debug", obj{"enabled": true, "durationSeconds": 1 << 30})
	reports("debugEnabled", true)
	w.present(entranceReader, "pin", "987654")
	if line := console.next("debug").has("data.controllerId", edge1); strings.Contains(line.String(), "987654") {
		t.Errorf("the console shows a PIN: %v", line)
	}
	act("debug", obj{"enabled": true, "durationSeconds": 1})
	reports("debugEnabled", false)

	snapshots := w.metric("wardn_snapshots_total")
	act("full-resync", nil)
	w.await("a snapshot is sent", func() bool { return w.metric("wardn_snapshots_total") == snapshots+1 })

	for _, action := range []string{"restart", "reboot"} {
		streams := w.count("SELECT count(*) FROM stream_marks")
		act(action, nil)
		reports("clockTrusted", true)
		w.present(entranceReader, "badge", "STAFF-0001")
		w.await("the new start opens a new stream", func() bool { return w.count("SELECT count(*) FROM stream_marks") > streams })
	}

	image := strings.Repeat("firmware", 50_000)
	digest := sha256.Sum256([]byte(image))
	w.admin.post("/firmware?version=1.1.0", image).is(201).has("sha256", hex.EncodeToString(digest[:]), "sizeBytes", len(image))
	w.admin.post("/devices/"+edge1+"/actions/ota", obj{"version": "9.9.9"}).fails(404, "not_found")
	act("ota", obj{"version": "1.1.0"})
	w.acme.get("/devices/fleet?firmware=1.1.0").has("items.0.id", edge1, "total", 1)
}

func TestACommandIsNeverQueued(t *testing.T) {
	w := newWorld(t)
	w.acme.patch("/doors/"+carPark, obj{"mode": "locked"}).is(200)
	w.acme.post("/doors/"+carPark+"/actions/open", nil).fails(409, "door_locked")

	w.cut(edge1)
	if refusal := w.acme.post("/doors/"+entrance+"/actions/open", nil).fails(503, "cabinet_offline"); refusal.header.Get("Retry-After") == "" {
		t.Error("a 503 has no Retry-After")
	}
	w.reconnect(edge1)
	w.acme.get("/operations").has("items", []any{})
	if releases := w.cabinet(edge1).Releases(parseID(entrance)); releases != 0 {
		t.Errorf("the door was released %d times", releases)
	}

	// A command is repeated on its own connection, and on no later one.
	b := w.newBoard(lisbon)
	held := b.catchUp()
	opening := w.acme.post("/doors/"+b.door+"/actions/open", nil)
	first, repeat := next(b, (*wire.Down).GetCommand), next(b, (*wire.Down).GetCommand)
	if wire.ID(first.Id).String() != opening.text("operationId") || wire.ID(first.Boot) != b.boot || repeat.Deadline != first.Deadline {
		t.Errorf("the command is %v, and then %v", first, repeat)
	}
	b.conn.Close()
	b.connect()
	b.barrier(held)
	w.finished(opening).has("status", "failed", "reason", "unconfirmed")
	for _, down := range b.barrier(held) {
		if down.GetCommand() != nil {
			t.Error("the command was sent again after a reconnect")
		}
	}

	// A refusal is passed on, and no cabinet settles another's operation.
	other := w.newBoard(seattle)
	restart := w.acme.post("/devices/"+b.cabinet+"/actions/restart", nil)
	id := next(b, (*wire.Down).GetCommand).Id
	other.report(held, func(s *wire.Status) { s.StartedBy = id })
	b.send(&wire.Up{Body: &wire.Up_Result{Result: &wire.CommandResult{Id: id, Refusal: "busy", Detail: "Not now."}}})
	w.finished(restart).has("status", "failed", "reason", "busy", "detail", "Not now.")
}
