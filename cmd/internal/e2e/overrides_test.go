package e2e

import (
	"fmt"
	"net/url"
	"testing"
	"time"
)

func (w *world) batch(items ...obj) (results *reply) {
	w.t.Helper()
	batch := w.ran(w.acme.post("/provisioning/batches", obj{"items": items}))
	return w.acme.get("/provisioning/batches/" + batch.id() + "/results")
}

func (w *world) reconcile(prefix string, items ...obj) *reply {
	w.t.Helper()
	return w.acme.post("/provisioning/reconciliations", obj{"zoneId": brussels, "externalIdPrefix": prefix, "items": append([]obj{}, items...)})
}

func TestWhatAPersonDecidedSurvivesTheBookingSystem(t *testing.T) {
	w := newWorld(t)
	noted := obj{"metadata": obj{"note": "late arrival"}}

	w.part("a denial and an early end", func(_ *testing.T, w *world) {
		for reason, change := range map[string]obj{"explicit_denial": {"granted": false}, "expired": {"validTo": today.Add(-time.Minute)}} {
			right := booking(reason, "badge", reason)
			w.acme.provision(right).is(201)
			w.operator.provision(amended(right, change)).is(201)
			w.acme.provision(amended(right, noted)).is(201).has("metadata", noted["metadata"], "overruled", true, "warnings.0.code", "changed_by_operator")
			results := w.batch(amended(right, noted))
			results.has("items.0.outcome", "overruled", "items.0.code", "changed_by_operator")
			w.decides(reason, entranceReader, "badge", reason)
		}
	})

	w.part("a move to another room", func(_ *testing.T, w *world) {
		right := booking("moved", "badge", "moved", obj{"doorGroupId": w.doorGroup(entrance)})
		w.acme.provision(right).is(201)
		w.operator.provision(amended(right, obj{"doorGroupId": w.doorGroup(carPark)})).is(201)
		delete(right, "doorGroupId")
		id := w.acme.provision(right).is(201).has("doorGroupId", nil, "limits.withheldDoorIds", []string{entrance}).id()
		w.decides("wrong_door", entranceReader, "badge", "moved")
		w.decides("granted", carParkReader, "badge", "moved")
		w.operator.post("/access-rights/"+id+"/actions/reinstate", nil).is(202)
		w.acme.provision(right).is(201).has("limits", nil, "overruled", false)
		w.decides("granted", entranceReader, "badge", "moved")
	})

	w.part("a schedule", func(_ *testing.T, w *world) {
		schedule := func(day string) string {
			days := map[string][]string{"never": {"holiday"}, "always": {"mon", "tue", "wed", "thu", "fri", "sat", "sun"}}[day]
			return w.acme.post("/schedules", obj{"zoneId": brussels, "name": day, "periods": []obj{{"days": days, "from": "00:00", "to": "24:00"}}}).is(201).id()
		}
		right, never := booking("hours", "badge", "hours"), schedule("never")
		w.acme.provision(right).is(201)
		w.operator.provision(amended(right, obj{"scheduleId": never})).is(201)
		w.acme.provision(amended(right, obj{"scheduleId": schedule("always")})).is(201).has("limits.scheduleId", never)
		w.decides("outside_schedule", entranceReader, "badge", "hours")
		w.acme.delete("/schedules/"+never).fails(409, "schedule_in_use")
	})

	w.part("an extension, when the booking has ended on the other side", func(_ *testing.T, w *world) {
		ended, running := booking("pms-ended", "badge", "ended", obj{"validTo": today.Add(-time.Minute)}), booking("pms-running", "badge", "running")
		for _, right := range []obj{ended, running} {
			w.acme.provision(right).is(201)
			w.operator.provision(amended(right, obj{"validTo": today.Add(72 * time.Hour)})).is(201)
		}
		other := booking("pms-other", "badge", "other")
		w.acme.provision(other).is(201)
		w.ran(w.reconcile("pms-", other)).has("revoked", 1)
		w.decides("granted", entranceReader, "badge", "ended")
		w.decides("unknown_credential", entranceReader, "badge", "running")
	})

	w.part("a ban", func(_ *testing.T, w *world) {
		right := booking("banned", "badge", "banned", obj{"userId": nil, "user": obj{"externalSubjectId": "banned"}})
		user := "/users/" + w.acme.provision(right).is(201).text("userId")
		w.operator.put(user+"/suspension", obj{"reason": "Threatened staff"}).is(200)
		w.acme.put(user+"/suspension", obj{"reason": "Unpaid"}).is(200).has("sources.0.source", "people", "sources.1.source", "keys", "sources.1.reason", "Unpaid")
		w.acme.delete(user+"/suspension").is(200).has("suspended", true, "sources.0.reason", "Threatened staff", "sources.1", nil)
		w.acme.delete(user + "/suspension?source=people").is(403)
		w.acme.delete(user).fails(409, "suspended_by_operator")
		results := w.batch(right)
		results.has("items.0.outcome", "overruled", "items.0.code", "user_suspended")
		w.decides("user_suspended", entranceReader, "badge", "banned")
		if tables := w.tablesHolding("Threatened"); len(tables) != 1 {
			w.t.Errorf("the reason is in %v", tables)
		}

		w.acme.put(user+"/suspension", nil).is(200)
		w.operator.delete(user+"/suspension?source=people").is(200).has("sources.0.source", "keys")
		w.operator.delete(user + "/suspension").is(204)
		w.decides("granted", entranceReader, "badge", "banned")
	})

	w.part("a denial on another right", func(_ *testing.T, w *world) {
		right := booking("barred", "badge", "barred")
		w.acme.provision(right).is(201)
		w.operator.post("/access-rights", booking("bar", "badge", "barred", obj{"granted": false})).is(201)
		results := w.batch(right)
		results.has("items.0.outcome", "overruled", "items.0.code", "explicit_denial")
	})
}

