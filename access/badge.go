package access

import (
	"regexp"
	"strings"
)

// BadgeFormats is a set of the ways in which readers spell a badge. Its numbers
// are part of the cabinet protocol.
type BadgeFormats uint32

// The ways to spell a badge.
const (
	// BadgeUID is two hexadecimal digits for each byte, as in 0A1B02C3.
	BadgeUID BadgeFormats = 1
	// BadgeNumber is decimal with no zeros in front, as in 400000001.
	BadgeNumber BadgeFormats = 2
	// BadgeFacility is two such numbers, as in 21/15890.
	BadgeFacility BadgeFormats = 4
)

// RuleOut reports whether a zone whose readers have these formats discards one
// reading of a badge: no reader gives that one, and some reader gives another.
func (zone BadgeFormats) RuleOut(reading, otherReadings BadgeFormats) bool {
	return zone&reading == 0 && zone&otherReadings != 0
}

// How badges are printed on cards, and shown by other systems.
var (
	facilityAndNumber = regexp.MustCompile(`^(?:fc[ :=]*)?(\d{1,8}) *(?:[-/:,;._ ] *|[,;]? *(?:cn|card)[ :=#]*)(\d{1,8})$`)
	uidInBytes        = regexp.MustCompile(`^(?:0x)?[0-9a-f]{2}(?:[-:. ] *(?:0x)?[0-9a-f]{2}){1,15}$`)
	uidInFours        = regexp.MustCompile(`^(?:[0-9a-f]{4}[-: ] *){1,7}[0-9a-f]{4}$|^(?:[0-9a-f]{4}[-: ] *){2,7}[0-9a-f]{2}$`)
	uidWithPrefix     = regexp.MustCompile(`^0x[0-9a-f]{3,32}$`)
	numberInGroups    = regexp.MustCompile(`^\d{1,3}(?:[-,.' ]\d{3})+$|^#? *\d+$|^\d{4}(?:[- ]\d{4})+$`)

	badgeSeparators = strings.NewReplacer("0x", "", " ", "", "-", "", ":", "", ".", "", ",", "", "'", "", "#", "")
)

// badgeReadings takes plain text. One that is in no reader's format, such as
// staff-0001, is its own reading.
func badgeReadings(text string) []Reading {
	var readings []Reading
	if mayBeRespelled(text) {
		readings = appendBadge(readings, BadgeUID, asUID(text))
		readings = appendBadge(readings, BadgeFacility, asFacility(text))
		readings = appendBadge(readings, BadgeNumber, asNumber(text))
	}
	switch len(readings) {
	case 0:
		return []Reading{{Normal: Normal{Type: typeBadge, Value: text}}}
	case 1:
		return []Reading{{Normal: readings[0].Normal}}
	}
	var all BadgeFormats
	for _, reading := range readings {
		all |= reading.Formats
	}
	for i := range readings {
		readings[i].OtherFormats = all &^ readings[i].Formats
	}
	return readings
}

// mayBeRespelled spares most badges the patterns: another spelling has a zero
// in front or a separator, and starts as a number does.
func mayBeRespelled(text string) bool {
	if text == "" || !strings.ContainsAny(text[:1], "0123456789abcdef#") {
		return false
	}
	return text[0] == '0' || strings.ContainsAny(text, "-/:,;._' #=")
}

// appendBadge adds a format's reading, unless it has none. Formats that agree share one.
func appendBadge(readings []Reading, format BadgeFormats, value string) []Reading {
	if value == "" {
		return readings
	}
	for i := range readings {
		if readings[i].Value == value {
			readings[i].Formats |= format
			return readings
		}
	}
	return append(readings, Reading{Normal: Normal{Type: typeBadge, Value: value}, Formats: format})
}

func asUID(text string) string {
	const shortest, longest = 4, 32
	switch {
	case uidWithPrefix.MatchString(text):
		digits := strings.TrimPrefix(text, "0x")
		return strings.Repeat("0", len(digits)%2) + digits
	case uidInBytes.MatchString(text), uidInFours.MatchString(text):
		return badgeSeparators.Replace(text)
	case isDigits(text) && len(text)%2 == 0 && shortest <= len(text) && len(text) <= longest:
		return text
	}
	return ""
}

func asFacility(text string) string {
	parts := facilityAndNumber.FindStringSubmatch(text)
	if parts == nil {
		return ""
	}
	return withoutPadding(parts[1]) + "/" + withoutPadding(parts[2])
}

func asNumber(text string) string {
	if !numberInGroups.MatchString(text) {
		return ""
	}
	return withoutPadding(badgeSeparators.Replace(text))
}

func withoutPadding(digits string) string {
	last := len(digits) - 1
	return strings.TrimLeft(digits[:last], "0") + digits[last:]
}
