package e2e

import (
	"testing"

	"golang.org/x/sync/errgroup"

	"wardn/access"
	"wardn/actors/control"
	"wardn/actors/control/estate"
	"wardn/persistence"
	"wardn/transport/wire"
)

// afternoons gives a zone a schedule from 16:00 to 17:00, and a badge that follows it.
func (w *world) afternoons(zone, badge string) (schedule string) {
	w.t.Helper()
	periods := []obj{{"days": access.DayNames, "from": "16:00", "to": "17:00"}}
	schedule = w.acme.post("/schedules", obj{"zoneId": zone, "name": "Afternoons", "periods": periods}).is(201).id()
	terms := obj{"zoneId": zone, "scheduleId": schedule, "validFrom": "2020-01-01T00:00:00Z", "validTo": "2120-01-01T00:00:00Z"}
	w.acme.provision(booking(badge, "badge", badge, terms)).is(201)
	return schedule
}

func TestVancouverNoLongerChangesItsClocks(t *testing.T) {
	w := newWorld(t)
	w.acme.patch("/zones/"+brussels, obj{"timezone": "America/Vancouver"}).is(200)
	w.afternoons(brussels, "LATE")
	w.checkAccess(entrance, "badge", "LATE", obj{"at": "2027-01-15T23:00:00Z"}).has("reason", "granted")
	w.checkAccess(entrance, "badge", "LATE", obj{"at": "2027-01-16T00:00:00Z"}).has("reason", "outside_schedule")

	const file = "Member id,Badge,From,To\nV1,7001,2027-01-15 16:00,2099-01-15 16:00\n"
	w.ran(w.acme.post("/imports?zoneId="+brussels, file)).has("created", 1)
	user := w.acme.get("/users?externalSubjectId=V1").text("items.0.id")
	w.acme.get("/access-rights?userId="+user).has("items.0.validFrom", "2027-01-15T23:00:00Z")

	w.acme.get("/zones/"+brussels+"/instant?local=2027-01-15T16:00").has("instant", "2027-01-15T23:00:00Z")
	w.acme.get("/zones/" + brussels + "/instant?local=tomorrow").is(400)

	report := w.acme.get("/zones/" + brussels + "/passages?from=2027-01-15T23:00:00Z").is(200)
	report.has("hours.0.local", "2027-01-15T16:00-07:00")
}

func TestAStartSendsCabinetsTheRulesThatTheyLack(t *testing.T) {
	w := newWorld(t)
	schedule := parseID(w.afternoons(brussels, "LATE"))
	w.afternoons(lisbon, "OTHER")
	// This is what release 0.1.0 stored: a name that only the host's files had, and no rules.
	const name = "posix/America/Vancouver"
	w.exec("UPDATE zones SET timezone = $1 WHERE id = $2", name, brussels)
	old := &wire.Schedule{Timezone: name, Periods: []*wire.Period{{Days: 0xff, From: 16 * 60, To: 17 * 60}}}
	_, err := w.demo.Env.DB.Transact(t.Context(), []access.ID{parseID(acme)}, func(tx *persistence.Tx) error {
		tx.PutRecords([]access.Record{control.NewRecord(parseID(brussels), wire.KindSchedule, schedule[:], wire.Encode(old))})
		return nil
	})
	must(t, err)
	w.exec("UPDATE zones SET timezone = 'localtime' WHERE id = $1", seattle)

	const revisions, entries = "SELECT sum(number)::int FROM zone_heads", "SELECT count(*) FROM control_plane_audit_logs"
	before := w.count(revisions)
	w.stop()
	w.start()
	w.synced(edge1)
	if moved := w.count(revisions) - before; moved != 1 {
		t.Errorf("the start made %d revisions, want 1", moved)
	}
	var sent wire.Schedule
	value, err := persistence.RecordValue(t.Context(), w.demo.Env.DB, parseID(brussels), wire.KindSchedule, schedule[:])
	must(t, err)
	must(t, sent.UnmarshalVT(value))
	if sent.Timezone != "Etc/GMT+7" {
		t.Errorf("a cabinet of 0.1.0 is told to follow %s", sent.Timezone)
	}
	w.checkAccess(entrance, "badge", "LATE", obj{"at": "2027-01-15T23:00:00Z"}).has("reason", "granted")
	w.acme.patch("/zones/"+brussels, obj{"name": "Vancouver"}).is(200).has("timezone", name)
	w.northwind.get("/zones/" + seattle + "/passages").is(200)
	if w.northwind.get("/zones/"+seattle).text("timezone") == "localtime" {
		t.Error("a zone still follows whichever host reads it")
	}

	before = w.count(revisions) + w.count(entries)
	w.stop()
	w.start()
	if after := w.count(revisions) + w.count(entries); after != before {
		t.Errorf("a second start made %d revisions and audit entries", after-before)
	}
}

func TestNodesThatStartTogetherSendNewRulesOnce(t *testing.T) {
	w := newWorld(t)
	w.afternoons(brussels, "LATE")
	w.exec("UPDATE zones SET timezone = 'Asia/Tokyo' WHERE id = $1", brussels)
	before := w.count("SELECT number FROM zone_heads WHERE zone_id = $1", brussels)
	var nodes errgroup.Group
	for range 8 {
		nodes.Go(func() error { return estate.RefreshTimezones(t.Context(), w.demo.Env, "UTC") })
	}
	must(t, nodes.Wait())
	if moved := w.count("SELECT number FROM zone_heads WHERE zone_id = $1", brussels) - before; moved != 1 {
		t.Errorf("the zone moved by %d revisions, want 1", moved)
	}
	w.checkAccess(entrance, "badge", "LATE", obj{"at": "2027-01-15T07:00:00Z"}).has("reason", "granted")
}