func TestAnOlderMessageChangesNothing(t *testing.T) {
	w := newWorld(t)
	at := func(minutes int) time.Time { return today.Add(time.Duration(minutes-60) * time.Minute) }
	send := func(name, badge string, asOf time.Time) *reply {
		return w.acme.provision(booking(name, "badge", badge, obj{"asOf": asOf}))
	}
	cancel := func(name string, asOf time.Time) *reply {
		return w.acme.delete("/provisioning/access-rights?zoneId=" + brussels + "&externalId=" + name + "&asOf=" + url.QueryEscape(asOf.Format(time.RFC3339)))
	}
	send("a", "1", at(1)).is(201)
	send("a", "1", at(3)).is(200)
	send("a", "2", at(2)).fails(409, "changed_later")
	cancel("a", at(2)).fails(409, "changed_later")
	cancel("a", at(5)).is(204)
	send("a", "1", at(4)).fails(409, "changed_later")
	cancel("overtaken", at(2)).is(404)
	send("overtaken", "3", at(1)).fails(409, "changed_later")
	send("overtaken", "3", at(3)).is(201)

	ahead := time.Now().Add(10 * time.Minute)
	send("ahead", "4", ahead).blames("asOf")
	cancel("overtaken", ahead).blames("asOf")
	w.acme.post("/provisioning/batches", obj{"items": bookings("b", 1), "asOf": ahead}).blames("asOf")
	w.acme.post("/provisioning/reconciliations", obj{"zoneId": brussels, "externalIdPrefix": "b", "items": bookings("b", 1), "asOf": ahead}).blames("asOf")

	// A resend that changes nothing is still later than a batch that waits.
	w.acme.provision(booking("resent", "badge", "5")).is(201)
	release := w.holdBatches()
	waiting := w.acme.post("/provisioning/batches", obj{"items": []obj{booking("resent", "badge", "6")}})
	w.acme.provision(booking("resent", "badge", "5")).is(200)
	release()
	w.ran(waiting).has("skipped", 1)
}

