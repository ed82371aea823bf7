package sheet

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"
)

// DateOrder says how to read a date such as 03/04/2027. Without one, the file's
// other dates have to settle it.
type DateOrder string

// The orders.
const (
	DayFirst   DateOrder = "dayFirst"
	MonthFirst DateOrder = "monthFirst"
)

// calendar reads the dates of one file.
type calendar struct {
	location *time.Location
	order    DateOrder
	// sawDayFirst and sawMonthFirst are whether some date could be read only in that order.
	sawDayFirst, sawMonthFirst bool
	// stamps has the cells that were dates, since most rows share a few.
	stamps map[string]stamp
}

func (c *calendar) parse(cell string) (s stamp, ok bool) {
	if s, ok = c.stamps[cell]; !ok {
		if s, ok = parseStamp(cell); ok {
			c.stamps[cell] = s
		}
	}
	return s, ok
}

// stamp is a date as it is written.
type stamp struct {
	year, month, day int
	// unordered is set when month and day may be the other way round, and dotted
	// when they are written as in 03.04.2027, which no country reads month first.
	unordered, dotted bool
	// shortYear is set when the year is written without its century.
	shortYear bool
	timed     bool
	clock     time.Duration
	// offset is nil for the zone's own time.
	offset *time.Duration
}

var (
	clockPart = regexp.MustCompile(`^(.+?)(?:t|,? | at )(\d{1,2})(?::(\d\d)(?::(\d\d(?:[.,]\d{1,9})?))? ?([ap]m)?| ?([ap]m)) ?(z|utc|gmt)?(?:([-+])(\d\d?):?(\d\d)?)?$`)
	weekday   = regexp.MustCompile(`^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? `)

	yearFirst  = regexp.MustCompile(`^(\d{4})(?:[-/.](\d\d?)[-/.](\d\d?)|(\d\d)(\d\d))$`)
	yearLast   = regexp.MustCompile(`^(\d\d?)([-/.]) ?(\d\d?)[-/.] ?(\d{4}|\d\d)$`)
	dayAndName = regexp.MustCompile(`^(\d\d?)(?:st|nd|rd|th|\.)?[-/ ]?([a-z]{3,})\.?,?[-/ ]?(\d{4}|\d\d)$`)
	nameAndDay = regexp.MustCompile(`^([a-z]{3,})\.?[- ](\d\d?)(?:st|nd|rd|th)?,?[- ](\d{4})$`)
	// A cell that lost its format shows the days since 1900. These are those of 1982 to 2173.
	serialDay = regexp.MustCompile(`^[3-9]\d{4}([.,]\d+)?$`)

	errNoDate = errors.New("is not a date; write it as 2027-01-31 or 2027-01-31 18:00")
)

// number reads digits that a pattern has matched, and takes none for 0.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

func decimal(digits string) float64 {
	n, _ := strconv.ParseFloat(strings.Replace(digits, ",", ".", 1), 64)
	return n
}

func fullYear(digits string) int {
	if len(digits) == 2 {
		return 2000 + number(digits)
	}
	return number(digits)
}

func monthNamed(name string) int {
	for month := time.January; month <= time.December; month++ {
		if strings.HasPrefix(strings.ToLower(month.String()), name) {
			return int(month)
		}
	}
	return 0
}

func parseStamp(cell string) (s stamp, ok bool) {
	text := weekday.ReplaceAllString(strings.Join(strings.Fields(strings.ToLower(norm.NFKC.String(cell))), " "), "")
	if serialDay.MatchString(text) {
		days, part := math.Modf(decimal(text))
		date := time.Date(1899, time.December, 30+int(days), 0, 0, 0, 0, time.UTC)
		clock := time.Duration(part * float64(24*time.Hour)).Round(time.Second)
		return stamp{year: date.Year(), month: int(date.Month()), day: date.Day(), timed: part > 0, clock: clock}, true
	}
	if m := clockPart.FindStringSubmatch(text); m != nil {
		if text = m[1]; !s.setClock(number(m[2]), number(m[3]), decimal(m[4]), m[5]+m[6]) {
			return s, false
		}
		if m[7]+m[8] != "" {
			hours, minutes := number(m[9]), number(m[10])
			if hours > 14 || minutes > 59 {
				return s, false
			}
			s.offset = new(time.Duration(number(m[8]+"1")*(hours*60+minutes)) * time.Minute)
		}
	}
	if m := yearFirst.FindStringSubmatch(text); m != nil {
		s.year, s.month, s.day = number(m[1]), number(m[2]+m[4]), number(m[3]+m[5])
	} else if m := yearLast.FindStringSubmatch(text); m != nil && (m[2] != "-" || len(m[4]) == 4) { // 27-03-04 may start with its year.
		s.year, s.month, s.day, s.unordered, s.dotted = fullYear(m[4]), number(m[3]), number(m[1]), true, m[2] == "."
		s.shortYear = len(m[4]) == 2
	} else if m := dayAndName.FindStringSubmatch(text); m != nil {
		s.year, s.month, s.day = fullYear(m[3]), monthNamed(m[2]), number(m[1])
		s.shortYear = len(m[3]) == 2
	} else if m := nameAndDay.FindStringSubmatch(text); m != nil {
		s.year, s.month, s.day = number(m[3]), monthNamed(m[1]), number(m[2])
	}
	return s, s.year >= 1900
}

