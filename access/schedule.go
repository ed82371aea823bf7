package access

import (
	"fmt"
	"slices"
	"time"
)

// Schedule is a named [Week] of one zone.
type Schedule struct {
	ID, Tenant, Zone  ID
	Name, Description string
	Week
	CreatedAt time.Time
}

// Week is the times of each week at which something holds. It is stored as JSON.
type Week struct {
	Periods  []Period
	Holidays []Date
}

// Period begins on each of its days, and runs past midnight if To is before
// From. It includes its start and excludes its end.
type Period struct {
	Days Days      `json:"Days"`
	From TimeOfDay `json:"From"`
	To   TimeOfDay `json:"To"`
}

// Days is a set with one bit for each of [DayNames].
type Days uint32

// DayNames lists the days from bit 0 on. A holiday is not also a day of the week.
var DayNames = []string{"mon", "tue", "wed", "thu", "fri", "sat", "sun", "holiday"}

const holiday Days = 1 << 7

// DaysNamed returns the set of those names that are in [DayNames].
func DaysNamed(names ...string) (days Days) {
	for bit, name := range DayNames {
		if slices.Contains(names, name) {
			days |= 1 << bit
		}
	}
	return days
}

// Names lists the days of the set.
func (d Days) Names() (names []string) {
	for bit, name := range DayNames {
		if d&(1<<bit) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// TimeOfDay is what a wall clock shows, in minutes after midnight.
type TimeOfDay uint32

// EndOfDay is 24:00.
const EndOfDay TimeOfDay = 24 * 60

// ParseTimeOfDay reads a time from 00:00 to 24:00.
func ParseTimeOfDay(text string) (_ TimeOfDay, ok bool) {
	if text == EndOfDay.String() {
		return EndOfDay, true
	}
	at, err := time.Parse("15:04", text)
	return timeOfDay(at), err == nil
}

func timeOfDay(at time.Time) TimeOfDay { return TimeOfDay(at.Hour()*60 + at.Minute()) }

func (t TimeOfDay) String() string { return fmt.Sprintf("%02d:%02d", t/60, t%60) }

// Date is a day of the calendar, counted from 1970-01-01.
type Date int32

const secondsPerDay = 24 * 60 * 60

// ParseDate reads a date such as 2027-12-25.
func ParseDate(text string) (_ Date, ok bool) {
	at, err := time.Parse(time.DateOnly, text)
	return dateOf(at), err == nil
}

func dateOf(at time.Time) Date {
	year, month, day := at.Date()
	return Date(time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay)
}

func (d Date) midnight() time.Time { return time.Unix(int64(d)*secondsPerDay, 0).UTC() }

func (d Date) String() string { return d.midnight().Format(time.DateOnly) }

// Timetable is a [Week] in a time zone.
type Timetable struct {
	Week
	Location *time.Location
}

// Covers reports whether the wall clock shows a time in one of the periods. An
// hour that the clock skips is therefore in none, and one that it repeats counts twice.
func (t *Timetable) Covers(at time.Time) bool {
	local := at.In(t.Location)
	now, today, yesterday := timeOfDay(local), t.day(dateOf(local)), t.day(dateOf(local)-1)
	return slices.ContainsFunc(t.Periods, func(p Period) bool {
		begun := p.Days&today != 0 && p.From <= now
		if p.To < p.From {
			return begun || p.Days&yesterday != 0 && now < p.To
		}
		return begun && now < p.To
	})
}

func (w Week) day(date Date) Days {
	if slices.Contains(w.Holidays, date) {
		return holiday
	}
	return 1 << ((date.midnight().Weekday() + 6) % 7)
}
