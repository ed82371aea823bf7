package sheet

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"wardn/access"
)

// line is a record whose cells have been given to their fields.
type line struct {
	number      int
	cells       map[field]string
	credentials []access.Credential
	// meansRight is whether the row has a credential, even one that is at fault.
	meansRight bool
	// unreadable is whether its cells could not be told apart.
	unreadable bool
	faults     []access.FieldFault
}

// fail keeps the first fault of each field, from which the others follow.
func (l *line) fail(f field, format string, args ...any) {
	if !slices.ContainsFunc(l.faults, func(fault access.FieldFault) bool { return fault.Field == string(f) }) {
		l.faults = append(l.faults, access.FieldFault{Field: string(f), Message: fmt.Sprintf(format, args...)})
	}
}

const badText = "is not valid text in the file's encoding; save the file as CSV UTF-8, or give its encoding, such as encoding=windows-1252"

// longest has the limits that the API sets, in characters.
var longest = map[field]int{subjectID: 255, externalID: 255, email: 254, fullName: 200, firstName: 99, lastName: 100, description: 2000}

var (
	// keptAsText matches the two ways to stop a spreadsheet from making a cell a number or a formula.
	keptAsText   = regexp.MustCompile(`(?s)^(?:="(.*)"|'([-+=@'\d].*))$`)
	formulaError = regexp.MustCompile(`^#(N/A|REF!|VALUE!|NAME\?|DIV/0!|NUM!|NULL!|SPILL!|##+)$`)
	placeholder  = regexp.MustCompile(`(?i)^([-–—?]+|n/a|n\.a\.|na|nan|null|none|tbd)$`)
	scientific   = regexp.MustCompile(`^\d([.,]\d+[eE]\+?|[eE]\+)\d+$`)
	grouped      = regexp.MustCompile(`^[1-9]\d{0,2}([,.' ’]\d{3})+([.,]00?)?$`)
	withDecimals = regexp.MustCompile(`^(\d+)[.,]00?$`)
	emailAddress = regexp.MustCompile(`^[^@\s]+@[^@\s]+$`)
)

