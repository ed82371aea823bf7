package e2e

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"

	"wardn/cmd/internal/demo"
)

// step is one request of a sequence, and the status that it gets if it takes effect in its turn.
type step struct {
	method, path string
	body         any
	status       int
}

// stall locks a table until the function that it returns is called.
func (w *world) stall(table string) (release func()) {
	w.t.Helper()
	gate, err := w.sql.Begin(w.t.Context())
	if err != nil {
		w.t.Fatal(err)
	}
	release = func() { _ = gate.Rollback(w.t.Context()) }
	w.t.Cleanup(release)
	if _, err := gate.Exec(w.t.Context(), "LOCK TABLE "+table); err != nil {
		w.t.Fatal(err)
	}
	return release
}

func (w *world) awaitUnderWay(n int) {
	w.t.Helper()
	w.await(fmt.Sprint(n, " changes are under way"), func() bool { return w.demo.Env.Arrivals.Len() == n })
}

// sendStalled sends each step once the one before has arrived, while a table is locked, and checks the answers.
func (w *world) sendStalled(table string, sender *caller, steps ...step) []*reply {
	w.t.Helper()
	w.awaitUnderWay(0)
	release := w.stall(table)
	replies, errs := make([]*reply, len(steps)), make([]error, len(steps))
	var sending sync.WaitGroup
	for i, s := range steps {
		sending.Go(func() { replies[i], errs[i] = sender.try(s.method, s.path, s.body) })
		w.awaitUnderWay(i + 1)
	}
	release()
	sending.Wait()
	if err := errors.Join(errs...); err != nil {
		w.t.Fatal(err)
	}
	for i, s := range steps {
		if replies[i].status != s.status {
			w.t.Errorf("with %s locked, want %d, got %v", table, s.status, replies[i])
		}
	}
	return replies
}

// shows checks one value of a resource, and lets the test go on if it is wrong.
func (w *world) shows(path, field string, want any) {
	w.t.Helper()
	if got := w.admin.get(path); got.at(field) != want {
		w.t.Errorf("want %v at %s, got %v", want, field, got)
	}
}

func bookingPath(name string) string {
	return "/provisioning/access-rights?zoneId=" + brussels + "&externalId=" + name
}

func TestChangesTakeEffectInTheOrderOfTheirArrival(t *testing.T) {
	// The first table holds changes up in the tenant's actor, and the second as their caller is verified.
	for _, table := range []string{"control_plane_audit_logs", "api_keys, secrets"} {
		t.Run(table, func(t *testing.T) {
			w := newWorld(t)
			send := func(sender *caller, steps ...step) []*reply {
				t.Helper()
				// This keeps the actor busy, so that the others wait together.
				busy := step{"PATCH", "/zones/" + lisbon, obj{}, 200}
				return w.sendStalled(table, sender, append([]step{busy}, steps...)...)[1:]
			}
			orderOfRights(w, send)
			orderOfRules(w, send)
			orderOfCallers(w, send)
		})
	}
}

type sendSteps func(*caller, ...step) []*reply

func book(name string, status int, changes ...obj) step {
	return step{"POST", "/provisioning/access-rights", booking(name, "badge", name, changes...), status}
}

