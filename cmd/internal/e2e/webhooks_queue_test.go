package e2e

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"wardn/cmd/internal/demo"
	"wardn/persistence/pgtest"
)

func TestWebhooksAreRetriedReplayedAndForgotten(t *testing.T) {
	w := newWorld(t, allowLoopback)
	r := w.subscribe(w.acme, "activity")
	r.status.Store(http.StatusServiceUnavailable)
	w.present(entranceReader, "badge", "B")
	first := r.next("activity")
	id := w.deliveryOf(r, first)
	w.logged(r, id, "pending").has("failure", "rejected", "responseStatus", 503)
	if again := r.next("activity").has("data", first.at("data")); messageID(again) != messageID(first) || again.header.Get("Webhook-Timestamp") <= first.header.Get("Webhook-Timestamp") {
		t.Errorf("the first attempt has the headers %v, and the next %v", first.header, again.header)
	}

	// The days pass, up to the last attempt.
	w.await("the attempts run out", func() bool {
		w.exec("UPDATE webhook_messages SET attempts = 11, due_at = '2000-01-01' WHERE status = 'pending'")
		w.exec("UPDATE webhook_turns SET paused_until = now()")
		return w.acme.get(r.path+"/deliveries?status=failed").at("items.0.id") == id
	})
	for len(r.received) > 0 {
		<-r.received
	}
	r.status.Store(http.StatusOK)
	w.acme.post(r.path+"/replay", nil).is(200).has("replayed", 1)
	if replayed := r.next("activity"); messageID(replayed) != messageID(first) {
		t.Errorf("the replay has the id %s", messageID(replayed))
	}
	w.logged(r, id, "succeeded").has("failure", nil, "attempts", 1)

	// What is no longer there to read is not sent.
	w.exec("DELETE FROM activity")
	w.acme.post(r.path+"/deliveries/"+id+"/replay", nil).is(200)
	w.logged(r, id, "skipped")
	w.quiet(r)

	w.exec("UPDATE webhook_messages SET id = '01000000-0000-7000-8000-000000000000' WHERE id = $1", id)
	w.acme.get(r.path+"/deliveries?limit=1").has("items.0.type", "ping", "items.1", nil).text("nextCursor")
	w.operator.post("/maintenance/retention", nil).is(200)
	w.acme.get(r.path+"/deliveries").has("items.0.type", "ping", "items.1", nil)

	r.status.Store(http.StatusGone)
	w.acme.post(r.path+"/deliveries", nil).is(201)
	w.await("the webhook stops", func() bool { return w.acme.get(r.path).at("state") == "gone" })
}

func TestWebhooksThatAreDeadDelayNoOtherAndLoseNothing(t *testing.T) {
	w := newWorld(t, allowLoopback)
	b := w.newBoard(brussels)
	b.catchUp()
	// One never answers, and one refuses each message as fast as it comes.
	silent, refusing, healthy := w.subscribe(w.acme, "activity"), w.subscribe(w.acme, "activity"), w.subscribe(w.acme, "activity")
	silent.status.Store(hang)
	refusing.status.Store(http.StatusBadRequest)
	unanswered := w.acme.post(silent.path+"/deliveries", nil).is(201).id()
	silent.next("ping")
	w.quiet(healthy)
	w.acme.get(silent.path+"/deliveries/"+unanswered).has("status", "pending", "attempts", 0)

	const batch, total = 250, 1500
	for first := uint64(1); first < total; first += batch {
		b.store(first, first+batch-1, slices.Repeat([][]byte{b.event()}, batch)...)
	}
	hearAll := func(r *receiver) {
		t.Helper()
		heard := map[string]string{}
		for len(heard) < total {
			if message := r.next("activity"); message.status == http.StatusNoContent {
				if earlier, twice := heard[message.text("data.id")]; twice && earlier != messageID(message) {
					t.Fatalf("%v was queued twice", message)
				}
				heard[message.text("data.id")] = messageID(message)
			}
		}
	}
	hearAll(healthy)
	w.quiet(healthy)

	queued := func() int {
		return w.count("SELECT count(*) FROM webhook_messages WHERE webhook_id = $1", lastSegment(refusing.path))
	}
	w.await("the queue is full", func() bool { return queued() >= 1000 })
	w.logged(refusing, w.acme.post(refusing.path+"/deliveries", nil).is(201).id(), "pending")
	w.exec("DELETE FROM webhook_messages WHERE type = 'ping'")
	if n := queued(); n > 1256 {
		t.Errorf("%d messages wait for a receiver that takes none", n)
	}
	for len(refusing.received) > 0 {
		<-refusing.received
	}
	refusing.status.Store(http.StatusNoContent)
	w.exec("LOCK webhook_messages; UPDATE webhook_messages SET due_at = now() WHERE status = 'pending'")
	hearAll(refusing)
}

