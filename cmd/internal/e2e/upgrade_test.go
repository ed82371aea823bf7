package e2e

import (
	"archive/zip"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"wardn/access"
	"wardn/cmd/internal/demo"
	"wardn/cmd/internal/server"
	"wardn/hardware/store"
	"wardn/persistence"
	"wardn/transport/wire/zonestate"
)

// What release 0.1.0 stored, on which every later migration is tried: a backup of
// a demo, and the disks of its cabinets. They are never written again.
const (
	// storedEstate has something of most kinds, and an event in an outbox.
	storedEstate = "testdata/first-release"
	// storedSpellings has credentials as people type them, what people did to
	// bookings, suspensions from each source, and two batches that are waiting.
	storedSpellings = "testdata/first-release-spellings"
)

// reshapedTables are those whose rows a migration has changed since.
var reshapedTables = []string{"rights", "blocks", "suspensions"}

func TestWhatWasReleasedIsNeverEdited(t *testing.T) {
	const migrations = "../../../persistence/migrations"
	for path, want := range map[string]string{
		migrations + "/0001_schema.sql":    "a69af6b6d0630af4",
		migrations + "/0002_batches.sql":   "6e79527831050f89",
		migrations + "/0003_webhooks.sql":  "a18c6e81ee51b264",
		migrations + "/0004_search.sql":    "d59cb3a3c142c5bf",
		storedEstate + "/server.tar.gz":    "635c9f08a3c5a0e3",
		storedEstate + "/cabinets.zip":     "629a22d12087f5db",
		storedSpellings + "/server.tar.gz": "c68bf9d7cfc5d7c7",
		storedSpellings + "/cabinets.zip":  "e1a07a68d0a04d13",
	} {
		if got := fmt.Sprintf("%x", sha256.Sum256(orPanic(os.ReadFile(path)))); got[:len(want)] != want {
			t.Errorf("%s has changed since it was released; add a new file instead", path)
		}
	}
}

// upgraded starts this release on what an earlier one stored.
func upgraded(t *testing.T, stored string) *world {
	t.Helper()
	w := newWorld(t, allowLoopback, func(s *server.Settings) { s.ActivityRetentionDays, s.RecordRetentionDays = 36500, 36500 })
	w.stop()
	w.restore(stored + "/server.tar.gz")
	disks, cabinets := orPanic(zip.OpenReader(stored+"/cabinets.zip")), filepath.Join(w.settings.Data, server.SimulatedFolder)
	defer disks.Close()
	must(t, os.CopyFS(cabinets, disks))
	for _, id := range []string{edge1, edge2, edge3} {
		disk := orPanic(store.Open(filepath.Join(cabinets, id)))
		whole, err := disk.Zone.Verify()
		if !whole || disk.Zone.State().Records == 0 {
			t.Errorf("the zone state of %s is %v", id, disk.Zone.State())
		}
		must(t, errors.Join(err, disk.Zone.Discarded(), disk.Close()))
	}
	w.start()
	w.operator = w.signIn(demo.OperatorEmail, demo.OperatorPassword)
	return w
}

func TestWhatTheFirstReleaseStoredStillWorks(t *testing.T) {
	w := upgraded(t, storedEstate)
	w.synced(edge1)
	w.await("the outbox is empty", func() bool { return w.acme.get("/activity-logs").at("items.0.credential.value") == "in the outbox" })
	w.acme.get("/activity-logs").has("items.1.kind", "remote_open", "items.2", nil)
	w.acme.get("/devices/"+edge1+"/enrolments").has("items.0.revokedAt", nil, "items.1", nil)
	w.expect(map[string]string{
		"GRANTED": "granted", "BLOCKED": "credential_blocked", "DENIED": "explicit_denial", "PARKING": "wrong_door",
		"SCHEDULED": "outside_schedule", "SUSPENDED": "user_suspended", "REVOKED": "unknown_credential",
	})
	if reason := w.present(lisbonReader, "badge", "STAFF-0002"); reason != "lockdown" {
		t.Errorf("the zone that was locked down answers %s", reason)
	}
	if content := w.acme.get(w.acme.get("/devices/" + edge1 + "/documentation").text("items.0.url")).is(200).body; string(content) != "red to red" {
		t.Errorf("the document is now %q", content)
	}
	w.acme.provision(booking("new", "badge", "NEW")).is(201)
	w.answers("NEW", "granted")
}

// asFirstRelease decides as a cabinet of 0.1.0 does, which looks up only what its reader gave.
func (w *world) asFirstRelease(want, kind, value string) {
	w.t.Helper()
	zone := persistence.ViewZone(w.t.Context(), w.demo.Env.DB, parseID(brussels))
	found := zonestate.Entries(zone, w.demo.Env.HashKey(parseID(acme)), access.Credential{Type: kind, Value: value}.Literal())
	must(w.t, zone.Err)
	if got := access.Decide(access.Gate{Mode: access.ModeNormal}, access.Request{At: time.Now()}, found).Reason; string(got) != want {
		w.t.Errorf("on a cabinet of 0.1.0, %s %s is %s and should be %s", kind, value, got, want)
	}
}

