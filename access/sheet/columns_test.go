package sheet

import (
	"fmt"
	"strings"
	"testing"
)

// summary puts a row on one line, with its times on the zone's clock.
func summary(row Row) string {
	if row.Err != nil {
		return row.Err.Error()
	}
	text := fmt.Sprintf("%s|%s|%s", row.User.ExternalSubjectID, row.User.Email, row.User.FullName)
	if t := row.Terms; t != nil {
		const layout = "2006-01-02 15:04"
		from, to := t.From.In(brussels.Location), t.To.In(brussels.Location)
		text += fmt.Sprintf("|%s|%v|%s|%s", t.ExternalID, t.Credentials, from.Format(layout), to.Format(layout))
	}
	return text
}

func TestTheHeadingsOfOtherSystems(t *testing.T) {
	for _, c := range []struct{ header, row, want string }{
		{"Member id,Card Number,To", "K1,400000777,2030-01-31", "K1||||[{badge 400000777}]"},
		{"Member id,Badge,PIN,To", "K1,7,0,2030-01-31", "K1||||[{badge 7}]"},
		{"Card Number,From,To", "7,2030-01-01,2030-01-31", "||||[{badge 7}]|2030-01-01 00:00|2030-02-01 00:00"},
		{"Key fob", "7", "||||[{badge 7}]"},
		{
			"Confirmation code,Guest name,Door code,Check-in,Check-out,# of nights", "HM1,Ana,4711,2030-01-01,2030-01-03,2",
			"||Ana|HM1|[{pin 4711}]|2030-01-01 00:00|2030-01-04 00:00",
		},
		{
			"Reservation #,Guest,Registration,Arrival,Arrival time,Departure date,Departure time",
			"R1,Ana,CC11 AAA,1/1/2030,3 PM,13/1/2030,11:00", "||Ana|R1|[{licensePlate CC11 AAA}]|2030-01-01 15:00|2030-01-13 11:00",
		},
		{"Fob,Check-out,Check-out time", "7,2030-01-03,", "2030-01-04 00:00"},
		{"Fob,Check-out,Check-out time", "7,2030-01-03 00:00:00,11:00", "2030-01-03 11:00"},
		{"Fob,Check-out time", "7,2030-01-03 11:00", "2030-01-03 11:00"},
		{"Fob,Check-out,Check-out time", "7,,11:00", "is not a date"},
		{"Fob,Check-out,Check-out time", "7,2030-01-03,late", "is not a time"},
		{"Fob,Check-out,Check-out time", "7,2030-01-03 10:00,11:00", "has another"},
		{"Member,Fob", "M-17,7", "M-17||||"},
		{"Member,Fob", "Ana Silva,7", "||Ana Silva||"},
		{"Member,Fob", "A@x,7", "|a@x|||"},
		{"Member id,Member,Fob", "1,Studio 54,7", "1||Studio 54||"},
		{"Member,Name,Fob", "M,Ana,7", "M||Ana||"},
		{"Member,Name,Fob", "No,Ana,7", "member: may be a restriction"},
		{"Facility code,Card number,PIN", "021,05890,4711", "[{badge 021/05890} {pin 4711}]"},
		{"Card number,Facility code", "5890,", "[{badge 5890}]"},
		{"Card number,Facility code", "21/5890,21", "[{badge 21/5890}]"},
		{"Card number,Facility code", "22/5890,21", "differs from"},
		{"Card number,Facility code", "5890,HQ", "must be a number"},
		{"Card number,Facility code,PIN", "0,21,4711", "|[{pin 4711}]"},
		{"email,badge,to,Departure", "a@x,7,2030-01-31,", "2030-02-01 00:00"},
		{"badge,to", "7,31/12/98", "two digits"},
		{"badge,from", "7,1-Jan-70", "two digits"},
		{"badge,to", "7,31/12/49", "2050-01-01"},
	} {
		got := summary(read(t, c.header+"\n"+c.row+"\n", until2030)[0])
		if !strings.Contains(got, c.want) {
			t.Errorf("%s with %s gives %s, want %s", c.header, c.row, got, c.want)
		}
	}
}

func TestColumnsThatMayRestrictAreRefused(t *testing.T) {
	for file, want := range map[string]string{
		"badge,to,Departure\n7,2030-01-31,2030-01-03\n":    "two columns for validTo",
		"badge,End date,End time\n7,2030-01-31,17:00\n":    "two columns for validTo",
		"badge,Check-out,Status\n7,2030-01-31,Cancelled\n": `["Status"]`,
		"Guest name,Door code,Room\nAna,4711,12\n":         `["Room"]`,
	} {
		if _, err := Read([]byte(file), brussels, until2030); !failsWith(err, want) {
			t.Errorf("%q gives %v, want %q", file, err, want)
		}
	}
}