func TestWebhooksKeepNothingOfAnErasedUserOrADeletedTenant(t *testing.T) {
	w := newWorld(t, allowLoopback)
	r := w.subscribe(w.operator, "activity")
	w.present(seattleReader, "badge", "ZZYZX")
	id := w.deliveryOf(r, r.next("activity").has("data.credential.value", "ZZYZX"))
	w.logged(r, id, "succeeded")
	w.northwind.provision(booking("stay", "badge", "ZZYZX", obj{"zoneId": seattle, "userId": seattleStaff})).is(201)
	w.northwind.delete("/users/" + seattleStaff + "/personal-data").is(204)
	if tables := w.tablesHolding("ZZYZX"); tables != nil {
		t.Errorf("the badge is still in %v", tables)
	}
	w.operator.post(r.path+"/deliveries/"+id+"/replay", nil).is(200)
	r.next("activity").has("data.credential.value", nil)

	w.subscribe(w.northwind, "delivery.confirmed")
	w.subscribe(w.operator, "delivery.confirmed")
	w.admin.delete("/tenants/" + northwind + "?confirm=Northwind").is(204)
	w.await("its rows are purged", func() bool {
		return !slices.ContainsFunc(append(w.tablesHolding(northwind), w.tablesHolding(seattle)...), func(table string) bool { return strings.HasPrefix(table, "webhook") })
	})
}

func TestWebhooksSurviveKill9(t *testing.T) {
	t.Parallel()
	ownerURL, _ := pgtest.Database(t)
	w := &world{t: t, sql: orPanic(pgxpool.New(context.Background(), ownerURL))}
	t.Cleanup(w.sql.Close)
	binary := build(t)
	args := []string{
		"demo", "--traffic=false", "--data", t.TempDir(), "--database-url", ownerURL,
		"--listen", "127.0.0.1:0", "--mqtt-listen", "127.0.0.1:0", "--webhook-allowed-networks", "127.0.0.1",
	}
	first := mustLaunch(t, binary, args...)
	key := first.as(t, "X-API-Key", demo.AcmeKey)
	r := w.subscribe(key, "delivery.confirmed")
	r.status.Store(hang)
	key.provision(booking("0", "badge", "0")).is(201)
	inFlight := r.next("delivery.confirmed")
	key.provision(booking("1", "badge", "1")).is(201)
	_ = first.stop(syscall.SIGKILL)

	// The leases of the dead process run out.
	w.exec("UPDATE webhook_turns SET leased_until = now()")
	w.exec("DELETE FROM river_leader")
	r.status.Store(http.StatusOK)
	mustLaunch(t, binary, args...)
	heard := map[string]string{}
	for len(heard) < 2 {
		message := r.next("delivery.confirmed")
		heard[message.text("data.externalId")] = messageID(message)
	}
	if heard["0"] != messageID(inFlight) {
		t.Errorf("the message that was in flight as %s came again as %s", messageID(inFlight), heard["0"])
	}
}
