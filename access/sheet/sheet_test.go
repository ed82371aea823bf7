package sheet

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"wardn/access"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var (
	carPark, weekdays = access.ID{1}, access.ID{2}
	brussels          = Site{
		Zone: access.ID{9}, Location: must(time.LoadLocation("Europe/Brussels")),
		DoorGroups: []Named{{carPark, "Car park"}, {access.ID{3}, "Lab"}, {access.ID{4}, "LAB"}}, Schedules: []Named{{weekdays, "Weekdays"}},
	}
)

func read(t *testing.T, file string, options Options) []Row {
	t.Helper()
	rows, err := Read([]byte(file), brussels, options)
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

func utc(text string) time.Time { return must(time.Parse(time.RFC3339, text)) }

func TestTheSample(t *testing.T) {
	rows := read(t, string(must(os.ReadFile("../../docs/samples/rights.csv"))), Options{})
	want := Row{
		Number: 4, Absent: rows[0].Absent, User: &access.User{ExternalSubjectID: "E-1003", FullName: "Courier", Email: "courier@acme.example"},
		Terms: &access.Terms{
			Zone: brussels.Zone, DoorGroup: carPark, Granted: true,
			Window:      access.Window{From: utc("2027-02-14T23:00:00Z"), To: utc("2027-11-05T23:00:00Z")},
			Credentials: []access.Credential{{Type: "licensePlate", Value: "1-ABC-123"}},
		},
	}
	if !reflect.DeepEqual(rows[2], want) {
		t.Errorf("row 4 is %+v with %+v", rows[2].User, rows[2].Terms)
	}
	if rows[0].Terms.Credentials[0].Value != "004211" || rows[4].Terms.Granted || rows[3].Err != nil {
		t.Errorf("lost a leading zero, a denial or a second right: %+v %+v %+v", rows[0].Terms, rows[4].Terms, rows[3].Terms)
	}
}

func TestDates(t *testing.T) {
	for cell, want := range map[string]string{
		"2027-01-31": "2027-01-31T23:00:00Z", "2027/1/31": "2027-01-31T23:00:00Z", "20270131": "2027-01-31T23:00:00Z",
		"31/01/27": "2027-01-31T23:00:00Z", "1/31/2027": "2027-01-31T23:00:00Z", "31-Jan-27": "2027-01-31T23:00:00Z", "46418": "2027-01-31T23:00:00Z",
		"Sunday, January 31st, 2027": "2027-01-31T23:00:00Z", "03.04.2027": "2027-04-03T22:00:00Z", "4/4/2027": "2027-04-04T22:00:00Z",
		"2027-03-28": "2027-03-28T22:00:00Z", "2027-10-31": "2027-10-31T23:00:00Z", "31/12/9999": "9999-12-31T23:00:00Z",
		"2027-01-31 00:00": "2027-01-30T23:00:00Z", "2027-01-31 24:00": "2027-01-31T23:00:00Z", "46418.75": "2027-01-31T17:00:00Z",
		"1/31/2027 12:05 AM": "2027-01-30T23:05:00Z", "31 Jan 2027 6pm": "2027-01-31T17:00:00Z", "2027-07-01T12:00:00.25Z": "2027-07-01T12:00:00.25Z",
		"2027-10-31 02:30+01:00": "2027-10-31T01:30:00Z", "2027-07-01 12:00:00 -0330": "2027-07-01T15:30:00Z",

		"03/04/2027": "no row settles", "2027-10-31 02:30": "hour that repeats", "2027-03-28 02:30": "hour that is skipped",
		"2027-02-29": "not a day", "31/31/2027": "not a day", "27-03-04": "not a date", "2027-01-31 25:00": "not a date",
		"2027-01-31 13:00 pm": "not a date", "2027-01-31 12:00 EST": "not a date", "2027": "not a date", "": "is empty",
	} {
		row := read(t, "email;badge;validTo\na@x.example;1;"+cell+"\n", Options{})[0]
		if at, err := time.Parse(time.RFC3339, want); err != nil {
			if !strings.Contains(fmt.Sprint(row.Err), want) {
				t.Errorf("%q gives %v, want %q", cell, row.Err, want)
			}
		} else if row.Err != nil || !row.Terms.To.Equal(at) {
			t.Errorf("%q gives %+v, %v; want %s", cell, row.Terms, row.Err, want)
		}
	}
}

func TestTheOrderOfDayAndMonth(t *testing.T) {
	for _, c := range []struct {
		others []string
		order  DateOrder
		want   time.Month
	}{
		{[]string{"13/04/2027"}, "", time.April},
		{[]string{"04/13/2027"}, "", time.March},
		{[]string{"13/04/2027", "04/13/2027"}, "", 0},
		{[]string{"13.04.2027", "2027-04-13"}, "", 0},
		{nil, DayFirst, time.April},
		{nil, MonthFirst, time.March},
	} {
		file := "email,badge,validTo\na@x.example,1,03/04/2027 12:00\n"
		for _, other := range c.others {
			file += "b@x.example,2," + other + "\n"
		}
		row := read(t, file, Options{Order: c.order})[0]
		if (row.Err != nil) != (c.want == 0) || row.Err == nil && row.Terms.To.Month() != c.want {
			t.Errorf("%+v gives %+v, %v", c, row.Terms, row.Err)
		}
	}
}

func TestADayWithNoMidnightStartsWhenItCan(t *testing.T) {
	santiago := calendar{location: must(time.LoadLocation("America/Santiago")), stamps: map[string]stamp{}}
	if at, err := santiago.instant("2024-09-08", "", false); err != nil || !at.Equal(utc("2024-09-08T04:00:00Z")) {
		t.Errorf("got %v, %v", at, err)
	}
}

func TestABadRowFailsAloneAndSaysWhy(t *testing.T) {
	const header, good = "Staff\n\nemail,name,badge,doorGroup,schedule,granted,externalId\n", "z@x.example,Z,9,,,,z\n"
	for row, want := range map[string]string{
		"a@x.example,A,1.23E+11":       "badge: has been turned by a spreadsheet",
		`a@x.example,A,"1,23457E+11"`:  "badge: has been turned by a spreadsheet",
		`a@x.example,A,"123,456"`:      "badge: has separators",
		"a@x.example,A,11;12":          "badge: seems to hold several",
		"a@x.example,A,#REF!":          "badge: holds a spreadsheet's error",
		"a@x.example,Ren\xe9,1":        "fullName: is not valid text",
		"a@x.example,A\x00,1":          "fullName: is not valid text",
		"a@x.example,A,1,Roof":         "doorGroup: is not the name",
		"a@x.example,A,1,lab":          "doorGroup: is the name of 2",
		"a@x.example,A,1,,n/a":         "schedule: is not the name",
		"a@x.example,A,1,,,maybe":      "granted: must be yes or no",
		"a@x.example,A,n/a,Car park":   "but has no badge",
		"a@x.example,A,,,,no":          "but has no badge",
		",A":                           "no externalSubjectId, no email and no credential",
		"a.example,A,1":                "must be an email address",
		"a@x.example,A,1,,,,,Weekdays": "more cells than the header",
		`a@x.example,"A,1`:             "quote that is not closed",

		"a@x.example," + strings.Repeat("A", 201):        "limit of 200",
		"a@x.example,A," + strings.Repeat("1", 1025):     "longer than 1024",
		"a@x.example" + strings.Repeat(",", maxRowBytes): "limit of 64 KiB",
	} {
		rows := read(t, header+good+row+"\n"+`y@x.example,"Y",8`+"\n", Options{ValidTo: utc("2030-01-01T00:00:00Z")})
		if len(rows) != 3 || rows[0].Err != nil || rows[2].Err != nil || rows[2].Number != 6 {
			t.Fatalf("%.60q disturbs its neighbours: %+v", row, rows)
		}
		if got := rows[1]; got.Number != 5 || !strings.Contains(fmt.Sprint(got.Err), want) || strings.Contains(got.Err.Error(), "x.example") {
			t.Errorf("%.60q gives %+v, want %q", row, got, want)
		}
	}
	for file, want := range map[string]string{
		"email,badge,validTo,doorGroup\na@x.example,1,2030-01-31":               "cut short",
		"email,pin,validTo\na@x.example,1,2030-01-31\na@x.example,1,31/1/2030":  "repeats row 2",
		"email,pin,from,to\na@x.example,1,2030-02-01,2030-01-31":                "must be after validFrom",
		"staff id,name\n7,A\nPrinted on Monday\n":                               "nothing else",
		"email,credentialType,credentialValue,to\na@x.example,,12,2030-01-31\n": "its type is empty",
	} {
		if rows := read(t, file, Options{}); !strings.Contains(fmt.Sprint(rows[len(rows)-1].Err), want) {
			t.Errorf("%q gives %+v, want %q", file, rows, want)
		}
	}
}

func TestAFileThatCannotBeTrustedIsRefused(t *testing.T) {
	for file, want := range map[string]string{
		"":                                     "has no header",
		"a@x.example,1\n":                      "has no header",
		"name,to\nA,1\n":                       "has no header",
		"email,badge\n":                        "no rows below",
		"email,Hours,Days\na@x.example,9-5,\n": `["Hours" "Days"]`,
		"email,\na@x.example,weekends\n":       `["column 2"]`,
		"email,end,Valid to\n":                 "two columns for validTo",
		"PK\x03\x04":                           "is damaged",
		"e\x00m\x00a\x00i\x00l\x00":            "not valid text",

		"email\n" + strings.Repeat("a\n", MaxRows+1): "limit of 100000",
	} {
		if _, err := Read([]byte(file), brussels, Options{}); !access.IsFault(err, access.FaultInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q gives %v, want %q", file, err, want)
		}
	}
}

func TestWhatPeopleType(t *testing.T) {
	file := "E-mail address;First name;Surname;Badge 1;Badge 2;Card no.;PIN;Hours;Department;Unused;Schedule;Emergency;Notes;Remarks\n" +
		"A@X.example;Ren\xe9 \"R\";'t Hooft;'007;=\"0012\";4711.0;N/A;9-5;Sales;;WEEKDAYS;Yes;New;Checked\n# Left in May\nTotal;;;1\n"
	end := utc("2030-01-01T00:00:00Z")
	rows := read(t, file, Options{Encoding: charmap.Windows1252, Ignore: []string{"hours"}, ValidTo: end})
	if len(rows) != 1 || rows[0].Err != nil {
		t.Fatalf("got %+v", rows)
	}
	user, terms := rows[0].User, rows[0].Terms
	if user.FullName != `René "R" 't Hooft` || user.Email != "a@x.example" || fmt.Sprint(terms.Credentials) != "[{badge 007} {badge 0012} {badge 4711}]" ||
		user.Description != "New\nChecked" || terms.Schedule != weekdays || !terms.Emergency || terms.Window != (access.Window{From: always, To: end}) {
		t.Errorf("got %+v with %+v", user, terms)
	}
}

func TestHowAFileIsSavedMakesNoDifference(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		headings := rapid.SampledFrom([][]string{
			{"email", "fullName", "badge", "doorGroup", "validFrom", "validTo"},
			{" E-MAIL ", "Full name", "BADGE_NUMBER", "Door\ngroup", "Start date", "Valid until:"},
		}).Draw(t, "headings")
		layout := rapid.SampledFrom([]string{"2006-01-02", "2/1/2006", "01/02/06", "02.01.2006", "Jan 2, 2006", "2-Jan-06", "Monday 2 January 2006"}).Draw(t, "layout")
		clock := rapid.SampledFrom([]string{" 15:04", " 15:04:05", " 3:04 PM", " 15:04 -07:00"}).Draw(t, "clock")
		order := rapid.Permutation([]int{0, 1, 2, 3, 4, 5}).Draw(t, "order")

		var file bytes.Buffer
		w := csv.NewWriter(&file)
		w.Comma, w.UseCRLF = rapid.SampledFrom([]rune(separators)).Draw(t, "separator"), rapid.Bool().Draw(t, "crlf")
		above := rapid.SampledFrom([]string{"", "sep=" + string(w.Comma) + "\n", "\"Staff\" list, spring; 2027\n\nName:,Site A\n"}).Draw(t, "above")
		file.WriteString(above)
		number := strings.Count(above, "\n")
		write := func(cells ...string) {
			var moved []string
			for _, i := range order {
				moved = append(moved, cells[i])
			}
			number++
			_ = w.Write(moved) // A buffer takes everything.
		}
		write(headings...)

		var want []Row
		absent := &Absent{fields: []field{granted, schedule, pin, qrCode, plate}}
		for i := range rapid.IntRange(1, 5).Draw(t, "rows") {
			if rapid.Bool().Draw(t, "gap") {
				write(make([]string, 6)...)
			}
			user := &access.User{Email: fmt.Sprintf("p%d@x.example", i), FullName: rapid.StringMatching(`[A-Zé李][a-z,;"|]{0,6}( [A-Z]{2})?`).Draw(t, "name")}
			value := rapid.StringMatching(`[0-9A-F]{3,13}[1-9]`).Draw(t, "badge")
			from := time.Date(2027, 1, rapid.IntRange(1, 365).Draw(t, "day"), rapid.IntRange(4, 23).Draw(t, "hour"), 30, 0, 0, brussels.Location)
			last := time.Date(2028, time.Month(rapid.IntRange(1, 12).Draw(t, "month")), 28, 0, 0, 0, 0, brussels.Location)
			write(user.Email, user.FullName, value, "car PARK", from.Format(layout+clock), last.Format(layout))
			want = append(want, Row{Number: number, Absent: absent, User: user, Terms: &access.Terms{
				Zone: brussels.Zone, DoorGroup: carPark, Granted: true, Window: access.Window{From: from.UTC(), To: last.AddDate(0, 0, 1).UTC()},
				Credentials: []access.Credential{{Type: "badge", Value: value}},
			}})
		}
		w.Flush()
		saved := must(rapid.SampledFrom([]encoding.Encoding{
			unicode.UTF8, unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
		}).Draw(t, "encoding").NewEncoder().Bytes(file.Bytes()))
		if got, err := Read(saved, brussels, Options{}); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s\ngives %+v, %v", &file, got, err)
		}
	})
}

