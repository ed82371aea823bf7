package e2e

import (
	"strings"
	"testing"
)

func TestACredentialIsEnrolledFromItsEvent(t *testing.T) {
	w := newWorld(t)
	b := w.newBoard(lisbon)
	site, _ := w.mint(w.operator, obj{"zoneIds": []string{lisbon}})
	elsewhere, _ := w.mint(w.operator, obj{"zoneIds": []string{brussels}})
	from := func(event *reply, kind string) obj {
		return obj{"credentials": []obj{{"type": kind, "fromEvent": obj{"id": event.id(), "occurredAt": event.at("occurredAt")}}}}
	}
	right := func(event *reply, kind string) obj {
		return booking(unique("enrolled"), "", "", obj{"zoneId": lisbon}, from(event, kind))
	}

	w.lend(visitor, "card", "021/04242")
	live := b.show("badge", "21/4242").has("knownToTenant", true)
	site.post("/access-rights", right(live, "badge")).fails(403, "forbidden")
	elsewhere.post("/access-rights", amended(right(live, "badge"), obj{"zoneId": brussels})).is(404)
	w.northwind.post("/access-rights", right(live, "badge")).is(404)
	w.acme.post("/access-rights", right(live, "qrCode")).blames("credentials[0].type")
	enrolled := w.acme.post("/access-rights", right(live, "badge")).is(201).id()
	w.synced(edge2)
	if reason := w.present(lisbonReader, "badge", "21/4242"); reason != "granted" {
		t.Errorf("the enrolled badge is %s", reason)
	}
	site.post("/access-rights", right(live, "badge")).is(201) // Its own zone names it by now.

	// A badge that has been handed back twice has no holder, and is free.
	w.acme.delete(w.lend(visitor, "badge", "VISITOR-1")).is(204)
	w.acme.delete(w.lend(acmeStaff, "badge", "VISITOR-1")).is(204)
	site.provision(right(b.show("badge", "VISITOR-1").has("userId", nil), "badge")).is(201).has("credentials.0.value", "VISITOR-1")

	unknown := b.show("badge", "883001")
	site.post("/access-rights/"+enrolled+"/credentials", from(unknown, "badge")).is(201).has("credentials.0.value", "883001")
	w.acme.post("/access-rights", right(b.show("pin", "482913"), "pin")).fails(409, "nothing_to_enrol")
	w.ran(w.acme.post("/provisioning/batches", obj{"items": []obj{right(unknown, "badge")}})).has("failed", 1)
	if trail := w.acme.get("/audit-logs?limit=500").is(200).String(); strings.Contains(trail, live.id()) {
		t.Error("the audit trail ties an event to a user")
	}
}

func TestAHiddenUserIsNeitherReplayedNorOpenedFor(t *testing.T) {
	w := newWorld(t)
	w.synced(edge2)
	stranger := w.newUser("Stranger")
	site, _ := w.mint(w.operator, obj{"zoneIds": []string{lisbon}})
	door := site.get("/doors").text("items.0.id")
	site.post("/doors/"+door+"/actions/open", obj{"userId": stranger}).is(404)

	member, account := w.newMember(t, obj{})
	keyed := member.with("Idempotency-Key", demoID(1, 1))
	keyed.patch("/users/"+stranger, obj{"description": "Works nights"}).is(200)
	w.exec("UPDATE assignments SET zone_ids = ARRAY[$2::uuid] WHERE account_id = $1", account, lisbon)
	keyed.patch("/users/"+stranger, obj{"description": "Works nights"}).is(404)
}

func TestACredentialThatWasTypedWithOddMarksIsRecognised(t *testing.T) {
	w := newWorld(t)
	b := w.newBoard(lisbon)
	for _, c := range [][3]string{{"licensePlate", "1–ABC·123", "1ABC123"}, {"badge", "883001\t", "883001"}, {"qrCode", "Straße-1", "STRASSE-1"}} {
		w.lend(visitor, c[0], c[1])
		b.show(c[0], c[2]).has("userId", visitor, "credential.value", nil)
	}
}
