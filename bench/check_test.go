package bench

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"wardn/bench/measure"
	"wardn/bench/rig"
	"wardn/hardware/uplink"
	"wardn/persistence/baseline"
	"wardn/transport/wire"
)

// testEstate is an estate as if it had been built, with links that never connect.
func testEstate() *rig.Estate {
	e := rig.Plan(7, 2, 12)
	for _, c := range e.Cabinets {
		c.ID, c.Zone.ID, c.Link = uuid.New(), uuid.New(), uplink.New(uplink.Config{})
		for i := range c.Doors {
			c.Doors[i] = rig.Door{ID: uuid.New(), Reader: uuid.New()}
		}
	}
	for _, tenant := range e.Tenants {
		tenant.ID = uuid.New()
		for i := range tenant.Users {
			tenant.Users[i] = uuid.New()
		}
	}
	return e
}

func item(fields rig.Object) gjson.Result { return gjson.ParseBytes(rig.Encode(fields)) }

// expect checks a tally, and that it fails a report unless it is clean.
func expect(t *testing.T, got, want measure.Tally) {
	t.Helper()
	report := measure.NewReport("test")
	report.Check(got, "things")
	clean := want == measure.Tally{}
	if want.Checked = got.Checked; got != want || (report.Err() == nil) != clean {
		t.Errorf("found %+v, want %+v; the report says: %v", got, want, report.Err())
	}
}

func TestLedger(t *testing.T) {
	type feed = []baseline.Activity
	estate := testEstate()
	for name, c := range map[string]struct {
		damage func(feed) feed
		want   measure.Tally
	}{
		"whole":          {func(f feed) feed { return f }, measure.Tally{}},
		"lost":           {func(f feed) feed { return slices.Delete(f, 5, 6) }, measure.Tally{Lost: 1}},
		"repeated":       {func(f feed) feed { return append(f, f[5]) }, measure.Tally{Repeated: 1}},
		"one for other":  {func(f feed) feed { f[5] = f[6]; return f }, measure.Tally{Lost: 1, Repeated: 1}},
		"another door":   {func(f feed) feed { f[5].Door = uuid.New(); return f }, measure.Tally{Wrong: 1}},
		"another time":   {func(f feed) feed { f[5].OccurredAt = f[5].OccurredAt.Add(time.Microsecond); return f }, measure.Tally{Wrong: 1}},
		"never sent":     {func(f feed) feed { f[5].ID[10]++; return f }, measure.Tally{Lost: 1, Wrong: 1}},
		"another tenant": {func(f feed) feed { f[0].Tenant = estate.Tenants[1].ID; return f }, measure.Tally{Lost: 1, Wrong: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			traffic := newTraffic(1, estate)
			marks := traffic.marks()
			traffic.pileUp(300, time.Now())
			ledger := newLedger(traffic)
			for _, a := range c.damage(slices.Collect(traffic.since(marks, 7))) {
				tenant := estate.Tenants[slices.IndexFunc(estate.Tenants, func(t *rig.Tenant) bool { return t.ID == a.Tenant })]
				ledger.see(tenant, item(rig.Object{"id": a.ID, "doorId": a.Door, "userId": a.User, "kind": a.Kind, "reason": a.Reason, "occurredAt": a.OccurredAt}))
			}
			expect(t, ledger.tally, c.want)
		})
	}
}

// memoryRights provisions as the API promises, from the body that would be sent.
type memoryRights struct {
	rights           []rig.Object
	zones            []*rig.Zone
	created, replays int
	forgetsReplays   bool
}

func (m *memoryRights) provision(zone *rig.Zone, terms baseline.Terms) (uuid.UUID, bool, error) {
	var right rig.Object
	if err := json.Unmarshal(appendTerms(nil, &terms), &right); err != nil {
		return uuid.Nil, false, err
	}
	i := slices.IndexFunc(m.rights, func(r rig.Object) bool { return r["externalId"] == right["externalId"] })
	if i < 0 {
		i, m.rights, m.zones = len(m.rights), append(m.rights, nil), append(m.zones, zone)
	} else if right["id"] = m.rights[i]["id"]; item(right).Raw == item(m.rights[i]).Raw {
		if m.replays++; !m.forgetsReplays {
			return right["id"].(uuid.UUID), false, nil
		}
	}
	id := uuid.New()
	right["id"], m.rights[i] = id, right
	m.created++
	return id, true, nil
}

