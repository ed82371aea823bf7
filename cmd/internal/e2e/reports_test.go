package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"wardn/transport/wire"
)

func TestReportsAgreeWithTheDoor(t *testing.T) {
	w := newWorld(t)
	cars := w.acme.post("/door-groups", obj{"zoneId": brussels, "name": "Cars", "doorIds": []string{carPark}}).is(201).id()
	holidays := w.acme.post("/schedules", obj{"zoneId": brussels, "name": "Holidays", "periods": []obj{{"days": []string{"holiday"}, "from": "00:00", "to": "24:00"}}}).is(201).id()
	users := map[string]string{}
	for name, terms := range map[string]obj{
		"plain": {}, "fire": {"emergency": true}, "driver": {"doorGroupId": cars}, "holiday": {"scheduleId": holidays}, "blocked": {}, "suspended": {}, "denied": {},
		"later": {"validFrom": today.Add(48 * time.Hour), "validTo": today.Add(72 * time.Hour)},
	} {
		users[name] = w.acme.post("/users", obj{"tenantId": acme, "fullName": name}).is(201).id()
		w.acme.provision(booking(name, "badge", name, terms, obj{"userId": users[name]})).is(201)
	}
	w.acme.provision(booking("denial", "badge", "denied", obj{"granted": false, "doorGroupId": cars})).is(201)
	w.acme.provision(booking("abroad", "pin", "4821", obj{"userId": users["driver"], "zoneId": lisbon})).is(201)
	w.acme.post("/blocked-credentials", obj{"tenantId": acme, "credential": obj{"type": "badge", "value": "blocked"}}).is(201)
	w.acme.put("/users/"+users["suspended"]+"/suspension", nil).is(200)

	lists := func(as *caller, path, field string, want ...string) (got []string) {
		t.Helper()
		for _, item := range as.all(path) {
			got = append(got, item.text(field))
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("%s lists %q, want %q", path, got, want)
		}
		return got
	}
	opens := func(door, reader string, want ...string) {
		t.Helper()
		listed := lists(w.acme, "/doors/"+door+"/openers?limit=1", "fullName", want...)
		w.synced(edge1)
		for name, user := range users {
			granted := w.present(reader, "badge", name) == "granted"
			among := slices.ContainsFunc(w.acme.all("/users/"+user+"/doors?limit=1"), func(item *reply) bool { return item.at("doorId") == door })
			if granted != slices.Contains(listed, name) || granted != among {
				t.Errorf("%s opens the door: %v, and has it among their doors: %v", name, granted, among)
			}
		}
	}
	const staff = "Staff, Brussels office"
	opens(entrance, entranceReader, staff, "denied", "fire", "plain")
	opens(carPark, carParkReader, staff, "driver", "fire", "plain")
	lists(w.acme, "/doors/"+entrance+"/openers?at="+today.Add(50*time.Hour).Format(time.RFC3339), "fullName", staff, "later")

	driver := "/users/" + users["driver"] + "/doors"
	lists(w.acme, driver, "doorName", "Car park barrier", "Loading bay")
	inLisbon, _ := w.mint(w.acme, obj{"zoneIds": []string{lisbon}})
	inLisbon.get(driver).has("items.0.credentialTypes", []string{"pin"}, "items.0.reason", "granted", "items.1", nil)
	inLisbon.get("/doors/" + entrance + "/openers").is(404)

	w.acme.patch("/doors/"+entrance, obj{"mode": "unlocked"}).is(200)
	lists(w.acme, "/doors/"+entrance+"/openers", "reason", slices.Repeat([]string{"door_unlocked"}, 4)...)
	w.acme.patch("/doors/"+carPark, obj{"mode": "locked"}).is(200)
	w.acme.put("/zones/"+brussels+"/lockdown", nil).is(200)
	opens(entrance, entranceReader, "fire")
	opens(carPark, carParkReader)
}

func TestPassagesAreCountedInTheZonesHours(t *testing.T) {
	w := newWorld(t)
	b := w.newBoard(brussels)
	at := func(clock, reason string) []byte {
		return b.event(func(e *wire.Event) {
			e.OccurredAt, e.Reason = orPanic(time.Parse(time.RFC3339, "2026-10-25T"+clock+"Z")).UnixMicro(), reason
		})
	}
	// The clocks go back at 01:00 UTC.
	b.store(1, 5, at("00:00:00", "granted"), at("00:59:59", "granted"), at("01:00:00", "granted"), at("01:30:00", "expired"), at("03:00:00", "granted"))

	report := func(zone, from, to string) *reply {
		return w.acme.get(fmt.Sprintf("/zones/%s/passages?from=%s&to=%s", zone, from, to))
	}
	report(brussels, "2026-10-25T00:10:00Z", "2026-10-25T02:10:00Z").has("timezone", "Europe/Brussels",
		"hours.0.local", "2026-10-25T02:00+02:00", "hours.0.passages", 2, "hours.0.refusals", 0,
		"hours.1.local", "2026-10-25T02:00+01:00", "hours.1.passages", 1, "hours.1.refusals", 1, "hours.2.passages", 0, "hours.3", nil)
	report(lisbon, "2026-10-25T00:00:00Z", "2026-10-25T01:00:00Z").has("hours.0.passages", 0)
	report(brussels, "2026-10-01T00:00:00Z", "2026-12-01T00:00:00Z").blames("to")
	report(brussels, "2026-10-02T00:00:00Z", "2026-10-01T00:00:00Z").blames("to")
	w.acme.get("/zones/" + brussels + "/passages?from=9999-12-31T12:00:00Z").blames("to")
}
