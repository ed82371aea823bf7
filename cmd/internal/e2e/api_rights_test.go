package e2e

import (
	"maps"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
)

// decides checks the reason that edge-01 gives, once it has every change.
func (w *world) decides(want, reader, kind, value string) {
	w.t.Helper()
	w.synced(edge1)
	w.operator.post("/simulator/identification-devices/"+reader+"/present", obj{"type": kind, "value": value}).
		is(200).has("reason", want, "granted", want == "granted" || want == "door_unlocked")
}

// carrying returns the credentials field for types and values.
func carrying(pairs ...string) obj {
	var credentials []obj
	for i := 0; i < len(pairs); i += 2 {
		credentials = append(credentials, obj{"type": pairs[i], "value": pairs[i+1]})
	}
	return obj{"credentials": credentials}
}

func amended(original, changes obj) obj {
	copied := maps.Clone(original)
	maps.Copy(copied, changes)
	return copied
}

func (w *world) doorGroup(doors ...string) string {
	w.t.Helper()
	return w.acme.post("/door-groups", obj{"zoneId": brussels, "name": unique("group"), "doorIds": doors}).is(201).id()
}

func TestAPIProvisioning(t *testing.T) {
	w := newWorld(t)

	w.part("the same content is the same right, and pushes nothing", func(_ *testing.T, w *world) {
		right := freshBooking(carrying("qrCode", "QR-Same", "licensePlate", "1-ABC-123"), obj{"metadata": obj{"room": 4, "desk": "a"}})
		first := w.acme.provision(right).is(201).has("status", "active", "granted", true, "doorGroupId", nil, "supersedes", nil, "supersededBy", nil,
			"userId", visitor, "zoneId", brussels, "externalId", right["externalId"], "metadata", right["metadata"])
		revision := w.acme.get("/devices/" + edge1).at("zoneRevision")
		for _, same := range []obj{
			{}, {"granted": true}, {"sourceTimezone": nil}, {"validFrom": today.Add(-time.Hour).In(time.FixedZone("", 5*3600+1800))},
			carrying("LICENSEPLATE", " 1.abc.123", "qrcode", "qr-same "), {"metadata": struct {
				Room int    `json:"room"`
				Desk string `json:"desk"`
			}{4, "a"}},
		} {
			w.acme.provision(amended(right, same)).is(200).has("id", first.id(), "credentials", first.at("credentials"))
		}
		w.acme.get("/devices/"+edge1).has("zoneRevision", revision)

		precise := freshBooking(obj{"validTo": today.Add(time.Hour + 123456789)})
		w.acme.provision(precise).is(201)
		w.acme.provision(precise).is(200)
	})

	w.part("any difference supersedes", func(_ *testing.T, w *world) {
		right := freshBooking()
		last := w.acme.provision(right).is(201)
		for _, change := range []obj{
			{"validFrom": today.Add(-2 * time.Hour)}, {"validTo": today.Add(48 * time.Hour)}, {"granted": false}, {"doorGroupId": w.doorGroup(entrance)},
			{"userId": acmeStaff}, {"metadata": obj{"a": 1}}, {"metadata": obj{"a": 2}}, {"sourceTimezone": "Europe/Paris"},
			carrying("card", "changed"), carrying("card", "changed", "card", "added"), carrying("card", "added"),
			carrying("licensePlate", "AB-C 12"), carrying("licensePlate", "A-BC 12"), carrying("textRaw", "raw"), carrying("textRaw", "RAW"),
		} {
			right = amended(right, change)
			next := w.acme.provision(right).is(201).has("supersedes", last.id(), "externalId", right["externalId"], "status", "active")
			old := w.acme.get("/access-rights/"+last.id()).has("status", "superseded", "supersededBy", next.id())
			for field := range change {
				old.has(field, last.at(field))
			}
			last = next
		}
		w.acme.lists("/access-rights?activeOnly=true&externalId="+last.text("externalId"), last.id())
	})

	w.part("the key is the zone and the externalId", func(t *testing.T, w *world) {
		right := freshBooking()
		here := w.acme.provision(right).is(201).id()
		there := w.acme.provision(amended(right, obj{"zoneId": lisbon})).is(201).has("supersedes", nil).id()
		w.northwind.provision(amended(right, obj{"zoneId": seattle, "userId": seattleStaff})).is(201).has("supersedes", nil)
		w.acme.lists("/access-rights?externalId="+right["externalId"].(string), here, there)
		w.acme.post("/access-rights", right).is(409)

		delete(right, "externalId")
		if w.acme.provision(right).is(201).id() == w.acme.provision(right).is(201).has("externalId", nil, "supersedes", nil).id() {
			t.Error("without an externalId, the call is not an ordinary create")
		}
		// An operator sees both tenants, and still may not mix them.
		w.operator.provision(freshBooking(obj{"userId": seattleStaff})).is(404)
		w.acme.provision(freshBooking(obj{"zoneId": lisbon, "doorGroupId": w.doorGroup(entrance)})).is(404)
	})

	w.part("resends at once make one right", func(t *testing.T, w *world) {
		right := freshBooking()
		var sends errgroup.Group
		replies := make([]*reply, 12)
		for i := range replies {
			sends.Go(func() (err error) {
				replies[i], err = w.acme.try("POST", "/provisioning/access-rights", right)
				return err
			})
		}
		if err := sends.Wait(); err != nil {
			t.Fatal(err)
		}
		statuses := map[int]int{}
		for _, r := range replies {
			statuses[r.has("id", replies[0].id()).status]++
		}
		if statuses[201] != 1 || statuses[200] != len(replies)-1 {
			t.Errorf("the statuses are %v", statuses)
		}
	})

	w.part("new credentials supersede, once", func(_ *testing.T, w *world) {
		first := w.acme.post("/access-rights", booking("swap", "card", "old card", obj{"metadata": obj{"a": 1}})).is(201)
		path := "/access-rights/" + first.id()
		second := w.acme.post(path+"/credentials", carrying("card", "new card")).is(201).
			has("supersedes", first.id(), "externalId", "swap", "validTo", first.at("validTo"), "metadata.a", 1, "credentials.0.value", "new card")
		w.acme.post(path+"/credentials", carrying("card", "third card")).is(409)
		w.decides("unknown_credential", entranceReader, "card", "old card")
		w.decides("granted", entranceReader, "card", "new card")

		for range 2 {
			w.acme.delete(path).is(204)
		}
		w.acme.get(path).has("status", "superseded")
		w.acme.get("/access-rights/"+second.id()).has("status", "revoked")
		w.acme.post("/access-rights/"+second.id()+"/credentials", carrying("card", "third card")).is(409)
		w.decides("unknown_credential", entranceReader, "card", "new card")
	})

	w.part("filters", func(_ *testing.T, w *world) {
		user := w.acme.post("/users", obj{"tenantId": acme}).is(201).id()
		grant := func(changes obj) string {
			return w.acme.provision(freshBooking(obj{"userId": user}, changes)).is(201).id()
		}
		superseded, current := grant(obj{"externalId": "twice"}), grant(obj{"externalId": "twice"})
		ended := grant(obj{"validFrom": today.Add(-48 * time.Hour), "validTo": today.Add(-24 * time.Hour)})
		future := grant(obj{"validFrom": today.Add(12 * time.Hour)})
		revoked, elsewhere := grant(nil), grant(obj{"zoneId": lisbon})
		w.acme.delete("/access-rights/" + revoked).is(204)
		ofUser := "/access-rights?limit=2&userId=" + user
		w.acme.lists(ofUser, superseded, current, ended, future, revoked, elsewhere)
		w.acme.lists(ofUser+"&activeOnly=false&zoneId="+brussels, superseded, current, ended, future, revoked)
		w.acme.lists(ofUser+"&activeOnly=true", current, future, elsewhere)
		w.acme.lists(ofUser+"&zoneId="+lisbon, elsewhere)
		w.acme.lists("/access-rights?externalId=twice&zoneId="+brussels, superseded, current)
	})

	w.part("a booking that a key cancelled can be confirmed again", func(t *testing.T, w *world) {
		right := booking("again", "card", "again")
		first := w.acme.provision(right).is(201).id()
		w.acme.delete("/access-rights/" + first).is(204)
		second := w.acme.provision(right).is(201).has("status", "active").id()
		w.decides("granted", entranceReader, "card", "again")
		// The booking system may still hold only the first id.
		w.acme.delete("/access-rights/" + first).is(204)
		if second == first || w.acme.get("/access-rights/"+second).at("status") != "revoked" {
			t.Errorf("the first id did not revoke %s", second)
		}
	})

	member, _ := w.newMember(t, obj{})
	for name, person := range map[string]*caller{"an operator": w.operator, "a member": member} {
		w.part("what "+name+" revoked survives the resend", func(t *testing.T, w *world) {
			person, card := person.in(t), unique("card")
			right := booking(unique("booking"), "card", card)
			id := w.acme.provision(right).is(201).id()
			person.delete("/access-rights/" + id).is(204)
			w.acme.provision(right).is(200).has("id", id, "status", "revoked")
			longer := amended(right, obj{"validTo": today.Add(72 * time.Hour)})
			w.acme.provision(longer).fails(409, "revoked_by_operator")
			// A key cannot launder it through its own DELETE, or the other route.
			w.acme.delete("/access-rights/" + id).is(204)
			w.acme.provision(right).is(200).has("status", "revoked")
			w.acme.post("/access-rights", longer).is(409)
			w.decides("unknown_credential", entranceReader, "card", card)

			w.acme.provision(amended(right, carrying("card", unique("other")))).fails(409, "revoked_by_operator")
			w.acme.post("/access-rights/"+id+"/actions/reinstate", nil).is(403)
			person.post("/access-rights/"+id+"/actions/reinstate", nil).is(202)
			w.acme.provision(longer).is(201)
			w.decides("granted", entranceReader, "card", card)
		})
	}

	w.part("a person's revocation after the key's also survives", func(_ *testing.T, w *world) {
		right := freshBooking()
		id := w.acme.provision(right).is(201).id()
		w.acme.delete("/access-rights/" + id).is(204)
		w.operator.delete("/access-rights/" + id).is(204)
		w.acme.provision(right).is(200).has("status", "revoked")
	})

	w.part("a lost badge stays replaced", func(_ *testing.T, w *world) {
		right := booking("lost", "badge", "lost badge")
		id := w.acme.provision(right).is(201).id()
		replacement := w.operator.post("/access-rights/"+id+"/credentials", carrying("badge", "spare badge")).is(201).id()
		w.acme.provision(right).is(200).has("id", replacement, "credentials.0.value", "spare badge")
		right = amended(right, obj{"validTo": today.Add(72 * time.Hour)})
		replacement = w.acme.provision(right).is(201).
			has("validTo", right["validTo"], "credentials.0.value", "spare badge", "credentials.1", nil, "warnings.0.code", "changed_by_operator").id()
		w.acme.post("/access-rights/"+replacement+"/credentials", carrying("badge", "lost badge")).fails(409, "revoked_by_operator")
		w.decides("unknown_credential", entranceReader, "badge", "lost badge")
		w.decides("granted", entranceReader, "badge", "spare badge")

		second := w.operator.post("/access-rights/"+replacement+"/credentials", carrying("badge", "third badge")).is(201).id()
		w.acme.provision(right).is(200).has("id", second)
		w.acme.provision(amended(right, carrying("BADGE", " LOST BADGE", "card", "more"))).is(201).has("credentials.0.value", "more", "credentials.1", nil)
		w.operator.post("/access-rights/"+id+"/actions/reinstate", nil).is(202)
		w.acme.provision(right).is(201).has("credentials.0.value", "lost badge")
	})

	w.part("a PIN has one holder in a zone at a time", func(_ *testing.T, w *world) {
		pin := func(user string, changes ...obj) obj {
			return booking(unique("pin"), "pin", "4711", append(changes, obj{"userId": user})...)
		}
		held := w.acme.provision(pin(visitor)).is(201).id()
		w.acme.provision(pin(acmeStaff)).fails(409, "credential_in_use")
		w.acme.post("/access-rights", pin(acmeStaff, carrying("PIN", " 4711 "))).fails(409, "credential_in_use")
		other := w.acme.provision(freshBooking(obj{"userId": acmeStaff})).is(201).id()
		w.acme.post("/access-rights/"+other+"/credentials", carrying("pin", "4711")).fails(409, "credential_in_use")
		w.acme.provision(pin(acmeStaff, obj{"zoneId": lisbon})).is(201)
		w.acme.provision(pin(acmeStaff, obj{"validFrom": today.Add(24 * time.Hour), "validTo": today.Add(48 * time.Hour)})).is(201)
		own := w.acme.provision(pin(visitor)).is(201).id()
		w.acme.delete("/access-rights/" + own).is(204)
		w.operator.delete("/access-rights/" + held).is(204)

		// A booking that moves to another user takes its PIN along.
		moving := pin(visitor)
		w.acme.provision(moving).is(201)
		w.acme.provision(amended(moving, obj{"userId": acmeStaff})).is(201)
		w.operator.post("/access-rights/"+held+"/actions/reinstate", nil).fails(409, "credential_in_use")
	})
}