func orderOfRights(w *world, send sendSteps) {
	send(w.acme, book("a", 201), step{"DELETE", bookingPath("a"), nil, 204})
	w.shows(bookingPath("a"), "status", "revoked")
	send(w.acme, step{"DELETE", bookingPath("b"), nil, 404}, book("b", 201))
	w.shows(bookingPath("b"), "status", "active")

	right := "/access-rights/" + w.acme.get(bookingPath("b")).id()
	swap := obj{"credentials": []obj{{"type": "badge", "value": "other"}}}
	send(w.acme, book("b", 201, obj{"metadata": 1}), step{"POST", right + "/credentials", swap, 409})
	send(w.acme, book("b", 201, obj{"metadata": 2}), step{"DELETE", right, nil, 204})
	w.shows(bookingPath("b"), "status", "revoked")

	right = "/access-rights/" + w.acme.provision(booking("c", "badge", "c")).is(201).id()
	w.operator.delete(right).is(204)
	send(w.operator, step{"POST", right + "/actions/reinstate", nil, 202}, step{"DELETE", right, nil, 204})
	w.shows(bookingPath("c"), "status", "revoked")

	holder := obj{"userId": nil, "user": obj{"externalSubjectId": "guest-1"}}
	person := obj{"tenantId": acme, "externalSubjectId": "guest-1", "fullName": "Guest"}
	replies := send(w.acme, step{"POST", "/users", person, 201}, book("d", 201, holder), step{"DELETE", bookingPath("d"), nil, 204})
	send(w.acme, book("e", 201, holder), step{"DELETE", "/users/" + replies[0].id(), nil, 204})
	w.shows(bookingPath("e"), "status", "revoked")

	group := w.acme.post("/door-groups", obj{"zoneId": brussels, "name": "Front", "doorIds": []string{entrance}}).is(201).id()
	send(w.acme, book("f", 201, obj{"doorGroupId": group}), step{"DELETE", "/door-groups/" + group, nil, 409})
	send(w.acme, step{"DELETE", bookingPath("f"), nil, 204}, step{"DELETE", "/door-groups/" + group, nil, 204})
}

func orderOfRules(w *world, send sendSteps) {
	lockdown := "/zones/" + brussels + "/lockdown"
	send(w.acme, step{"DELETE", lockdown, nil, 200}, step{"PUT", lockdown, nil, 200})
	w.shows(lockdown, "active", true)
	send(w.acme, step{"PUT", lockdown, nil, 200}, step{"DELETE", lockdown, nil, 200})
	w.shows(lockdown, "active", false)

	suspension := "/users/" + acmeStaff + "/suspension"
	send(w.acme, step{"DELETE", suspension, nil, 204}, step{"PUT", suspension, nil, 200})
	w.shows(suspension, "suspended", true)

	lost := obj{"tenantId": acme, "credential": obj{"type": "badge", "value": "lost"}}
	block := w.acme.post("/blocked-credentials", lost).is(201).id()
	send(w.acme, step{"DELETE", "/blocked-credentials/" + block, nil, 204}, step{"POST", "/blocked-credentials", lost, 201})
	w.shows("/blocked-credentials", "items.0.type", "badge")

	door := "/doors/" + entrance
	week := obj{"zoneId": brussels, "name": "Office", "periods": []obj{{"days": []string{"mon"}, "from": "08:00", "to": "18:00"}}}
	schedule := obj{"scheduleId": w.acme.post("/schedules", week).is(201).id()}
	send(w.acme, step{"PUT", door + "/unlock-schedule", schedule, 200}, step{"DELETE", door + "/unlock-schedule", nil, 204})
	w.shows(door, "unlockScheduleId", nil)
	send(w.acme, step{"PATCH", door, obj{"mode": "unlocked"}, 200}, step{"PATCH", door, obj{"mode": "locked"}, 200})
	w.shows(door, "mode", "locked")
}

func orderOfCallers(w *world, send sendSteps) {
	member := obj{"email": "member@acme.example", "password": "a long password", "role": "member"}
	assignments := "/accounts/" + w.admin.post("/accounts", member).is(201).id() + "/tenants"
	send(w.admin, step{"PUT", assignments + "/" + acme, obj{}, 200}, step{"DELETE", assignments + "/" + acme, nil, 204})
	w.shows(assignments, "items.0", nil)

	keys := "/tenants/" + acme + "/api-keys"
	parent := w.admin.post(keys, obj{"name": "parent"}).is(201)
	minted := send(w.withKey(parent.text("plainKey")), step{"POST", keys, obj{"name": "child"}, 201}, step{"DELETE", keys + "/" + parent.id(), nil, 204})
	if child, made := minted[0].at("plainKey").(string); made {
		w.withKey(child).get("/zones").is(401)
	}
}

func TestARolloutThatIsResumedAndThenPausedIsPaused(t *testing.T) {
	w := newWorld(t)
	w.admin.post("/firmware?version=1.1.0", "a new image").is(201)
	w.cut(edge3)
	rollout := "/rollouts/" + w.admin.post("/rollouts", obj{"version": "1.1.0", "zoneId": seattle}).is(201).id()
	w.admin.post(rollout+"/pause", nil).is(200)
	pause, resume := step{"POST", rollout + "/pause", nil, 200}, step{"POST", rollout + "/resume", nil, 200}
	w.sendStalled("control_plane_audit_logs", w.admin, pause, resume, pause)
	w.shows(rollout, "status", "paused")
}

