package access

import (
	"fmt"
	"maps"
	"reflect"
	"testing"

	"pgregory.net/rapid"
)

var (
	tenant, zone = id(100), id(101)
	hashKey      = HashKey("key")
)

// ledger is the stored rights of one zone.
type ledger map[ID]Right

// run plans some wishes against copies of what is stored, and stores the outcome.
func (l ledger) run(wishes ...Wish) []Fate {
	existing := Existing{
		Zones: map[Reference]bool{{tenant, zone}: true}, Users: map[Reference]bool{{tenant, id(1)}: true, {tenant, id(2)}: true},
		Heads: map[Booking]*Right{}, PINs: map[ZoneKey][]Entry{},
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
	outcome := Plan(existing, wishes, hour(0))
	for _, right := range append(outcome.Added, outcome.Altered...) {
		l[right.ID] = *right
	}
	return outcome.Fates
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
					Credentials: []Credential{{rapid.SampledFrom([]string{"pin", "badge"}).Draw(t, "type"), fmt.Sprint(rapid.IntRange(1, 2).Draw(t, "value"))}},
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
		for _, a := range together {
			for _, b := range together {
				if a.ID == b.ID || !a.Live || !b.Live {
					continue
				}
				if a.ExternalID != "" && a.ExternalID == b.ExternalID {
					t.Fatalf("booking %s has two live rights", a.ExternalID)
				}
				if a.Credentials[0].IsPIN() && a.Credentials[0] == b.Credentials[0] && a.User != b.User && a.Overlaps(b.Window) {
					t.Fatalf("two users hold PIN %s at once", a.Credentials[0].Value)
				}
			}
		}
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
			got = fate.Err.(*Fault).Code //nolint:errorlint // A plan wraps nothing.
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
	step("the lost badge cannot come back", wish(Provision, stay(7, "A")), false, "revoked_by_operator")
	step("nor through the other route", wish(ReplaceCredentials, stay(0, "A")), false, "revoked_by_operator")
	step("nor after a cancellation", wish(Revoke, Terms{}), false, "false revoked [{badge B}]")
	step("by booking again", wish(Provision, stay(6, "A")), false, "revoked_by_operator")
	step("another badge can", wish(Provision, stay(6, "C")), false, "true active [{badge C}]")
	step("a person revokes", wish(Revoke, Terms{}), true, "false revoked [{badge C}]")
	step("the resend changes nothing", wish(Provision, stay(6, "C")), false, "false revoked [{badge C}]")
	step("a person reinstates", wish(Reinstate, Terms{}), true, "true active [{badge C}]")
	step("and the system is in charge again", wish(Provision, stay(7, "A")), false, "true active [{badge A}]")
}
