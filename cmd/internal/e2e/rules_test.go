package e2e

import (
	"testing"
	"time"

	"wardn/transport/wire"
)

func init() {
	// These would lock or unlock what the other routes are walked on.
	recipes["startLockdown"] = func(k *kitchen, o *order) { o.ids["id"] = k.order(k.creator("/zones")).send().is(201).id() }
	recipes["setUnlockSchedule"] = func(k *kitchen, o *order) { o.ids["id"] = k.order(k.creator("/doors")).send().is(201).id() }
	recipes["blockCredential"] = func(_ *kitchen, o *order) { o.body["credential"] = obj{"type": "badge", "value": unique("lost")} }
}

var allWeek = []obj{{"days": []string{"mon", "tue", "wed", "thu", "fri", "sat", "sun"}, "from": "00:00", "to": "24:00"}}

func (w *world) newSchedule(periods []obj) string {
	w.t.Helper()
	return w.acme.post("/schedules", obj{"zoneId": brussels, "name": "Hours", "periods": periods}).is(201).id()
}

func (w *world) checkAccess(door, kind, value string, more obj) *reply {
	w.t.Helper()
	return w.acme.post("/access-checks", amended(obj{"doorId": door, "credential": obj{"type": kind, "value": value}}, more)).is(200)
}

// bothSay checks that the cabinet and the server give one reason at the entrance.
func (w *world) bothSay(reason, kind, value string) {
	w.t.Helper()
	w.synced(edge1)
	w.checkAccess(entrance, kind, value, obj{}).has("reason", reason)
	if got := w.present(entranceReader, kind, value); got != reason {
		w.t.Fatalf("the cabinet says %s for %s, want %s", got, value, reason)
	}
}

func (w *world) awaitLock(door, mode, lock string) {
	w.t.Helper()
	w.await("the door is "+mode+" and "+lock, func() bool {
		state := w.acme.get("/doors/" + door)
		return state.at("state.mode") == mode && state.at("state.lock") == lock
	})
}

func TestAScheduleLimitsARight(t *testing.T) {
	w := newWorld(t)
	schedule := w.newSchedule([]obj{{"days": []string{"sun", "sat"}, "from": "9:00", "to": "17:00"}})
	path := "/schedules/" + schedule
	w.acme.get(path).has("periods", []obj{{"days": []string{"sat", "sun"}, "from": "09:00", "to": "17:00"}}, "holidays", []string{})
	right := w.acme.provision(booking("weekends", "badge", "W", obj{
		"scheduleId": schedule, "validFrom": "2020-01-01T00:00:00Z", "validTo": "2120-01-01T00:00:00Z",
	})).is(201).id()
	at := func(instant, reason string) {
		t.Helper()
		w.checkAccess(entrance, "badge", "w", obj{"at": instant}).has("reason", reason, "granted", reason == "granted", "accessRightId", right, "userId", visitor)
	}
	at("2027-03-27T07:59:59Z", "outside_schedule")
	at("2027-03-27T08:00:00Z", "granted")
	at("2027-03-28T06:59:59Z", "outside_schedule")
	at("2027-03-28T07:00:00Z", "granted")
	w.acme.patch(path, obj{"holidays": []string{"2027-03-28"}}).is(200)
	at("2027-03-28T07:00:00Z", "outside_schedule")
	if n := len(w.acme.all("/activity-logs")); n > 0 {
		t.Errorf("checks left %d rows of activity", n)
	}

	// The cabinet follows the zone's time zone, and needs no network.
	now := time.Now().UTC()
	w.acme.patch(path, obj{"holidays": []string{}, "periods": []obj{
		{"days": allWeek[0]["days"], "from": now.Add(-3 * time.Hour).Format("15:04"), "to": now.Add(3 * time.Hour).Format("15:04")},
	}}).is(200)
	w.bothSay("granted", "badge", "W")
	w.acme.patch("/zones/"+brussels, obj{"timezone": "Asia/Tokyo"}).is(200)
	w.bothSay("outside_schedule", "badge", "W")
	w.cut(edge1)
	if reason := w.present(entranceReader, "badge", "W"); reason != "outside_schedule" {
		t.Errorf("offline: %s", reason)
	}

	w.acme.patch(path, obj{"holidays": []string{"2027-02-29"}, "periods": []obj{
		{"days": []string{"mon"}, "from": "24:00", "to": "25:00"}, {"days": []string{"mon"}, "from": "08:00", "to": "08:00"},
	}}).blames("holidays[0]", "periods[0].from", "periods[0].to", "periods[1].to")
	w.acme.patch(path, obj{"periods": []obj{{"days": []string{"monday"}, "from": "08:00", "to": "09:00"}}}).blames("periods[0].days[0]")
	w.acme.provision(booking("elsewhere", "badge", "E", obj{"zoneId": lisbon, "scheduleId": schedule})).is(404)
	w.acme.delete(path).fails(409, "schedule_in_use")
	w.acme.delete("/access-rights/" + right).is(204)
	w.acme.delete(path).is(204)
}

