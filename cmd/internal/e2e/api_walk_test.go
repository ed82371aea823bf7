package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
)

// walk runs a subtest for each route that the server documents.
func (w *world) walk(check func(*testing.T, *kitchen, *endpoint)) {
	for _, e := range contractAt(w.t, w.demo.URL).endpoints {
		w.t.Run(e.OperationID, func(t *testing.T) { check(t, w.kitchen(t, acme), e) })
	}
}

// auditRows counts the trail's rows for a request.
func (w *world) auditRows(r *reply) int {
	return w.count("SELECT count(*) FROM control_plane_audit_logs WHERE trace_id = $1", r.header.Get("X-Trace-Id"))
}

// blames checks that a reply is a validation problem that lists these fields, and tells of them in its detail.
func (r *reply) blames(fields ...string) *reply {
	r.t.Helper()
	faults := r.is(400).list("errors")
	for _, field := range fields {
		i := slices.IndexFunc(faults, func(fault *reply) bool { return fault.at("field") == field })
		if i < 0 || !strings.Contains(r.text("detail"), faults[i].text("message")) {
			r.t.Errorf("want a fault of %s in errors and in detail, got %v", field, r)
		}
	}
	return r
}

var (
	// openRoutes need no identity. Each is a probe, or checks a proof of its own.
	openRoutes    = []string{"getSignInOptions", "getHealth", "getReadiness", "login", "openSession", "setUp", "enrol", "renewCertificate", "downloadUpdate", "openTunnel"}
	oneTimeFields = []string{"plainKey", "token", "csrfToken"}
)

// mayNotBeNull reports whether a field grants something when it is left out.
func mayNotBeNull(e *endpoint, field string) bool {
	return slices.Contains([]string{"granted", "doorGroupId", "scheduleId", "scopes", "zoneIds"}, field) ||
		e.OperationID == "openDoor" && field == "userId" ||
		e.path == "/api/v1/rollouts" && slices.Contains([]string{"tenantId", "zoneId", "controllerIds", "fromVersion"}, field)
}

// idSlot is a place for an id in a body.
type idSlot struct {
	field string
	// fill returns a valid value with the id in that place.
	fill func(id string) any
}

func (k *kitchen) idSlots(e *endpoint, field string, s *shape) (slots []idSlot) {
	switch s = k.resolve(s); {
	case s == nil:
	case field == "items": // Each item of a batch has a result of its own, which its tests check.
	case field == "fromEvent": // No request makes an event. The test of enrolment tries another tenant's.
	case s.Format == "uuid":
		slots = append(slots, idSlot{field, func(id string) any { return id }})
	case s.Items != nil:
		for _, slot := range k.idSlots(e, field, s.Items) {
			slots = append(slots, idSlot{slot.field, func(id string) any { return []any{slot.fill(id)} }})
		}
	default:
		for name, property := range s.Properties {
			for _, slot := range k.idSlots(e, name, property) {
				slots = append(slots, idSlot{slot.field, func(id string) any { return amended(k.sample(e, field, s).(obj), obj{name: slot.fill(id)}) }})
			}
		}
	}
	return slots
}

