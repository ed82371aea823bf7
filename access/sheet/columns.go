package sheet

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"wardn/access"
)

// field is what a column holds, under the name that the API has for it.
type field string

const (
	subjectID       field = "externalSubjectId"
	email           field = "email"
	fullName        field = "fullName"
	firstName       field = "firstName"
	lastName        field = "lastName"
	description     field = "description"
	externalID      field = "externalId"
	validFrom       field = "validFrom"
	validTo         field = "validTo"
	doorGroup       field = "doorGroup"
	schedule        field = "schedule"
	granted         field = "granted"
	emergency       field = "emergency"
	credentialType  field = "credentialType"
	credentialValue field = "credentialValue"

	// These are also the types of their credentials, and a file may have several of each.
	badge  field = "badge"
	card   field = "card"
	pin    field = "pin"
	qrCode field = "qrCode"
	plate  field = "licensePlate"

	ignored field = "ignored"
	unknown field = ""
	// wholeRow is the field of a fault that is in no one column.
	wholeRow field = "row"
)

func (f field) isCredential() bool {
	return f == badge || f == card || f == pin || f == qrCode || f == plate
}

// fields finds a field by the [key] of a heading.
var fields = func() map[string]field {
	byKey := map[string]field{}
	for f, others := range map[field]string{
		subjectID:       "subjectId personId employeeId employeeNumber employeeNo staffId staffNumber memberId memberNumber",
		email:           "emailAddress mail",
		fullName:        "name displayName",
		firstName:       "givenName",
		lastName:        "surname familyName",
		description:     "note notes comment comments remarks",
		externalID:      "bookingId booking",
		validFrom:       "from start starts startDate",
		validTo:         "to until validUntil end ends endDate expires expiry expiryDate",
		doorGroup:       "doorGroupId doorGroupName doors",
		schedule:        "scheduleId scheduleName",
		granted:         "",
		emergency:       "emergencyAccess",
		credentialType:  "",
		credentialValue: "",
		badge:           "badgeNumber badgeNo badgeId",
		card:            "cardNumber cardNo cardId",
		pin:             "pinCode",
		qrCode:          "qr",
		plate:           "licencePlate numberPlate plate",
		// None of these can restrict a right, and wardn has no place for them.
		ignored: "phone phoneNumber telephone mobile company department jobTitle",
	} {
		for _, heading := range strings.Fields(others) {
			byKey[key(heading)] = f
		}
		byKey[key(string(f))] = f
	}
	return byKey
}()

// key is a text without its case, accents, spaces and punctuation.
func key(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, norm.NFKD.String(text))
}

func hasLetters(text string) bool { return strings.ContainsFunc(text, unicode.IsLetter) }

func fieldOf(heading string) field {
	name := key(heading)
	if f := fields[strings.TrimRight(name, "0123456789")]; f.isCredential() { // Badge 2.
		return f
	}
	return fields[name]
}

// countKnown counts the fields that a row names, were it the header.
func countKnown(cells []string) int {
	named := map[field]bool{}
	for _, cell := range cells {
		named[fieldOf(cell)] = true
	}
	delete(named, unknown)
	return len(named)
}

type column struct {
	field
	heading string
}

func (t *table) nameColumns(ignore []string) error {
	named := map[field]bool{}
	for i, heading := range t.header.cells {
		c := column{fieldOf(heading), fmt.Sprintf("%.60s", heading)}
		if key(heading) == "" {
			c.heading = fmt.Sprintf("column %d", i+1)
		}
		if slices.ContainsFunc(ignore, func(name string) bool { return key(name) == key(c.heading) }) {
			c.field = ignored
		}
		if named[c.field] && c.field != unknown && c.field != ignored && c.field != description && !c.isCredential() {
			return access.Invalid("body", "has two columns for %s in row %d; remove %q, or name it in ignoreColumns", c.field, t.header.number, c.heading)
		}
		named[c.field], t.columns = true, append(t.columns, c)
	}
	if !named[subjectID] && !named[email] {
		return access.Invalid("body", "has no column externalSubjectId or email in its header, row %d, by which to know each person", t.header.number)
	}
	return nil
}

// checkUnknown refuses a file once a row has something in a column that is not understood.
func (t *table) checkUnknown(rec record) error {
	var headings []string
	used := false
	for i, c := range t.columns {
		filled := i < len(rec.cells) && rec.cells[i] != ""
		if c.field == unknown && (filled || t.header.cells[i] != "") {
			headings, used = append(headings, c.heading), used || filled
		}
	}
	if !used {
		return nil
	}
	return access.Invalid("body", "has columns in its header, row %d, that are not known and might restrict a right: %q; rename them, or list them in ignoreColumns",
		t.header.number, headings[:min(len(headings), 20)])
}