// tidy takes off what surrounds a cell's text, seen or unseen.
func tidy(cell string) string {
	cell = strings.TrimFunc(cell, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
	if !strings.ContainsAny(cell, "='") {
		return cell
	}
	if match := keptAsText.FindStringSubmatch(cell); match != nil {
		return strings.TrimSpace(match[1] + match[2])
	}
	return cell
}

func (t *table) line(rec record) *line {
	l := &line{number: rec.number, cells: map[field]string{}}
	switch width := len(t.columns); {
	case rec.flaw != "":
		l.fail(wholeRow, "%s", rec.flaw)
	case len(rec.cells) > width && slices.ContainsFunc(rec.cells[width:], hasContent):
		l.fail(wholeRow, "has more cells than the header; put quotes around a cell that holds %q", t.separator)
	case len(rec.cells) < width && rec.end == len(t.text) && !strings.HasSuffix(t.text, "\n"):
		l.fail(wholeRow, "has fewer cells than the header and no line end, so the file may have been cut short")
	}
	if l.unreadable = len(l.faults) > 0; l.unreadable {
		return l
	}
	for i, cell := range rec.cells[:min(len(rec.cells), len(t.columns))] {
		if f := t.columns[i].field; cell != "" && f != ignored && f != unknown {
			l.take(f, cell)
		}
	}
	if kind, value := l.cells[credentialType], l.cells[credentialValue]; value != "" {
		l.addCredential(credentialValue, access.Credential{Type: kind, Value: value})
	}
	return l
}

func (l *line) take(f field, cell string) {
	if f == description && l.cells[f] != "" { // A file may have both notes and remarks.
		cell = l.cells[f] + "\n" + cell
	}
	isCode := f.isCredential() || f == credentialValue || f == subjectID || f == externalID
	switch limit := longest[f]; {
	case strings.ContainsAny(cell, "\x00\uFFFD"):
		l.fail(f, badText)
	case formulaError.MatchString(cell):
		l.fail(f, "holds a spreadsheet's error in place of a value")
	case limit > 0 && utf8.RuneCountInString(cell) > limit:
		l.fail(f, "has more characters than the limit of %d", limit)
	case (isCode || f == email) && placeholder.MatchString(cell):
		return // Or everyone without a badge would share the badge "n/a".
	case isCode:
		cell = l.code(f, cell)
	}
	if f.isCredential() {
		l.addCredential(f, access.Credential{Type: string(f), Value: cell})
	} else {
		l.cells[f] = cell
	}
}

// code returns an id or a credential, which a spreadsheet may have taken for a number.
func (l *line) code(f field, cell string) string {
	const cure = "; format the column as text, and enter the value again"
	plain := norm.NFKC.String(cell)
	// A reader gives these as one word, and never in full-width characters.
	isRead := f.isCredential() && f != qrCode
	switch {
	case strings.ContainsAny(cell, "\n\t"):
		l.fail(f, "has a line break or a tab in it")
	case scientific.MatchString(plain):
		l.fail(f, "has been turned by a spreadsheet into a number such as 1.23E+11, which has lost digits"+cure)
	case isRead && (strings.ContainsAny(plain, ";|") || strings.Contains(plain, ", ")):
		l.fail(f, "seems to hold several values; give each a column of its own, such as %[1]s 1 and %[1]s 2", f)
	case f == plate || f == qrCode:
	case grouped.MatchString(plain):
		l.fail(f, "has separators between its thousands, which a spreadsheet may have added"+cure)
	case withDecimals.MatchString(plain):
		return withDecimals.ReplaceAllString(plain, "$1")
	}
	if isRead {
		return plain
	}
	return cell
}

func (l *line) addCredential(f field, c access.Credential) {
	l.meansRight = true
	for _, fault := range access.FieldsOf("its ", c.Check()) {
		l.fail(f, "%s %s", fault.Field, fault.Message)
	}
	l.credentials = append(l.credentials, c)
}

func (l *line) user() *access.User {
	name := cmp.Or(l.cells[fullName], l.cells[firstName]+" "+l.cells[lastName])
	u := &access.User{
		Email: strings.ToLower(l.cells[email]), FullName: strings.Join(strings.Fields(name), " "), Description: l.cells[description],
	}
	if u.Email != "" && !emailAddress.MatchString(u.Email) {
		l.fail(email, "must be an email address")
	}
	switch u.ExternalSubjectID = cmp.Or(l.cells[subjectID], u.Email); {
	case u.ExternalSubjectID == "":
		l.fail(wholeRow, "has no externalSubjectId and no email, by which to know the person")
	case len(l.cells) == 1 && u.Email == "" && !l.meansRight: // Most likely a footer.
		l.fail(wholeRow, "has an externalSubjectId and nothing else")
	}
	return u
}

// always starts a right whose row gives no start. The time of the import would
// make each import of the file a change.
var always = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// terms returns nil for a person alone.
func (r *reader) terms(l *line) *access.Terms {
	if !l.meansRight && cmp.Or(l.cells[externalID], l.cells[validFrom], l.cells[validTo], l.cells[doorGroup], l.cells[schedule]) == "" && l.flag(granted, true) {
		return nil
	}
	if !l.meansRight {
		l.fail(wholeRow, "describes a right, but has no badge, card, pin, qrCode or licensePlate")
	}
	// The order of the columns makes no difference.
	slices.SortStableFunc(l.credentials, func(a, b access.Credential) int { return strings.Compare(a.Type, b.Type) })
	terms := &access.Terms{
		Zone: r.Zone, DoorGroup: r.groups.find(l, doorGroup), Schedule: r.schedules.find(l, schedule),
		Granted: l.flag(granted, true), Emergency: l.flag(emergency, false),
		Window:     access.Window{From: r.instant(l, validFrom, always), To: r.instant(l, validTo, r.defaultEnd)},
		ExternalID: l.cells[externalID], Credentials: l.credentials,
	}
	if len(l.faults) == 0 {
		l.faults = access.FieldsOf("", terms.Check())
	}
	return terms
}

func (r *reader) instant(l *line, f field, otherwise time.Time) time.Time {
	if l.cells[f] == "" {
		if otherwise.IsZero() {
			l.fail(f, "is empty; give the last day, or give the import a validTo for such rows")
		}
		return otherwise
	}
	at, err := r.dates.instant(l.cells[f], f == validTo)
	if err != nil {
		l.fail(f, "%v", err)
	}
	return at
}

// flag reads a yes or a no, in the languages that spreadsheets most often save them in.
func (l *line) flag(f field, otherwise bool) bool {
	switch strings.ToLower(l.cells[f]) {
	case "":
		return otherwise
	case "true", "yes", "y", "1", "1.0", "vrai", "oui", "wahr", "waar", "ja", "verdadero", "verdadeiro":
		return true
	case "false", "no", "n", "0", "0.0", "faux", "non", "falsch", "nein", "onwaar", "nee", "falso":
	default:
		l.fail(f, "must be yes or no")
	}
	return false
}

// names finds ids by their own text, and by names without case. Signs count, since
// "Floor -1" is not "Floor 1".
type names map[string][]access.ID

func nameKey(name string) string {
	return strings.Join(strings.Fields(strings.ToLower(norm.NFKC.String(name))), " ")
}

func indexNames(all []Named) names {
	index := names{}
	for _, n := range all {
		for _, text := range []string{nameKey(n.Name), n.ID.String()} {
			index[text] = append(index[text], n.ID)
		}
	}
	return index
}

func (n names) find(l *line, f field) access.ID {
	if l.cells[f] == "" {
		return access.None
	}
	switch found := n[nameKey(l.cells[f])]; len(found) {
	case 1:
		return found[0]
	case 0:
		l.fail(f, "is not the name or the id of one in this zone")
	default:
		l.fail(f, "is the name of %d in this zone; give the id of one", len(found))
	}
	return access.None
}
