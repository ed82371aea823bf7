package access

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var (
	tenant, zone = id(100), id(101)
	hashKey      = HashKey("key")
)

// ledger is the stored rights of one zone.
type ledger map[ID]Right

// The zone has four doors. Rooms A and B share the front door.
var (
	front, doorA, doorB, pool = id(20), id(21), id(22), id(23)
	roomA, roomB, frontOnly   = id(30), id(31), id(32)
	mornings, weekdays        = id(40), id(41)
	doorsOf                   = map[ID][]ID{None: {front, doorA, doorB, pool}, roomA: {front, doorA}, roomB: {front, doorB}, frontOnly: {front}}
)

func (l ledger) existing() Existing {
	existing := Existing{
		Zones:      map[Reference]bool{{tenant, zone}: true},
		Users:      map[Reference]bool{},
		DoorGroups: map[Reference]bool{},
		Schedules:  map[Reference]bool{{zone, mornings}: true, {zone, weekdays}: true},
		Doors:      map[Reference][]ID{},
		Heads:      map[Booking]*Right{},
		PINs:       map[ZoneKey][]Entry{},
		Cancelled:  map[Booking]time.Time{},
	}
	for _, user := range []int{1, 2, 4, 5} {
		existing.Users[Reference{tenant, id(user)}] = true
	}
	for group, doors := range doorsOf {
		existing.DoorGroups[Reference{zone, group}], existing.Doors[Reference{zone, group}] = true, doors
	}
	for _, right := range l {
		if booking, booked := right.Booking(); booked && (existing.Heads[booking] == nil || existing.Heads[booking].Generation < right.Generation) {
			existing.Heads[booking] = &right
		}
		for _, pin := range hashKey.PINs(zone, right.Credentials) {
			if right.Live && right.Granted {
				existing.PINs[pin] = append(existing.PINs[pin], Entry{Right: right.ID, User: right.User, Window: right.Window})
			}
		}
	}
	return existing
}

// run plans some wishes against copies of what is stored, and stores the outcome.
func (l ledger) run(wishes ...Wish) []Fate { return l.store(Plan(l.existing(), wishes, hour(0))) }

func (l ledger) store(outcome Outcome) []Fate {
	for _, right := range append(outcome.Added, outcome.Altered...) {
		l[right.ID] = *right
	}
	return outcome.Fates
}

// check fails if a booking has two live rights, or two users one PIN.
func (l ledger) check(t *rapid.T) {
	for _, a := range l {
		for _, b := range l {
			if a.ID == b.ID || !a.Live || !b.Live {
				continue
			}
			if a.ExternalID != "" && a.ExternalID == b.ExternalID {
				t.Fatalf("booking %s has two live rights", a.ExternalID)
			}
			for _, c := range a.Credentials {
				if c.IsPIN() && slices.Contains(b.Credentials, c) && a.User != b.User && a.Overlaps(b.Window) {
					t.Fatalf("two users hold PIN %s at once", c.Value)
				}
			}
		}
	}
}

func codeOf(err error) string {
	if fault, ok := errors.AsType[*Fault](err); ok {
		return fault.Code
	}
	return ""
}

func wish(verb Verb, terms Terms) Wish {
	terms.Zone = zone
	return Wish{Verb: verb, Tenant: tenant, HashKey: hashKey, ID: NewID(), Terms: terms}
}

func TestABatchIsItsWishesOneByOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		together, apart := ledger{}, ledger{}
		for range 3 {
			wishes := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Wish {
				w := wish(rapid.SampledFrom([]Verb{Provision, Provision, Create}).Draw(t, "verb"), Terms{
					User: id(rapid.IntRange(1, 3).Draw(t, "user")), Granted: true, Window: drawWindow(t),
					ExternalID:  rapid.SampledFrom([]string{"", "a", "b", "c"}).Draw(t, "booking"),
					Credentials: []Credential{{rapid.SampledFrom([]string{"pin", "badge"}).Draw(t, "type"), fmt.Sprint(rapid.IntRange(1001, 1002).Draw(t, "value"))}},
				})
				w.ByPerson = rapid.IntRange(0, 4).Draw(t, "person") == 0
				return w
			}), 1, 8).Draw(t, "wishes")
			for i, fate := range together.run(wishes...) {
				if alone := apart.run(wishes[i])[0]; !reflect.DeepEqual(alone, fate) {
					t.Fatalf("wish %d: alone %+v, in a batch %+v", i, alone, fate)
				}
			}
		}
		if !maps.EqualFunc(together, apart, func(a, b Right) bool { return reflect.DeepEqual(a, b) }) {
			t.Fatal("the ledgers differ")
		}
		together.check(t)
	})
}

