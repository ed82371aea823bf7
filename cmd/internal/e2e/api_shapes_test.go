package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"wardn/cmd/internal/demo"
	"wardn/cmd/internal/server"
)

// part runs a subtest on a copy of the world whose callers report to it.
func (w *world) part(name string, test func(*testing.T, *world)) {
	w.t.Run(name, func(t *testing.T) {
		sub := *w
		sub.t = t
		sub.stranger, sub.acme, sub.northwind, sub.operator, sub.admin = w.stranger.in(t), w.acme.in(t), w.northwind.in(t), w.operator.in(t), w.admin.in(t)
		test(t, &sub)
	})
}

// lists checks the ids of a whole list, in order.
func (c *caller) lists(path string, want ...string) {
	c.t.Helper()
	if got := idsIn(c.all(path)); !slices.Equal(got, want) {
		c.t.Errorf("%s lists %v, want %v", path, got, want)
	}
}

func idsIn(items []*reply) (ids []string) {
	for _, item := range items {
		ids = append(ids, item.id())
	}
	return ids
}

// says checks that a problem's detail holds one of some words.
func (r *reply) says(words ...string) {
	r.t.Helper()
	if !slices.ContainsFunc(words, func(word string) bool { return strings.Contains(r.text("detail"), word) }) {
		r.t.Errorf("want one of %q in the detail of %.400s", words, r)
	}
}

func freshBooking(changes ...obj) obj {
	return booking(unique("booking"), "card", unique("card"), changes...)
}

// bookingWith returns a booking as text, with more text before its closing brace.
func bookingWith(more string) string {
	return strings.TrimSuffix(string(orPanic(json.Marshal(freshBooking()))), "}") + "," + more + "}"
}