func TestAScheduleUnlocksADoorOnlyOnATrustedClock(t *testing.T) {
	w := newWorld(t)
	schedule, unlock := w.newSchedule(allWeek), "/doors/"+entrance+"/unlock-schedule"
	w.acme.put(unlock, obj{"scheduleId": schedule}).is(200).has("unlockScheduleId", schedule, "mode", "normal")
	w.awaitLock(entrance, "unlocked", "released")
	w.bothSay("door_unlocked", "badge", "stranger")
	w.acme.delete("/schedules/"+schedule).fails(409, "schedule_in_use")

	w.cut(edge1)
	w.acme.put("/simulator/devices/"+edge1+"/power", obj{"on": false}).is(204)
	w.acme.put("/simulator/devices/"+edge1+"/power", obj{"on": true}).is(204)
	if reason := w.present(entranceReader, "badge", "stranger"); reason != "unknown_credential" {
		t.Errorf("before it has the server's time: %s", reason)
	}
	w.reconnect(edge1)
	w.awaitLock(entrance, "unlocked", "released")

	w.acme.delete(unlock).is(204)
	w.awaitLock(entrance, "normal", "secured")
	w.acme.delete("/schedules/" + schedule).is(204)
}

func TestALockdownReachesACabinetThatComesBack(t *testing.T) {
	w := newWorld(t)
	lockdown, open := "/zones/"+brussels+"/lockdown", "/doors/"+entrance+"/actions/open"
	w.acme.get(lockdown).is(200).has("active", false, "changedAt", nil)
	w.acme.provision(booking("guest", "badge", "GUEST")).is(201)
	w.acme.provision(booking("medic", "badge", "MEDIC", obj{"userId": acmeStaff, "emergency": true})).is(201)
	w.acme.put("/doors/"+entrance+"/unlock-schedule", obj{"scheduleId": w.newSchedule(allWeek)}).is(200)
	w.acme.patch("/doors/"+carPark, obj{"mode": "unlocked"}).is(200)
	w.synced(edge1)

	w.cut(edge1)
	began := w.acme.put(lockdown, nil).is(200).has("active", true, "confirmed", 0, "total", 1, "devices.0.controllerId", edge1, "devices.0.online", false)
	w.acme.put(lockdown, nil).is(200).has("changedAt", began.at("changedAt"))
	w.acme.post(open, nil).fails(409, "lockdown")
	w.reconnect(edge1)
	w.acme.get(lockdown).has("active", true, "confirmed", 1, "devices.0.confirmed", true)
	w.awaitLock(entrance, "lockdown", "secured")
	w.awaitLock(carPark, "lockdown", "secured")
	w.bothSay("lockdown", "badge", "GUEST")
	w.bothSay("granted", "badge", "MEDIC")
	w.acme.post(open, obj{"userId": visitor}).fails(409, "lockdown")
	w.finished(w.acme.post(open, obj{"userId": acmeStaff})).has("status", "succeeded")

	// Neither an edit, a new door nor a restart gets round it.
	w.acme.patch("/doors/"+entrance, obj{"mode": "unlocked"}).is(200)
	door := w.acme.post("/doors", obj{"controllerId": edge1, "name": "New"}).is(201).id()
	w.checkAccess(door, "badge", "GUEST", obj{}).has("reason", "lockdown")
	w.stop()
	w.start()
	w.bothSay("lockdown", "badge", "GUEST")
	releases := w.cabinet(edge1).Releases(parseID(entrance))
	w.acme.post("/simulator/doors/"+entrance+"/exit-button", nil).is(204)
	if w.cabinet(edge1).Releases(parseID(entrance)) != releases+1 {
		t.Error("the exit button did not open")
	}

	w.acme.delete(lockdown).is(200).has("active", false)
	w.bothSay("door_unlocked", "badge", "GUEST")
	w.acme.get(lockdown).has("confirmed", 1)
}