func TestWhatAPersonDidSurvivesAResend(t *testing.T) {
	stay := func(until int, badges ...string) Terms {
		terms := Terms{User: id(1), Granted: true, Window: Window{hour(0), hour(until)}, ExternalID: "stay"}
		for _, badge := range badges {
			terms.Credentials = append(terms.Credentials, Credential{"badge", badge})
		}
		return terms
	}
	l := ledger{}
	var head Right
	step := func(story string, w Wish, byPerson bool, want string) {
		t.Helper()
		if w.ByPerson = byPerson; w.Verb > Create {
			w.Target = new(l[head.ID])
		}
		fate := l.run(w)[0]
		got := fmt.Sprint(fate.Created, " ", fate.Right.Status, " ", fate.Right.Credentials)
		if fate.Err != nil {
			got = codeOf(fate.Err)
		} else {
			head = fate.Right
		}
		if got != want {
			t.Fatalf("%s: got %s, want %s", story, got, want)
		}
	}
	step("booked", wish(Provision, stay(5, "A")), false, "true active [{badge A}]")
	step("a person adds a badge", wish(Provision, stay(5, "A", "X")), true, "true active [{badge A} {badge X}]")
	step("and takes it back", wish(Provision, stay(5, "A")), true, "true active [{badge A}]")
	step("a spare is added", wish(ReplaceCredentials, stay(0, "A", "S")), true, "true active [{badge A} {badge S}]")
	step("an extension keeps it", wish(Provision, stay(6, "A")), false, "true active [{badge A} {badge S}]")
	step("and is the same when resent", wish(Provision, stay(6, "A")), false, "false active [{badge A} {badge S}]")
	step("the lost badge is replaced", wish(ReplaceCredentials, stay(0, "B")), true, "true active [{badge B}]")
	step("the resend keeps the replacement", wish(Provision, stay(6, "A")), false, "false active [{badge B}]")
	step("the lost badge does not come back with an extension", wish(Provision, stay(7, "A")), false, "true active [{badge B}]")
	step("nor through the other route", wish(ReplaceCredentials, stay(0, "A")), false, "revoked_by_operator")
	step("nor after a cancellation", wish(Revoke, Terms{}), false, "false revoked [{badge B}]")
	step("by booking again", wish(Provision, stay(6, "A")), false, "revoked_by_operator")
	step("another badge can", wish(Provision, stay(6, "C")), false, "true active [{badge C}]")
	step("a person revokes", wish(Revoke, Terms{}), true, "false revoked [{badge C}]")
	step("the resend changes nothing", wish(Provision, stay(6, "C")), false, "false revoked [{badge C}]")
	step("nor does another badge", wish(Provision, stay(6, "D")), false, "revoked_by_operator")
	step("a person reinstates", wish(Reinstate, Terms{}), true, "true active [{badge C}]")
	step("and the system is in charge again", wish(Provision, stay(7, "A")), false, "true active [{badge A}]")
}

func pinStay(name string, user int, pin string) Wish {
	w := wish(Provision, Terms{User: id(user), Granted: true, Window: Window{hour(0), hour(5)}, ExternalID: name, Credentials: []Credential{{"pin", pin}}})
	w.InBatch = true
	return w
}

func TestAPINIsFreeIfItsSetFreesIt(t *testing.T) {
	for name, c := range map[string]struct {
		set  []Wish
		want []string
	}{
		"a swap":          {[]Wish{pinStay("a", 1, "2002"), pinStay("b", 2, "2001")}, []string{"", ""}},
		"a cancellation":  {[]Wish{pinStay("new", 4, "2001"), wish(Cancel, Terms{ExternalID: "a"})}, []string{"", ""}},
		"a holder stays":  {[]Wish{pinStay("new", 4, "2001"), pinStay("a", 1, "2001")}, []string{"credential_in_use", ""}},
		"a holder is bad": {[]Wish{pinStay("new", 4, "2001"), pinStay("a", 1, "2002"), pinStay("b", 2, "1")}, []string{"credential_in_use", "credential_in_use", "validation_failed"}},
	} {
		l := ledger{}
		l.run(pinStay("a", 1, "2001"), pinStay("b", 2, "2002"))
		var got []string
		for _, fate := range l.store(PlanSet(l.existing(), c.set, hour(0))) {
			got = append(got, codeOf(fate.Err))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestASetWhoseEndStateIsSoundSucceedsInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := ledger{}
		for range 3 {
			var set []Wish
			pins := map[string]bool{}
			for _, user := range rapid.Permutation([]int{1, 2, 4, 5}).Draw(t, "order") {
				pin := fmt.Sprint(rapid.IntRange(2001, 2006).Draw(t, "pin"))
				pins[pin] = true
				set = append(set, pinStay(fmt.Sprint(user), user, pin))
			}
			for i, fate := range l.store(PlanSet(l.existing(), set, hour(0))) {
				if fate.Err != nil && len(pins) == len(set) {
					t.Fatalf("item %d of a sound set fails: %v", i, fate.Err)
				}
			}
			l.check(t)
		}
	})
}

