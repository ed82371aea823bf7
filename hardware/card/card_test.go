package card_test

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"wardn/access"
	"wardn/hardware/card"
)

var cards = []struct {
	name    string
	decoder card.Decoder
	frame   card.Bits
	want    string
}{
	{"a UID keeps its zeros", card.Decoder{Format: card.UID}, card.Bytes(0x0A, 0x1B, 0x02, 0xC3), "0A1B02C3"},
	{"01 23", card.Decoder{Format: card.UID}, card.Bytes(0x01, 0x23), "0123"},
	{"12 03", card.Decoder{Format: card.UID}, card.Bytes(0x12, 0x03), "1203"},
	{"a reversed UID", card.Decoder{Format: card.UID, ReverseBytes: true}, card.Bytes(0xC3, 0x02, 0x1B, 0x0A), "0A1B02C3"},
	{"a reversed UID with parity", card.Decoder{Format: card.Wiegand34UID, ReverseBytes: true}, card.Number(0x386043615, 34), "0A1B02C3"},
	{"34 bits are not cut to 24", card.Decoder{Format: card.Wiegand34}, card.Number(0x2FAF0802, 34), "400000001"},
	{"37 bits are not cut to 24", card.Decoder{Format: card.Wiegand37}, card.Number(0x102FAF0802, 37), "400000001"},
	{"the largest of 37 bits", card.Decoder{Format: card.Wiegand37}, card.Number(0xFFFFFFFFF, 37), "34359738367"},
	{"34 bits with a facility", card.Decoder{Format: card.Wiegand34Facility}, card.Number(0x3388186A2, 34), "40000/50001"},
	{"37 bits with a facility", card.Decoder{Format: card.Wiegand37Facility}, card.Number(0x19C40F4242, 37), "40000/500001"},
	{"26 bits", card.Decoder{Format: card.Wiegand26}, card.Number(0x22A7C24, 26), "21/15890"},
	{"26 bits, second", card.Decoder{Format: card.Wiegand26}, card.Number(0x2F623AE, 26), "123/4567"},
	{"26 bits, third", card.Decoder{Format: card.Wiegand26}, card.Number(0x26E09A4, 26), "55/1234"},
	{"Corporate 1000", card.Decoder{Format: card.Wiegand35}, card.Number(0x4A72010B3, 35), "1337/2137"},
}

func TestDecode(t *testing.T) {
	for _, c := range cards {
		got, err := c.decoder.Decode(c.frame)
		if want := (access.Credential{Type: "badge", Value: c.want}); err != nil || got != want {
			t.Errorf("%s: got %v, %v, want %v", c.name, got, err, want)
		}
	}
}

func TestParityCatchesEveryWrongBitAndSwappedWires(t *testing.T) {
	for _, c := range cards {
		if c.decoder.Format == card.UID {
			continue
		}
		swapped := slices.Clone(c.frame)
		for i := range c.frame {
			damaged := slices.Clone(c.frame)
			damaged[i], swapped[i] = !damaged[i], !swapped[i]
			if _, err := c.decoder.Decode(damaged); err == nil {
				t.Errorf("%s: accepted with bit %d wrong", c.name, i)
			}
		}
		if _, err := c.decoder.Decode(swapped); !errors.Is(err, card.ErrSwapped) {
			t.Errorf("%s, inverted: %v", c.name, err)
		}
	}
	got, err := card.Decoder{Format: card.Wiegand26}.Decode(card.Number(0x191F65B, 26))
	if got.Value != "" || err == nil || !strings.Contains(err.Error(), "D0 and D1 may be swapped") {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAFormatIsNeverGuessed(t *testing.T) {
	for _, c := range []struct {
		decoder card.Decoder
		frame   card.Bits
		want    string
	}{
		{card.Decoder{Format: card.Wiegand26}, card.Number(0x4A72010B3, 35), "sent 35 bits, but its format is wiegand26"},
		{card.Decoder{Format: card.Wiegand35}, card.Number(0x22A7C24, 26), "sent 26 bits"},
		{card.Decoder{Format: card.UID}, card.Number(0x22A7C24, 26), "whole bytes"},
		{card.Decoder{Format: card.UID}, card.Bytes(0xE1), "sent 8 bits"},
		{card.Decoder{}, card.Number(0x22A7C24, 26), "is not one of"},
		{card.Decoder{Format: card.Wiegand26, ReverseBytes: true}, card.Number(0x22A7C24, 26), "no byte order"},
	} {
		if _, err := c.decoder.Decode(c.frame); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v, want %q", c.decoder, err, c.want)
		}
	}
}

func TestKeypad(t *testing.T) {
	// A space is a pause just within the timeout, and an underscore one beyond it.
	for keys, want := range map[string]string{
		"0042#":                "0042",
		"12#34#":               "12 34",
		"99*4821#":             "4821",
		"#*#":                  "",
		"4821":                 "",
		"4 8 2 1 #":            "4821",
		"99_4821#":             "4821",
		"4821_#":               "",
		"12A34#":               "fault 34",
		"1234567890123456#":    "1234567890123456",
		"12345678901234567#1#": "fault 1",
	} {
		var pad card.Keypad
		var got []string
		at := time.Unix(0, 0)
		for _, key := range []byte(keys) {
			if pause, ok := map[byte]time.Duration{' ': card.PINTimeout, '_': card.PINTimeout + 1}[key]; ok {
				at = at.Add(pause)
			} else if pin, ok, err := pad.Press(key, at); err != nil {
				got = append(got, "fault")
			} else if ok && pin.IsPIN() {
				got = append(got, pin.Value)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q gave %q, want %q", keys, got, want)
		}
	}
}

func TestTextIsChecked(t *testing.T) {
	for _, text := range []string{"", " - ", "A\x00", "A\x1b", "\xff", strings.Repeat("A", card.MaxPlate+1)} {
		if got, err := card.Plate(text); err == nil {
			t.Errorf("%q gave %v", text, got)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, c := range cards {
		f.Add(c.frame.Pack(), uint8(len(c.frame)))
	}
	spelling := regexp.MustCompile(`^(\d+/\d+|[0-9A-F]+)$`)
	f.Fuzz(func(t *testing.T, data []byte, n uint8) {
		frame := card.Bytes(data...)
		frame = frame[:min(int(n), len(frame))]
		for _, format := range card.Formats() {
			badge, err := card.Decoder{Format: format}.Decode(frame)
			if (err == nil) != spelling.MatchString(badge.Value) {
				t.Fatalf("%s gave %q, %v", format, badge.Value, err)
			}
		}
	})
}