// checkStorable checks that a file gives a fault, or rows that can be stored.
func checkStorable(t *testing.T, file []byte) {
	t.Helper()
	rows, err := Read(file, brussels, Options{})
	if err != nil && !access.IsFault(err, access.FaultInvalid) {
		t.Fatalf("got %v", err)
	}
	if !slices.IsSortedFunc(rows, func(a, b Row) int { return a.Number - b.Number }) {
		t.Fatalf("got %+v", rows)
	}
	for _, row := range rows {
		u, terms := row.User, row.Terms
		switch {
		case u != nil && !access.IsText(u.ExternalSubjectID+u.Email+u.FullName+u.Description):
			t.Fatalf("gave %+v", u)
		case terms != nil && !access.IsText(terms.ExternalID):
			t.Fatalf("gave %+v", terms)
		case terms != nil && len(terms.Credentials) == 1 && terms.CheckCredentials() != nil:
			t.Fatalf("gave %+v", terms)
		case row.Err != nil:
			if !access.IsFault(row.Err, access.FaultInvalid) || !access.IsText(row.Err.Error()) {
				t.Fatalf("a failed row is %+v", row)
			}
		case u == nil || terms == nil && u.ExternalSubjectID == "" && u.Email == "":
			t.Fatalf("accepted %+v", u)
		case terms != nil && (terms.Check() != nil || terms.To.Year() > 9999):
			t.Fatalf("accepted %+v", terms)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, sample := range must(filepath.Glob("../../docs/samples/*.csv")) {
		f.Add(must(os.ReadFile(sample)))
	}
	f.Add([]byte("sep=;\r\nemail;pin;to\r\n\"a@b\";1 \"2\";3/14/27 9:00 pm GMT+2\r\n;;\"\n"))
	f.Add([]byte("Member,Facility code,Card,Plate,Check-out,Check-out time\nM1,21,158,A 1 or B 2,31/1/27,11:00\n"))
	f.Fuzz(checkStorable)
}
