package access

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func hour(n int) time.Time { return time.Date(2027, 3, 1, n, 0, 0, 0, time.UTC) }

func id(n int) ID { return ID{15: byte(n)} }

func drawWindow(t *rapid.T) Window {
	from := rapid.IntRange(0, 5).Draw(t, "from")
	return Window{hour(from), hour(from + rapid.IntRange(1, 4).Draw(t, "hours"))}
}

func TestADoorOpensForAGrantAndNoDenial(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		door, at := Gate{Mode: ModeNormal, Groups: []ID{id(1)}}, hour(rapid.IntRange(0, 9).Draw(t, "at"))
		var found []Entry
		grants, denials := 0, 0
		for n := range rapid.IntRange(0, 6).Draw(t, "rights") {
			e := Entry{Right: id(n + 1), Granted: rapid.Bool().Draw(t, "granted"), Window: drawWindow(t), DoorGroup: id(rapid.IntRange(0, 2).Draw(t, "group"))}
			if found = append(found, e); e.DoorGroup == id(2) || at.Before(e.Window.From) || !at.Before(e.Window.To) {
				continue
			}
			if e.Granted {
				grants++
			} else {
				denials++
			}
		}
		decision := Decide(door, Request{At: at}, found)
		if decision.Reason.Opens() != (grants > 0 && denials == 0) || (decision.Reason == ReasonExplicitDenial) != (denials > 0) {
			t.Fatalf("%d grants and %d denials give %s", grants, denials, decision.Reason)
		}
		if shuffled := Decide(door, Request{At: at}, rapid.Permutation(found).Draw(t, "order")); shuffled != decision {
			t.Fatalf("in another order %v becomes %v", decision, shuffled)
		}
		for mode, opens := range map[DoorMode]bool{ModeUnlocked: true, ModeLocked: false, "from a later release": false} {
			if Decide(Gate{Mode: mode}, Request{At: at}, slices.Clone(found)).Reason.Opens() != opens {
				t.Fatalf("a door in mode %q", mode)
			}
		}
	})
}

func TestAWindowIncludesItsStartAndNotItsEnd(t *testing.T) {
	found := []Entry{{Right: id(1), Granted: true, Window: Window{hour(7), hour(19)}}}
	for at, want := range map[time.Time]Reason{
		hour(7).Add(-time.Microsecond): ReasonNotYetValid, hour(7): ReasonGranted, hour(19).Add(-time.Microsecond): ReasonGranted, hour(19): ReasonExpired,
	} {
		if got := Decide(Gate{Mode: ModeNormal}, Request{At: at}, found).Reason; got != want {
			t.Errorf("at %s: %s, want %s", at, got, want)
		}
	}
}
