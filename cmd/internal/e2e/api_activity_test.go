package e2e

import (
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"wardn/cmd/internal/demo"
)

func (r *reply) instant(path string) time.Time {
	return orPanic(time.Parse(time.RFC3339, r.text(path)))
}

func TestAPIActivity(t *testing.T) {
	w := newWorld(t)
	stored := 0
	// arrive waits for some more events to be stored.
	arrive := func(w *world, events int) {
		stored += events
		w.await("the events are stored", func() bool { return len(w.operator.all("/activity-logs")) == stored })
	}
	right := w.acme.provision(freshBooking(carrying("card", "known", "pin", "73519"))).is(201).id()
	w.acme.provision(booking("barred", "card", "barred", obj{"granted": false})).is(201)
	w.synced(edge1)
	for _, reader := range []string{entranceReader, carParkReader, lisbonReader, seattleReader} {
		for _, shown := range [][2]string{{"card", "known"}, {"card", "barred"}, {"badge", "STAFF-0002"}, {"pin", "86420"}} {
			w.present(reader, shown[0], shown[1])
		}
	}
	w.acme.post("/simulator/doors/"+carPark+"/exit-button", nil).is(204)
	w.acme.put("/simulator/doors/"+demoID(demo.Door, 3)+"/contact", obj{"open": true}).is(204)
	arrive(w, 18)
	w.acme.put("/simulator/doors/"+demoID(demo.Door, 3)+"/contact", obj{"open": false}).is(204)

	w.part("rows", func(t *testing.T, w *world) {
		w.acme.get("/activity-logs?doorId="+entrance).is(200).has(
			"items.3.kind", "access", "items.3.level", "info", "items.3.granted", true, "items.3.reason", "granted", "items.3.userId", visitor, "items.3.accessRightId", right,
			"items.3.zoneId", brussels, "items.3.zoneTimezone", "Europe/Brussels", "items.3.controllerId", edge1,
			"items.2.reason", "explicit_denial", "items.2.granted", false, "items.2.level", "warning",
			"items.1.credential", obj{"type": "badge", "value": nil}, "items.1.knownToTenant", true, "items.0.credential", obj{"type": "pin", "value": nil})
		w.northwind.get("/activity-logs").has("items.3.zoneTimezone", "America/Los_Angeles", "items.4", nil)
		w.acme.get("/activity-logs?level=error").has("items.0.kind", "door_forced", "items.1", nil)
		if w.count("SELECT count(*) FROM activity WHERE credential_value = '86420'") > 0 || strings.Contains(w.log.String(), "=86420") {
			t.Error("an unknown PIN is kept")
		}
	})

	w.part("each filter and each pair", func(t *testing.T, w *world) {
		all := w.operator.all("/activity-logs")
		if !slices.IsSortedFunc(all, func(a, b *reply) int { return b.instant("occurredAt").Compare(a.instant("occurredAt")) }) {
			t.Errorf("the log is not newest first: %v", all)
		}
		type filter struct {
			name, value string
			keeps       func(*reply) bool
		}
		equal := func(name, value string) filter {
			return filter{name, value, func(r *reply) bool { return r.at(name) == value }}
		}
		from, to := all[14], all[5]
		filters := []filter{
			equal("tenantId", acme), equal("tenantId", northwind), equal("zoneId", brussels), equal("doorId", carPark), equal("doorId", demoID(demo.Door, 4)),
			equal("controllerId", edge1), equal("controllerId", edge2), equal("userId", visitor), equal("level", "info"), equal("level", "warning"), equal("level", "error"),
			{"deniedOnly", "true", func(r *reply) bool { return r.at("granted") == false }},
			{"deniedOnly", "false", func(*reply) bool { return true }},
			{"from", from.text("occurredAt"), func(r *reply) bool { return !r.instant("occurredAt").Before(from.instant("occurredAt")) }},
			{"to", to.text("occurredAt"), func(r *reply) bool { return r.instant("occurredAt").Before(to.instant("occurredAt")) }},
		}
		for i, a := range filters {
			for j, b := range filters[:i+1] {
				if a.name == b.name && i != j {
					continue
				}
				query := url.Values{"limit": {"4"}, a.name: {a.value}}
				query.Set(b.name, b.value)
				want := slices.DeleteFunc(slices.Clone(all), func(r *reply) bool { return !a.keeps(r) || !b.keeps(r) })
				w.operator.lists("/activity-logs?"+query.Encode(), idsIn(want)...)
			}
		}
	})

	w.part("rows that arrive between pages cause no skip and no repeat", func(t *testing.T, w *world) {
		want := idsIn(w.acme.all("/activity-logs"))
		var got []string
		for path := "/activity-logs?limit=3"; path != ""; {
			page := w.acme.get(path).is(200)
			got = append(got, idsIn(page.list("items"))...)
			w.present(entranceReader, "card", "known")
			arrive(w, 1)
			path, _ = page.at("links.next").(string)
		}
		if !slices.Equal(got, want) {
			t.Errorf("the walk saw %v, want %v", got, want)
		}
	})

	w.part("the feed has late events in order of arrival", func(t *testing.T, w *world) {
		cursor := ""
		follow := func() (items []*reply) {
			for {
				page := w.acme.get(strings.TrimSuffix("/activity-logs/feed?limit=4&cursor="+cursor, "&cursor=")).is(200)
				if cursor = page.text("cursor"); page.at("items.0") == nil {
					return items
				}
				items = append(items, page.list("items")...)
			}
		}
		if got, want := idsIn(follow()), idsIn(w.acme.all("/activity-logs")); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			t.Errorf("the feed has %v, and the log %v", got, want)
		}
		w.cut(edge2)
		w.present(lisbonReader, "card", "earlier")
		w.present(seattleReader, "card", "another tenant's")
		w.present(entranceReader, "card", "later")
		arrive(w, 2)
		w.reconnect(edge2)
		arrive(w, 1)
		if news := follow(); len(news) != 2 || news[0].at("credential.value") != "later" || news[1].at("credential.value") != "earlier" {
			t.Errorf("the feed went on with %v", news)
		}
		w.acme.get("/activity-logs").has("items.0.credential.value", "later", "items.1.credential.value", "earlier")

		w.acme.get("/activity-logs?cursor=" + cursor).blames("cursor")
		w.acme.get("/activity-logs/feed?cursor=" + w.acme.get("/activity-logs?limit=1").text("nextCursor")).blames("cursor")
	})
}

