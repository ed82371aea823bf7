package zonestate

import (
	"bytes"
	"cmp"
	"time"

	"wardn/access"
	"wardn/access/tzdb"
	"wardn/transport/wire"
)

// timetable returns nil for a schedule that cannot be followed.
func timetable(zone View, id []byte) *access.Timetable {
	var record wire.Schedule
	if record.UnmarshalVT(zone.Get(wire.KindSchedule, id)) != nil {
		return nil
	}
	t := &access.Timetable{Location: location(&record)}
	if t.Location == nil {
		return nil
	}
	for _, p := range record.Periods {
		t.Periods = append(t.Periods, access.Period{Days: access.Days(p.GetDays()), From: access.TimeOfDay(p.GetFrom()), To: access.TimeOfDay(p.GetTo())})
	}
	for _, date := range record.Holidays {
		t.Holidays = append(t.Holidays, access.Date(date))
	}
	return t
}

// location goes by the name only in a record from a server of 0.1.0, which sent no rules.
func location(record *wire.Schedule) *time.Location {
	if len(record.TimezoneRules) == 0 {
		return access.Timezone(record.Timezone)
	}
	return tzdb.Parse(record.TimezoneRules)
}

// ScheduleValue returns the value of a schedule's record.
func ScheduleValue(week access.Week, timezone string) []byte {
	record := &wire.Schedule{Timezone: nameForFirstRelease(timezone), TimezoneRules: tzdb.Rules(timezone)}
	for _, p := range week.Periods {
		record.Periods = append(record.Periods, &wire.Period{Days: uint32(p.Days), From: uint32(p.From), To: uint32(p.To)})
	}
	for _, date := range week.Holidays {
		record.Holidays = append(record.Holidays, int32(date))
	}
	return wire.Encode(record)
}

// HasRulesOf reports whether a schedule's record says of a time zone what [ScheduleValue] would.
func HasRulesOf(value []byte, timezone string) bool {
	var record wire.Schedule
	if record.UnmarshalVT(value) != nil {
		return false
	}
	return record.Timezone == nameForFirstRelease(timezone) && bytes.Equal(record.TimezoneRules, tzdb.Rules(timezone))
}

// nameForFirstRelease returns the name that a cabinet of 0.1.0 is to look up in its own rules.
func nameForFirstRelease(timezone string) string {
	name := tzdb.Canonical(timezone)
	return cmp.Or(substitutes[name], name)
}

// substitutes has the zones whose rules have changed since release 2025c of the
// database, which 0.1.0 has built in. Each is given a zone that now keeps the
// same time, in old rules and in new. Etc/GMT+7 is seven hours behind UTC.
var substitutes = map[string]string{
	"Africa/Casablanca":   "UTC",
	"Africa/El_Aaiun":     "UTC",
	"America/Edmonton":    "Etc/GMT+6",
	"America/Inuvik":      "Etc/GMT+6",
	"America/Rainy_River": "Etc/GMT+5",
	"America/Vancouver":   "Etc/GMT+7",
	"America/Winnipeg":    "Etc/GMT+5",
	"America/Yellowknife": "Etc/GMT+6",
	"Canada/Central":      "Etc/GMT+5",
	"Canada/Mountain":     "Etc/GMT+6",
	"Canada/Pacific":      "Etc/GMT+7",
	"Europe/Chisinau":     "Europe/Bucharest",
	"Europe/Tiraspol":     "Europe/Bucharest",
}
