package access

import (
	"testing"
	"time"
)

func TestSiteRulesDecide(t *testing.T) {
	noon := hour(12) // On a Monday.
	open := &Timetable{Week{Periods: []Period{weekly("09:00", "17:00", "mon")}}, time.UTC}
	shut := &Timetable{Week{Periods: []Period{weekly("09:00", "17:00", "tue")}}, time.UTC}
	day, past, future := Window{hour(0), hour(24)}, Window{hour(0), hour(1)}, Window{hour(20), hour(24)}
	var (
		grant     = Entry{Right: id(9), Granted: true, Window: day}
		emergency = Entry{Right: id(1), Granted: true, Window: day, Emergency: true}
		suspended = Entry{Right: id(2), Granted: true, Window: day, Emergency: true, Suspended: true}
		expired   = Entry{Right: id(3), Granted: true, Window: past}
		offHours  = Entry{Right: id(4), Granted: true, Window: day, Schedules: []*Timetable{shut}}
		denial    = Entry{Right: id(5), Window: day}
		block     = Entry{Right: id(6), Block: true}

		normal, lockdown = Gate{Mode: ModeNormal}, Gate{Mode: ModeLockdown, Unlock: open}
		lenient          = Gate{Mode: ModeNormal, Exit: true, Overstay: true}
	)
	for name, c := range map[string]struct {
		door   Gate
		found  []Entry
		reason Reason
		right  int
	}{
		"in its schedule":                {normal, []Entry{{Right: id(1), Granted: true, Window: day, Schedules: []*Timetable{open}}}, ReasonGranted, 1},
		"outside its schedule":           {normal, []Entry{offHours, expired}, ReasonOutsideSchedule, 4},
		"a denial in its schedule":       {normal, []Entry{grant, {Right: id(1), Window: day, Schedules: []*Timetable{open}}}, ReasonExplicitDenial, 1},
		"a denial outside its schedule":  {normal, []Entry{grant, {Right: id(1), Window: day, Schedules: []*Timetable{shut}}}, ReasonGranted, 9},
		"a denial not wholly understood": {normal, []Entry{grant, {Right: id(1), Window: day, Schedules: []*Timetable{shut}, UnknownRestriction: true}}, ReasonExplicitDenial, 1},
		"unlocked by a schedule":         {Gate{Mode: ModeNormal, Unlock: open}, nil, ReasonDoorUnlocked, 0},
		"not unlocked outside it":        {Gate{Mode: ModeNormal, Unlock: shut}, nil, ReasonUnknownCredential, 0},
		"locked beats a schedule":        {Gate{Mode: ModeLocked, Unlock: open}, []Entry{emergency}, ReasonDoorLocked, 1},

		"lockdown":                        {lockdown, []Entry{grant}, ReasonLockdown, 9},
		"a stranger in a lockdown":        {lockdown, nil, ReasonLockdown, 0},
		"an emergency right passes":       {lockdown, []Entry{grant, emergency}, ReasonGranted, 1},
		"unless it is denied":             {lockdown, []Entry{emergency, denial}, ReasonLockdown, 5},
		"or blocked":                      {lockdown, []Entry{emergency, block}, ReasonCredentialBlocked, 1},
		"or suspended":                    {lockdown, []Entry{suspended}, ReasonLockdown, 2},
		"the way out ignores a lockdown":  {Gate{Mode: ModeLockdown, Exit: true}, []Entry{grant}, ReasonGranted, 9},
		"a block names the right it bars": {normal, []Entry{block, grant}, ReasonCredentialBlocked, 9},
		"a block needs no right":          {normal, []Entry{block}, ReasonCredentialBlocked, 0},
		"suspended":                       {normal, []Entry{suspended}, ReasonUserSuspended, 2},
		"a shared car still opens":        {normal, []Entry{suspended, grant}, ReasonGranted, 9},

		"overstay":                     {lenient, []Entry{expired}, ReasonOverstay, 3},
		"overstay after hours":         {lenient, []Entry{offHours}, ReasonOverstay, 4},
		"a valid right is no overstay": {lenient, []Entry{expired, emergency}, ReasonGranted, 1},
		"nor is one still to come":     {lenient, []Entry{{Right: id(1), Granted: true, Window: future}}, ReasonNotYetValid, 1},
		"nor a denial that ended":      {lenient, []Entry{{Right: id(1), Window: past}}, ReasonExpired, 1},
		"a denial beats overstay":      {lenient, []Entry{expired, denial}, ReasonExplicitDenial, 5},
		"a strict exit":                {Gate{Mode: ModeNormal, Exit: true}, []Entry{expired}, ReasonExpired, 3},
	} {
		if got := Decide(c.door, Request{At: noon}, c.found); got.Reason != c.reason || got.Right != id(c.right) {
			t.Errorf("%s: %s by %s, want %s by %d", name, got.Reason, got.Right, c.reason, c.right)
		}
	}
	if got := Decide(Gate{Mode: ModeNormal, Unlock: open}, Request{At: noon, ClockUntrusted: true}, nil); got.Reason.Opens() {
		t.Error("a door unlocks by a clock that is not trusted")
	}
}

func TestAnOverstayLastsAWeekFromTheEnd(t *testing.T) {
	exit := Gate{Mode: ModeNormal, Exit: true, Overstay: true}
	found := []Entry{{Right: id(1), Granted: true, Window: Window{hour(0), hour(1)}}}
	const day = 24 * time.Hour
	for late, want := range map[time.Duration]Reason{
		0: ReasonOverstay, 7*day - time.Microsecond: ReasonOverstay, 7 * day: ReasonExpired, 60 * day: ReasonExpired,
	} {
		if got := Decide(exit, Request{At: hour(1).Add(late)}, found).Reason; got != want {
			t.Errorf("%s after the end: %s, want %s", late, got, want)
		}
	}
}
