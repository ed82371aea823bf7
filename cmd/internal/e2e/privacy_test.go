package e2e

import (
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"wardn/transport/wire"
)

func (w *world) newUser(name string) string {
	w.t.Helper()
	return w.acme.post("/users", obj{"tenantId": acme, "fullName": name, "externalSubjectId": "subject-" + name}).is(201).id()
}

// lend gives a user a credential in Brussels, and returns the right's path.
func (w *world) lend(user, kind, value string) string {
	w.t.Helper()
	return "/access-rights/" + w.acme.provision(booking(unique("loan"), kind, value, obj{"userId": user})).is(201).id()
}

// show stores the refusal of a credential that the board does not know, and returns it as the tenant's key reads it.
func (b *board) show(kind, value string, changes ...func(*wire.Event)) *reply {
	b.t.Helper()
	number := uint64(b.w.count("SELECT count(*) FROM activity WHERE cabinet_id = $1", b.cabinet)) + 1
	changes = append(changes, func(e *wire.Event) { e.CredentialType, e.CredentialValue = kind, value })
	b.store(number, number, b.event(changes...))
	return b.w.acme.event(wire.EventID(b.boot, number).String())
}

func (c *caller) event(id string) *reply {
	c.t.Helper()
	events := c.all("/activity-logs")
	i := slices.Index(idsIn(events), id)
	if i < 0 {
		c.t.Fatalf("the log has no event %s", id)
	}
	return events[i]
}

func occurred(at time.Time) func(*wire.Event) {
	return func(e *wire.Event) { e.OccurredAt = at.UnixMicro() }
}

func TestAKnownCredentialIsNeverLoggedWithItsValue(t *testing.T) {
	w := newWorld(t)
	b := w.newBoard(lisbon)
	first, next := w.newUser("First"), w.newUser("Next")
	names := func(user any, kind, value string) {
		t.Helper()
		b.show(kind, value).has("reason", "unknown_credential", "userId", user, "accessRightId", nil, "credential.value", nil)
	}

	loan := w.lend(first, "card", "021/04242")
	names(first, "badge", "21/4242")
	w.acme.delete(loan).is(204)
	names(first, "badge", "21/4242")
	loan = w.lend(next, "badge", "21/4242")
	names(next, "badge", "21/4242")
	w.acme.delete(loan).is(204)
	names(nil, "badge", "21/4242")

	w.acme.post(w.lend(first, "qrCode", "Replaced")+"/credentials", obj{"credentials": []obj{{"type": "qrCode", "value": "New"}}}).is(201)
	names(first, "qrCode", "REPLACED")
	w.acme.provision(booking("long ago", "badge", "0A:1B:02:FF", obj{"validFrom": today.AddDate(-2, 0, 0), "validTo": today.AddDate(-1, 0, 0)})).is(201)
	names(visitor, "badge", "0A1B02FF")
	w.lend(first, "licensePlate", "А123ВС77")
	names(first, "licensePlate", "A 123 BC 77")
	w.lend(next, "licensePlate", "A123BC77")
	names(nil, "licensePlate", "А123ВС77")
	w.lend(first, "pin", "482913")
	names(nil, "pin", "482913")
	if stored := w.count("SELECT count(*) FROM activity WHERE credential_value <> ''"); stored != 0 {
		t.Errorf("%d events are stored with a value", stored)
	}

	// Another type, another plate and another tenant's badge are unknown.
	w.lend(first, "licensePlate", "B-AB 123")
	for _, unknown := range [][2]string{{"qrCode", "21/4242"}, {"licensePlate", "BA-B 123"}, {"badge", "STAFF-0003"}} {
		b.show(unknown[0], unknown[1]).has("userId", nil, "credential.value", unknown[1], "knownToTenant", false)
	}

	// An unlocked door lets the badge in, and its holder has no right to be counted by.
	b.show("qrCode", "New", func(e *wire.Event) { e.Reason, e.Direction = "door_unlocked", "in" }).has("userId", first)
	w.acme.get("/zones/"+lisbon+"/occupants").is(200).has("items", []any{})
}

