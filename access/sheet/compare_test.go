package sheet

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"wardn/access"
)

var until2030 = Options{ValidTo: utc("2030-01-01T00:00:00Z")}

// failsWith reports whether err has the text, or is nil if the text is empty.
func failsWith(err error, text string) bool {
	if text == "" {
		return err == nil
	}
	return err != nil && strings.Contains(err.Error(), text)
}

func TestARowHasOnlyTheIDsThatItGives(t *testing.T) {
	rows := read(t, "email,name,badge\nA@X.example,Ana,1\n,Bo,2\n,,3\n", until2030)
	for i, want := range []access.User{{Email: "a@x.example", FullName: "Ana"}, {FullName: "Bo"}, {}} {
		if got := rows[i]; got.Err != nil || !reflect.DeepEqual(*got.User, want) || got.Terms.ExternalID != "" {
			t.Errorf("row %d is %+v with %+v: %v", got.Number, got.User, got.Terms, got.Err)
		}
	}
}

func TestAFailedRowKeepsWhatCouldBeRead(t *testing.T) {
	row := read(t, "staff id,email,name,badge,pin,doorGroup\n7,nowhere,Ren\xe9,42,TBC,Roof\n", until2030)[0]
	terms := &access.Terms{Zone: brussels.Zone, Credentials: []access.Credential{{Type: "badge", Value: "42"}}}
	if row.Err == nil || !reflect.DeepEqual(row.User, &access.User{ExternalSubjectID: "7"}) || !reflect.DeepEqual(row.Terms, terms) {
		t.Errorf("got %+v with %+v: %v", row.User, row.Terms, row.Err)
	}
}

func TestRowsThatContradictOrRepeatEachOther(t *testing.T) {
	for _, c := range []struct{ name, first, second, wantFirst, wantSecond string }{
		{"one id, two names", "1,,Ana,11", "1,,Bo,12", "in row 3", "in row 2"},
		{"one email, two names", ",a@x,Ana,11", ",A@x,Bo,12", "in row 3", "in row 2"},
		{"one email, and only one id", "1,a@x,Ana,11", ",a@x,Bo,12", "in row 3", "in row 2"},
		{"a family", "1,a@x,Ana,11", "2,a@x,Bo,12", "", ""},
		{"a name left out", "1,,Ana,11", "1,,,12", "", ""},
		{"one externalId, two rights", "1,,,11,b", "1,,,12,b", "that of row 3", "that of row 2"},
		{"one externalId, two people", "1,,,11,b", "2,,,11,b", "that of row 3", "that of row 2"},
		{"one externalId, and a bad row", "1,,,11,b", "1,,,11,b,,Roof", "that of row 3", "that of row 2"},
		{"a copy with an externalId", "1,,,11,b", "1,,,11,b", "", "repeats row 2"},
		{"a copy in a list of cards", ",,,0A11", ",,,0A11", "", "repeats row 2"},
		{"a copy in another spelling", "1,,,021/05890", "1,,,21/5890", "repeats row 3", ""},
		{"a badge with one more reading", "1,,,04:00:12:34", "1,,,04001234", "", ""},
		{"a copy that says more", "1,,,11", "1,a@x,Ana,11", "repeats row 3", ""},
		{"a shared word", "1,,,,,onbekend", "2,,,,,Onbekend", "row 3 gives", "row 2 gives"},
		{"a shared word, and no names", ",,,11,,onbekend", ",,,12,,onbekend", "row 3 gives", "row 2 gives"},
		{"a vanity plate", "1,,,,,SMITH", "1,,,,,SMITH,Car park", "", ""},
	} {
		rows := read(t, "staff id,email,name,badge,externalId,plate,doorGroup\n"+c.first+"\n"+c.second+"\n", until2030)
		if !failsWith(rows[0].Err, c.wantFirst) || !failsWith(rows[1].Err, c.wantSecond) {
			t.Errorf("%s: got %v, and %v", c.name, rows[0].Err, rows[1].Err)
		}
	}
}

func TestTheOrderOfRowsMakesNoDifference(t *testing.T) {
	accepted := func(t *rapid.T, lines []string) []string {
		file := "staff id,email,name,badge,plate,externalId,notes,to\n" + strings.Join(lines, "\n") + "\n"
		rows, err := Read([]byte(file), brussels, Options{})
		if err != nil {
			t.Fatal(err)
		}
		var all []string
		for _, row := range rows {
			if row.Err == nil {
				all = append(all, fmt.Sprint(*row.User, *row.Terms))
			}
		}
		slices.Sort(all)
		return all
	}
	rapid.Check(t, func(t *rapid.T) {
		line := rapid.StringMatching(`[12]?,([ab]@x)?,(Ana|Bo)?,(11|0A:1B|0a1b),(SMITH)?,[bc]?,n?,(2030-01-31|13/1/30|2/1/30|soon)`)
		lines := rapid.SliceOfN(line, 2, 8).Draw(t, "lines")
		shuffled := rapid.Permutation(lines).Draw(t, "shuffled")
		if a, b := accepted(t, lines), accepted(t, shuffled); !slices.Equal(a, b) {
			t.Fatalf("one order gives %q, and the other %q", a, b)
		}
	})
}
