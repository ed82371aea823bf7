package e2e

import (
	"context"
	"testing"

	"github.com/google/uuid"

	"wardn/cmd/internal/demo"
)

func TestAPIIdempotency(t *testing.T) {
	w := newWorld(t)
	keyed := func(c *caller) *caller { return c.with("Idempotency-Key", uuid.NewString()) }
	named := func(name string) int { return w.count("SELECT count(*) FROM users WHERE full_name = $1", name) }

	w.part("the method, path, query and body must all be the same", func(_ *testing.T, w *world) {
		c := keyed(w.admin).with("Content-Type", "application/octet-stream")
		documents := "/devices/" + edge1 + "/documentation"
		c.post(documents+"?title=A", "drawing").is(201)
		c.post(documents+"?title=A", "another drawing").fails(409, "idempotency_conflict")
		c.post(documents+"?title=B", "drawing").fails(409, "idempotency_conflict")
		c.post("/devices/"+edge2+"/documentation?title=A", "drawing").fails(409, "idempotency_conflict")
		c.post(documents+"?title=A", "drawing").is(201)
		w.admin.get(documents).has("items.1", nil)

		c = keyed(w.acme)
		user := "/users/" + w.acme.post("/users", obj{"tenantId": acme}).is(201).id()
		c.patch(user, obj{"fullName": "First"}).is(200)
		c.patch(user, obj{"fullName": "Second"}).fails(409, "idempotency_conflict")
		c.delete(user).fails(409, "idempotency_conflict")
		// A replay is the answer of then, and changes nothing now.
		w.acme.patch(user, obj{"fullName": "Later"}).is(200)
		c.patch(user, obj{"fullName": "First"}).is(200).has("fullName", "First")
		c.get(user).is(200).has("fullName", "Later")
	})

	w.part("a receipt belongs to its caller", func(t *testing.T, w *world) {
		key, person := uuid.NewString(), obj{"tenantId": acme, "fullName": "Each"}
		sibling, _ := w.mint(w.operator, nil)
		for _, c := range []*caller{w.acme, sibling, w.operator} {
			c.with("Idempotency-Key", key).post("/users", person).is(201)
		}
		w.northwind.with("Idempotency-Key", key).post("/users", person).is(404)
		if n := named("Each"); n != 3 {
			t.Errorf("three callers made %d users", n)
		}
		login := obj{"email": demo.OperatorEmail, "password": demo.OperatorPassword}
		stranger := keyed(w.stranger)
		stranger.post("/auth/login", login).is(200)
		stranger.post("/auth/login", amended(login, obj{"password": "wrong"})).is(401)
		stranger.post("/auth/login", amended(login, obj{"deviceName": "other"})).fails(409, "idempotency_conflict")
	})

	w.part("a failure leaves the key free", func(_ *testing.T, w *world) {
		c := keyed(w.acme)
		c.provision(freshBooking(obj{"userId": uuid.NewString()})).is(404)
		c.provision(freshBooking(obj{"typo": 1})).is(400)
		c.provision(freshBooking()).is(201)
	})

	w.part("a receipt lasts 24 hours", func(t *testing.T, w *world) {
		key := uuid.NewString()
		c, person := w.acme.with("Idempotency-Key", key), obj{"tenantId": acme, "fullName": "Daily"}
		first := c.post("/users", person).is(201).id()
		w.exec("UPDATE receipts SET created_at = now() - interval '23 hours 55 minutes' WHERE key = $1", key)
		c.post("/users", person).is(201).has("id", first)
		w.exec("UPDATE receipts SET created_at = now() - interval '24 hours 1 minute' WHERE key = $1", key)
		second := c.post("/users", person).is(201).id()
		c.post("/users", person).is(201).has("id", second)
		if n := named("Daily"); n != 2 {
			t.Errorf("there are %d users", n)
		}
	})

	w.part("a key that is in use is busy", func(t *testing.T, w *world) {
		lock := orPanic(w.sql.Begin(t.Context()))
		defer func() { _ = lock.Rollback(context.WithoutCancel(t.Context())) }()
		orPanic(lock.Exec(t.Context(), "LOCK TABLE control_plane_audit_logs"))
		c, person := keyed(w.acme), obj{"tenantId": acme, "fullName": "Patient"}
		slow := make(chan *reply, 1)
		go func() {
			r, _ := c.try("POST", "/users", person)
			slow <- r
		}()
		w.await("the first request waits", func() bool {
			return w.count("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'") > 0
		})
		c.post("/users", person).fails(409, "idempotency_busy")
		orPanic(0, lock.Rollback(t.Context()))
		first := <-slow
		if first == nil {
			t.Fatal("the first request got no answer")
		}
		c.post("/users", person).is(201).has("id", first.is(201).id())
	})

	w.part("authorisation comes before the replay", func(t *testing.T, w *world) {
		member, id := w.newMember(t, obj{})
		assignment := "/accounts/" + id + "/tenants/"
		w.admin.put(assignment+northwind, obj{}).is(200)
		c, right := keyed(member), freshBooking()
		created := c.provision(right).is(201).id()
		for _, narrower := range []obj{{"zoneIds": []string{lisbon}}, {"scopes": []string{"read"}}} {
			w.admin.put(assignment+acme, narrower).is(200)
			c.provision(right).is(404)
		}
		w.admin.put(assignment+acme, obj{}).is(200)
		c.provision(right).is(201).has("id", created)
		w.admin.delete(assignment + acme).is(204)
		c.provision(right).is(404)
	})

	w.part("a replayed action does not act", func(t *testing.T, w *world) {
		c, open := keyed(w.acme), "/doors/"+entrance+"/actions/open"
		first := w.finished(c.post(open, nil)).id()
		c.post(open, nil).is(202).has("operationId", first)
		w.finished(w.acme.post(open, nil))
		if n := w.cabinet(edge1).Releases(parseID(entrance)); n != 2 {
			t.Errorf("two requests and a replay opened the door %d times", n)
		}
		w.cut(edge1)
		c.post(open, nil).is(202).has("operationId", first)
	})
}
