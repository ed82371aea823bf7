package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"wardn/access"
	"wardn/transport/wire"
)

func TestAnEventIsStoredOnceHoweverItIsSent(t *testing.T) {
	w := newWorld(t)
	b := w.newBoard(lisbon)
	e := b.event()
	b.store(1, 2, e, e)
	b.store(1, 2, e, e)    // The acknowledgement was lost.
	b.store(2, 4, e, e, e) // It overlaps.
	if ack := b.store(7, 4, e); !ack.Gap {
		t.Error("a batch after a gap was not answered with one")
	}
	b.store(5, 7, e, e, e)

	// A restart forgets nothing: the mark is in the database.
	w.stop()
	w.start()
	b.identity.BrokerURL = w.demo.BrokerURL
	b.connect()
	b.store(6, 8, e, e, e)

	events := w.acme.get("/activity-logs/feed").is(200).list("items")
	if len(events) != 8 {
		t.Fatalf("%d events are stored, of 8", len(events))
	}
	for i, event := range events {
		event.has("id", wire.EventID(b.boot, uint64(i+1)))
	}
	w.stranger.get("/health/ready").has("activityRows", 8)
}

func TestAnEventIsAcknowledgedOnlyAfterItsCommit(t *testing.T) {
	w := newWorld(t)
	b := w.newBoard(lisbon)
	held := b.catchUp()
	w.exec(`CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no commit today'; END $$;
		CREATE CONSTRAINT TRIGGER refuse AFTER INSERT ON stream_marks INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION refuse()`)
	b.sendEvents(1, b.event())
	w.await("the commit fails", func() bool { return strings.Contains(w.log.String(), "no commit today") })
	if slices.ContainsFunc(b.barrier(held), func(down *wire.Down) bool { return down.GetEventAck() != nil }) {
		t.Fatal("an event was acknowledged although its commit failed")
	}
	w.acme.get("/activity-logs").has("items", []any{})

	w.exec("DROP TRIGGER refuse ON stream_marks")
	b.store(1, 1, b.event())
	w.acme.get("/activity-logs").has("items.0.credential.value", "0A1B02C3", "items.1", nil)
}

func TestAMalformedEventBlocksNoStreamAndHarmsNoOne(t *testing.T) {
	w := newWorld(t)
	b := w.newBoard(lisbon)
	foreign, someone := parseID(seattleDoor), parseID(visitor)
	b.sendBytes([]byte("\xff\xff not protobuf"))
	b.store(1, 9,
		[]byte{0xff, 0xff, 0xff},
		b.event(func(e *wire.Event) { e.Kind = "teleport" }),
		b.event(func(e *wire.Event) { e.Reason = "because\x00" }),
		b.event(func(e *wire.Event) { e.OccurredAt = 1<<63 - 1 }),
		b.event(func(e *wire.Event) { e.Door = foreign[:] }),
		b.event(func(e *wire.Event) { e.CredentialValue = "A\x00B\xff" }),
		b.event(func(e *wire.Event) { e.CredentialType, e.CredentialValue = "PIN", "4821" }),
		b.event(func(e *wire.Event) { e.Reason, e.Right, e.User = "granted", someone[:], someone[:] }),
		b.event(func(e *wire.Event) { e.OccurredAt, e.ClockTrusted = 0, false }))

	w.acme.get("/activity-logs/feed").has(
		"items.0.credential.value", "AB", "items.1.credential", obj{"type": "PIN", "value": nil}, "items.2.credential.value", nil,
		"items.3.occurredAt", time.Unix(0, 0).UTC(), "items.3.clockTrusted", false, "items.3.zoneId", lisbon, "items.4", nil)
	w.northwind.get("/activity-logs").has("items", []any{})
	w.await("the journal has the five events and the message", func() bool {
		return len(w.acme.all("/devices/"+b.cabinet+"/journal")) == 6
	})
	if reason := w.present(lisbonReader, "badge", "STAFF-0002"); reason != "granted" {
		t.Errorf("the other cabinet of the zone says %s", reason)
	}
}