func TestAValueThatWasStoredInClearIsHiddenOnceARightNamesIt(t *testing.T) {
	w := newWorld(t)
	event := w.newBoard(lisbon).show("badge", "883001").has("credential.value", "883001")
	w.lend(visitor, "badge", "883001")
	w.acme.event(event.id()).has("credential.value", nil, "knownToTenant", true)
	w.acme.get("/activity-logs/feed").has("items.0.id", event.id(), "items.0.credential.value", nil)
}

func TestABadgeThatWasBookedVeryOftenStillNamesItsHolder(t *testing.T) {
	w := newWorld(t)
	b := w.newBoard(lisbon)
	w.acme.delete(w.lend(visitor, "badge", "VISITOR-1")).is(204)
	w.exec(`CREATE TEMP TABLE past AS SELECT rights.* FROM rights, generate_series(1, 1500) WHERE status = 'revoked';
		UPDATE past SET id = new_id(), external_id = ''; INSERT INTO rights SELECT * FROM past`)
	b.show("badge", "VISITOR-1").has("userId", nil, "credential.value", nil)
	holder := w.newUser("Holder")
	w.lend(holder, "badge", "VISITOR-1")
	b.show("badge", "VISITOR-1").has("userId", holder, "credential.value", nil)
}

func TestAHolderIsNamedOnlyToThoseWhoSeeThem(t *testing.T) {
	w := newWorld(t, allowLoopback)
	b := w.newBoard(lisbon)
	site, _ := w.mint(w.operator, obj{"zoneIds": []string{lisbon}})
	stranger, regular := w.newUser("Stranger"), w.newUser("Regular")
	created := site.post("/users", obj{"tenantId": acme}).is(201).id()
	w.acme.provision(booking("here", "badge", "HERE", obj{"userId": regular, "zoneId": lisbon})).is(201)
	siteLive, tenantLive, hook := site.watch("/ws/activity"), w.acme.watch("/ws/activity"), w.subscribe(site, "activity")

	for i, c := range []struct {
		holder string
		shown  any
	}{{stranger, nil}, {regular, regular}, {created, created}} {
		badge := unique("SECRET")
		w.lend(c.holder, "badge", badge)
		event := b.show("badge", badge).has("userId", c.holder)
		tenantLive.next("activity").has("data.userId", c.holder, "data.credential.value", nil)
		siteLive.next("activity").has("data.userId", c.shown, "data.credential.value", nil)
		hook.next("activity").has("data.userId", c.shown, "data.credential.value", nil)
		site.event(event.id()).has("userId", c.shown, "credential.value", nil)
		site.get("/activity-logs/feed").list("items")[i].has("userId", c.shown, "credential.value", nil)
	}
	site.get("/activity-logs?userId=" + stranger).is(404)
	site.get("/exports/activity-logs?userId=" + stranger).is(404)
	site.get("/activity-logs?userId="+regular).is(200).has("items.0.userId", regular, "items.1", nil)
	file := string(orPanic(io.ReadAll(site.download("/exports/activity-logs"))))
	if strings.Contains(file, stranger) || strings.Contains(file, "SECRET") || !strings.Contains(file, regular) {
		t.Errorf("the export is:\n%s", file)
	}
}