func TestBlocksAndSuspensionsCoverTheWholeTenant(t *testing.T) {
	w := newWorld(t)
	user := w.acme.post("/users", obj{"tenantId": acme}).is(201).id()
	suspension := "/users/" + user + "/suspension"
	lost := obj{"tenantId": acme, "credential": obj{"type": "badge", "value": " lost-zzyzx"}, "description": "Dropped by Quux"}
	w.acme.provision(booking("lost", "badge", "LOST-ZZYZX", obj{"userId": user})).is(201)
	w.acme.provision(booking("car", "licensePlate", "B-AB 123")).is(201)

	partial, _ := w.mint(w.acme, obj{"zoneIds": []string{brussels}})
	partial.post("/blocked-credentials", lost).is(403)
	partial.put(suspension, nil).is(403)
	block := w.acme.with("Idempotency-Key", demoID(1, 1)).post("/blocked-credentials", lost).is(201).id()
	w.acme.post("/blocked-credentials", lost).is(200).has("id", block)
	w.acme.post("/blocked-credentials", obj{"tenantId": acme, "credential": obj{"type": "licensePlate", "value": "BA-B 123"}}).is(201)
	w.bothSay("credential_blocked", "badge", "LOST-ZZYZX")
	w.bothSay("granted", "licensePlate", "B-AB 123")
	w.acme.put(suspension, nil).is(200).has("suspended", true)
	w.acme.provision(booking("later", "badge", "SPARE", obj{"userId": user})).is(201)
	w.bothSay("user_suspended", "badge", "SPARE")
	w.acme.post("/doors/"+entrance+"/actions/open", obj{"userId": user}).fails(409, "user_suspended")

	zone := w.acme.post("/zones", obj{"tenantId": acme, "name": "Later"}).is(201).id()
	cabinet := w.acme.post("/devices", obj{"zoneId": zone, "name": "later"}).is(201).id()
	door := w.acme.post("/doors", obj{"controllerId": cabinet, "name": "Door"}).is(201).id()
	w.acme.provision(booking("spare", "badge", "SPARE", obj{"userId": user, "zoneId": zone})).is(201)
	w.acme.provision(booking("found", "badge", "LOST-ZZYZX", obj{"userId": user, "zoneId": zone})).is(201)
	w.checkAccess(door, "badge", "SPARE", obj{}).has("reason", "user_suspended")
	w.checkAccess(door, "badge", "LOST-ZZYZX", obj{}).has("reason", "credential_blocked")

	w.acme.delete(suspension).is(204)
	w.acme.get(suspension).has("suspended", false)
	w.bothSay("granted", "badge", "SPARE")
	w.acme.delete("/blocked-credentials/" + block).is(204)
	w.bothSay("granted", "badge", "LOST-ZZYZX")
	w.checkAccess(door, "badge", "LOST-ZZYZX", obj{}).has("reason", "granted")

	w.acme.post("/blocked-credentials", lost).is(201)
	w.acme.put(suspension, nil).is(200)
	w.acme.delete("/users/" + user + "/personal-data").is(204)
	for _, trace := range []string{"lost-zzyzx", "Quux"} {
		if tables := w.tablesHolding(trace); tables != nil {
			t.Errorf("%s is still in %v", trace, tables)
		}
	}
	if n := w.count("SELECT count(*) FROM zone_records WHERE kind = $1 AND value IS NOT NULL", wire.KindSuspension); n > 0 {
		t.Errorf("%d zones still hold the suspension", n)
	}
	w.checkAccess(door, "badge", "LOST-ZZYZX", obj{}).has("reason", "credential_blocked", "userId", nil)
}