func TestAPIEveryRouteRefusesStrangersAndBadInput(t *testing.T) {
	w := newWorld(t)
	w.walk(func(t *testing.T, k *kitchen, e *endpoint) {
		o := k.order(e)
		refused := func(change func(*order)) *reply {
			r := o.but(change).send()
			if e.method != "GET" && w.auditRows(r) > 0 {
				t.Errorf("a failure is audited: %v", r)
			}
			return r
		}
		if e.public() != slices.Contains(openRoutes, e.OperationID) {
			t.Errorf("open to anyone: %v", e.public())
		}
		if !e.public() {
			for _, as := range []*caller{w.stranger, w.withKey("wapi_dev_acme_0000000000000002"), w.withToken("not-a-token")} {
				refused(func(o *order) { o.as = as.in(t) }).is(401)
			}
			if !e.accepts("apiKey") {
				refused(func(o *order) { o.as = w.acme.in(t) }).is(403)
			}
		}

		refused(func(o *order) { o.query.Set("typo", "1") }).blames("typo")
		for _, p := range e.Parameters {
			switch {
			case p.In == "path":
				refused(func(o *order) { o.ids[p.Name] = "edge-01" }).blames(p.Name)
			case p.In == "header":
				refused(func(o *order) { o.as = o.as.with(p.Name, "not a UUID") }).is(400)
			case p.Schema.Format != "" || len(p.Schema.Enum) > 0 || p.Name == "cursor":
				refused(func(o *order) { o.query.Set(p.Name, "malformed") }).blames(p.Name)
			}
		}
		if o.schema == nil {
			if e.method != "GET" && e.RequestBody.Content == nil {
				refused(func(o *order) { o.body = obj{"typo": 1} }).blames("typo")
			}
			return
		}
		refused(func(o *order) { o.body["typo"] = 1 }).blames("typo")
		if len(o.schema.Required) > 0 {
			refused(func(o *order) { clear(o.body) }).blames(o.schema.Required...)
		}
		for name, property := range o.schema.Properties {
			property = k.resolve(property)
			if mayNotBeNull(e, name) || slices.Contains(o.schema.Required, name) {
				refused(func(o *order) { o.body[name] = nil }).blames(name)
			}
			if property.Format == "uuid" || property.Format == "date-time" || len(property.Enum) > 0 {
				refused(func(o *order) { o.body[name] = "malformed" }).blames(name)
			}
			// PostgreSQL cannot store a NUL.
			if strings.Contains(fmt.Sprint(property.Type), "string") {
				refused(func(o *order) { o.body[name] = "a\x00b" }).is(400)
			}
		}
	})
}

func TestAPIEveryRouteHidesOtherTenants(t *testing.T) {
	w := newWorld(t)
	member, _ := w.newMember(t, obj{})
	w.walk(func(t *testing.T, k *kitchen, e *endpoint) {
		if e.public() || strings.HasPrefix(e.path, "/api/v1/firmware") { // Releases belong to no tenant.
			return
		}
		theirs := w.kitchen(t, northwind)
		o := k.order(e)
		// hidden checks that Northwind's id gets the very answer that an unknown id gets.
		hidden := func(place, foreign string, put func(*order, string)) {
			for _, as := range []*caller{w.acme, member} {
				ask := func(id string) *reply { return o.but(func(o *order) { o.as = as.in(t); put(o, id) }).send() }
				unknown := uuid.NewString()
				got, want := ask(foreign), ask(unknown)
				// The role may close a route whatever the id is, but then the document offers it to no key.
				closed := got.status == 403 && !e.accepts("apiKey")
				if got.status != 404 && !closed || got.status != want.status || got.at("code") != want.at("code") ||
					got.text("detail") != strings.ReplaceAll(want.text("detail"), unknown, foreign) {
					t.Errorf("Northwind's %s gives %v\nand an unknown one %v", place, got, want)
				}
			}
		}
		for _, p := range e.Parameters {
			switch {
			case p.In == "path":
				hidden(p.Name, theirs.id(e.collectionOf(p.Name)), func(o *order, id string) { o.ids[p.Name] = id })
			case p.In == "query" && p.Schema.Format == "uuid":
				hidden(p.Name, theirs.id(collectionNamed(p.Name)), func(o *order, id string) { o.query.Set(p.Name, id) })
			}
		}
		if len(o.ids) > 1 && e.accepts("apiKey") {
			theirs.order(e).but(func(o *order) { o.as = w.acme.in(t) }).send().is(404)
		}
		if o.schema != nil {
			for name, property := range o.schema.Properties {
				for _, slot := range k.idSlots(e, name, property) {
					hidden(slot.field, theirs.id(collectionNamed(slot.field)), func(o *order, id string) { o.body[name] = slot.fill(id) })
				}
			}
		}
		// Nor is Northwind in anything that Acme can list.
		if e.method == "GET" && e.success() == 200 && e.accepts("apiKey") && len(o.ids) == 0 {
			if theirs.creator(strings.TrimPrefix(e.path, "/api/v1")) != nil {
				theirs.id(strings.TrimPrefix(e.path, "/api/v1"))
			}
			for _, as := range []*caller{w.acme, member} {
				list := o.but(func(o *order) { o.as = as.in(t) }).send().is(200)
				for _, id := range []string{northwind, seattle, edge3} {
					if strings.Contains(string(list.body), id) {
						t.Errorf("Northwind's %s is in %v", id, list)
					}
				}
			}
		}
	})
}