func TestAPIAuditTrail(t *testing.T) {
	w := newWorld(t)
	const hidden = "[redacted]"
	latest := func(w *world) *reply { return w.admin.get("/audit-logs?limit=1").is(200).list("items")[0] }

	w.part("a row says who did what to what, and from where", func(_ *testing.T, w *world) {
		zone := obj{"tenantId": acme, "name": "Annex", "description": "Behind the car park"}
		created := w.acme.post("/zones", zone).is(201)
		latest(w).has("actorType", "apiKey", "actorId", w.acme.get("/me").id(), "action", "POST /zones", "targetId", created.id(), "tenantId", acme,
			"payload", zone, "sourceAddress", "127.0.0.1", "status", 201, "traceId", created.header.Get("X-Trace-Id"))
		w.operator.delete("/zones/" + created.id()).is(204)
		latest(w).has("actorType", "account", "actorId", w.operator.get("/me").id(), "action", "DELETE /zones/{id}", "targetId", created.id(), "tenantId", acme)

		// A success that changed nothing is a success.
		right := freshBooking()
		id := w.acme.provision(right).is(201).id()
		w.acme.provision(right).is(200)
		latest(w).has("status", 200, "targetId", id)
	})

	w.part("secrets and personal data are redacted", func(t *testing.T, w *world) {
		user := w.acme.post("/users", obj{
			"tenantId": acme, "email": "private@acme.example", "fullName": "private name", "description": "private note", "externalSubjectId": "private subject",
		}).is(201).id()
		latest(w).has("payload", obj{"tenantId": acme, "email": hidden, "fullName": hidden, "description": hidden, "externalSubjectId": hidden})
		w.acme.patch("/users/"+user, obj{"description": "private again"}).is(200)
		right := w.acme.provision(booking("public", "pin", "9081726354", obj{"metadata": obj{"guest": "private guest"}})).is(201).id()
		latest(w).has("payload.credentials", []obj{{"type": "pin", "value": hidden}}, "payload.metadata", hidden, "payload.externalId", "public")
		w.acme.post("/access-rights/"+right+"/credentials", carrying("card", "private card")).is(201)
		w.present(entranceReader, "card", "private card")
		person, _ := w.newAccount(t, "member")
		latest(w).has("action", "POST /auth/login", "payload.password", hidden)
		person.post("/me/password", obj{"currentPassword": accountPassword, "newPassword": "a private password"}).is(204)
		latest(w).has("payload", obj{"currentPassword": hidden, "newPassword": hidden})
		token := w.acme.post("/devices", obj{"zoneId": brussels, "name": "new"}).is(201).id()
		token = w.acme.post("/devices/"+token+"/enrolment-tokens", nil).is(201).text("token")
		w.stranger.post("/enrolments", obj{"token": token, "csr": signingCSR()}).is(201)
		for _, secret := range []string{"private", accountPassword, token} {
			if n := w.count("SELECT count(*) FROM control_plane_audit_logs a WHERE strpos(a::text, $1) > 0", secret); n > 0 {
				t.Errorf("%d rows hold %q", n, secret)
			}
		}
	})

	w.part("it is newest first, filtered and confined", func(t *testing.T, w *world) {
		theirs := w.northwind.post("/users", obj{"tenantId": northwind}).is(201).id()
		w.northwind.get("/audit-logs").is(200).has("items.0.targetId", theirs)
		for _, row := range w.acme.all("/audit-logs") {
			row.has("tenantId", acme)
		}
		all := w.admin.all("/audit-logs?limit=3")
		// The demo's cabinets enrol side by side, so only this test's rows have one order.
		if !slices.IsSortedFunc(all[:12], func(a, b *reply) int { return b.instant("createdAt").Compare(a.instant("createdAt")) }) {
			t.Errorf("the trail is not newest first: %v", all)
		}
		w.admin.lists("/audit-logs?from="+all[6].text("createdAt")+"&to="+all[2].text("createdAt"), idsIn(all[3:7])...)
		w.admin.lists("/audit-logs?from=1969-01-01T00:00:00Z&to=9999-01-01T00:00:00Z", idsIn(all)...)
	})

	w.part("the application cannot change it", func(t *testing.T, w *world) {
		if w.count("SELECT has_table_privilege('wardn_app', 'control_plane_audit_logs', 'UPDATE, DELETE, TRUNCATE')::int") != 0 {
			t.Error("the application's role may change the trail")
		}
	})
}
