package sheet

import (
	"fmt"
	"testing"

	"wardn/access"
)

// readCell reads a row that has the cell under the heading, beside a credential that is always sound.
func readCell(t *testing.T, heading, cell string) (others []access.Credential, err error) {
	t.Helper()
	row := read(t, fmt.Sprintf("credentialType\tcredentialValue\t%s\nzz\t1\t%s\n", heading, cell), until2030)[0]
	return row.Terms.Credentials[:len(row.Terms.Credentials)-1], row.Err
}

func TestCredentialsThatPassAsTyped(t *testing.T) {
	for kind, cells := range map[string][]string{
		"badge": {
			"21/15890", "021/05890", "21 / 15890", "1337/2137", "12345/67890", "1/2345", "001:11572", "21:58", "061,03290",
			"04:A2:3B:1C", "04 A2 3B 1C", "04-12-31-10", "04:12:31:10", "0004001234", "12E45678", "DEADBEEF", "DE AD BE EF",
			"1234 5678 9012", "B-1001", "VISITOR-A", "DEC0DE12", "1FEB", "MAR-0012", "0x0A1B02C3",
		},
		"pin":          {"123 456", "4711#", "*4711#", "0042", "0000", "1", "12AB", "12 34 56"},
		"licensePlate": {"CC11 AAA", "1-ABC-123", "B OR 1234", "AB12 AND", "JAN-45", "MH 12 AB 1234", "R&B 123", "SMITH", "NEW 123"},
		"qrCode":       {"https://x.example/new?a=1&b=2,3", "QR-LOST-1", "2027-01-31", "WELCOME"},
	} {
		for _, cell := range cells {
			got, err := readCell(t, kind, cell)
			if err != nil || len(got) != 1 || got[0] != (access.Credential{Type: kind, Value: cell}) {
				t.Errorf("the %s %q gives %v, %v", kind, cell, got, err)
			}
		}
	}
}

func TestCellsThatMeanNoCredential(t *testing.T) {
	for _, heading := range []string{"PIN", "Badge", "Card number", "Plate", "QR"} {
		for _, cell := range []string{"0", "0.0", "'0", "n/a", "-", "None"} {
			if got, err := readCell(t, heading, cell); err != nil || len(got) != 0 {
				t.Errorf("%q under %s gives %v, %v", cell, heading, got, err)
			}
		}
	}
	if got, err := readCell(t, "badge", "0000000000"); err != nil || len(got) != 0 {
		t.Errorf("a padded zero gives %v, %v", got, err)
	}
}

func TestCellsThatAreNotOneCredential(t *testing.T) {
	for _, c := range []struct {
		headings, cells []string
		want            string
	}{
		{
			[]string{"badge", "card", "pin", "plate", "qr"},
			[]string{"TBC", "t.b.c.", "****", "••••", "xxxx", "**34", "lost", "Pending", "generate", "not issued", "TRUE", "(none)"},
			"is a remark",
		},
		{[]string{"badge", "pin"}, []string{"kaputt", "ask reception", "bad", "4711 (lost)", "Page 1 of 2"}, "is a remark"},
		{[]string{"plate"}, []string{"no car", "CC11 AAA (sold)"}, "is a remark"},
		{
			[]string{"badge", "card", "pin"},
			[]string{
				"Jan-45", "1-Feb", "01. Feb", "1-Feb-45", "janv.-45", "Mrz 45", "févr-45", "1-dic", "01.окт", "2月1日", "01/02/2345",
				"1/1/45", "01.01.2345", "2345-01-01", "2345-01-01 00:00:00", "21:58:00", "193:52:00", "9:58 PM", "8.077777778",
			},
			"into a date or a time",
		},
		{
			[]string{"plate"},
			[]string{
				"CC11 AAA / DD22 BBB", "CC11AAA/DD22BBB", "CC11 AAA & DD22 BBB", "AB 12 and CD 34", "AB12 OR CD34", "AB12+CD34",
				"AB12,CD34", "A1 / B2", "CC11 AAA DD22 BBB",
			},
			"several values",
		},
		{
			[]string{"badge", "pin"},
			[]string{"1001 / 1002", "883001/883002", "883001 883002", "1001,1002", "1001 & 1002", "1001+1002", "1001 or 1002", "11 and 12"},
			"several values",
		},
		{[]string{"badge"}, []string{"21/15890 21/15891", "21/158 / 21/159", "04A23B1C/04A23B1D"}, "several values"},
		{[]string{"pin"}, []string{"1234/5678", "1234 5678"}, "several values"},
	} {
		for _, heading := range c.headings {
			for _, cell := range c.cells {
				if got, err := readCell(t, heading, cell); !failsWith(err, c.want) || len(got) != 0 {
					t.Errorf("%q under %s gives %v, %v; want %q", cell, heading, got, err, c.want)
				}
			}
		}
	}
}

func TestATypeInACellHasTheRulesOfItsColumn(t *testing.T) {
	for cells, want := range map[string]string{
		"PIN,0": "but has no badge", "pin,TBC": "is a remark", "card,Jan-45": "into a date", "iris,pending": "is a remark",
		"PIN code,1234/5678": "several", "numberRaw,0": "", "textRaw,Jan-45": "", "pin,123 456": "",
	} {
		row := read(t, "email,to,credentialType,credentialValue\na@x,2030-01-31,"+cells+"\n", Options{})[0]
		if !failsWith(row.Err, want) {
			t.Errorf("%q gives %v, want %q", cells, row.Err, want)
		}
	}
}

func TestBadgesThatAreNotesToPeople(t *testing.T) {
	for _, cell := range []string{"7700011?", "No. 7700013", "Nr 7700013", "7700016-7700020", "12.5"} {
		if got, err := readCell(t, "badge", cell); err == nil {
			t.Errorf("the badge %q gives %v", cell, got)
		}
	}
}

func TestPlaceholdersAreNoIDsOrNames(t *testing.T) {
	for _, id := range []string{"TBC", "tba", "Unknown", "Pending"} {
		if row := read(t, "Member id,Name,Badge\n"+id+",n/a,7\n", until2030)[0]; row.Err != nil || *row.User != (access.User{}) {
			t.Errorf("the id %q gives %+v, %v", id, row.User, row.Err)
		}
	}
	if row := read(t, "Member id,Badge\n\"\"\"\",7\n", until2030)[0]; row.Err == nil {
		t.Errorf("a ditto mark gives %+v", row.User)
	}
	if row := read(t, "Member id,First name,Last name\n1,-,Null\n", until2030)[0]; row.User.FullName != "Null" {
		t.Errorf("the name is %q", row.User.FullName)
	}
}
