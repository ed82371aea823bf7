package e2e

import (
	"bytes"
	"image/png"
	"maps"
	"testing"
	"time"
)

func init() {
	holder := func(k *kitchen, o *order) {
		o.body["userId"], o.body["credentials"] = k.id("/users"), []obj{{"type": "qrCode", "value": unique("QR")}}
	}
	booked := func(k *kitchen, o *order) {
		o.query.Set("externalId", unique("booking"))
		k.admin.provision(booking(o.query.Get("externalId"), "card", unique("card"), obj{"zoneId": k.id("/zones"), "userId": k.id("/users")})).is(201)
	}
	items := func(k *kitchen, o *order) {
		o.body["items"] = []obj{booking("booking-"+unique("item"), "card", unique("card"), obj{"zoneId": k.id("/zones"), "userId": k.id("/users")})}
	}
	maps.Copy(recipes, map[string]func(*kitchen, *order){
		"provisionAccessRight": holder, "createAccessRight": holder, "getBooking": booked, "cancelBooking": booked, "createBatch": items,
		"replaceCredentials": func(_ *kitchen, o *order) { o.body["credentials"] = []obj{{"type": "qrCode", "value": unique("QR")}} },
		"reconcile":          func(k *kitchen, o *order) { items(k, o); o.body["dryRun"] = true },
		"markBoardRemoved": func(k *kitchen, o *order) {
			delete(k.ids, "/devices")
			o.ids["id"] = k.id("/devices")
		},
	})
	makers["/provisioning/batches"] = func(k *kitchen) string {
		return k.w.finished(k.order(k.creator("/provisioning/batches")).send()).id()
	}
}

func TestARightProvesItsDelivery(t *testing.T) {
	w := newWorld(t)
	const waiting = "/provisioning/access-rights?wait=20s"
	right := w.acme.post(waiting, booking("a", "badge", "A")).is(201).has("delivery", obj{"state": "delivered", "confirmed": 1, "total": 1}).id()
	if reason := w.present(entranceReader, "badge", "A"); reason != "granted" {
		t.Fatalf("a delivered right is %s", reason)
	}
	w.acme.post("/provisioning/access-rights?wait=21s", booking("b", "badge", "B")).fails(400, "validation_failed")

	// A revocation that a cabinet has not seen says so, at the deadline.
	spare := w.newBoard(brussels)
	w.cut(edge1)
	held := spare.catchUp()
	w.acme.get("/access-rights/"+right).has("delivery", obj{"state": "delivered", "confirmed": 2, "total": 2})
	w.acme.delete("/provisioning/access-rights?wait=50ms&externalId=a&zoneId="+brussels).is(200).has("status", "revoked", "delivery.state", "offline", "delivery.confirmed", 0)
	w.acme.get("/access-rights/"+right+"/missing-devices").has("items.0.id", spare.cabinet, "items.1.id", edge1, "items.1.online", false)
	w.reconnect(edge1)
	w.acme.get("/access-rights?externalId=a").has("items.0.delivery", obj{"state": "pending", "confirmed": 1, "total": 2})

	// A cabinet that claims more than the zone has confirms nothing.
	held.Number += 10
	spare.report(held)
	w.acme.get("/access-rights/"+right).has("delivery.confirmed", 1)

	// A board that was shut out may still open, until a person says that it is gone.
	board := "/devices/" + spare.cabinet + "/board"
	w.operator.delete(board).fails(409, "device_enrolled")
	w.acme.delete("/devices/" + spare.cabinet + "/enrolments/" + spare.identity.Enrolment.String()).is(204)
	w.acme.get("/provisioning/access-rights?externalId=a&zoneId="+brussels).is(200).has("id", right, "delivery.state", "offline")
	w.acme.delete(board).fails(403, "forbidden")
	w.operator.delete(board).is(204)
	w.acme.delete("/access-rights/"+right+"?wait=20s").is(200).has("delivery", obj{"state": "delivered", "confirmed": 1, "total": 1})
	w.enrol(spare.cabinet)
	w.acme.get("/access-rights/"+right).has("delivery.total", 2)
}

