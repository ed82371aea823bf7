package sheet

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"wardn/access"
)

// This file decides whether a cell holds one credential. It leaves the spelling
// of that credential, and the digits of a PIN, to package access.

// The causes for which an id or a credential is refused.
const (
	enterAsText   = "; format the column as text, and enter the value again"
	becameDate    = "has been turned by a spreadsheet into a date or a time" + enterAsText
	becameRounded = "has been turned by a spreadsheet into a number such as 1.23E+11, which has lost digits" + enterAsText
	isARemark     = "is a remark, and not something that a reader gives; enter the value, or empty the cell"
	holdsSeveral  = "seems to hold several values; give each a column of its own, such as Badge 1 and Badge 2"
)

// addCredential adds the credential of the given type that a cell of field f holds, if it holds one.
func (l *line) addCredential(f field, kind, cell string) {
	value, cause := readCredential(kindOf(kind), cell)
	if cause != "" {
		l.refuse(f, cause)
		return
	}
	if value == "" {
		return
	}
	c := access.Credential{Type: kind, Value: value}
	if faults := access.FieldsOf("its ", c.Check()); len(faults) > 0 {
		l.refuse(f, faults[0].Field+" "+faults[0].Message)
		return
	}
	l.meansRight = true
	l.credentials = append(l.credentials, c)
}

// kindOf returns the column whose rules hold for a type of credential, or unknown.
func kindOf(credentialType string) field {
	return kinds[access.Credential{Type: credentialType}.Normal().Type]
}

// kinds has the columns by the canonical type of their credentials.
var kinds = map[string]field{"badge": badge, "pin": pin, "licenseplate": plate, "qrcode": qrCode}

var (
	zero = regexp.MustCompile(`^0([.,]0+)?$`)
	// Only a badge is padded with zeros. 0000 can be typed on a keypad.
	paddedZero  = regexp.MustCompile(`^0[0:/ -]*$`)
	spacedPIN   = regexp.MustCompile(`^\d+( \d+)+$`)
	plainNumber = regexp.MustCompile(`^\d+$`)
)

// readCredential returns a cell's value, which is empty for none, or else the cause for refusing it.
func readCredential(kind field, cell string) (value, cause string) {
	if kind == badge || kind == pin || kind == plate {
		cell = norm.NFKC.String(cell) // No reader gives full-width characters.
	}
	switch {
	case kind != unknown && zero.MatchString(cell), kind == badge && paddedZero.MatchString(cell):
		return "", ""
	case plainNumber.MatchString(cell):
		return cell, ""
	case (kind == badge || kind == pin) && looksLikeDate(cell):
		return "", becameDate
	}
	value, cause = undoNumberFormat(cell)
	if kind == plate || kind == qrCode || kind == pin && spacedPIN.MatchString(cell) {
		value, cause = cell, damage(cell)
	}
	switch {
	case cause != "":
		return "", cause
	case holdsSeveralValues(kind, value):
		return "", holdsSeveral
	case isRemark(kind, value):
		return "", isARemark
	}
	return value, ""
}

var (
	scientific   = regexp.MustCompile(`^\d([.,]\d+[eE]\+?|[eE]\+)\d+$`)
	grouped      = regexp.MustCompile(`^[1-9]\d{0,2}([,.' ’]\d{3})+([.,]00?)?$`)
	withDecimals = regexp.MustCompile(`^(\d+)[.,]00?$`)
)

// damage returns the cause for which a cell can be no id or credential of any type, if there is one.
func damage(cell string) string {
	switch {
	case strings.ContainsAny(cell, "\n\t"):
		return "has a line break or a tab in it"
	case scientific.MatchString(norm.NFKC.String(cell)):
		return becameRounded
	}
	return ""
}

// undoNumberFormat returns an id or a credential that a spreadsheet may have
// taken for a number, or else the cause for refusing it.
func undoNumberFormat(cell string) (value, cause string) {
	plain := norm.NFKC.String(cell)
	switch cause = damage(cell); {
	case cause != "":
		return "", cause
	case grouped.MatchString(plain):
		return "", "has separators between its thousands, which a spreadsheet may have added" + enterAsText
	case withDecimals.MatchString(plain):
		return withDecimals.ReplaceAllString(plain, "$1"), ""
	}
	return cell, ""
}