func TestAChangeThatAnotherCallerOvertookIsRefused(t *testing.T) {
	w := newWorld(t)
	lockdown, suspension := "/zones/"+brussels+"/lockdown", "/users/"+acmeStaff+"/suspension"
	lost := obj{"tenantId": acme, "credential": obj{"type": "badge", "value": "lost"}}
	block := w.acme.post("/blocked-credentials", lost).is(201).id()
	right := w.acme.provision(booking("b", "badge", "b")).is(201).id()
	door := "/doors/" + entrance
	pairs := [][2]step{
		{book("a", 409), {"DELETE", bookingPath("a"), nil, 404}},
		{book("b", 409, obj{"metadata": 1}), {"DELETE", "/access-rights/" + right, nil, 204}},
		{{"DELETE", lockdown, nil, 409}, {"PUT", lockdown, nil, 200}},
		{{"PUT", suspension, nil, 409}, {"DELETE", suspension, nil, 204}},
		{{"DELETE", "/blocked-credentials/" + block, nil, 409}, {"POST", "/blocked-credentials", lost, 200}},
		{{"PATCH", door, obj{"mode": "unlocked"}, 409}, {"PATCH", door, obj{"mode": "locked"}, 200}},
		// Neither another source, another setting of the row, nor a change that failed, overtakes.
		{{"PUT", "/users/" + visitor + "/suspension", nil, 200}, {"PUT", "/users/" + visitor + "/suspension", nil, 200}},
		{{"PATCH", "/doors/" + carPark, obj{"mode": "locked"}, 200}, {"PATCH", "/doors/" + carPark, obj{"name": "Garage"}, 200}},
		{book("c", 201), book("c", 404, obj{"userId": seattleStaff})},
	}

	// Keys cannot be verified, and people can.
	release := w.stall("api_keys")
	replies, errs := make([]*reply, len(pairs)), make([]error, len(pairs))
	var sending sync.WaitGroup
	for i, pair := range pairs {
		sending.Go(func() { replies[i], errs[i] = w.acme.try(pair[0].method, pair[0].path, pair[0].body) })
		w.awaitUnderWay(i + 1)
		w.operator.do(pair[1].method, pair[1].path, pair[1].body).is(pair[1].status)
	}
	release()
	sending.Wait()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
	for i, pair := range pairs {
		if replies[i].is(pair[0].status).status == 409 {
			replies[i].has("code", "changed_later")
		}
	}
	w.acme.get(bookingPath("a")).is(404)
	w.shows(lockdown, "active", true)
	w.shows(suspension, "suspended", false)
	w.shows("/blocked-credentials/"+block, "id", block)
	w.shows(door, "mode", "locked")

	// Sent again, a change is the last to arrive.
	w.acme.delete(lockdown).is(200).has("active", false)
}

func TestASlowBodyHoldsUpNoOneAndUndoesNothing(t *testing.T) {
	w := newWorld(t)
	start := strings.Repeat(" ", 16<<10)
	rest := fmt.Sprintf(`{"userId":%q,"zoneId":%q,"externalId":"slow","validFrom":"2020-01-01T00:00:00Z","validTo":"2090-01-01T00:00:00Z",
		"credentials":[{"type":"badge","value":"slow"}]}`, visitor, brussels)
	slow := w.begin(fmt.Sprintf("POST /api/v1/provisioning/access-rights HTTP/1.1\r\nHost: wardn\r\nX-API-Key: %s\r\n"+
		"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", demo.AcmeKey, len(start)+len(rest), start))
	w.awaitUnderWay(1)

	w.acme.delete(bookingPath("slow")).is(404)
	if _, err := io.WriteString(slow, rest); err != nil {
		t.Fatal(err)
	}
	if status := statusOn(t, slow); status != 409 {
		t.Errorf("the booking that arrived before its cancellation got %d", status)
	}
}