func TestTheFirstReleasesSpellingsAndDecisionsSurviveTheUpgrade(t *testing.T) {
	w := upgraded(t, storedSpellings)
	stored := func(name, kind, value string, changes ...obj) obj {
		return booking(name, kind, value, append([]obj{{"validFrom": "2020-01-01T00:00:00Z", "validTo": "2120-01-01T00:00:00Z"}}, changes...)...)
	}

	w.part("rights open and blocks hold, on either release", func(_ *testing.T, w *world) {
		for _, c := range [][3]string{
			{"granted", "badge", "21/15890"}, {"granted", "badge", "21/4242"}, {"granted", "badge", "04A23B1C"},
			{"granted", "badge", "4001234"}, {"granted", "badge", "0004001234"}, {"granted", "badge", "400000777"}, {"granted", "card", "400000777"},
			{"granted", "licensePlate", "A123BC77"}, {"granted", "licensePlate", "А123ВС77"}, {"granted", "pin", "12"}, {"granted", "pin", "123456"},
			{"credential_blocked", "badge", "21/666"}, {"credential_blocked", "badge", "400000666"}, {"credential_blocked", "card", "400000666"},
			{"credential_blocked", "badge", "0A1B7733"}, {"credential_blocked", "licensePlate", "К666МН77"},
		} {
			w.decides(c[0], entranceReader, c[1], c[2])
			w.asFirstRelease(c[0], c[1], c[2])
		}
		w.acme.get("/search?q=21/4242").has("accessRights.0.externalId", "padded")
		w.acme.provision(stored("short-pin", "pin", "12")).is(200)

		// A block that matched nothing at the upgrade meets its credential later.
		w.acme.provision(stored("later", "badge", "021/00999")).is(201).has("warnings.0.code", "credential_blocked")
		w.decides("credential_blocked", entranceReader, "badge", "21/999")
		w.acme.delete("/provisioning/access-rights?externalId=card&zoneId=" + brussels).is(204)
		w.asFirstRelease("unknown_credential", "card", "400000777")
	})

	w.part("the findings", func(t *testing.T, w *world) {
		var found []string
		for _, finding := range w.acme.all("/upgrade-findings") {
			name := w.acme.get("/access-rights/" + finding.text("accessRightId")).text("externalId")
			if !strings.HasPrefix(name, "import-") {
				found = append(found, name+" "+finding.text("kind"))
			}
		}
		want := []string{
			"padded now_matches", "colons now_matches", "zeros now_matches", "card now_matches", "cyrillic now_matches", "short-pin bad_pin",
			"spaced-pin now_matches", "blocked-padded now_matches", "blocked-card now_matches", "blocked-as-read now_matches",
		}
		if !slices.Equal(found, want) {
			t.Errorf("the upgrade found %q", found)
		}
		w.northwind.lists("/upgrade-findings")
	})

	w.part("what people did", func(_ *testing.T, w *world) {
		edited := obj{"metadata": obj{"note": "late"}}
		w.acme.provision(stored("denied", "badge", "DENIED", edited)).is(201).has("granted", false)
		w.acme.provision(stored("ended", "badge", "ENDED", edited)).is(201).has("validTo", "2021-01-01T00:00:00Z")
		w.acme.provision(stored("lost", "badge", "21/111", edited)).is(201).has("credentials", []obj{{"type": "badge", "value": "SPARE"}})
		w.acme.provision(stored("corrected", "badge", "021/08002", edited)).is(201)
		w.decides("granted", entranceReader, "badge", "21/8002")
		for name, sources := range map[string]string{
			"by-key": "keys", "by-person": "people", "by-both": "keys people", "key-after-person": "keys", "unexplained": "people",
		} {
			var got []string
			user := w.acme.get("/users?externalSubjectId=" + name).text("items.0.id")
			for _, source := range w.acme.get("/users/" + user + "/suspension").list("sources") {
				got = append(got, source.text("source"))
			}
			if slices.Sort(got); strings.Join(got, " ") != sources {
				w.t.Errorf("%s is suspended by %v", name, got)
			}
			w.decides("user_suspended", entranceReader, "badge", name)
		}
	})

	w.part("imported rights are recognised", func(_ *testing.T, w *world) {
		const sorted = "Member id,Card Number,To\nGone,883003,2119-12-31\nM,883002,2119-12-31\nM,883001,2119-12-31\n"
		w.ran(w.operator.post("/imports?zoneId="+brussels, sorted)).has("unchanged", 1, "overruled", 2)
		w.synced(edge1)
		w.expect(map[string]string{"883001": "unknown_credential", "883002": "granted", "883003": "unknown_credential"})
	})

	w.part("the batches that waited", func(_ *testing.T, w *world) {
		w.await("they have ended", func() bool { return w.count("SELECT count(*) FROM batches WHERE finished_at IS NULL") == 0 })
		w.acme.get("/provisioning/access-rights?externalId=left-in&zoneId="+brussels).is(200).has("metadata.room", 4, "credentials.1.type", "pin")
		w.acme.get("/users?externalSubjectId=waiting").has("items.0.fullName", "Waiting guest")
		w.acme.get("/users?externalSubjectId=W2").has("items.0.fullName", "Waiting person")
		w.synced(edge1)
		w.expect(map[string]string{"WAITING": "granted", "883004": "granted", "LEFT-OUT": "unknown_credential"})
	})
}
