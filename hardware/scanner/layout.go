package scanner

import (
	"maps"
	"slices"
)

// Layout names a keyboard layout, as scanners implement it: the Windows one.
type Layout string

// The layouts.
const (
	US      Layout = "us"
	French  Layout = "fr"
	Belgian Layout = "be"
	German  Layout = "de"
)

// Layouts lists every layout.
func Layouts() []Layout { return slices.Sorted(maps.Keys(layouts)) }

// rows holds the kernel's numbers for the keys that differ between layouts.
var rows = [4][]uint16{
	{41, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13},
	{16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27},
	{30, 31, 32, 33, 34, 35, 36, 37, 38, 39, 40, 43},
	{86, 44, 45, 46, 47, 48, 49, 50, 51, 52, 53},
}

// A dead key is written as the combining form of its accent.
const (
	grave      = "\u0300"
	acute      = "\u0301"
	circumflex = "\u0302"
	tilde      = "\u0303"
	diaeresis  = "\u0308"
)

// alone is what a dead key gives when nothing takes its accent.
var alone = map[string]string{grave: "`", acute: "´", circumflex: "^", tilde: "~", diaeresis: "¨"}

type level int

const (
	unshifted level = iota
	shifted
	altGr
)

type stroke struct {
	key   uint16
	level level
}

type keymap map[stroke]rune

// Each layout is its four rows, at each level. A space is a key that gives nothing.
var layouts = map[Layout]keymap{
	US: newKeymap(
		[4]string{"`1234567890-=", "qwertyuiop[]", `asdfghjkl;'\`, `\zxcvbnm,./`},
		[4]string{"~!@#$%^&*()_+", "QWERTYUIOP{}", `ASDFGHJKL:"|`, "|ZXCVBNM<>?"},
	),
	French: newKeymap(
		[4]string{`²&é"'(-è_çà)=`, "azertyuiop" + circumflex + "$", "qsdfghjklmù*", "<wxcvbn,;:!"},
		[4]string{" 1234567890°+", "AZERTYUIOP" + diaeresis + "£", "QSDFGHJKLM%µ", ">WXCVBN?./§"},
		[4]string{"  " + tilde + "#{[|" + grave + `\^@]}`, "  €        ¤"},
	),
	Belgian: newKeymap(
		[4]string{`²&é"'(§è!çà)-`, "azertyuiop" + circumflex + "$", "qsdfghjklmùµ", "<wxcvbn,;:="},
		[4]string{"³1234567890°_", "AZERTYUIOP" + diaeresis + "*", "QSDFGHJKLM%£", ">WXCVBN?./+"},
		[4]string{" |@#{[^  {}", "  €       []", "          " + acute + grave, `\         ` + tilde},
	),
	German: newKeymap(
		[4]string{circumflex + "1234567890ß" + acute, "qwertzuiopü+", "asdfghjklöä#", "<yxcvbnm,.-"},
		[4]string{`°!"§$%&/()=?` + grave, "QWERTZUIOPÜ*", "ASDFGHJKLÖÄ'", ">YXCVBNM;:_"},
		[4]string{`  ²³   {[]}\`, "@ €        ~", "", "|      µ"},
	),
}

// everywhere holds the keys that every layout shares: Tab, the two Enters, the
// space bar and the number pad.
var everywhere = map[uint16]rune{
	15: '\t', 28: '\n', 96: '\n', 57: ' ',
	82: '0', 79: '1', 80: '2', 81: '3', 75: '4', 76: '5', 77: '6', 71: '7', 72: '8', 73: '9',
	55: '*', 74: '-', 78: '+', 98: '/',
}

func newKeymap(levels ...[4]string) keymap {
	m := keymap{}
	for l, text := range levels {
		for row, keys := range rows {
			for i, char := range []rune(text[row]) {
				if char != ' ' {
					m[stroke{keys[i], level(l)}] = char
				}
			}
		}
	}
	for key, char := range everywhere {
		m[stroke{key, unshifted}], m[stroke{key, shifted}] = char, char
	}
	return m
}