func TestOneCallBooksAGuestWithGeneratedCredentials(t *testing.T) {
	w := newWorld(t)
	guest := func(subject string, changes ...obj) obj {
		return booking("stay", "", "", append([]obj{{
			"userId": nil, "user": obj{"externalSubjectId": subject, "fullName": "Guest Qwxz", "description": "Qwxz"},
			"credentials": []obj{{"type": "pin", "generate": true}, {"type": "qrCode", "generate": true}},
		}}, changes...)...)
	}
	first := w.acme.provision(guest("g-1")).is(201)
	pin, code := first.text("credentials.0.value"), first.text("credentials.1.value")
	if len(pin) != 6 || len(code) < 20 {
		t.Fatalf("the PIN is %q and the code %q", pin, code)
	}
	w.acme.get("/users?externalSubjectId=g-1").has("items.0.id", first.at("userId"), "items.0.fullName", "Guest Qwxz")
	w.acme.provision(guest("g-1")).is(200).has("id", first.id())
	longer := obj{"validTo": today.Add(48 * time.Hour)}
	extended := w.acme.post("/provisioning/access-rights?wait=20s", guest("g-1", longer)).is(201).has("credentials", first.at("credentials"), "userId", first.at("userId"))
	if reasons := w.present(entranceReader, "pin", pin) + " " + w.present(entranceReader, "qrCode", code); reasons != "granted granted" {
		t.Errorf("the generated credentials are %s", reasons)
	}
	if picture, err := png.Decode(bytes.NewReader(w.acme.get("/access-rights/" + extended.id() + "/qr-code").is(200).body)); err != nil || picture.Bounds().Dx() < 200 {
		t.Errorf("the QR code is no picture: %v", err)
	}

	// A person's replacement survives the resend, and another guest does not inherit the PIN.
	w.operator.post("/access-rights/"+extended.id()+"/credentials", obj{"credentials": []obj{{"type": "badge", "value": "SPARE"}}}).is(201)
	w.acme.provision(guest("g-1", longer)).is(200).has("credentials.0.value", "SPARE")
	other := w.acme.provision(guest("g-2", longer)).is(201)
	if other.at("credentials.1.value") == code {
		t.Error("the next guest got the last one's code")
	}

	// What fails creates no one, and neither does the resend of an erased booking.
	w.acme.provision(guest("g-3", obj{"externalId": "x", "doorGroupId": demoID(9, 9)})).is(404)
	w.acme.provision(guest("g-3", obj{"userId": visitor})).fails(400, "validation_failed")
	w.acme.provision(guest("g-3", obj{"credentials": []obj{{"type": "badge", "generate": true}}})).fails(400, "validation_failed")
	for _, right := range []*reply{first, other} {
		w.acme.delete("/users/" + right.text("userId") + "/personal-data").is(204)
	}
	w.acme.provision(guest("g-2", longer)).is(200).has("status", "revoked")
	if tables := w.tablesHolding("Qwxz"); tables != nil {
		t.Errorf("a guest is in %v", tables)
	}
}

func TestTwoGuestsDoNotShareAPINAtOneTime(t *testing.T) {
	w := newWorld(t)
	stay := func(name string, week int) obj {
		from := today.AddDate(0, 0, 7*week)
		return booking(name, "pin", "4821", obj{"userId": nil, "user": obj{"externalSubjectId": name}, "validFrom": from, "validTo": from.AddDate(0, 0, 7)})
	}
	w.acme.provision(stay("first", 0)).is(201)
	w.acme.provision(stay("second", 0)).fails(409, "credential_in_use")
	w.acme.provision(stay("third", 1)).is(201)

	// Nor does a generated PIN that is kept for a longer stay.
	drawn := amended(stay("fourth", 2), obj{"credentials": []obj{{"type": "pin", "generate": true}}})
	pin := w.acme.provision(drawn).is(201).at("credentials")
	w.acme.provision(amended(stay("fifth", 3), obj{"credentials": pin})).is(201)
	w.acme.provision(amended(drawn, obj{"validTo": today.AddDate(0, 0, 25)})).fails(409, "credential_in_use")
}

func TestAResendDoesNotBringBackADeletedGuest(t *testing.T) {
	w := newWorld(t)
	stay := func(name, subject string, credential obj) obj {
		return booking(name, "", "", obj{"userId": nil, "user": obj{"externalSubjectId": subject}, "credentials": []obj{credential}})
	}
	drawn := obj{"type": "pin", "generate": true}
	for name, credential := range map[string]obj{"drawn": drawn, "given": {"type": "badge", "value": "B"}} {
		right := w.acme.provision(stay(name, name, credential)).is(201)
		w.operator.delete("/users/" + right.text("userId")).is(204)
		w.acme.provision(stay(name, name, credential)).is(200).has("id", right.id(), "status", "revoked")
		w.acme.get("/users?externalSubjectId="+name).has("items", []any{})
	}

	// While the guest is still known, another can be told from them.
	w.operator.delete("/access-rights/" + w.acme.provision(stay("room", "first", drawn)).is(201).id()).is(204)
	w.acme.provision(stay("room", "second", drawn)).fails(409, "revoked_by_operator")
}
