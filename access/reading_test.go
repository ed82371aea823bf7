package access

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestWhatWasTypedBecomesWhatReadersGive(t *testing.T) {
	for typed, want := range map[Credential]string{
		{"badge", "001:11572"}:            "badge 1/11572",
		{"badge", "021/05890"}:            "badge 21/5890",
		{"badge", " 21 / 15890 "}:         "badge 21/15890",
		{"badge", "021-04242"}:            "badge 21/4242",
		{"badge", "021–04242"}:            "badge 21/4242",
		{"badge", "061,03506"}:            "badge 61/3506",
		{"badge", "FC 21 CN 15890"}:       "badge 21/15890",
		{"badge", "0/0"}:                  "badge 0/0",
		{"badge", "04:A2:3B:1C"}:          "badge 04a23b1c",
		{"badge", "04 a2 3b 1c"}:          "badge 04a23b1c",
		{"badge", "04-A2-3B-1C-00-11-80"}: "badge 04a23b1c001180",
		{"badge", "04A2 3B1C"}:            "badge 04a23b1c",
		{"badge", "0x4A23B1C"}:            "badge 04a23b1c",
		{"badge", "\u200b04A23B1C\u200e"}: "badge 04a23b1c",
		{"badge", "0004001234"}:           "badge 0004001234, badge 4001234",
		{"badge", "004001234"}:            "badge 4001234",
		{"badge", "400 000 777"}:          "badge 400000777",
		{"badge", "#400000777"}:           "badge 400000777",
		{"badge", "４００１２３４"}:              "badge 4001234",
		{"badge", "01 23"}:                "badge 0123, badge 1/23",
		{"badge", "STAFF-0001"}:           "badge staff-0001",
		{"badge", "007-ab"}:               "badge 007-ab",
		{"Card", "400000777"}:             "badge 400000777",
		{"pin", "4711#"}:                  "pin 4711",
		{"PIN code", "123 456"}:           "pin 123456",
		{"pin", "٠٠٤٢"}:                   "pin 0042",
		{"pin", "12AB"}:                   "pin 12ab",
		{"licensePlate", "А123ВС77"}:      "licenseplate a123bc77",
		{"Plate", "ΙΚΡ-1234"}:             "licenseplate ikp1234",
		{"licence_plate", "Ｂ:ＡＢ 123"}:     "licenseplate bab123",
		{"QR code", "0042"}:               "qrcode 0042",
		{"numberRaw", "0042 "}:            "numberraw 0042 ",
		{"textRaw", "04:A2"}:              "textraw 04:A2",
		{"room key", "0042"}:              "room key 0042",
	} {
		var got []string
		for _, reading := range typed.Readings() {
			got = append(got, reading.Type+" "+reading.Value)
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%q is read as %q, want %s", typed, got, want)
		}
	}
}

// Cabinets of 0.1.0 look up the literal form, so the two must never part.
func TestWhatAReaderGivesIsItsOwnFirstReading(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		number := rapid.Uint64Range(0, 1<<35).Draw(t, "number")
		for _, read := range []Credential{
			{"badge", fmt.Sprint(number)},
			{"badge", fmt.Sprintf("%d/%d", number>>19, number%(1<<20))},
			{"badge", fmt.Sprintf("%X", rapid.SliceOfN(rapid.SampledFrom([]byte{0, 1, 0x12, 0xab}), 2, 16).Draw(t, "uid"))},
			{"pin", rapid.StringMatching(`\d{1,16}`).Draw(t, "pin")},
			{"qrCode", rapid.String().Draw(t, "code")},
			{"licensePlate", rapid.StringMatching(`[A-ZÄÖÜ0-9][A-Z0-9 .-]{0,9}`).Draw(t, "plate")},
		} {
			if read.Normal() != read.Literal() {
				t.Fatalf("%q is %q here, and %q on a cabinet of 0.1.0", read, read.Normal(), read.Literal())
			}
		}
	})
}

func TestAZonesFormatsDecideBetweenTwoReadings(t *testing.T) {
	for zone, want := range map[BadgeFormats][]string{
		0:                      {"04001234", "4001234"},
		BadgeUID:               {"04001234"},
		BadgeNumber:            {"4001234"},
		BadgeUID | BadgeNumber: {"04001234", "4001234"},
		BadgeFacility:          {"04001234", "4001234"},
	} {
		var got []string
		for _, reading := range (Credential{"badge", "04001234"}).Readings() {
			if !zone.RuleOut(reading.Formats, reading.OtherFormats) {
				got = append(got, reading.Value)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("the formats %b leave %v, want %v", zone, got, want)
		}
	}
}

func FuzzReadings(f *testing.F) {
	f.Add("card", "021/04242")
	f.Add("badge", "04:A2:3B:1C")
	f.Add("plate", "А123 ВС77")
	f.Add("pin", "*47 11#")
	f.Fuzz(func(t *testing.T, kind, value string) {
		typed := Credential{kind, value}
		if typed.Check() != nil {
			return
		}
		for _, reading := range typed.Readings() {
			if reading.Value == "" || !IsText(reading.Value) {
				t.Fatalf("%q is read as %q", typed, reading.Value)
			}
			read := Credential{reading.Type, reading.Value}
			if reading.Type == typeBadge && isASCII(value) && read.Normal() != reading.Normal {
				t.Fatalf("%q is read as %q, which is looked up as %q", typed, read, read.Normal())
			}
		}
	})
}