func (s *stamp) setClock(hour, minute int, seconds float64, half string) (ok bool) {
	ok = minute < 60 && seconds < 60 && (half == "" || hour >= 1 && hour <= 12)
	if half != "" {
		hour %= 12
	}
	if half == "pm" {
		hour += 12
	}
	s.timed, s.clock = true, time.Duration(hour*60+minute)*time.Minute+time.Duration(math.Round(seconds*1e6))*time.Microsecond
	return ok && s.clock <= 24*time.Hour
}

func (s stamp) swapped() stamp {
	s.month, s.day = s.day, s.month
	return s
}

// midnight returns the start of the day as if it were in UTC, and whether there is such a day.
func (s stamp) midnight() (time.Time, bool) {
	date := time.Date(s.year, time.Month(s.month), s.day, 0, 0, 0, 0, time.UTC)
	return date, int(date.Month()) == s.month && date.Day() == s.day
}

func (s stamp) exists() bool {
	_, exists := s.midnight()
	return exists
}

// observe notes what a cell shows of the file's order.
func (c *calendar) observe(cell string) {
	if s, ok := c.parse(cell); ok && s.unordered {
		dayFirst, monthFirst := s.exists(), s.swapped().exists()
		c.sawDayFirst = c.sawDayFirst || dayFirst && !monthFirst && !s.dotted
		c.sawMonthFirst = c.sawMonthFirst || monthFirst && !dayFirst
	}
}

// settle puts a stamp's day and month in their places.
func (c *calendar) settle(s stamp) (stamp, error) {
	const cure = "; write it as 2027-01-31, or give dateOrder=dayFirst or monthFirst"
	switch {
	case !s.unordered || c.order == DayFirst || s.day == s.month:
		return s, nil
	case c.order == MonthFirst || !s.exists():
		return s.swapped(), nil
	case !s.swapped().exists():
		return s, nil
	case c.sawMonthFirst && (c.sawDayFirst || s.dotted):
		return s, errors.New("is ambiguous: it can be read day first or month first, and the file has dates in both orders" + cure)
	case c.sawMonthFirst:
		return s.swapped(), nil
	case c.sawDayFirst || s.dotted:
		return s, nil
	}
	return s, errors.New("is ambiguous: it can be read day first or month first, and no row settles the order" + cure)
}

// lastInstant is the latest that the API can show.
var lastInstant = time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC)

// lastShortYear is the latest year that two digits are taken for. Spreadsheets
// read 50 to 99 as years of the last century, and some people mean "never" by them.
const lastShortYear = 2049

// withClock adds a time of day that has a cell of its own.
func (c *calendar) withClock(s stamp, cell string) (stamp, error) {
	own, ok := c.parse("2000-01-01 " + cell)
	if !ok || !own.timed {
		return s, errors.New("has a time column beside it whose cell is not a time; write it as 18:00")
	}
	if s.clock != 0 && s.clock != own.clock {
		return s, errors.New("has a time, and the time column beside it has another")
	}
	s.timed, s.clock = true, own.clock
	s.offset = cmp.Or(own.offset, s.offset)
	return s, nil
}

// instant reads a date, and a time of day that may be empty. A date alone stands
// for the start of its day, or as an end for that of the next.
func (c *calendar) instant(date, clock string, isEnd bool) (at time.Time, err error) {
	s, ok := c.parse(date)
	if !ok {
		return at, errNoDate
	}
	if s.shortYear && s.year > lastShortYear {
		return at, errors.New("has a year of two digits, which may be in the last century or far ahead; write all four")
	}
	if clock != "" {
		s, err = c.withClock(s, clock)
		if err != nil {
			return at, err
		}
	}
	if s, err = c.settle(s); err != nil {
		return at, err
	}
	wall, exists := s.midnight()
	if !exists {
		return at, errors.New("is not a day of the calendar")
	}
	if wall = wall.Add(s.clock); isEnd && !s.timed {
		wall = wall.AddDate(0, 0, 1)
	}
	if s.offset != nil {
		at = wall.Add(-*s.offset)
	} else if at, err = c.local(wall, s.timed); err != nil {
		return at, err
	}
	if at.After(lastInstant) { // 31/12/9999 is how other systems say "never".
		return lastInstant, nil
	}
	return at, nil
}

// local returns the instant at which the zone's clocks show a time. Where that
// is not one instant, only the start of a day has an obvious meaning.
func (c *calendar) local(wall time.Time, timed bool) (time.Time, error) {
	offsetAt := func(at time.Time) time.Duration {
		_, seconds := at.In(c.location).Zone()
		return time.Duration(seconds) * time.Second
	}
	before, after := offsetAt(wall.AddDate(0, 0, -1)), offsetAt(wall.AddDate(0, 0, 1))
	fitting := slices.DeleteFunc(slices.Compact([]time.Duration{before, after}), func(offset time.Duration) bool { return offsetAt(wall.Add(-offset)) != offset })
	switch {
	case len(fitting) == 1:
		return wall.Add(-fitting[0]), nil
	case !timed:
		return wall.Add(-before), nil
	case len(fitting) == 0:
		return time.Time{}, fmt.Errorf("is in the hour that is skipped when the clocks go forward in %s; give another time, or add an offset", c.location)
	}
	return time.Time{}, fmt.Errorf("is ambiguous: it is in the hour that repeats when the clocks go back in %s; add an offset, such as %s",
		c.location, wall.Add(-before).In(c.location).Format("-07:00"))
}