func TestAnOpenForAUserFollowsTheirRights(t *testing.T) {
	w := newWorld(t)
	user := w.acme.post("/users", obj{"tenantId": acme}).is(201).id()
	open := func(door string) *reply { return w.acme.post("/doors/"+door+"/actions/open", obj{"userId": user}) }
	open(entrance).fails(409, "unknown_credential")
	w.acme.provision(booking("stay", "badge", "S", obj{"userId": user, "validTo": today.Add(-time.Minute)})).is(201)
	open(entrance).fails(409, "expired")
	group := w.acme.post("/door-groups", obj{"zoneId": brussels, "name": "Front", "doorIds": []string{entrance}}).is(201).id()
	right := w.acme.provision(booking("stay", "badge", "S", obj{"userId": user, "doorGroupId": group})).is(201).id()
	open(carPark).fails(409, "wrong_door")
	w.acme.post("/doors/"+entrance+"/actions/open", obj{"userId": nil}).blames("userId")

	operation := w.finished(open(entrance)).has("status", "succeeded").id()
	w.await("the opening is stored", func() bool { return w.acme.get("/activity-logs?userId="+user).at("items.0") != nil })
	w.acme.get("/activity-logs").has("items.0.kind", "remote_open", "items.0.accessRightId", right, "items.0.operationId", operation, "items.1", nil)
}

func TestACarParkKnowsWhoIsInside(t *testing.T) {
	w := newWorld(t)
	occupants := "/zones/" + brussels + "/occupants"
	inside := func(n int) *reply {
		t.Helper()
		w.await("the count is right", func() bool { return w.acme.get(occupants).is(200).at("total") == float64(n) })
		return w.acme.get(occupants)
	}
	w.acme.patch("/identification-devices/"+carParkReader, obj{"allowOverstay": true}).blames("allowOverstay")
	w.acme.patch("/identification-devices/"+carParkReader, obj{"direction": "in"}).is(200).has("direction", "in")
	exit := w.acme.post("/identification-devices", obj{"doorId": carPark, "name": "Exit", "direction": "out", "allowOverstay": true}).is(201).id()
	right := w.acme.provision(booking("car", "licensePlate", "1-ABC-123")).is(201).id()
	w.synced(edge1)
	w.present(carParkReader, "licensePlate", "9-ZZZ-999")
	w.present(carParkReader, "licensePlate", "1ABC123")
	inside(1).has("items.0.userId", visitor, "items.0.accessRightId", right, "items.0.doorId", carPark)

	w.acme.provision(booking("car", "licensePlate", "1-ABC-123", obj{"validTo": today.Add(-time.Minute)})).is(201)
	w.synced(edge1)
	w.checkAccess(carPark, "licensePlate", "1ABC123", obj{"identificationDeviceId": exit}).has("reason", "overstay", "granted", true)
	if reasons := w.present(carParkReader, "licensePlate", "1ABC123") + " " + w.present(exit, "licensePlate", "1ABC123"); reasons != "expired overstay" {
		t.Errorf("in and out: %s", reasons)
	}
	inside(0)
	w.acme.get("/activity-logs").has("items.0.direction", "out", "items.0.granted", true, "items.1.direction", "in")

	// Passages count in the order in which they happened, however they arrive.
	b := w.newBoard(brussels)
	b.catchUp()
	passage := func(user, direction string, ago time.Duration) []byte {
		id := parseID(user)
		return b.event(func(e *wire.Event) {
			e.Reason, e.User, e.Direction, e.OccurredAt = "granted", id[:], direction, time.Now().Add(-ago).UnixMicro()
		})
	}
	b.store(1, 3, passage(visitor, "in", time.Hour), passage(acmeStaff, "in", time.Minute), passage(acmeStaff, "out", time.Hour))
	w.acme.get(occupants).has("total", 1, "items.0.userId", acmeStaff)
	b.store(4, 4, passage(visitor, "in", -1000*time.Hour))
	w.acme.get(occupants+"?limit=1").has("total", 2)
	b.store(5, 5, passage(visitor, "out", 0))
	w.acme.delete("/users/" + acmeStaff + "/personal-data").is(204)
	w.acme.get(occupants).has("total", 0)
}

