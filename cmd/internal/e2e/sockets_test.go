package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"wardn/cmd/internal/demo"
	"wardn/transport/wire"
)

func TestASocketShowsOnlyItsTenant(t *testing.T) {
	w := newWorld(t)
	acmeLive := w.stranger.watch("/ws/activity?apiKey=" + demo.AcmeKey)
	everything := w.stranger.watch("/ws/activity?token=" + strings.TrimPrefix(w.operator.headers[1], "Bearer "))

	w.present(seattleReader, "badge", "STAFF-0003")
	everything.next("activity").has("data.zoneId", seattle)
	w.cut(edge3)
	for message := everything.next("fleet"); message.at("data.id") != edge3 || message.at("data.online") != false; {
		message = everything.next("fleet")
	}
	w.present(entranceReader, "badge", "STAFF-0001")
	for {
		message, err := acmeLive.read()
		if err != nil {
			t.Fatal(err)
		}
		if message.has("data.tenantId", acme); message.at("type") == "activity" {
			break
		}
	}

	w.stranger.get("/ws/activity").fails(401, "unauthenticated")
	w.acme.get("/ws/activity").fails(400, "not_a_websocket")
	w.acme.get("/ws/debug?device=edge-01").fails(403, "forbidden")
	w.operator.get("/ws/debug?device=edge-99").fails(404, "not_found")
	if strings.Contains(w.log.String(), demo.AcmeKey) {
		t.Error("the log holds a key from a socket's query")
	}
}

func TestASocketClosesWithItsCredential(t *testing.T) {
	w := newWorld(t)
	keys := "/tenants/" + acme + "/api-keys"
	parent := w.operator.post(keys, obj{"name": "parent"}).is(201)
	child := w.withKey(parent.text("plainKey")).post(keys, obj{"name": "child"}).is(201)
	brief := w.operator.post(keys, obj{"name": "brief", "expiresAt": time.Now().Add(time.Hour)}).is(201)
	account := w.admin.post("/accounts", obj{"email": "member@acme.example", "password": "a long enough password"}).is(201).id()
	w.admin.put("/accounts/"+account+"/tenants/"+acme, nil).is(200)

	ofChild, ofBrief := w.withKey(child.text("plainKey")).watch("/ws/activity"), w.withKey(brief.text("plainKey")).watch("/ws/activity")
	ofMember, ofOperator := w.signIn("member@acme.example", "a long enough password").watch("/ws/activity"), w.operator.watch("/ws/activity")
	survivor := w.acme.watch("/ws/activity")

	w.operator.delete(keys + "/" + parent.id()).is(204)
	ofChild.closes(4401)
	w.admin.delete("/accounts/" + account + "/tenants/" + acme).is(204)
	ofMember.closes(4403)
	w.exec("UPDATE api_keys SET expires_at = now() WHERE id = $1", brief.id())
	ofBrief.closes(4401)

	w.present(entranceReader, "badge", "STAFF-0001")
	survivor.next("activity")
	w.operator.post("/auth/logout", nil).is(204)
	ofOperator.closes(4401)
	w.stop()
	survivor.closes(1001)
}

func TestAReaderThatStopsReadingSlowsNoOne(t *testing.T) {
	w := newWorld(t)
	b := w.newBoard(lisbon)
	stalled := w.acme.watch("/ws/activity")
	// Control characters take six bytes each in JSON, so a few events fill a queue.
	batch := slices.Repeat([][]byte{b.event(func(e *wire.Event) { e.CredentialValue = strings.Repeat("\x01", 1024) })}, 200)
	var mark uint64
	for w.metric(`wardn_refused_total{what="subscriber"}`) == 0 {
		if mark > 50_000 {
			t.Fatal("the reader was never given up on")
		}
		b.store(mark+1, mark+200, batch...)
		mark += 200
	}
	attentive := w.northwind.watch("/ws/activity")
	w.present(seattleReader, "badge", "STAFF-0003")
	attentive.next("activity")
	for {
		if _, _, err := stalled.conn.NextReader(); err != nil {
			if !strings.Contains(err.Error(), "4408") {
				t.Fatalf("the stalled socket ended with %v", err)
			}
			return
		}
	}
}