// addFacilityCode puts the row's facility code before each badge that is a plain number.
func (l *line) addFacilityCode() {
	facility := l.cells[facilityCode]
	if facility != "" && !plainNumber.MatchString(facility) {
		l.fail(facilityCode, "must be a number")
	}
	if l.has(facilityCode) { // The number alone is another badge.
		l.credentials = slices.DeleteFunc(l.credentials, func(c access.Credential) bool { return c.Type == string(badge) })
		return
	}
	for i, c := range l.credentials {
		if facility == "" || c.Type != string(badge) {
			continue
		}
		own := facilityAndNumber.FindStringSubmatch(c.Value)
		switch {
		case plainNumber.MatchString(c.Value):
			l.credentials[i].Value = facility + "/" + c.Value
		case own != nil && number(own[1]) != number(facility):
			l.fail(facilityCode, "differs from the one that the badge starts with")
		}
	}
}

var facilityAndNumber = regexp.MustCompile(`^(\d+) ?[/:,] ?(\d+)$`)

// remarkWords are what people write in place of a credential, or beside one that is not to be used.
var remarkWords = strings.Fields(`tbc tba todo pending awaiting waiting requested ordered generate generated auto automatic
	random lost stolen missing broken damaged returned replaced cancelled canceled revoked blocked disabled deactivated
	inactive expired void sold unknown unassigned unused hidden masked redacted encrypted undefined empty blank none nil
	not no yes true false new old same ask see later`)

var (
	mask = regexp.MustCompile(`(?i)^x{3,}$|[*•●]{2}`)
	// labelLike matches a badge such as VISITOR-A.
	labelLike = regexp.MustCompile(`^[A-Z]+([-_][A-Z]+)+$`)
	uid       = regexp.MustCompile(`(?i)^[0-9a-f]{2}([ :-]?[0-9a-f]{2}){3,}$`)
	// annotated matches a badge number with a doubt, a label or a fraction.
	annotated = regexp.MustCompile(`(?i)\?|^n(o|r|°)(\. ?| )\d|^\d+\.\d\d?$`)
	hexDigits = regexp.MustCompile(`(?i)^[0-9a-f]+$`)
)

func isUID(value string) bool { return uid.MatchString(value) }