func TestANewPINIsOneThatAKeypadGives(t *testing.T) {
	for pin, want := range map[string]string{
		"12AB": "validation_failed", "1": "validation_failed", "0": "validation_failed", "TBC": "validation_failed", "****": "validation_failed",
		"12345678901234567": "validation_failed", "4711.0": "validation_failed", "4711#": "", "123 456": "", "0000": "", "1234567890123456": "",
	} {
		if got := codeOf(ledger{}.run(pinStay("a", 1, pin))[0].Err); got != want {
			t.Errorf("the PIN %q gives %q, want %q", pin, got, want)
		}
	}
	stored := pinStay("a", 1, "12")
	l := ledger{stored.ID: {ID: stored.ID, Terms: stored.Terms, Status: RightActive, Live: true, Sender: SenderKey}}
	longer, denial := pinStay("a", 1, "12"), pinStay("b", 2, "7")
	longer.Terms.To, denial.Terms.Granted = hour(9), false
	for i, fate := range l.run(pinStay("a", 1, "12"), longer, denial) {
		if fate.Err != nil {
			t.Errorf("wish %d about a short PIN that is not new: %v", i, fate.Err)
		}
	}
}

func TestTheLatestMessageIsInForceInWhateverOrderTheyArrive(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var messages []Wish
		for n := range rapid.IntRange(1, 5).Draw(t, "messages") {
			w := pinStay("a", 1, rapid.SampledFrom([]string{"2001", "2002"}).Draw(t, "pin"))
			w.Verb, w.InBatch, w.AsOf = rapid.SampledFrom([]Verb{Provision, Provision, Cancel}).Draw(t, "verb"), false, hour(n-9)
			messages = append(messages, w)
		}
		existing := ledger{}.existing()
		Plan(existing, rapid.Permutation(messages).Draw(t, "arrival"), hour(0))
		last, head := messages[len(messages)-1], existing.Heads[Booking{zone, "a"}]
		inForce := head != nil && head.Status == RightActive
		if inForce != (last.Verb == Provision) || inForce && head.Credentials[0] != last.Terms.Credentials[0] {
			t.Fatalf("the last message is %+v, and in force is %+v", last, head)
		}
	})
}

func TestWhenAReconciliationNeedsForce(t *testing.T) {
	for name, c := range map[string]struct {
		active, current Share
		want            bool
	}{
		"half of ten current guests":        {Share{5, 10}, Share{5, 10}, true},
		"current guests among many to come": {Share{4, 200}, Share{4, 8}, true},
		"a flat's only future booking":      {Share{1, 1}, Share{}, false},
		"a flat's only guest":               {Share{1, 1}, Share{1, 1}, true},
		"one guest who leaves early":        {Share{1, 3}, Share{1, 1}, false},
		"all of a few future bookings":      {Share{3, 3}, Share{}, true},
		"a night's cancellations":           {Share{12, 300}, Share{3, 90}, false},
		"a third of thirty":                 {Share{10, 30}, Share{}, true},
		"nothing of nothing":                {Share{}, Share{}, false},
	} {
		if NeedsForce(c.active, c.current) != c.want {
			t.Errorf("%s: want %t", name, c.want)
		}
	}
}

func TestBookingsThatCameToShareAPINCanStillBeChanged(t *testing.T) {
	stay := func(user int, pin string, from, to int) Terms {
		return Terms{
			User: id(user), Granted: true, Window: Window{hour(from), hour(to)}, ExternalID: fmt.Sprint("stay", user),
			Credentials: []Credential{{"pin", pin}},
		}
	}
	l := ledger{}
	fates := l.run(wish(Provision, stay(1, "5151", 0, 10)), wish(Provision, stay(2, "9999", 5, 15)), wish(Provision, stay(4, "5151", 20, 30)))
	stored := fates[1].Right
	stored.Credentials = []Credential{{"pin", "51 51"}}
	l[stored.ID] = stored

	for _, c := range []struct {
		to   int
		want string
	}{{8, ""}, {12, ""}, {25, "credential_in_use"}} {
		if got := codeOf(l.run(wish(Provision, stay(1, "5151", 0, c.to)))[0].Err); got != c.want {
			t.Errorf("a stay until hour %d gives %q, want %q", c.to, got, c.want)
		}
	}
}