func book(t *testing.T, server *memoryRights, calls int) *register {
	t.Helper()
	bookers := newBookers(1, testEstate(), 2)
	for i := range calls {
		if err := bookers[i%len(bookers)].call(server.provision); err != nil {
			t.Fatal(err)
		}
	}
	return newRegister(bookers)
}

func TestBookersKeepTheMix(t *testing.T) {
	var server memoryRights
	book(t, &server, 2000)
	for name, share := range map[string][2]int{"new": {len(server.rights), 1400}, "replays": {server.replays, 400}, "replacements": {server.created - len(server.rights), 200}} {
		if off := share[0] - share[1]; off < -60 || off > 60 {
			t.Errorf("%d %s in 2000 calls, want about %d", share[0], name, share[1])
		}
	}
}

func TestRegister(t *testing.T) {
	for name, c := range map[string]struct {
		damage func(*memoryRights)
		want   measure.Tally
	}{
		"whole":    {func(*memoryRights) {}, measure.Tally{}},
		"lost":     {func(m *memoryRights) { m.rights, m.zones = m.rights[1:], m.zones[1:] }, measure.Tally{Lost: 1}},
		"repeated": {func(m *memoryRights) { m.rights, m.zones = append(m.rights, m.rights[0]), append(m.zones, m.zones[0]) }, measure.Tally{Repeated: 1}},
		"stale":    {func(m *memoryRights) { m.rights[0]["id"] = uuid.New() }, measure.Tally{Wrong: 1}},
		"altered":  {func(m *memoryRights) { m.rights[0]["credentials"] = nil }, measure.Tally{Wrong: 1}},
	} {
		t.Run(name, func(t *testing.T) {
			var server memoryRights
			register := book(t, &server, 100)
			c.damage(&server)
			for i, right := range server.rights {
				register.see(server.zones[i], item(right))
			}
			expect(t, register.tally, c.want)
		})
	}
	server := memoryRights{forgetsReplays: true}
	if wrong := book(t, &server, 100).tally.Wrong; wrong != server.replays || wrong == 0 {
		t.Errorf("%d wrong answers were found, for %d replays that made a new right", wrong, server.replays)
	}
}

func TestDeliveries(t *testing.T) {
	estate := testEstate()
	zone := slices.MaxFunc(estate.Zones, func(a, b *rig.Zone) int { return len(a.Cabinets) - len(b.Cabinets) })
	stranger := estate.Zones[(zone.Index+1)%len(estate.Zones)].Cabinets[0]
	post, due := &deliveries{sent: map[int]*delivery{}}, time.Now()
	terms := (&booking{zone: zone}).terms()
	terms.To = post.send(measure.Call{N: 3, Due: due, Measured: true}, zone)
	records := func(right uuid.UUID) []*wire.Record {
		r := rightRecords(right, terms)[0]
		return []*wire.Record{{Kind: r.Kind, Key: r.Key, Value: r.Value}}
	}
	right := records(uuid.New())
	for _, c := range zone.Cabinets[1:] {
		post.arrive(c, right, due)
		post.arrive(c, right, due)
	}
	expect(t, post.result(), measure.Tally{Lost: 1})
	post.arrive(zone.Cabinets[0], right, due.Add(time.Millisecond))
	post.arrive(zone.Cabinets[0], right, due.Add(time.Second))
	expect(t, post.result(), measure.Tally{})
	if post.latency.Count() != 1 || post.latency.Ms(100) != 1 {
		t.Errorf("%d latencies of up to %v ms, want the last cabinet's 1 ms", post.latency.Count(), post.latency.Ms(100))
	}
	post.arrive(zone.Cabinets[0], records(uuid.New()), due)
	post.arrive(stranger, right, due)
	expect(t, post.result(), measure.Tally{Repeated: 1, Wrong: 1})
}

func TestShardsAddUp(t *testing.T) {
	sum := 0
	for i := range 7 {
		sum += Shard{i + 1, 7}.of(1000)
	}
	if sum != 1000 {
		t.Errorf("seven shards have %d of 1000", sum)
	}
}

func FuzzShard(f *testing.F) {
	for _, text := range []string{"1/1", "2/3", "0/1", "3/2", "1/2x", "/", ""} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var s Shard
		if s.UnmarshalText([]byte(text)) == nil && (s.I < 1 || s.I > s.N || s.of(1000) < 1 || s.of(1000) > 1000) {
			t.Errorf("%q was read as %+v", text, s)
		}
	})
}
