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
	faults
}

// faults are what is wrong with one row.
type faults []access.FieldFault

// fail keeps the first fault of each field, from which the others follow.
func (all *faults) fail(f field, format string, args ...any) {
	if !all.has(f) {
		*all = append(*all, access.FieldFault{Field: string(f), Message: fmt.Sprintf(format, args...)})
	}
}

func (all *faults) has(f field) bool {
	return slices.ContainsFunc(*all, func(fault access.FieldFault) bool { return fault.Field == string(f) })
}

const errorInCell = "holds a spreadsheet's error in place of a value"

const badText = "is not valid text in the file's encoding; save the file as CSV UTF-8, or give its encoding, such as encoding=windows-1252"

// longest has the limits that the API sets, in characters.
var longest = map[field]int{
	subjectID: 255, externalID: 255, email: 254, fullName: 200, firstName: 99, lastName: 100, description: 2000,
}

var (
	// keptAsText matches the two ways to stop a spreadsheet from making a cell a number or a formula.
	keptAsText   = regexp.MustCompile(`(?s)^(?:="(.*)"|'([-+=@'\d].*))$`)
	formulaError = regexp.MustCompile(`^(#(N/A|NV|NAME\?|DIV/0!|[A-Z]{3,}!|##+)|Err:5\d\d)$`)
	placeholder  = regexp.MustCompile(`(?i)^([-–—?]+|n/a|n\.a\.|na|nan|null|none|tbd)$`)
	// Na and Null are names, and TBC for a credential fails the row.
	noName       = regexp.MustCompile(`(?i)^([-–—?]+|n/a|n\.a\.)$`)
	noID         = regexp.MustCompile(`(?i)^(tbc|tba|todo|pending|unknown)$`)
	emailAddress = regexp.MustCompile(`^` + address + `$`)
	// pastedEmail matches an address as mail programs and links surround it.
	pastedEmail = regexp.MustCompile(`(?:^|[<(\["]|mailto:)(` + address + `)`)
)

const address = `[^@\s<>()\[\]";,:]+@[^@\s<>()\[\]";,:?]+`

// bareEmail returns the one address in a cell, in lower case, or else the cell.
func bareEmail(cell string) string {
	cell = strings.Trim(strings.ToLower(cell), "'.")
	if emailAddress.MatchString(cell) {
		return cell
	}
	found := pastedEmail.FindStringSubmatch(strings.TrimPrefix(cell, "mailto:"))
	if found == nil {
		return cell
	}
	bare := strings.Trim(found[1], "'.")
	if strings.Count(cell, bare) != strings.Count(cell, "@") {
		return cell
	}
	return bare
}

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
	case len(rec.cells) < width && rec.unended:
		l.fail(wholeRow, "has fewer cells than the header and no line end, so the file may have been cut short")
	}
	l.unreadable = len(l.faults) > 0
	if l.unreadable {
		return l
	}
	for i, cell := range rec.cells[:min(len(rec.cells), len(t.columns))] {
		switch f := t.columns[i].field; {
		case f == ignored:
		case rec.cellFaults[i] != "":
			l.refuse(cmp.Or(f, wholeRow), rec.cellFaults[i])
		case cell != "" && f != unknown:
			l.take(f, cell)
		}
	}
	l.placeMember()
	l.addFacilityCode()
	if value := l.cells[credentialValue]; value != "" {
		l.addCredential(credentialValue, l.cells[credentialType], value)
	}
	return l
}

// refuse fails the row for a cell that cannot be used.
func (l *line) refuse(f field, cause string) {
	l.fail(f, "%s", cause)
	l.meansRight = l.meansRight || f.isCredential() || f == credentialValue
}

// take gives a cell to its field, unless it is at fault or stands for nothing.
func (l *line) take(f field, cell string) {
	if f == description && l.cells[f] != "" { // A file may have both notes and remarks.
		cell = l.cells[f] + "\n" + cell
	}
	switch limit := longest[f]; {
	case strings.ContainsAny(cell, "\x00\uFFFD"):
		l.refuse(f, badText)
	case formulaError.MatchString(cell):
		l.refuse(f, errorInCell)
	case limit > 0 && utf8.RuneCountInString(cell) > limit:
		l.fail(f, "has more characters than the limit of %d", limit)
	case (f.isCode() || f == email || f == member) && placeholder.MatchString(cell):
		// It is passed over, or everyone without a badge would share the badge "n/a".
	case (f == fullName || f == firstName || f == lastName) && noName.MatchString(cell):
	case (f == subjectID || f == externalID) && noID.MatchString(cell):
	case (f == subjectID || f == externalID) && strings.Trim(cell, `"'“”〃`) == "":
		l.fail(f, "is a ditto mark; enter the value again")
	case f == card:
		l.addCredential(f, string(badge), cell)
	case f.isCredential():
		l.addCredential(f, string(f), cell)
	case f.isCode() && f != credentialValue:
		id, cause := undoNumberFormat(cell)
		if cause != "" {
			l.refuse(f, cause)
			return
		}
		l.cells[f] = id
	default:
		l.cells[f] = cell
	}
}