func TestAPIRightsAtTheDoor(t *testing.T) {
	w := newWorld(t)

	w.part("matching", func(_ *testing.T, w *world) {
		w.acme.provision(freshBooking(carrying(
			"card", " 007Ab ", "textRaw", " Raw ", "numberRaw", "0042", "licensePlate", "AB-C 12", "licensePlate", "XYZ789", "Some New Reader", "Straße"))).is(201)
		for _, opens := range [][2]string{
			{"card", "007ab"}, {"CARD", "\t007AB"}, {"textRaw", " Raw "}, {"TEXTRAW", " Raw "}, {"numberRaw", "0042"}, {"some new reader", "STRASSE"},
			{"licensePlate", "abc12"}, {"licensePlate", "ab.c.12"}, {"licensePlate", "ABC-12"}, {"licensePlate", "X-YZ 789"},
		} {
			w.decides("granted", entranceReader, opens[0], opens[1])
		}
		for _, unknown := range [][2]string{
			{"qrCode", "007ab"}, {"card", "7ab"}, {"card", "007-ab"}, {"textRaw", "Raw"}, {"textRaw", " raw "}, {"numberRaw", "42"}, {"numberRaw", "0042 "},
			{"licensePlate", "A-BC 12"},
		} {
			w.decides("unknown_credential", entranceReader, unknown[0], unknown[1])
		}
		for _, empty := range [][2]string{{"card", ""}, {"card", " \t"}, {"licensePlate", "- ."}, {"textRaw", ""}} {
			w.acme.provision(freshBooking(carrying(empty[:]...))).blames("credentials[0].value")
		}
		w.acme.provision(freshBooking(carrying(" ", "typeless"))).blames("credentials[0].type")
	})

	w.part("reasons", func(_ *testing.T, w *world) {
		for reason, terms := range map[string]obj{
			"granted":            {"doorGroupId": w.doorGroup(entrance)},
			"wrong_door":         {"doorGroupId": w.doorGroup(carPark)},
			"explicit_denial":    {"granted": false},
			"not_yet_valid":      {"validFrom": today.Add(12 * time.Hour)},
			"expired":            {"validTo": today.Add(-time.Minute)},
			"unknown_credential": {"zoneId": lisbon},
		} {
			w.acme.provision(booking(reason, "card", reason, terms)).is(201)
			w.decides(reason, entranceReader, "card", reason)
		}
		w.acme.patch("/doors/"+entrance, obj{"mode": "locked"}).is(200).has("mode", "locked")
		w.decides("door_locked", entranceReader, "card", "granted")
		w.acme.patch("/doors/"+entrance, obj{"mode": "unlocked"}).is(200)
		w.decides("door_unlocked", entranceReader, "card", "anyone's")
		w.acme.patch("/doors/"+entrance, obj{"mode": "normal"}).is(200)
	})

	w.part("a denial bars its credentials at its doors, whoever holds them", func(_ *testing.T, w *world) {
		w.acme.provision(freshBooking(carrying("licensePlate", "SHARED-1", "card", "own card"))).is(201)
		w.acme.provision(freshBooking(carrying("licensePlate", "SHARED-1"), obj{"userId": acmeStaff})).is(201)
		denial := w.acme.provision(freshBooking(carrying("licensePlate", "shared1"), obj{"granted": false, "doorGroupId": w.doorGroup(carPark)})).is(201).id()
		w.decides("explicit_denial", carParkReader, "licensePlate", "SHARED-1")
		w.decides("granted", entranceReader, "licensePlate", "SHARED-1")
		w.decides("granted", carParkReader, "card", "own card")
		w.acme.delete("/access-rights/" + denial).is(204)
		w.decides("granted", carParkReader, "licensePlate", "SHARED-1")
	})

	w.part("a door group is followed, and stays while it is used", func(_ *testing.T, w *world) {
		group := w.doorGroup(entrance)
		right := w.acme.provision(booking("grouped", "card", "grouped", obj{"doorGroupId": group})).is(201).id()
		w.acme.patch("/door-groups/"+group, obj{"doorIds": []string{carPark}}).is(200)
		w.acme.patch("/door-groups/"+group, obj{"name": "Renamed"}).is(200).has("doorIds", []string{carPark})
		w.decides("wrong_door", entranceReader, "card", "grouped")
		w.decides("granted", carParkReader, "card", "grouped")
		w.acme.patch("/door-groups/"+group, obj{"doorIds": []string{}}).is(200)
		w.decides("wrong_door", carParkReader, "card", "grouped")
		w.acme.delete("/door-groups/" + group).is(409)
		w.operator.delete("/access-rights/" + right).is(204)
		w.acme.delete("/door-groups/" + group).is(204)
		w.acme.provision(freshBooking(obj{"doorGroupId": group})).is(404)
		if back := w.operator.post("/access-rights/"+right+"/actions/reinstate", nil); back.status != 404 && back.status != 409 {
			w.t.Errorf("a right came back without its doors: %v", back)
		}
	})

	for name, suffix := range map[string]string{"deleting": "", "erasing": "/personal-data"} {
		w.part(name+" a user revokes their rights", func(_ *testing.T, w *world) {
			person := obj{"tenantId": acme, "externalSubjectId": name, "fullName": "Leaver"}
			user := w.acme.post("/users", person).is(201).id()
			w.acme.post("/users", amended(person, obj{"fullName": "Other"})).is(200).has("id", user, "fullName", "Leaver")
			w.northwind.post("/users", amended(person, obj{"tenantId": northwind})).is(201)
			w.acme.lists("/users?externalSubjectId="+name, user)
			right := booking(name, "card", name, obj{"userId": user})
			id := w.acme.provision(right).is(201).id()
			w.decides("granted", entranceReader, "card", name)
			w.await("the export has the passage", func() bool {
				return w.acme.get("/users/"+user+"/personal-data").is(200).has("user.fullName", "Leaver", "accessRights.0.id", id).at("activityLogs.0") != nil
			})

			w.acme.delete("/users/" + user + suffix).is(204)
			w.decides("unknown_credential", entranceReader, "card", name)
			w.acme.get("/access-rights/"+id).has("status", "revoked")
			w.acme.get("/users/" + user).is(404)
			w.acme.lists("/users?externalSubjectId=" + name)
			if resent := w.acme.provision(right); resent.at("status") == "active" {
				w.t.Errorf("the resend brought the right back: %v", resent)
			}
			w.operator.post("/access-rights/"+id+"/actions/reinstate", nil)
			w.decides("unknown_credential", entranceReader, "card", name)
			w.acme.post("/users", person).is(201)
		})
	}
}