func TestTheSandboxHasFaults(t *testing.T) {
	w := newWorld(t)
	device := "/simulator/devices/" + edge1
	open := func() *reply { return w.acme.post("/doors/"+entrance+"/actions/open", nil) }

	w.acme.put(device+"/uplink", obj{"up": true, "delayMs": 200}).is(204)
	began := time.Now()
	if w.finished(open()).has("status", "succeeded"); time.Since(began) < 400*time.Millisecond {
		t.Errorf("there and back took %s", time.Since(began))
	}

	w.acme.put(device+"/uplink", obj{"up": true, "lossPercent": 100}).is(204)
	w.acme.provision(booking("lossy", "badge", "LOSSY")).is(201)
	for range 5 {
		if reason := w.present(entranceReader, "badge", "LOSSY"); reason != "unknown_credential" {
			t.Fatalf("over a link that loses everything: %s", reason)
		}
	}
	w.acme.get("/devices/"+edge1).has("online", true, "inSync", false)
	w.acme.put(device+"/uplink", obj{"up": true}).is(204)
	w.bothSay("granted", "badge", "LOSSY")

	w.acme.put(device+"/clock", obj{"skewSeconds": -7200}).is(204)
	w.await("the skew raises an alert", func() bool { return w.acme.get("/alerts?kind=clock").at("items.0") != nil })

	w.acme.put(device+"/power", obj{"on": false}).is(204)
	w.acme.post("/simulator/doors/"+entrance+"/exit-button", nil).fails(503, "cabinet_offline")
	w.await("the cabinet is offline", func() bool { return w.acme.get("/devices/"+edge1).at("online") == false })
	w.acme.put(device+"/uplink", obj{"up": false}).is(204)
	w.acme.put(device+"/clock", obj{"skewSeconds": 3 * 86400}).is(204)
	w.acme.put(device+"/power", obj{"on": true}).is(204)
	w.acme.put(device+"/power", obj{"on": true}).is(204)
	if reason := w.present(entranceReader, "badge", "LOSSY"); reason != "expired" {
		t.Errorf("waking three days ahead: %s", reason)
	}
	w.reconnect(edge1)
	w.await("it has the server's time", func() bool {
		return w.acme.get("/devices/"+edge1+"/telemetry").at("clockTrusted") == true && w.acme.get("/activity-logs").at("items.0.reason") == "expired"
	})
	w.bothSay("granted", "badge", "LOSSY")
	w.await("no passage is lost", func() bool { return len(w.acme.all("/activity-logs")) == 9 })
}

func TestAccessChecksAreLimitedAgainstGuessing(t *testing.T) {
	w := newWorld(t)
	guess := obj{"doorId": entrance, "credential": obj{"type": "pin", "value": "0000"}}
	for range 120 {
		w.acme.post("/access-checks", guess).is(200).has("reason", "unknown_credential", "accessRightId", nil)
	}
	w.acme.post("/access-checks", guess).is(429)
	w.operator.post("/access-checks", guess).is(200)
}
