package access

import (
	"slices"
	"strings"
	"testing"
)

func TestWhoIsLeftInside(t *testing.T) {
	// A passage is its user, + or - for in or out, and its credential if that is known.
	for name, c := range map[string]struct{ passages, inside string }{
		"in and out":                         {"A+p A-p", ""},
		"out by another credential":          {"A+p A-q", ""},
		"out by a remote opening":            {"A+p A-", ""},
		"another's right decides the exit":   {"A+p B-p", ""},
		"and its holder came in otherwise":   {"A+p B+q B-p", "B"},
		"both were counted in by it":         {"A+p B+p B-p", ""},
		"the first driver has walked out":    {"A+p A-q B+r B-p", ""},
		"the first driver came back on foot": {"A+p A+q B-p", "A"},
		"unknown credentials are not shared": {"A+ B+ B-", "A"},
		"an exit before the entry":           {"B-p A+p", "A"},
	} {
		var passages []*Passage
		for i, text := range strings.Fields(c.passages) {
			p := &Passage{User: id(int(text[0])), Direction: DirectionOut, At: hour(i)}
			if text[1] == '+' {
				p.Direction = DirectionIn
			}
			if len(text) > 2 {
				p.Credential = id(int(text[2]))
			}
			passages = append(passages, p)
		}
		slices.Reverse(passages)
		EndStays(passages)
		var inside []byte
		for _, p := range passages {
			if p.Inside() {
				inside = append(inside, p.User[15])
			}
		}
		if string(inside) != c.inside {
			t.Errorf("%s: %q are inside, want %q", name, inside, c.inside)
		}
	}
}

func TestARightTellsItsCredentialOnlyIfItHasOneOfTheType(t *testing.T) {
	key := HashKey("key")
	plate := Credential{Type: "licensePlate", Value: "1-ABC-123"}
	terms := Terms{Credentials: []Credential{{Type: "badge", Value: "7"}, plate, {Type: "plate", Value: "1abc123"}}}
	if key.SoleCredential(terms, "licensePlate") != ID(key.Lookup(plate.Normal())) {
		t.Error("one plate in two spellings is not found")
	}
	terms.Credentials = append(terms.Credentials, Credential{Type: "licensePlate", Value: "2-OWN-222"})
	if key.SoleCredential(terms, "licensePlate") != None {
		t.Error("one of two plates is guessed")
	}
}

func TestWhichWayADoorLeads(t *testing.T) {
	for _, c := range []struct {
		readers []Direction
		want    Direction
	}{
		{nil, ""},
		{[]Direction{""}, ""},
		{[]Direction{DirectionIn, ""}, DirectionIn},
		{[]Direction{DirectionOut, DirectionOut}, DirectionOut},
		{[]Direction{DirectionOut, DirectionIn}, ""},
		{[]Direction{DirectionOut, ""}, ""},
	} {
		var readers []Reader
		for _, direction := range c.readers {
			readers = append(readers, Reader{Direction: direction})
		}
		if got := DirectionOf(readers); got != c.want {
			t.Errorf("with readers %q it leads %q, want %q", c.readers, got, c.want)
		}
	}
}
