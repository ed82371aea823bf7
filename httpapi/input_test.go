package httpapi

import (
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"wardn/access"
	"wardn/actors/control"
)

// FuzzBody checks that a body is refused with a fault that can be sent, or gives
// terms that can be stored.
func FuzzBody(f *testing.F) {
	const valid = `{"userId":"0f000000-0000-4000-8000-000000000001","zoneId":"0b000000-0000-4000-8000-000000000001",` +
		`"validFrom":"2027-08-11T07:00:00Z","validTo":"2027-08-11T19:00:00+02:00","metadata":{"b":[1e3],"a":"\u0000"},"credentials":[{"type":"pin","value":"4821"}]}`
	for _, seed := range []string{valid, strings.Replace(valid, "2027", "0000", 1), `{"a.b[":1,"granted":null}`, `{"a":1,"a":2}`, strings.Repeat("[", 40), "1e999"} {
		f.Add([]byte(seed))
	}
	types := newSchemas()
	schema := types.inline(reflect.TypeFor[newAccessRight]())
	f.Fuzz(func(t *testing.T, text []byte) {
		var in newAccessRight
		body, err := types.parseBody(schema, text)
		if err == nil {
			err = decode(text, &in)
		}
		var wish access.Wish
		if err == nil {
			wish, err = in.wish(access.Provision)
		}
		if err == nil {
			err = wish.Check()
		}
		terms := wish.Terms
		if err != nil {
			if !access.IsFault(err, access.FaultInvalid) && !access.IsFault(err, access.FaultNotFound) {
				t.Fatalf("%q gives %v, which is no fault", text, err)
			}
			return
		}
		if terms.User == access.None && wish.Holder == nil || terms.Zone == access.None || !access.IsText(terms.Metadata+terms.ExternalID+terms.SourceTimezone) {
			t.Fatalf("%q is accepted as %+v", text, terms)
		}
		encode(showRight(access.Right{Terms: terms}))
		if redact(body, nil); terms.Generated == 0 && strings.Count(string(encode(body)), redacted) < len(terms.Credentials) {
			t.Fatalf("%s would be audited", encode(body))
		}
	})
}

func TestACursorOpensOnlyForItsListAndOnlyWhole(t *testing.T) {
	c := newCursors(control.MasterKey("key"))
	rapid.Check(t, func(t *rapid.T) {
		position := pack(rapid.Int64().Draw(t, "a"), rapid.Int64().Draw(t, "b"))
		sealed := c.seal("listZones", position)
		if opened, err := c.open("listZones", sealed); err != nil || opened != position {
			t.Fatalf("%v came back as %v: %v", position, opened, err)
		}
		damaged := []byte(sealed)
		damaged[rapid.IntRange(0, len(sealed)-1).Draw(t, "at")] ^= byte(rapid.IntRange(1, 255).Draw(t, "bits"))
		for list, cursor := range map[string]string{"listUsers": sealed, "listZones": string(damaged)} {
			if _, err := c.open(list, cursor); !access.IsFault(err, access.FaultInvalid) {
				t.Fatalf("%s opened %q: %v", list, cursor, err)
			}
		}
	})
}

// FuzzItems checks that splitting a body loses and invents nothing.
func FuzzItems(f *testing.F) {
	for _, seed := range []string{`{"a":[1],"items":[ {"x":1} ,2 ] ,"b":0}`, `{"items":[]}`, `{"items":[1,]}`, `{"items":[1`, `{"items":[1],"items":[2]}`, `[]`, ``} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		envelope, items, err := splitItems(body)
		var whole, rest map[string]any
		if err != nil && !access.IsFault(err, access.FaultInvalid) {
			t.Fatalf("%q gives %v, which is no fault", body, err)
		}
		if json.Unmarshal(body, &whole) != nil {
			return
		}
		if err != nil || json.Unmarshal(envelope, &rest) != nil {
			t.Fatalf("%q became %q: %v", body, envelope, err)
		}
		if list, ok := rest["items"].([]any); ok {
			for _, text := range items {
				var item any
				_ = json.Unmarshal(text, &item) // A failure shows in the comparison.
				list = append(list, item)
			}
			rest["items"] = list
		}
		if !reflect.DeepEqual(whole, rest) {
			t.Fatalf("%q became %q and %q", body, envelope, items)
		}
	})
}
