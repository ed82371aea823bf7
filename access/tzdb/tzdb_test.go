package tzdb

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestEveryNameHasRulesThatFitARecord(t *testing.T) {
	if len(Names()) < 598 || Version() < "2026f" {
		t.Fatalf("release %q has %d names", Version(), len(Names()))
	}
	for _, name := range Names() {
		if Location(name) == nil || Parse(Rules(name)) == nil || len(Rules(name)) > 4<<10 {
			t.Errorf("%s has %d bytes of rules, which give %v", name, len(Rules(name)), Location(name))
		}
	}
}

func TestTheHostsRulesMakeNoDifference(t *testing.T) {
	folder := t.TempDir()
	for _, name := range []string{"Iceland", "Atlantis"} {
		if err := os.WriteFile(filepath.Join(folder, name), Rules("Asia/Tokyo"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("ZONEINFO", folder)
	byName.Clear()
	if _, offset := time.Now().In(Location("Iceland")).Zone(); offset != 0 {
		t.Errorf("Iceland is %d seconds ahead", offset)
	}
	if Location("Atlantis") != nil {
		t.Error("a file of the host's is a zone")
	}
}

func TestNames(t *testing.T) {
	// Each has the instant of 16:00 on 2027-01-15, in hours after that day's midnight in UTC.
	for name, hours := range map[string]int{
		"America/Vancouver": 23, "Canada/Pacific": 23, "America/Los_Angeles": 24, "US/Pacific": 24,
		"UTC": 16, "Etc/GMT+7": 23, "Europe/Kiev": 14, "CET": 15, "posixrules": 21,
		"posix/America/Vancouver": 23, "right/Europe/Brussels": 15, "./Europe//Brussels": 15,
	} {
		got := time.Date(2027, 1, 15, 16, 0, 0, 0, Location(name))
		if want := time.Date(2027, 1, 15, hours, 0, 0, 0, time.UTC); !got.Equal(want) {
			t.Errorf("in %s it is %s, want %s", name, got.UTC(), want)
		}
	}
	for _, name := range []string{
		"", ".", "Local", "localtime", "Europe", "europe/brussels", "/UTC", "UTC/", "Europe/../UTC", "posix/", "zone.tab",
	} {
		if Location(name) != nil || Rules(name) != nil {
			t.Errorf("%q is a zone", name)
		}
	}
}

func TestRulesAreParsedOnce(t *testing.T) {
	rules := Rules("Europe/Brussels")
	if allocations := testing.AllocsPerRun(10, func() { Parse(rules) }); allocations > 0 {
		t.Errorf("known rules cost %v allocations", allocations)
	}
	if Parse(rules[:100]) != nil {
		t.Error("rules that are cut short are a zone")
	}
}