// placeMember takes the cell under "Member" for an email, an id or a name: for
// what it looks like, or else for what the row lacks.
func (l *line) placeMember() {
	const unclear = "may be a restriction; rename the column, or list it in ignoreColumns"
	cell := l.cells[member]
	delete(l.cells, member)
	hasID := l.cells[subjectID] != ""
	hasName := cmp.Or(l.cells[fullName], l.cells[firstName], l.cells[lastName]) != ""
	_, isFlag := parseFlag(cell)
	switch {
	case cell == "":
	case isFlag && !hasDigits(cell):
		l.fail(member, unclear)
	case emailAddress.MatchString(bareEmail(cell)) && l.cells[email] == "":
		l.take(email, cell)
	case !hasID && (hasDigits(cell) || hasName && !strings.Contains(cell, " ")):
		l.take(subjectID, cell)
	case !hasName:
		l.take(fullName, cell)
	case key(cell) != key(cmp.Or(l.cells[fullName], l.cells[firstName]+l.cells[lastName])):
		l.fail(member, unclear)
	}
}

func (l *line) user() access.User {
	name := cmp.Or(l.cells[fullName], l.cells[firstName]+" "+l.cells[lastName])
	u := access.User{
		ExternalSubjectID: l.cells[subjectID],
		Email:             bareEmail(l.cells[email]),
		FullName:          strings.Join(strings.Fields(name), " "),
		Description:       l.cells[description],
	}
	if u.Email != "" && !emailAddress.MatchString(u.Email) {
		l.fail(email, "must be an email address")
		u.Email = ""
	}
	switch {
	case l.meansRight || u.Email != "" || len(l.faults) > 0:
	case u.ExternalSubjectID == "":
		l.fail(wholeRow, "has no externalSubjectId, no email and no credential, by which to know the person")
	case len(l.cells) == 1: // Most likely a footer.
		l.fail(wholeRow, "has an externalSubjectId and nothing else")
	}
	return u
}

// always starts a right whose row gives no start. The time of the import would
// make each import of the file a change.
var always = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// terms returns nil for a person alone.
func (r *reader) terms(l *line) *access.Terms {
	described := cmp.Or(l.cells[externalID], l.cells[validFrom], l.cells[fromTime], l.cells[validTo], l.cells[toTime],
		l.cells[doorGroup], l.cells[schedule]) != ""
	if !l.meansRight && !described && l.flag(granted, true) {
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
		Window:     access.Window{From: r.instant(l, validFrom, fromTime, always), To: r.instant(l, validTo, toTime, r.defaultEnd)},
		ExternalID: l.cells[externalID], Credentials: l.credentials,
	}
	if len(l.faults) == 0 {
		l.faults = access.FieldsOf("", terms.Check())
	}
	return terms
}

// instant reads a date, with the time of day that a second column may have.
func (r *reader) instant(l *line, f, timeField field, otherwise time.Time) time.Time {
	date, clock := l.cells[f], l.cells[timeField]
	if date == "" { // The second column may hold the date too.
		date, clock = clock, ""
	}
	if date == "" {
		if otherwise.IsZero() {
			l.fail(f, "is empty; give the last day, or give the import a validTo for such rows")
		}
		return otherwise
	}
	at, err := r.dates.instant(date, clock, f == validTo)
	if err != nil {
		l.fail(f, "%v", err)
	}
	return at
}

func (l *line) flag(f field, otherwise bool) bool {
	if l.cells[f] == "" {
		return otherwise
	}
	value, ok := parseFlag(l.cells[f])
	if !ok {
		l.fail(f, "must be yes or no")
	}
	return value
}

// parseFlag reads a yes or a no, in the languages that spreadsheets most often save them in.
func parseFlag(cell string) (value, ok bool) {
	switch strings.ToLower(cell) {
	case "true", "yes", "y", "1", "1.0", "vrai", "oui", "wahr", "waar", "ja", "verdadero", "verdadeiro":
		return true, true
	case "false", "no", "n", "0", "0.0", "faux", "non", "falsch", "nein", "onwaar", "nee", "falso":
		return false, true
	}
	return false, false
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
