package access

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

func weekly(from, to string, days ...string) Period {
	start, _ := ParseTimeOfDay(from)
	end, _ := ParseTimeOfDay(to)
	return Period{DaysNamed(days...), start, end}
}

func TestATimetableFollowsTheWallClock(t *testing.T) {
	christmas, _ := ParseDate("2027-12-25") // A Saturday.
	for name, c := range map[string]struct {
		period Period
		// Each span is covered from its start up to its end, and not just outside.
		spans [][2]string
		never []string
	}{
		"an opening moves with daylight saving": {weekly("09:00", "17:00", "sat", "sun"), [][2]string{
			{"2027-03-27T08:00", "2027-03-27T16:00"}, {"2027-03-28T07:00", "2027-03-28T15:00"},
		}, []string{"2027-03-26T12:00", "2027-03-29T12:00", "2027-12-25T12:00"}},
		"a night crosses midnight, and a skipped or repeated hour": {weekly("22:00", "06:00", "sat"), [][2]string{
			{"2027-03-27T21:00", "2027-03-28T04:00"}, {"2027-10-30T20:00", "2027-10-31T05:00"},
		}, []string{"2027-03-27T02:00", "2027-03-28T22:00", "2027-12-26T02:00"}},
		"a night runs on into a holiday": {weekly("22:00", "06:00", "fri"), [][2]string{{"2027-12-24T21:00", "2027-12-25T05:00"}}, nil},
		"a start that is skipped, or repeated": {weekly("02:30", "04:00", "sun"), [][2]string{
			{"2027-03-28T01:00", "2027-03-28T02:00"}, {"2027-10-31T00:30", "2027-10-31T01:00"}, {"2027-10-31T01:30", "2027-10-31T03:00"},
		}, nil},
		"a holiday has hours of its own": {weekly("00:00", "24:00", "holiday"), [][2]string{{"2027-12-24T23:00", "2027-12-25T23:00"}}, []string{"2027-12-18T12:00"}},
	} {
		table := Timetable{Week{[]Period{c.period}, []Date{christmas}}, Timezone("Europe/Brussels")}
		expect := func(at time.Time, want bool) {
			if table.Covers(at) != want {
				t.Errorf("%s: covers %s is not %v", name, at, want)
			}
		}
		utc := func(text string) time.Time {
			at, err := time.Parse("2006-01-02T15:04", text)
			if err != nil {
				t.Fatal(err)
			}
			return at
		}
		for _, span := range c.spans {
			from, to := utc(span[0]), utc(span[1])
			expect(from.Add(-time.Microsecond), false)
			for at := from; at.Before(to); at = at.Add(time.Minute) {
				expect(at, true)
			}
			expect(to.Add(-time.Microsecond), true)
			expect(to, false)
		}
		for _, at := range c.never {
			expect(utc(at), false)
		}
	}
}

func TestADayAndItsNightCoverEachInstantOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		zone := Timezone(rapid.SampledFrom([]string{"Europe/Brussels", "America/Santiago", "Australia/Lord_Howe", "Pacific/Apia"}).Draw(t, "zone"))
		from := rapid.Uint32Range(0, 1438).Draw(t, "from")
		dawn, dusk := TimeOfDay(from), TimeOfDay(rapid.Uint32Range(from+1, 1439).Draw(t, "to"))
		at := time.Unix(rapid.Int64Range(-1e9, 4e9).Draw(t, "at"), 0)
		day := Timetable{Week{Periods: []Period{{DaysNamed(DayNames...), dawn, dusk}}}, zone}
		night := Timetable{Week{Periods: []Period{{DaysNamed(DayNames...), dusk, dawn}}}, zone}
		if day.Covers(at) == night.Covers(at) {
			t.Fatalf("%s is in both or in neither", at)
		}
	})
}

func FuzzTimesAndDates(f *testing.F) {
	for _, text := range []string{"09:00", "9:00", "24:00", "24:01", "2027-12-25", "2027-02-29", "0000-01-01"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if at, ok := ParseTimeOfDay(text); ok && (at > EndOfDay || at.String() != text && at.String() != "0"+text) {
			t.Errorf("%q is read as %s", text, at)
		}
		if date, ok := ParseDate(text); ok && date.String() != text {
			t.Errorf("%q is read as %s", text, date)
		}
	})
}