func TestTheFeedHasNoGapWhileManyCabinetsWrite(t *testing.T) {
	w := newWorld(t)
	const each = 300
	boards := []*board{w.newBoard(brussels), w.newBoard(lisbon), w.newBoard(seattle)}
	live := w.acme.watch("/ws/activity")
	lisbonOnly := w.withKey(w.acme.post("/tenants/"+acme+"/api-keys", obj{"name": "site", "zoneIds": []string{lisbon}}).is(201).text("plainKey"))
	siteLive := lisbonOnly.watch("/ws/activity")

	var fed []string
	cursor := ""
	follow := func() int {
		page := w.acme.get("/activity-logs/feed?limit=70&cursor=" + cursor).is(200)
		for _, item := range page.list("items") {
			fed = append(fed, item.id())
		}
		cursor = page.text("cursor")
		return len(page.list("items"))
	}
	for first := uint64(1); first <= each; first += 150 {
		for _, b := range boards {
			// Their instants run backwards, as those of a cabinet that was offline do.
			b.sendEvents(first, slices.Repeat([][]byte{b.event(func(e *wire.Event) { e.OccurredAt -= int64(first) * 1e9 })}, 150)...)
			follow()
		}
	}
	w.await("the feed is read", func() bool { return follow() == 0 && len(fed) >= 2*each })

	for i, id := range fed {
		if got := live.next("activity").text("data.id"); got != id {
			t.Fatalf("event %d is %s on the socket and %s in the feed", i, got, id)
		}
	}
	if distinct := len(slices.Compact(slices.Sorted(slices.Values(fed)))); distinct != 2*each || len(fed) != 2*each {
		t.Errorf("the feed gave %d events, %d distinct, of %d", len(fed), distinct, 2*each)
	}
	for n := range uint64(each) {
		siteLive.next("activity").has("data.id", wire.EventID(boards[1].boot, n+1))
	}
	lisbonOnly.get("/activity-logs/feed?limit=500").has("items.299.zoneId", lisbon, "items.300", nil)
}

func TestRetentionDropsWholeMonths(t *testing.T) {
	w := newWorld(t)
	b := w.newBoard(lisbon)
	start := w.acme.get("/activity-logs/feed").text("cursor")
	b.store(1, 2, b.event(), b.event())
	afterOld := w.acme.get("/activity-logs/feed").text("cursor")
	// Two years pass for the first two events.
	w.exec(`SELECT add_activity_partition(now() - interval '2 years');
		UPDATE activity SET received_at = received_at - interval '2 years'; UPDATE feed_spans SET received_at = received_at - interval '2 years'`)
	b.store(3, 3, b.event(func(e *wire.Event) { e.OccurredAt = 0 }))

	ended := w.acme.provision(booking("old", "badge", "OLD", obj{"validFrom": today.AddDate(0, 0, -20), "validTo": today.AddDate(0, 0, -1)})).is(201).id()
	w.exec("UPDATE rights SET created_at = valid_from, valid_to = valid_to - interval '9 days' WHERE id = $1", ended)
	w.synced(edge1)
	if reason := w.present(entranceReader, "badge", "OLD"); reason != "expired" {
		t.Fatalf("an ended right is %s", reason)
	}
	w.await("the refusal is stored", func() bool {
		return w.stranger.get("/health/ready").at("status") == "ok" && len(w.acme.all("/activity-logs")) >= 2
	})

	// The timer's first run may have taken some of it already.
	w.operator.post("/maintenance/retention", nil).is(200)
	w.operator.post("/maintenance/retention", nil).is(200).has("partitionsDropped", 0, "activityRows", 0, "rightsWithdrawn", 0)
	if old := w.count("SELECT count(*) FROM pg_tables WHERE tablename = 'activity_' || to_char(now() - interval '2 years', 'YYYY_MM')"); old != 0 {
		t.Error("the old partition is still there")
	}
	w.acme.get("/activity-logs/feed?cursor="+start).fails(410, "cursor_expired")
	// What arrived lately stays, whatever the cabinet's clock said.
	w.acme.get("/activity-logs/feed?cursor="+afterOld).is(200).has("items.0.id", wire.EventID(b.boot, 3))
	w.await("the count is right", func() bool { return w.stranger.get("/health/ready").at("activityRows") == 2.0 })
	w.synced(edge1)
	if reason := w.present(entranceReader, "badge", "OLD"); reason != string(access.ReasonUnknownCredential) {
		t.Errorf("a right that ended long ago is still at the door: %s", reason)
	}
	w.acme.get("/access-rights/"+ended).is(200).has("status", "active")
}

func TestATenantOfManyZonesFindsItsActivityWhateverItsShare(t *testing.T) {
	w := newWorld(t)
	var want []string
	for i := range 5 {
		b := w.newBoard(w.acme.post("/zones", obj{"tenantId": acme, "name": "Site"}).is(201).id())
		at := func(hour int) []byte {
			return b.event(func(e *wire.Event) { e.OccurredAt = today.Add(time.Duration(hour) * time.Hour).UnixMicro() })
		}
		b.store(1, 2, at(-10-i), at(10+i))
		want = slices.Concat([]string{wire.EventID(b.boot, 2).String()}, want, []string{wire.EventID(b.boot, 1).String()})
	}
	// Between its newer and its older events lie many of another tenant's.
	busy := w.newBoard(seattle)
	busy.store(1, 200, slices.Repeat([][]byte{busy.event()}, 200)...)

	var got []string
	for _, event := range w.acme.all("/activity-logs?limit=2") {
		got = append(got, event.id())
	}
	if !slices.Equal(got, want) {
		t.Errorf("the pages hold %v, and should hold %v", got, want)
	}
}