func TestASetIsJudgedAsAWhole(t *testing.T) {
	w := newWorld(t)
	guest := func(name, pin string) obj {
		return booking(name, "pin", pin, obj{"userId": nil, "user": obj{"externalSubjectId": name}})
	}
	holderOf := func(w *world, pin string) any {
		right := w.acme.post("/access-checks", obj{"doorId": entrance, "credential": obj{"type": "pin", "value": pin}}).text("accessRightId")
		return w.acme.get("/access-rights/" + right).at("externalId")
	}

	w.part("PINs change hands across chunks", func(t *testing.T, w *world) {
		var filler []obj
		for i := range 1100 {
			filler = append(filler, booking(fmt.Sprint("big-", i), "badge", fmt.Sprint("big-", i)))
		}
		set := func(first []obj, last ...obj) *reply {
			return w.ran(w.reconcile("big-", append(append(first, filler...), last...)...))
		}
		set([]obj{guest("big-old", "2001"), guest("big-a", "2002")}, guest("big-b", "2003")).has("created", 1103)
		batch := set([]obj{guest("big-new", "2001"), guest("big-a", "2003")}, guest("big-b", "2002")).has("created", 1, "replaced", 2, "revoked", 1, "failed", 0)
		if got := fmt.Sprint(holderOf(w, "2001"), holderOf(w, "2002"), holderOf(w, "2003")); got != "big-newbig-bbig-a" {
			t.Errorf("the PINs are those of %s", got)
		}
		names := map[any]any{}
		for _, result := range w.acme.all("/provisioning/batches/" + batch.id() + "/results?limit=300") {
			names[result.at("index")] = result.at("externalId")
		}
		if len(names) != 1104 || names[1102.0] != "big-b" || names[1103.0] != "big-old" || names[700.0] != "big-698" {
			t.Errorf("there are %d results, and the last two are of %v and %v", len(names), names[1102.0], names[1103.0])
		}
	})

	w.part("a repeat fails, and is named", func(_ *testing.T, w *world) {
		nextWeek := obj{"validFrom": today.AddDate(0, 0, 7), "validTo": today.AddDate(0, 0, 9)}
		results := w.batch(booking("twice", "badge", "twice"), booking("twice", "badge", "twice", nextWeek))
		results.has("items.0.outcome", "created", "items.1.code", "repeated_external_id", "items.1.externalId", "twice").mentions("items.1.detail", "item 0")
		w.decides("granted", entranceReader, "badge", "twice")
	})

	w.part("a download that was cut off", func(_ *testing.T, w *world) {
		var ten []obj
		for i := range 10 {
			ten = append(ten, guest(fmt.Sprint("ten-", i), fmt.Sprint(3000+i)))
		}
		w.ran(w.reconcile("ten-", ten...)).has("created", 10)
		w.reconcile("ten-", ten[:5]...).fails(409, "too_many_revocations")
		w.acme.provision(booking("flat-1", "badge", "flat", obj{"validFrom": today.Add(12 * time.Hour)})).is(201)
		w.ran(w.reconcile("flat-")).has("revoked", 1)
	})
}

func TestABookingThatEndedLongAgoIsNotSentToCabinets(t *testing.T) {
	w := newWorld(t)
	longAgo := obj{"validFrom": today.AddDate(0, 0, -61), "validTo": today.AddDate(0, 0, -60)}
	const waiting = "/provisioning/access-rights?wait=20s"
	w.acme.post(waiting, booking("old", "badge", "OLD", longAgo)).is(201).has("delivery.state", "delivered")
	w.asFirstRelease("unknown_credential", "badge", "OLD")
	w.acme.post(waiting, booking("old", "badge", "OLD")).is(201)
	w.expect(map[string]string{"OLD": "granted"})
	w.acme.post(waiting, booking("old", "badge", "OLD", longAgo)).is(201).has("delivery.state", "delivered")
	w.expect(map[string]string{"OLD": "unknown_credential"})
}