func words(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

// isRemark reports whether a value is a note to people. A plate or a QR code
// can be a word, so for those it goes by a list, and by [failSharedWords].
func isRemark(kind field, value string) bool {
	isListed := func(word string) bool { return slices.Contains(remarkWords, word) }
	all := words(value)
	switch {
	case len(all) == 0 && kind != unknown, isListed(key(value)), kind == badge && annotated.MatchString(value):
		return true
	case mask.MatchString(value) && (kind == badge || kind == pin || len(key(value)) <= 4 || strings.Trim(key(value), "x") == ""):
		return true
	case kind == unknown || kind == qrCode:
		return !hasDigits(value) && strings.Contains(value, " ") && slices.ContainsFunc(all, isListed)
	case !hasDigits(value):
		canBeLetters := kind == plate || kind == badge && (isUID(value) || labelLike.MatchString(value))
		return !canBeLetters || slices.ContainsFunc(all, isListed)
	}
	// Beside digits, a short word may be part of the value, as in the plate NEW 123.
	return slices.ContainsFunc(all, func(word string) bool {
		if utf8.RuneCountInString(word) < 4 || hasDigits(word) || hexDigits.MatchString(word) {
			return false
		}
		return isListed(word) || kind != plate && strings.Contains(value, " ")
	})
}

var (
	conjunction    = regexp.MustCompile(`(?i) (and|or|et|ou|und|oder|en|y) `)
	listSign       = regexp.MustCompile(`[,&+]`)
	plateSeparator = regexp.MustCompile(`[,&+/\\]|` + conjunction.String())
	spacedSign     = regexp.MustCompile(` [&+/\\] `)
	// printedPair is a facility code and a number as they are printed on a 125 kHz card.
	printedPair = regexp.MustCompile(`^\d{1,3},\d{5}$`)
	// Neither end of numberRange can be a facility code.
	numberRange = regexp.MustCompile(`^([1-9]\d{5,}) ?[-–] ?(\d{6,})$`)
)

// maxFacilityCode is that of the 37-bit format, whose field for it has 16 bits.
const maxFacilityCode = 1<<16 - 1

// holdsSeveralValues reports whether a cell is a list of credentials.
func holdsSeveralValues(kind field, value string) bool {
	switch {
	case kind == unknown || kind == qrCode:
		return false
	case strings.ContainsAny(value, ";|") || strings.Contains(value, ", "):
		return true
	case kind == plate:
		// One plate may have a sign or a word in it, as B OR 1234 has, but not 12 characters.
		isTooLong := strings.Contains(value, " ") && utf8.RuneCountInString(key(value)) >= 12
		return isTooLong || spacedSign.MatchString(value) || countLong(plateSeparator.Split(value, -1), 4) > 1
	case kind == badge && printedPair.MatchString(value):
		return false
	case conjunction.MatchString(value) || countLong(listSign.Split(value, -1), 1) > 1:
		return true
	case kind == pin:
		return countLong(strings.Split(value, "/"), 1) > 1 || countLong(withDigits(words(value)), 4) > 1
	}
	return holdsSeveralBadges(value)
}

// holdsSeveralBadges reports whether slashes or spaces stand between badges, and not within one.
func holdsSeveralBadges(value string) bool {
	if pair := facilityAndNumber.FindStringSubmatch(value); pair != nil {
		alike := len(pair[1]) == len(pair[2]) && len(pair[1]) >= 4
		return alike && (strings.Contains(value, " ") || number(pair[1]) > maxFacilityCode)
	}
	if ends := numberRange.FindStringSubmatch(value); ends != nil && len(ends[1]) == len(ends[2]) {
		return true
	}
	parts := withDigits(strings.FieldsFunc(value, func(r rune) bool { return r == ' ' || r == '/' }))
	return countLong(parts, 5) > 1 || strings.Count(value, "/") > 1 && countLong(parts, 3) > 1
}

func withDigits(parts []string) []string {
	return slices.DeleteFunc(parts, func(part string) bool { return !hasDigits(part) })
}

// countLong counts the parts that have at least so many letters and digits.
func countLong(parts []string, least int) int {
	count := 0
	for _, part := range parts {
		if utf8.RuneCountInString(key(part)) >= least {
			count++
		}
	}
	return count
}

// monthNames are in the languages of the most used spreadsheets. A cell has their first three letters or more.
var monthNames = strings.Fields(`
	january february march april may june july august september october november december
	janvier fevrier mars avril mai juin juillet aout septembre octobre novembre
	januar janner februar marz mrz juni juli oktober dezember januari februari maart mrt mei augustus maj
	enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre
	janeiro fevereiro marco maio junho julho setembro outubro novembro dezembro desember
	gennaio febbraio aprile maggio giugno luglio settembre ottobre dicembre
	styczen luty marzec kwiecien czerwiec lipiec sierpien wrzesien pazdziernik listopad grudzien
	tammikuu helmikuu maaliskuu huhtikuu toukokuu kesakuu heinakuu elokuu syyskuu lokakuu marraskuu joulukuu
	ocak subat nisan haziran temmuz agustos eylul ekim kasım aralık
	январь февраль март апрель маи июнь июль август сентябрь октябрь ноябрь декабрь`)

var (
	// These match what 1/2345, 1/2 and 21:58 become.
	monthAndYear = regexp.MustCompile(`^(\pL{3,})\.?[-/. ](?:\d\d?|(?:19|[2-9]\d)\d\d)$`)
	dayAndMonth  = regexp.MustCompile(`^\d\d?(?:\. ?|[-/ ])(\pL{3,})\.?(?:[-/ ](?:\d\d|\d{4}))?$`)
	numericDate  = regexp.MustCompile(`^(?:[0-3]?\d[-/.] ?[0-3]?\d[-/.] ?(?:\d\d|\d{4})|` +
		`\d{4}[-/.] ?[01]?\d[-/.] ?[0-3]?\d\.?)(?:[ T]\d\d?:.*)?$`)
	eastAsian = regexp.MustCompile(`^\d+ ?[年月년월]`)
	timeOfDay = regexp.MustCompile(`(?i)^\d+:[0-5]\d(?::[0-5]\d(?: ?[ap]m)?| ?[ap]m)$`)
	// A time whose minutes run past 59 may be shown as a number of days.
	partOfDay = regexp.MustCompile(`^\d{1,2}[.,]\d{7,}$`)
)

// looksLikeDate reports whether a cell is what a spreadsheet makes of a badge that it takes for a date or a time.
func looksLikeDate(cell string) bool {
	for _, pattern := range []*regexp.Regexp{monthAndYear, dayAndMonth} {
		if match := pattern.FindStringSubmatch(cell); match != nil {
			name := key(match[1])
			return slices.ContainsFunc(monthNames, func(month string) bool { return strings.HasPrefix(month, name) })
		}
	}
	return numericDate.MatchString(cell) || eastAsian.MatchString(cell) ||
		timeOfDay.MatchString(cell) || partOfDay.MatchString(cell)
}