func TestALimitedCallerSeesOnlyItsOwnUsers(t *testing.T) {
	w := newWorld(t)
	key, _ := w.mint(w.operator, obj{"zoneIds": []string{lisbon}})
	member, _ := w.newMember(t, obj{"zoneIds": []string{lisbon}})
	staff := w.acme.get("/access-rights?zoneId=" + lisbon).text("items.0.userId")
	stranger, former := w.newUser("Stranger"), w.newUser("Former")
	w.lend(stranger, "badge", "ELSEWHERE")
	w.acme.delete("/access-rights/" + w.acme.provision(booking("over", "badge", "OVER", obj{"userId": former, "zoneId": lisbon})).is(201).id()).is(204)

	for _, c := range []*caller{key, member} {
		own := c.post("/users", obj{"tenantId": acme, "fullName": "Own"}).is(201).id()
		want := slices.Sorted(slices.Values([]string{staff, former, own}))
		if got := idsIn(c.all("/users?limit=2")); !slices.Equal(got, want) {
			t.Errorf("the list has %v, and should have %v", got, want)
		}
		for _, path := range []string{"", "/suspension", "/doors", "/personal-data"} {
			c.get("/users/" + stranger + path).is(404)
		}
		c.get("/users/" + own).is(200)
		c.patch("/users/"+stranger, obj{}).is(404)
		c.put("/users/"+stranger+"/suspension", nil).is(404)
		c.get("/users?externalSubjectId=subject-Stranger").is(200).has("items", []any{})
		c.get("/search?q=stranger").is(200).has("names", []any{})
		c.get("/search?q=former").is(200).has("names.0.id", former)
		c.get("/names?ids="+stranger+","+own).is(200).has("names.0.id", own, "names.1", nil)
	}

	// An integration learns the id of a user who is known elsewhere, and can give them a right.
	keyed, again := key.with("Idempotency-Key", demoID(1, 1)), obj{"tenantId": acme, "externalSubjectId": "subject-Stranger"}
	keyed.post("/users", again).is(200).has("id", stranger, "externalSubjectId", "subject-Stranger", "fullName", nil)
	keyed.post("/users", again).is(200).has("id", stranger, "fullName", nil)
	key.provision(booking("visit", "badge", "VISIT", obj{"userId": stranger, "zoneId": lisbon})).is(201)
	key.get("/users/" + stranger).is(200)
	w.acme.delete("/users/" + stranger + "/personal-data").is(204)
	if tables := w.tablesHolding("Stranger"); tables != nil {
		t.Errorf("the erased user is still in %v", tables)
	}
}

func TestTheHoldersOfAReusedCredentialAreKeptApart(t *testing.T) {
	w := newWorld(t)
	b := w.newBoard(lisbon)
	block := func(kind, value, note string) {
		w.acme.post("/blocked-credentials", obj{"tenantId": acme, "credential": obj{"type": kind, "value": value}, "description": note}).is(201)
	}
	// asFirstRelease stores an event as release 0.1.0 did: with its value, and with no user.
	asFirstRelease := func(event *reply, value string) string {
		w.exec("UPDATE activity SET user_id = NULL, named_by = NULL, credential_value = $2 WHERE id = $1", event.id(), value)
		return event.id()
	}

	for _, erased := range []int{0, 1} {
		badge, pin := unique("VISITOR"), []string{"482913", "771204"}[erased]
		var users, notes [2]string
		var refusals [2][]string
		for i := range users {
			users[i], notes[i] = w.newUser(unique("Guest")), unique("note")+"."
			loans := []string{w.lend(users[i], "badge", badge), w.lend(users[i], "pin", pin)}
			refusals[i] = []string{b.show("badge", badge).id()}
			refusals[i] = slices.Insert(refusals[i], 0, asFirstRelease(b.show("badge", badge), badge))
			if i == 0 {
				block("pin", pin, notes[i])
			} else {
				block("badge", badge, notes[i])
			}
			for _, loan := range loans {
				w.acme.delete(loan).is(204)
			}
		}
		exports := func(i int) {
			t.Helper()
			export := w.acme.get("/users/" + users[i] + "/personal-data").is(200)
			ownNoteOnly := strings.Contains(export.String(), `"`+notes[i]) && !strings.Contains(export.String(), `"`+notes[1-i])
			if got := idsIn(export.list("activityLogs")); !slices.Equal(got, refusals[i]) || !ownNoteOnly {
				t.Errorf("holder %d has the refusals %v, and the export is %v", i, refusals[i], export)
			}
		}
		exports(0)
		exports(1)

		w.acme.delete("/users/" + users[erased] + "/personal-data").is(204)
		exports(1 - erased)
		if tables := w.tablesHolding(notes[erased]); tables != nil {
			t.Errorf("the note of holder %d is still in %v", erased, tables)
		}
		const tied = "SELECT count(*) FROM activity WHERE id = ANY($1) AND (num_nonnulls(user_id, credential_key, named_by) > 0 OR credential_value <> '')"
		if n := w.count(tied, refusals[erased]); n != 0 {
			t.Errorf("%d refusals of holder %d are left", n, erased)
		}
		// The one who is left is not the only one who has held it.
		b.show("badge", badge).has("userId", nil, "credential.value", nil)
	}
}

