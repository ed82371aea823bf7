package access

import (
	"encoding/binary"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// The types that have rules of their own, case-folded.
const (
	typeBadge     = "badge"
	typePIN       = "pin"
	typeQRCode    = "qrcode"
	typePlate     = "licenseplate"
	typeTextRaw   = "textraw"
	typeNumberRaw = "numberraw"
)

// readerTypes gives the type that readers report for each name that people
// have for it. The names are without spaces, hyphens and underscores.
var readerTypes = map[string]string{
	typeBadge: typeBadge, "card": typeBadge, "fob": typeBadge,
	typePIN: typePIN, "pincode": typePIN,
	typeQRCode: typeQRCode, "qr": typeQRCode,
	typePlate: typePlate, "licenceplate": typePlate, "numberplate": typePlate, "plate": typePlate,
}

var typeSeparators = strings.NewReplacer(" ", "", "-", "", "_", "")

func canonicalType(typed string) string {
	folded := fold(typed)
	if known, ok := readerTypes[typeSeparators.Replace(folded)]; ok {
		return known
	}
	return folded
}

// Reading is what a reader gives for a credential.
type Reading struct {
	Normal
	// Formats are those that give this reading of a badge, and OtherFormats those
	// that give its other readings. Both are empty if it has only one.
	Formats, OtherFormats BadgeFormats
}

func (r Reading) among(others []Reading) bool {
	return slices.ContainsFunc(others, func(other Reading) bool { return r.Matches(other.Normal) })
}

// Readings turns what was typed into what readers give. Only a badge can have
// more than one reading: 04001234 is a UID, or a number with a zero in front.
// For a value that a reader gave, the first reading is that value.
func (c Credential) Readings() []Reading {
	normal := Normal{Type: canonicalType(c.Type)}
	switch normal.Type {
	case typeBadge:
		return badgeReadings(plain(c.Value))
	case typePIN:
		normal.Value = keypadDigits(plain(c.Value))
	case typePlate:
		normal.Value, normal.Shape = joinPlate(strings.Map(latinLookAlike, plain(c.Value)))
	case typeTextRaw, typeNumberRaw:
		normal.Value = c.Value
	default:
		normal.Value = fold(c.Value)
	}
	return []Reading{{Normal: normal}}
}

// Normal returns the first of the credential's readings.
func (c Credential) Normal() Normal { return c.Readings()[0].Normal }

// Literal returns the credential as it was typed, apart from its case and a
// plate's separators. It is the only form that release 0.1.0 knew: its cabinets
// look up nothing else, and its blocks and events hold the hash of nothing else.
func (c Credential) Literal() Normal {
	literal := Normal{Type: fold(c.Type)}
	switch literal.Type {
	case typeTextRaw, typeNumberRaw:
		literal.Value = c.Value
	case typePlate:
		literal.Value, literal.Shape = joinPlate(fold(c.Value))
	default:
		literal.Value = fold(c.Value)
	}
	return literal
}

// Forms returns the credential's readings and its literal form, each once.
func (c Credential) Forms() []Normal {
	var forms []Normal
	for _, reading := range c.Readings() {
		forms = append(forms, reading.Normal)
	}
	return appendNew(forms, c.Literal())
}

// AsRead returns the forms under which a cabinet looks up what a reader gave.
func (c Credential) AsRead() []Normal { return appendNew([]Normal{c.Normal()}, c.Literal()) }

// AsPublished returns the forms under which cabinets are sent a right. A camera
// may give Cyrillic letters, which a cabinet of 0.1.0 looks up as they are.
func (c Credential) AsPublished() []Reading {
	readings := c.Readings()
	if readings[0].Type != typePlate {
		return readings
	}
	literal := c.Literal()
	if literal.Type != typePlate {
		return readings
	}
	return appendNew(readings, Reading{Normal: literal})
}

func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// Respelled returns those readings of some credentials that differ from how
// they were typed. Search looks at these too, so PINs are left out.
func Respelled(credentials []Credential) []Credential {
	var respelled []Credential
	for _, c := range credentials {
		literal := c.Literal()
		// The index folds only ASCII letters, and drops only spaces, hyphens and dots.
		unusual := strings.ContainsFunc(c.Value, func(r rune) bool { return r < ' ' || r > '~' })
		for _, reading := range c.Readings() {
			if reading.Type != typePIN && (unusual || reading.Value != literal.Value) {
				respelled = append(respelled, Credential{Type: reading.Type, Value: reading.Value})
			}
		}
	}
	return respelled
}

// SearchedAs returns the credentials that a text of no stated type may stand for.
func SearchedAs(text string) []Credential {
	return []Credential{{Type: typeBadge, Value: text}, {Type: typePlate, Value: text}}
}

var folder = cases.Fold()

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r >= utf8.RuneSelf })
}

