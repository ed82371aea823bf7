package zonestate

import (
	"testing"
	"time"

	"wardn/access"
	"wardn/access/tzdb"
	"wardn/transport/wire"
)

// oneSchedule is a zone whose every record has this value.
type oneSchedule []byte

func (s oneSchedule) Get(uint32, []byte) []byte                 { return s }
func (s oneSchedule) Scan(uint32, []byte, func([]byte, []byte)) {}

func TestAScheduleFollowsTheRulesThatCameWithIt(t *testing.T) {
	noon := []*wire.Period{{Days: 0xff, From: 12 * 60, To: 13 * 60}}
	for name, c := range map[string]struct {
		record  *wire.Schedule
		utcHour int
	}{
		"rules that differ from ours": {&wire.Schedule{Timezone: "UTC", TimezoneRules: tzdb.Rules("Asia/Tokyo")}, 3},
		"a zone that we do not know":  {&wire.Schedule{Timezone: "Asia/Atlantis", TimezoneRules: tzdb.Rules("Asia/Tokyo")}, 3},
		"a server that sends none":    {&wire.Schedule{Timezone: "America/Vancouver"}, 19},
	} {
		c.record.Periods = noon
		table := timetable(oneSchedule(wire.Encode(c.record)), nil)
		if table == nil || !table.Covers(time.Date(2027, 1, 15, c.utcHour, 0, 0, 0, time.UTC)) {
			t.Errorf("%s: noon is not at %d:00 UTC", name, c.utcHour)
		}
	}
	damaged := &wire.Schedule{Timezone: "UTC", TimezoneRules: []byte("TZif"), Periods: noon}
	if timetable(oneSchedule(wire.Encode(damaged)), nil) != nil {
		t.Error("a schedule whose rules cannot be read is followed")
	}
}

func TestASubstituteKeepsTheSameTime(t *testing.T) {
	for name, substitute := range substitutes {
		zone, named := access.Timezone(name), access.Timezone(substitute)
		for at := time.Date(2026, 11, 1, 0, 0, 0, 0, time.UTC); at.Year() < 2040; at = at.Add(time.Hour) {
			_, want := at.In(zone).Zone()
			if _, got := at.In(named).Zone(); got != want {
				t.Fatalf("%s and %s differ at %s", name, substitute, at)
			}
		}
	}
}

func BenchmarkTimetable(b *testing.B) {
	week := access.Week{Periods: []access.Period{{Days: 0x1f, From: 9 * 60, To: 17 * 60}}}
	zone, at := oneSchedule(ScheduleValue(week, "Europe/Brussels")), time.Now()
	for b.Loop() {
		timetable(zone, nil).Covers(at)
	}
}