func TestAsOfIsComparedWithTheSystemsOwnMessages(t *testing.T) {
	w := newWorld(t)
	now := time.Now().Truncate(time.Second)
	ago := func(seconds time.Duration) obj { return obj{"asOf": now.Add(-seconds * time.Second)} }

	w.part("a person's edit does not make a lagging message old", func(_ *testing.T, w *world) {
		w.acme.provision(booking("lagging", "badge", "FIRST", ago(60))).is(201)
		w.operator.provision(booking("lagging", "badge", "FIRST", obj{"metadata": obj{"note": "vip"}})).is(201)
		w.acme.provision(booking("lagging", "badge", "FIRST", ago(40))).is(200)
		w.acme.provision(booking("lagging", "badge", "STALE", ago(50))).fails(409, "changed_later")
		w.acme.provision(booking("lagging", "badge", "SECOND", ago(5))).is(201).has("metadata.note", "vip")
		w.acme.provision(booking("lagging", "badge", "STALE", ago(10))).fails(409, "changed_later")
		w.decides("granted", entranceReader, "badge", "SECOND")
	})

	cancel := func(w *world, name string, seconds time.Duration) *reply {
		asOf := now.Add(-seconds * time.Second).UTC().Format(time.RFC3339)
		return w.acme.delete("/provisioning/access-rights?externalId=" + name + "&zoneId=" + brussels + "&asOf=" + asOf)
	}
	until := func(days int) obj { return obj{"validTo": today.AddDate(0, 0, days)} }

	w.part("nor does one that the system has since replaced or cancelled", func(_ *testing.T, w *world) {
		for _, name := range []string{"replaced", "cancelled"} {
			w.acme.provision(booking(name, "badge", name, until(5), ago(60))).is(201)
			w.operator.provision(booking(name, "badge", name, until(9))).is(201)
		}
		w.acme.provision(booking("replaced", "badge", "replaced", until(3), ago(50))).is(201)
		cancel(w, "replaced", 55).fails(409, "changed_later")
		cancel(w, "replaced", 40).is(204)
		cancel(w, "cancelled", 50).is(204)
		w.acme.provision(booking("cancelled", "badge", "cancelled", until(5), ago(55))).fails(409, "changed_later")
		w.acme.provision(booking("cancelled", "badge", "cancelled", until(5), ago(40))).is(201)
	})

	w.part("a redelivery does not undo a cancellation of the same second", func(_ *testing.T, w *world) {
		w.acme.provision(booking("tie", "badge", "TIE", ago(0))).is(201)
		cancel(w, "tie", 0).is(204)
		w.acme.provision(booking("tie", "badge", "TIE", ago(0))).fails(409, "changed_later")
		w.acme.provision(booking("tie", "badge", "REBOOKED", ago(0))).is(201)

		cancel(w, "early", 0).is(404)
		w.acme.provision(booking("early", "badge", "EARLY", ago(0))).fails(409, "changed_later")

		w.acme.provision(booking("short", "badge", "SHORT", until(5), ago(9))).is(201)
		w.operator.provision(booking("short", "badge", "SHORT", until(2))).is(201)
		cancel(w, "short", 9).is(204)
		w.acme.provision(booking("short", "badge", "SHORT", until(5), ago(9))).fails(409, "changed_later")
	})
}

func TestAKeyCannotRenameItsWayOutOfABan(t *testing.T) {
	w := newWorld(t)
	user := "/users/" + w.newUser("Banned")
	w.operator.put(user+"/suspension", nil).is(200)
	w.acme.patch(user, obj{"externalSubjectId": "other"}).fails(409, "suspended_by_operator")
	w.acme.patch(user, obj{"fullName": "Still banned"}).is(200)
	w.operator.patch(user, obj{"externalSubjectId": "other"}).is(200)
}