// fold trims a text and takes away its case.
func fold(s string) string {
	s = strings.TrimSpace(s)
	if isASCII(s) {
		return strings.ToLower(s) // For ASCII it is the same, and several times as fast.
	}
	return folder.String(s)
}

// plain folds a text, and undoes what keyboards and word processors do to it:
// full-width characters, other scripts' digits, long dashes and invisible marks.
func plain(s string) string {
	if isASCII(s) {
		return fold(s)
	}
	return fold(strings.Map(plainRune, norm.NFKC.String(s)))
}

// digitZeros has the zero of the Arabic, Persian, Devanagari, Bengali and Thai digits.
var digitZeros = []rune{'٠', '۰', '०', '০', '๐'}

func plainRune(r rune) rune {
	switch {
	case unicode.Is(unicode.Cf, r):
		return -1
	case unicode.Is(unicode.Pd, r), r == '−':
		return '-'
	}
	for _, zero := range digitZeros {
		if zero <= r && r <= zero+9 {
			return '0' + r - zero
		}
	}
	return r
}

func isDigits(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }

var pinSeparators = strings.NewReplacer(" ", "", "-", "")

// keypadDigits returns the digits of a PIN that is written in groups, or with
// the keys that clear and end it. Any other text stays as it is.
func keypadDigits(text string) string {
	keys := pinSeparators.Replace(text)
	digits := strings.TrimRight(strings.TrimLeft(keys, "*#"), "#")
	if isDigits(digits) {
		return digits
	}
	return text
}

// joinPlate returns a plate's characters, and how they were grouped.
func joinPlate(text string) (string, Shape) {
	groups := strings.FieldsFunc(text, separatesPlate)
	var shape []byte
	for _, group := range groups {
		shape = binary.BigEndian.AppendUint16(shape, uint16(len(group)))
	}
	return strings.Join(groups, ""), Shape(shape)
}

func separatesPlate(r rune) bool {
	return unicode.IsSpace(r) || unicode.Is(unicode.Pd, r) || r == '.' || r == '·'
}

// lookAlikes gives the Latin letter for each Cyrillic and Greek one whose capital
// looks the same on a plate. Transliterating would make an R of the Cyrillic Р.
var lookAlikes = map[rune]rune{
	'а': 'a', 'в': 'b', 'е': 'e', 'і': 'i', 'ј': 'j', 'к': 'k', 'м': 'm', 'н': 'h',
	'о': 'o', 'р': 'p', 'с': 'c', 'ѕ': 's', 'т': 't', 'у': 'y', 'х': 'x',
	'α': 'a', 'β': 'b', 'ε': 'e', 'ζ': 'z', 'η': 'h', 'ι': 'i', 'κ': 'k',
	'μ': 'm', 'ν': 'n', 'ο': 'o', 'ρ': 'p', 'τ': 't', 'υ': 'y', 'χ': 'x',
}

// latinLookAlike also makes a hyphen of the signs that people write for a plate's seal.
func latinLookAlike(r rune) rune {
	if r == ':' || r == '_' || r == '•' {
		return '-'
	}
	if r < utf8.RuneSelf {
		return r
	}
	if latin, ok := lookAlikes[r]; ok {
		return latin
	}
	return r
}