func TestAPIShapes(t *testing.T) {
	w := newWorld(t, func(s *server.Settings) { s.Instance = "node-a" })
	const provisioning = "/provisioning/access-rights"

	w.part("probes", func(_ *testing.T, w *world) {
		w.stranger.get("/health").is(200).has("status", "ok", "instance", "node-a")
		w.stranger.get("/health/ready").is(200).has("status", "ok", "activityRows", 0)
		w.present(entranceReader, "card", "nobody's")
		w.await("the passage is counted", func() bool { return w.stranger.get("/health/ready").at("activityRows") == 1.0 })
		w.acme.get("/api/v1/health").is(404)
	})

	w.part("problems", func(t *testing.T, w *world) {
		w.acme.get("/zones/"+seattle).fails(404, "not_found").has(
			"type", "https://wardn.local/problems/not-found", "title", "not found", "detail", "no zone "+seattle, "instance", "/api/v1/zones/"+seattle)
		w.acme.get("/zones?limit=0&tenantId=x&typo=1").blames("limit", "tenantId", "typo").has("instance", "/api/v1/zones")
		w.acme.get("/zones?limit=1&limit=2").blames("limit")
		w.acme.get("/zones?Limit=1").blames("Limit")
		w.acme.provision(freshBooking(obj{"userId": "x", "granted": "yes", "validTo": 7, "typo": 1, "credentials": []obj{{"type": "card"}}})).
			blames("userId", "granted", "validTo", "typo", "credentials[0].value")
		w.acme.provision(freshBooking(obj{"validTo": today.Add(-48 * time.Hour), "sourceTimezone": "Mars/Olympus", "credentials": []obj{{"type": "card", "value": " "}}})).
			blames("validTo", "sourceTimezone", "credentials[0].value")
		w.acme.get("/nothing").is(404)
		w.acme.get("/zones/" + uuid.Nil.String()).is(404)
		if allow := w.acme.put("/zones", obj{}).is(405).header.Get("Allow"); !strings.Contains(allow, "POST") {
			t.Errorf("Allow is %q", allow)
		}
		if challenge := w.stranger.get("/zones").is(401).header.Get("WWW-Authenticate"); challenge == "" {
			t.Error("a 401 has no WWW-Authenticate")
		}
		if pin := w.acme.provision(freshBooking(obj{"credentials": []obj{{"type": "pin", "value": 90210417}}})).is(400); strings.Contains(string(pin.body), "90210417") {
			t.Errorf("the PIN is echoed in %v", pin)
		}
	})

	w.part("a bug tells the client nothing", func(t *testing.T, w *world) {
		w.exec("ALTER TABLE links RENAME TO hidden_links")
		defer w.exec("ALTER TABLE hidden_links RENAME TO links")
		bug := w.acme.get("/devices/" + edge1 + "/links").is(500)
		if strings.Contains(bug.text("detail"), "links") || !strings.Contains(w.log.String(), bug.text("traceId")) {
			t.Errorf("the cause should be in the log under its trace id, and not in %v", bug)
		}
	})

	w.part("strict JSON", func(_ *testing.T, w *world) {
		w.acme.post(provisioning, bookingWith(`"granted":true`)).is(201)
		for _, body := range []string{
			bookingWith(`"granted":false,"granted":true`), bookingWith(`"Granted":false`), bookingWith(`"metadata":{"a":1,"a":2}`),
			bookingWith(`"granted":true`) + "{}", bookingWith("\"sourceTimezone\":\"\xff\""), bookingWith(`"granted":true,`),
			"", "null", "[]", "7", "{", "userId=1",
		} {
			w.acme.post(provisioning, body).is(400)
		}
		w.acme.provision(freshBooking(obj{"credentials": []obj{{"type": "card", "value": "1", "typo": 1}}})).blames("credentials[0].typo")
		w.acme.provision(freshBooking(obj{"credentials": []any{nil}})).is(400)
		w.acme.provision(freshBooking(obj{"typo": nil})).blames("typo")
		w.acme.with("Content-Type", "application/json; charset=utf-8").provision(freshBooking()).is(201)
	})

	w.part("metadata is the caller's own", func(t *testing.T, w *world) {
		for _, metadata := range []string{`{"n":12345678901234567890,"none":null,"nul":"\u0000","userId":"x"}`, `[1,"two"]`, `"text"`} {
			right := w.acme.post(provisioning, bookingWith(`"metadata":`+metadata)).is(201)
			if stored := w.acme.get("/access-rights/" + right.id()); !strings.Contains(string(stored.body), `"metadata":`+metadata) {
				t.Errorf("%s came back as %s", metadata, stored.body)
			}
		}
	})

	w.part("instants", func(_ *testing.T, w *world) {
		w.acme.provision(freshBooking(obj{"validFrom": "2031-08-11T09:00:00+02:00", "validTo": "2031-08-11T12:00:00.25-07:00", "sourceTimezone": "Europe/Brussels"})).
			is(201).has("validFrom", "2031-08-11T07:00:00Z", "validTo", "2031-08-11T19:00:00.25Z", "sourceTimezone", "Europe/Brussels")
		w.acme.provision(freshBooking(obj{"validFrom": "1970-01-01T00:00:00Z", "validTo": "9999-12-31T23:59:59Z"})).is(201).has("validTo", "9999-12-31T23:59:59Z")
		for _, instant := range []any{"2031-08-11T07:00:00", "2031-08-11", "2031-02-30T07:00:00Z", "9999-12-31T23:59:59-12:00", 1944198000, ""} {
			w.acme.provision(freshBooking(obj{"validTo": instant})).blames("validTo")
		}
		w.acme.provision(freshBooking(obj{"validFrom": today, "validTo": today})).blames("validTo")
		w.acme.get("/activity-logs?from=2031-08-11T07:00:00").blames("from")
		w.acme.get("/activity-logs?from=" + url.QueryEscape("2031-08-11T07:00:00+02:00")).is(200)
		for _, iso8601 := range []string{"2031-08-11T07:00Z", "2031-08-11T09:00:00+0200"} {
			w.acme.provision(freshBooking(obj{"validTo": iso8601})).is(201).has("validTo", "2031-08-11T07:00:00Z")
		}
	})

	w.part("ids", func(_ *testing.T, w *world) {
		w.acme.get("/zones/"+strings.ToUpper(brussels)).is(200).has("id", brussels)
		// None of these may read as no filter, or as every door.
		w.acme.get("/doors?zoneId=").blames("zoneId")
		w.acme.get("/doors?zoneId=" + uuid.Nil.String()).is(404)
		w.acme.get("/access-rights?externalId=").blames("externalId")
		w.acme.provision(freshBooking(obj{"doorGroupId": ""})).blames("doorGroupId")
		w.acme.provision(freshBooking(obj{"doorGroupId": uuid.Nil})).is(404)
		w.operator.watch("/ws/debug?device=edge-01")
		w.operator.watch("/ws/debug?device=" + edge1)
		w.operator.get("/ws/debug?device=edge-99").is(404)
		w.acme.get("/zones/x" + brussels + "y").blames("id")
	})

	w.part("limits", func(_ *testing.T, w *world) {
		padded := func(size int) string {
			body := bookingWith(`"granted":true`)
			return body + strings.Repeat(" ", size-len(body))
		}
		w.acme.post(provisioning, padded(1<<20)).is(201)
		w.acme.post(provisioning, padded(1<<20+1)).is(413).says("1 MiB", "1048576", "1,048,576")

		nested := func(depth int) string {
			return bookingWith(`"metadata":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1))
		}
		w.acme.post(provisioning, nested(32)).is(201)
		w.acme.post(provisioning, nested(33)).is(400).says("32")
		w.acme.post(provisioning, nested(200_000)).is(400).says("32")

		metadata := func(size int) obj { return freshBooking(obj{"metadata": strings.Repeat("m", size-len(`""`))}) }
		w.acme.provision(metadata(16 << 10)).is(201)
		w.acme.provision(metadata(16<<10+1)).blames("metadata").says("16 KiB", "16384", "16,384")

		var credentials []obj
		for i := range 33 {
			credentials = append(credentials, obj{"type": "card", "value": fmt.Sprint("many-", i)})
		}
		w.acme.provision(freshBooking(obj{"credentials": credentials[:32]})).is(201)
		w.acme.provision(freshBooking(obj{"credentials": credentials})).blames("credentials").says("32")
		w.acme.provision(freshBooking(obj{"credentials": []obj{}})).blames("credentials")

		w.acme.provision(booking("longest", "qrCode", strings.Repeat("é", 512))).is(201)
		w.acme.provision(booking("too long", "qrCode", strings.Repeat("é", 512)+"e")).blames("credentials[0].value").says("1024", "1,024")
	})

	w.part("a body that is far too large is refused before it has arrived", func(t *testing.T, w *world) {
		for _, path := range []string{"/users", "/devices/" + edge1 + "/documentation?title=Large"} {
			conn := orPanic(net.Dial("tcp", strings.TrimPrefix(w.demo.URL, "http://")))
			t.Cleanup(func() { _ = conn.Close() })
			orPanic(0, conn.SetDeadline(time.Now().Add(10*time.Second))) // Sooner than the server gives up on a body.
			orPanic(fmt.Fprintf(conn, "POST /api/v1%s HTTP/1.1\r\nHost: wardn\r\nX-API-Key: %s\r\nContent-Length: %d\r\n\r\n%32768s", path, demo.AcmeKey, 64<<20+1, ""))
			if status, err := bufio.NewReader(conn).ReadString('\n'); !strings.Contains(status, " 413 ") {
				t.Errorf("%s answers %q (%v)", path, status, err)
			}
		}
	})

	w.part("tracing", func(t *testing.T, w *world) {
		const id = "4bf92f3577b34da6a3ce929d0e0e4736"
		traced := w.acme.with("traceparent", "00-"+id+"-00f067aa0ba902b7-01")
		for _, r := range []*reply{traced.get("/zones"), traced.get("/nothing"), traced.get("/health"), traced.post("/users", obj{}), traced.provision(freshBooking())} {
			if got := r.header.Get("X-Trace-Id"); got != id {
				t.Errorf("the trace is %s in %v", got, r)
			}
		}
		w.acme.get("/audit-logs?limit=1").has("items.0.traceId", id)
		seen := map[string]bool{id: true, strings.Repeat("0", 32): true}
		for _, invalid := range []string{
			"", "nonsense", "ff-" + id + "-00f067aa0ba902b7-01", "00-" + strings.ToUpper(id) + "-00f067aa0ba902b7-01", "00-" + strings.Repeat("0", 32) + "-00f067aa0ba902b7-01",
		} {
			got := w.acme.with("traceparent", invalid).get("/zones").is(200).header.Get("X-Trace-Id")
			if seen[got] {
				t.Errorf("traceparent %q should start a new trace, and gave %s", invalid, got)
			}
			seen[got] = true
		}
	})

	w.part("the default page", func(_ *testing.T, w *world) {
		w.exec(`INSERT INTO users (id, tenant_id, email, full_name, description, external_subject_id, created_at)
			SELECT gen_random_uuid(), $1, '', '', '', '', now() FROM generate_series(1, 501)`, northwind)
		for path, want := range map[string]int{"/users": 50, "/users?limit=1000000": 500} {
			if got := len(w.northwind.get(path).is(200).list("items")); got != want {
				w.t.Errorf("%s has %d items, want %d", path, got, want)
			}
		}
	})
}

func TestAPIIsNotReadyWithoutItsDatabase(t *testing.T) {
	w := newWorld(t)
	database := w.sql.Config().ConnConfig.Database
	w.exec("REVOKE CONNECT ON DATABASE " + database + " FROM PUBLIC")
	w.exec("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND usename <> current_user")
	w.await("the server is not ready", func() bool { return w.stranger.get("/health/ready").status == 503 })
	w.stranger.get("/health").is(200)
	w.exec("GRANT CONNECT ON DATABASE " + database + " TO PUBLIC")
	w.await("the server is ready again", func() bool { return w.stranger.get("/health/ready").status == 200 })
}

func TestAPIPaging(t *testing.T) {
	w := newWorld(t, func(s *server.Settings) { s.DefaultPageSize, s.MaxPageSize = 2, 4 })
	want := []string{visitor, acmeStaff, demoID(demo.User, 3)}
	for range 3 {
		want = append(want, w.acme.post("/users", obj{"tenantId": acme}).is(201).id())
	}

	w.part("sizes", func(t *testing.T, w *world) {
		for path, size := range map[string]int{"/users": 2, "/users?limit=1": 1, "/users?limit=5": 4, "/users?limit=9999999999": 4} {
			if page := w.acme.get(path).is(200); len(page.list("items")) != size {
				t.Errorf("want %d items in %v", size, page)
			}
		}
		for _, limit := range []string{"0", "-1", "1.5", ""} {
			w.acme.get("/users?limit=" + limit).blames("limit")
		}
	})

	w.part("a cursor leads on, and the last page has none", func(t *testing.T, w *world) {
		first := w.acme.get("/users?limit=3").is(200)
		last := w.acme.get("/users?limit=3&cursor=" + first.text("nextCursor")).is(200)
		if _, present := last.value.(obj)["nextCursor"]; present || len(last.at("links").(obj)) > 0 {
			t.Errorf("the last page leads on: %v", last)
		}
		got := idsIn(append(first.list("items"), last.list("items")...))
		w.acme.lists("/users", got...)
		if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			t.Errorf("the pages hold %v, want %v", got, want)
		}
		w.acme.get("/users?cursor=" + first.text("nextCursor")[1:]).blames("cursor")
		w.acme.get("/users?externalSubjectId=nobody").is(200).has("items", []any{})
		// A cursor is a position, and lends no reach.
		for _, user := range w.northwind.all("/users?cursor=" + first.text("nextCursor")) {
			user.has("tenantId", northwind)
		}
	})

	w.part("the next link keeps the filters", func(_ *testing.T, w *world) {
		w.operator.lists("/doors?limit=1&zoneId="+brussels, entrance, carPark, demoID(demo.Door, 3))
		var sites []string
		for range 3 {
			sites = append(sites, w.acme.post("/zones", obj{"tenantId": acme, "name": unique("site"), "externalSiteId": "a&b c+é"}).is(201).id())
		}
		w.acme.lists("/zones?limit=1&externalSiteId="+url.QueryEscape("a&b c+é"), sites...)
	})

	w.part("rows that come and go cause no skip and no repeat", func(t *testing.T, w *world) {
		before := idsIn(w.acme.all("/users"))
		var seen []string
		for path := "/users?limit=2"; path != ""; {
			page := w.acme.get(path).is(200)
			seen = append(seen, idsIn(page.list("items"))...)
			w.acme.delete("/users/" + seen[len(seen)-1]).is(204)
			w.acme.post("/users", obj{"tenantId": acme}).is(201)
			path, _ = page.at("links.next").(string)
		}
		if kept := slices.DeleteFunc(seen, func(id string) bool { return !slices.Contains(before, id) }); !slices.Equal(kept, before) {
			t.Errorf("the walk saw %v of %v", kept, before)
		}
	})

	// Whatever the list, its pages of one are its pages of four.
	w.walk(func(_ *testing.T, k *kitchen, e *endpoint) {
		page := k.resolve(e.Responses["200"].Content[jsonMedia].Schema)
		if page == nil || page.Properties["nextCursor"] == nil || e.OperationID == "listAuditLogs" {
			return
		}
		o := k.order(e)
		if collection := strings.TrimPrefix(e.path, "/api/v1"); k.creator(collection) != nil && makers[collection] == nil {
			for range 2 {
				delete(k.ids, collection)
				k.id(collection)
			}
		}
		identify := func(limit string) (ids []any) {
			for _, item := range k.admin.all(o.but(func(o *order) { o.query.Set("limit", limit) }).url()) {
				ids = append(ids, item.at("id"))
			}
			return ids
		}
		w.await("both page sizes list the same of "+e.path, func() bool { return slices.Equal(identify("1"), identify("4")) })
	})
}
