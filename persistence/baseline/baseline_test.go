package baseline

import (
	"crypto/sha256"
	"log/slog"
	"os"
	"slices"
	"testing"
	"time"

	"wardn/access"
	"wardn/persistence"
	"wardn/persistence/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

type estate struct {
	*testing.T
	Sample
	size Size
	url  string
	db   *persistence.DB
}

func filled(t *testing.T) estate {
	t.Helper()
	owner, app := pgtest.Database(t)
	e := estate{T: t, size: SizeOf(0.031), url: owner}
	e.must(persistence.Migrate(t.Context(), owner, slog.New(slog.DiscardHandler)))
	var err error
	e.Sample, err = Fill(t.Context(), owner, e.size, time.Now(), func(string) {})
	e.must(err)
	e.db, err = persistence.Open(t.Context(), app)
	e.must(err)
	t.Cleanup(e.db.Close)
	return e
}

func (e estate) must(err error) {
	e.Helper()
	if err != nil {
		e.Fatal(err)
	}
}

// counts checks the number of rows that each query's FROM clause gives.
func (e estate) counts(want map[string]int) {
	e.Helper()
	conn, err := connect(e.Context(), e.url)
	e.must(err)
	defer conn.Close(e.Context())
	for from, want := range want {
		var got int
		e.must(conn.QueryRow(e.Context(), "SELECT count(*) FROM "+from).Scan(&got))
		if got != want {
			e.Errorf("%d rows, want %d, in %s", got, want, from)
		}
	}
}

const wrongHeads = `zone_heads h WHERE (number, digest) <>
	(SELECT coalesce(max(revision), 0), coalesce(bit_xor(hash), 0) FROM zone_records WHERE zone_id = h.zone_id)`

func (e estate) feed() []Activity {
	e.Helper()
	events, _, err := e.db.Feed(e.Context(), access.Everywhere, persistence.FeedCursor{}, 10*e.size.Events)
	e.must(err)
	return events
}

func TestFillIsConsistent(t *testing.T) {
	e := filled(t)
	events := e.feed()
	if len(events) != e.size.Events {
		t.Errorf("the feed has %d events, want %d", len(events), e.size.Events)
	}
	for _, event := range events {
		if !slices.Contains(access.ActivityKinds, event.Kind) || event.ReceivedAt.Before(event.OccurredAt) {
			t.Fatalf("an event is impossible: %+v", event)
		}
	}
	refusals, err := e.db.Activity(t.Context(), access.Everywhere, persistence.ActivityFilter{RefusalsOnly: true}, persistence.ActivityPage{Limit: len(events)})
	e.must(err)
	if want := len(slices.DeleteFunc(events, func(a Activity) bool { return a.Class() != access.ClassRefusal })); len(refusals) != want || want == 0 {
		t.Errorf("%d events are stored as refusals, want %d", len(refusals), want)
	}
	e.counts(map[string]int{
		wrongHeads:   0,
		"zone_heads": e.size.Zones,
		"activity a WHERE NOT EXISTS (SELECT FROM doors d WHERE (d.id, d.cabinet_id, d.zone_id, d.tenant_id) = (a.door_id, a.cabinet_id, a.zone_id, a.tenant_id))": 0,
		"activity a WHERE right_id IS NOT NULL AND NOT EXISTS (SELECT FROM rights r WHERE (r.id, r.user_id, r.zone_id) = (a.right_id, a.user_id, a.zone_id))":      0,
		"rights r WHERE superseded_by IS NOT NULL AND NOT EXISTS (SELECT FROM rights WHERE id = r.superseded_by AND supersedes = r.id)":                            0,
	})
	fleet, err := persistence.Fleet(t.Context(), e.db, access.Everywhere, persistence.Page{})
	e.must(err)
	if len(fleet) != e.size.Cabinets || fleet[0].ID != e.Cabinet || !fleet[0].Online || !fleet[0].InSync() {
		t.Errorf("the fleet has %d cabinets, and the first is %+v", len(fleet), fleet[0])
	}
	right, err := persistence.Rights.Find(t.Context(), e.db, access.KeyScope{Tenant: e.Tenant}, persistence.WithExternalID(e.ExternalID))
	if right == nil || right.User != e.User || right.Zone != e.Zone {
		t.Errorf("the sample right is %+v: %v", right, err)
	}
}

func TestCopyStoresRowsThatNoTenantFinds(t *testing.T) {
	e := filled(t)
	events := e.feed()
	copier, err := NewCopier(t.Context(), e.url)
	e.must(err)
	defer copier.Close()
	stored, _, err := copier.Copy(t.Context(), slices.Values(events))
	if err != nil || int(stored) != len(events) {
		t.Fatalf("stored %d of %d: %v", stored, len(events), err)
	}
	e.counts(map[string]int{"activity": 2 * len(events)})
	listed, err := e.db.Activity(t.Context(), access.KeyScope{Tenant: e.Tenant}, persistence.ActivityFilter{}, persistence.ActivityPage{Limit: 3 * len(events)})
	own := slices.DeleteFunc(slices.Clone(events), func(a Activity) bool { return a.Tenant != e.Tenant })
	if fed := len(e.feed()); err != nil || fed != len(events) || len(listed) != len(own) {
		t.Errorf("of %d events the feed has %d and the list %d: %v", len(events), fed, len(listed), err)
	}
}

func TestProvisionersWriteEveryRow(t *testing.T) {
	e := filled(t)
	p, err := NewProvisioner(t.Context(), e.url, func(right access.ID, terms Terms) []Record {
		sum := sha256.Sum256([]byte(terms.Credentials[0].Value + right.String()))
		return []Record{{Kind: 9, Key: right[:], Value: sum[:], Hash: uint64(sum[0])<<8 | uint64(sum[1])}}
	})
	e.must(err)
	defer p.Close()
	for _, name := range []string{"plain", "pipelined"} {
		provision := p.Provision
		if name == "pipelined" {
			provision = p.Pipeline
		}
		r := Request{Tenant: e.Tenant, Payload: []byte("{}"), Terms: Terms{
			Zone: e.Zone, User: e.User, Granted: true, ExternalID: name, Window: access.Window{From: time.Now(), To: time.Now().Add(time.Hour)},
		}}
		var last access.ID
		for i, badge := range []string{"first", "first", "second"} {
			r.Credentials = []Credential{{Type: "badge", Value: badge}}
			right, created, err := provision(t.Context(), r)
			if isReplay := i == 1; err != nil || created == isReplay || (right == last) != isReplay {
				t.Fatalf("%s, call %d: right %s after %s, created %v: %v", name, i, right, last, created, err)
			}
			last = right
		}
	}
	e.counts(map[string]int{
		wrongHeads: 0,
		"rights WHERE external_id LIKE 'p%' AND live AND generation = 2":            2,
		"rights WHERE external_id LIKE 'p%' AND NOT live AND status = 'superseded'": 2,
		"zone_records WHERE kind = 9 AND value IS NOT NULL":                         2,
		"zone_records WHERE kind = 9 AND value IS NULL":                             2,
		"control_plane_audit_logs WHERE caller_name = 'baseline'":                   6,
	})
}

func TestOnlyWhatIsOfTheZonesOwnLogIsConfirmed(t *testing.T) {
	e := filled(t)
	conn, err := connect(t.Context(), e.url)
	e.must(err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), "UPDATE zone_heads SET epoch = 2, number = 7, digest = 42")
	e.must(err)
	// A state is an epoch, a number, a digest, and the epoch in which it is held.
	for state, want := range map[string]int64{
		"0, 0, 0, 0": -1, "2, 4, 0, 0": 4, "2, 5, 0, 0": 5, "2, 7, 42, 0": 7, "2, 7, 42, 1": 7,
		"2, 7, 43, 0": -1, "2, 9, 0, 0": -1, "1, 6, 0, 0": -1, "2, 6, 0, 2": -1,
	} {
		_, err = conn.Exec(t.Context(), "UPDATE cabinet_states SET (epoch, number, digest, held_in) = ("+state+")")
		e.must(err)
		row, err := persistence.FleetRow(t.Context(), e.db, access.Everywhere, e.Cabinet)
		e.must(err)
		followers, err := persistence.Followers(t.Context(), e.db, []access.ID{e.Zone})
		e.must(err)
		behind, err := persistence.CountFleet(t.Context(), e.db, access.Everywhere, persistence.InState(persistence.StateOutOfSync))
		e.must(err)
		lockdown, delivery := access.Lockdown{Number: 5}.ConfirmedBy(row.CabinetState), followers[e.Zone].Delivery(5).State()
		if row.Reached != want || row.InSync() != (want == 7) || (behind == 0) != (want == 7) || lockdown != (want >= 5) || (delivery == "delivered") != lockdown {
			t.Errorf("at %s: reached %d, want %d; %d are out of sync, a lockdown is confirmed: %v, and a right is %s", state, row.Reached, want, behind, lockdown, delivery)
		}
	}
}
