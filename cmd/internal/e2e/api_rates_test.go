package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"wardn/cmd/internal/demo"
	"wardn/cmd/internal/server"
)

// allows checks that a request gets a status so many times, and then 429.
func allows(times, status int, request func() *reply) {
	for range times {
		request().is(status)
	}
	request().is(429)
}

func TestAPIRateLimitDefaults(t *testing.T) {
	s := server.Throwaway(t.TempDir())
	if s.RateLimitMax != 600 || s.RateLimitWindowMS != 60_000 || s.WSHandshakeLimit != 60 {
		t.Errorf("the defaults are %d requests and %d handshakes in %d ms", s.RateLimitMax, s.WSHandshakeLimit, s.RateLimitWindowMS)
	}
}

func TestAPIRateLimits(t *testing.T) {
	const ceiling = 20
	w := newWorld(t, func(s *server.Settings) {
		s.TrustedProxies = []string{"127.0.0.1", "10.0.0.0/8"}
		s.RateLimitWindowMS, s.RateLimitMax, s.RevocationLimit = 3_600_000, ceiling, ceiling+5
		s.LoginLimit, s.AccountReadLimit, s.AccountChangeLimit, s.BulkLimit, s.WSHandshakeLimit, s.EnrolmentLimit = 3, 4, 5, 2, 6, 7
	})
	// Each part is a client of its own behind the proxy.
	clients := 0
	client := func(name string, test func(t *testing.T, w *world, from func(*caller) *caller)) {
		w.part(name, func(t *testing.T, w *world) {
			clients++
			test(t, w, func(c *caller) *caller { return c.with("X-Forwarded-For", fmt.Sprint("192.0.2.", clients)) })
		})
	}

	client("the ceiling comes before authentication", func(t *testing.T, w *world, from func(*caller) *caller) {
		from(w.stranger).get("/nothing").is(404)
		from(w.acme).get("/zones").is(200)
		allows(ceiling-2, 401, func() *reply { return from(w.withKey("wrong")).get("/zones") })
		if wait, _ := strconv.Atoi(from(w.acme).get("/zones").is(429).header.Get("Retry-After")); wait < 3000 || wait > 3600 {
			t.Errorf("Retry-After is %d", wait)
		}
		from(w.operator).provision(freshBooking()).is(429)
		w.acme.get("/zones").is(200)

		for _, outside := range []string{"/health", "/health/ready", "/docs", "/openapi.json"} {
			from(w.stranger).get(outside).is(200)
		}
		from(w.acme).watch("/ws/activity")
		from(w.stranger).post("/enrolments", obj{"token": "wrong", "csr": signingCSR()}).is(401)

		// Revocation has a budget of its own, but only for a verified caller.
		right := "/access-rights/" + w.acme.provision(freshBooking()).is(201).id()
		from(w.withKey("wrong")).delete(right).is(429)
		allows(ceiling+5, 204, func() *reply { return from(w.acme).delete(right) })
	})

	client("a key's own limit replaces the address's", func(_ *testing.T, w *world, from func(*caller) *caller) {
		generous, _ := w.mint(w.operator, obj{"rateLimit": 2 * ceiling})
		allows(2*ceiling, 200, func() *reply { return from(generous).get("/zones") })
		generous.get("/zones").is(429)
		from(w.acme).get("/zones").is(200)
		strict, _ := w.mint(w.operator, obj{"rateLimit": 1})
		allows(1, 200, func() *reply { return from(strict).get("/zones") })
	})

	client("the other limiters are independent", func(_ *testing.T, w *world, from func(*caller) *caller) {
		login := obj{"email": demo.AdminEmail, "password": "wrong"}
		allows(3, 401, func() *reply { return from(w.stranger).post("/auth/login", login) })
		from(w.stranger).post("/auth/session", login).is(429)
		allows(4, 200, func() *reply { return from(w.admin).get("/me/tokens") })
		allows(5, 201, func() *reply { return from(w.admin).post("/me/tokens", obj{"name": "token"}) })
		allows(2, 200, func() *reply { return from(w.admin).get("/users/" + visitor + "/personal-data") })
		allows(6, 401, func() *reply { return from(w.stranger).get("/ws/activity?apiKey=wapi_live_secret_in_a_query") })
		from(w.operator).get("/ws/debug?device=edge-01").is(429)
		allows(7, 401, func() *reply { return from(w.stranger).post("/enrolments", obj{"token": "wrong", "csr": signingCSR()}) })
		from(w.admin).get("/zones").is(200)
		w.operator.get("/me/tokens").is(200)
		if strings.Contains(w.log.String(), "secret_in_a_query") {
			w.t.Error("a socket's credential is in the log")
		}
	})

	w.part("the client is the last address that no trusted proxy has", func(_ *testing.T, w *world) {
		allows(ceiling, 200, func() *reply {
			return w.acme.with("X-Forwarded-For", fmt.Sprintf("198.51.100.%d, 203.0.113.1, 10.1.2.3", serial.Add(1)%256)).get("/zones")
		})
		w.acme.with("X-Forwarded-For", "198.51.100.1, 203.0.113.2, 10.1.2.3").provision(freshBooking()).is(201)
		w.acme.with("X-Forwarded-For", "not an address").get("/audit-logs?limit=1").is(200).has("items.0.sourceAddress", "203.0.113.2")
	})
}

func TestAPIRateLimitWithoutAProxy(t *testing.T) {
	w := newWorld(t, func(s *server.Settings) { s.RateLimitWindowMS, s.RateLimitMax = 2000, 5 })
	claiming := func() *caller { return w.acme.with("X-Forwarded-For", fmt.Sprint("192.0.2.", serial.Add(1)%256)) }
	claiming().provision(freshBooking()).is(201)
	if w.count("SELECT count(*) FROM control_plane_audit_logs WHERE address LIKE '192.%'") > 0 {
		t.Error("the trail believes X-Forwarded-For")
	}
	var last *reply
	w.await("the limit is reached", func() bool { last = claiming().get("/zones"); return last.status == 429 })
	// Waiting for as long as the server asks is the promise under test.
	time.Sleep(time.Duration(orPanic(strconv.Atoi(last.header.Get("Retry-After")))) * time.Second)
	claiming().get("/zones").is(200)
}