func TestAPIEveryRouteSucceedsIsAuditedAndReplays(t *testing.T) {
	w := newWorld(t)
	w.walk(func(t *testing.T, k *kitchen, e *endpoint) {
		if unwalkable[e.OperationID] != "" {
			return
		}
		o := k.order(e)
		if e.success() == 101 {
			o.as.watch(o.url())
			return
		} else if e.method == "GET" {
			if r := o.send().is(200); w.auditRows(r) > 0 {
				t.Errorf("a read is audited: %v", r)
			}
			return
		}

		// null for an optional field means absent.
		if o.schema != nil {
			for name := range o.schema.Properties {
				if _, given := o.body[name]; !given && !mayNotBeNull(e, name) {
					o.body[name] = nil
				}
			}
		}
		if !e.public() {
			spent := uuid.NewString()
			o.as.with("Idempotency-Key", spent).post("/tenants", obj{"name": unique("tenant")}).is(201)
			if r := o.send("Idempotency-Key", spent).fails(409, "idempotency_conflict"); w.auditRows(r) > 0 {
				t.Errorf("a failure is audited: %v", r)
			}
		}

		key := uuid.NewString()
		first := o.send("Idempotency-Key", key).is(e.success())
		if n := w.count("SELECT count(*) FROM control_plane_audit_logs WHERE trace_id = $1 AND action = $2 AND address = '127.0.0.1' AND caller_id IS NOT NULL",
			first.header.Get("X-Trace-Id"), e.method+" "+strings.TrimPrefix(e.path, "/api/v1")); n != 1 || w.auditRows(first) != 1 {
			t.Errorf("%d rows of the trail name the caller, the action and the address of %v", n, first)
		}
		if first.status == 201 && !e.public() {
			if created := o.as.get(first.header.Get("Location")).is(200); first.at("id") != nil {
				created.has("id", first.id())
			}
		}
		if first.status == 202 {
			w.finished(first)
			w.synced(edge1)
		}

		again := o.send("Idempotency-Key", key)
		if e.OperationID == "logout" { // Its credential is gone.
			again.is(401)
			return
		}
		recorded, _ := first.value.(obj)
		recorded = maps.Clone(recorded)
		delete(recorded, "holders") // A block's receipt names no one.
		for _, name := range oneTimeFields {
			if secret, shown := recorded[name].(string); shown {
				delete(recorded, name)
				if w.count("SELECT count(*) FROM receipts WHERE position(convert_to($1, 'UTF8') IN body) > 0", secret) > 0 {
					t.Errorf("a receipt holds %s", name)
				}
			}
		}
		(&reply{t: t, value: obj{"body": again.is(first.status).value}}).has("body", recorded)
		if first.header.Get("Idempotency-Replayed") != "" || again.header.Get("Idempotency-Replayed") != "true" ||
			again.header.Get("Location") != first.header.Get("Location") || again.header.Get("Set-Cookie") != "" {
			t.Errorf("the first answer has the headers %v, and the replay %v", first.header, again.header)
		}
		if w.auditRows(again) > 0 {
			t.Error("the replay was carried out again")
		}
	})
}