func TestErasureReachesOnlyItsOwnRefusalsInAnOutbox(t *testing.T) {
	w := newWorld(t)
	b := w.newBoard(lisbon)
	first, next := w.newUser("First"), w.newUser("Next")
	loan := w.lend(first, "badge", "VISITOR-1")
	inFirstStay := time.Now()
	w.acme.delete(loan).is(204)
	w.lend(next, "badge", "VISITOR-1")
	inNextStay := time.Now()
	w.acme.delete("/users/" + first + "/personal-data").is(204)

	b.show("badge", "VISITOR-1", occurred(inFirstStay)).has("userId", nil, "credential.value", nil)
	b.show("badge", "VISITOR-1", func(e *wire.Event) { e.ClockTrusted = false }).has("userId", nil, "credential.value", nil)
	if n := w.count("SELECT count(*) FROM activity WHERE credential_key IS NOT NULL OR named_by IS NOT NULL"); n != 0 {
		t.Errorf("%d refusals are still tied to the badge", n)
	}
	b.show("badge", "VISITOR-1", occurred(inNextStay)).has("userId", next, "credential.value", nil)
}

func TestAPlateThatIsGroupedDifferentlyIsAnotherPersons(t *testing.T) {
	w := newWorld(t)
	user := w.newUser("Driver")
	w.lend(user, "licensePlate", "B-AB 123")
	other := w.newBoard(lisbon).show("licensePlate", "BA-B 123")
	plate := obj{"type": "licensePlate", "value": "BA-B 123"}
	w.acme.post("/blocked-credentials", obj{"tenantId": acme, "credential": plate, "description": "Another car"}).is(201)

	w.acme.get("/users/"+user+"/personal-data").is(200).has("activityLogs", []any{}, "blockedCredentials", []any{})
	w.acme.delete("/users/" + user + "/personal-data").is(204)
	w.acme.event(other.id()).has("credential.value", "BA-B 123")
	w.acme.get("/blocked-credentials").has("items.0.description", "Another car")
}

func TestARefusalOfAReusedBadgeIsNotItsEarlierHolders(t *testing.T) {
	w := newWorld(t)
	earlier, next := w.newUser("Earlier"), w.newUser("Next")
	ended := obj{"userId": earlier, "validFrom": time.Now().Add(-72 * time.Hour), "validTo": time.Now().Add(-48 * time.Hour)}
	right := parseID(w.acme.provision(booking("earlier", "badge", "6670000", ended)).is(201).id())
	// Another site's cabinet knows nothing of the next holder.
	b := w.newBoard(brussels)
	refuse := func() string {
		user := parseID(earlier)
		return b.show("badge", "", func(e *wire.Event) { e.Reason, e.Right, e.User = "expired", right[:], user[:] }).id()
	}
	own := refuse()
	w.acme.provision(booking("next", "badge", "6670000", obj{"userId": next, "doorGroupId": w.doorGroup(carPark)})).is(201)
	refuse()

	w.checkAccess(entrance, "badge", "6670000", nil).has("reason", "wrong_door", "userId", next)
	w.acme.get("/users/"+earlier+"/personal-data").has("activityLogs.0.id", own, "activityLogs.1", nil)
}
