package sheet

import (
	"cmp"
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

	// These complete another column.
	fromTime     field = "checkInTime"
	toTime       field = "checkOutTime"
	facilityCode field = "facilityCode"
	// member holds an id in some systems, and a name in others.
	member field = "member"

	// These are also the types of their credentials, but that a card is a badge.
	// A file may have several of each.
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

// isCode reports whether the field is a credential or an id, of which every character counts.
func (f field) isCode() bool {
	return f.isCredential() || f == credentialValue || f == facilityCode || f == subjectID || f == externalID
}

func (f field) isDate() bool {
	return f == validFrom || f == validTo || f == fromTime || f == toTime
}

// isRepeatable reports whether a file may have several columns for the field.
func (f field) isRepeatable() bool {
	return f == unknown || f == ignored || f == description || f.isCredential()
}

// identifies reports whether a row could be imported with this field alone.
func (f field) identifies() bool {
	return f == subjectID || f == email || f == member || f == credentialValue || f.isCredential()
}

// plainHeadings are the usual names of each field, besides its own.
var plainHeadings = byKey(map[field]string{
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
})

// exportHeadings are those of booking, membership and door systems. An export
// often has several for one field, which does no harm while they are empty.
var exportHeadings = byKey(map[field]string{
	subjectID: `memberNo membershipId membershipNumber membershipNo guestId customerId customerNumber customerNo clientId
		userId cardholderId studentId studentNumber residentId personnelNumber`,
	member:      "",
	email:       "guestEmail memberEmail customerEmail contactEmail workEmail",
	fullName:    "guest guestName guestNames memberName customerName clientName employeeName visitorName cardholder cardholderName",
	firstName:   "forename guestFirstName memberFirstName",
	lastName:    "guestLastName memberLastName",
	description: "remark guestNotes specialRequests",
	externalID: `reservation reservationId reservationCode reservationNumber reservationNo confirmation confirmationCode
		confirmationNumber confirmationNo bookingCode bookingNumber bookingNo bookingReference bookingRef bookNumber`,
	validFrom: `checkIn checkInDate arrival arrivalDate arrive arrives fromDate dateFrom startTime activation activationDate
		activeFrom effectiveDate membershipStart membershipStartDate moveIn moveInDate`,
	validTo: `checkOut checkOutDate departure departureDate depart departs toDate dateTo endTime expiration expirationDate
		expiresOn deactivationDate activeUntil validThrough validThru validTill membershipEnd membershipEndDate
		membershipExpiry moveOut moveOutDate`,
	// "Start time" beside "Start date" is not among these, since it may mean the hours of each day.
	fromTime:     "arrivalTime",
	toTime:       "departureTime",
	facilityCode: "siteCode",
	badge: `fob fobId fobNumber fobNo keyFob keyFobId keyFobNumber keyFobNo keyCard keyCardNumber accessCard
		accessCardNumber rfid rfidTag tagId tagNumber cardUid`,
	pin: "pinNumber accessCode accessPin doorCode doorPin entryCode keypadCode lockCode gateCode passcode",
	plate: `registration registrationPlate vehicleRegistration vehicleReg carRegistration carReg vrm vehiclePlate
		plateNumber licensePlateNumber licencePlateNumber`,
	ignored: `mobileNumber mobilePhone guestPhone address city postcode zipCode country nights ofNights numberOfNights adults
		ofAdults children ofChildren infants ofInfants numberOfGuests booked bookedOn bookedBy bookingDate price totalPrice
		currency earnings commission channel`,
})

// byKey finds each field by the [key] of its own name, and of its other headings.
func byKey(headings map[field]string) map[string]field {
	fields := map[string]field{}
	for f, others := range headings {
		for heading := range strings.FieldsSeq(others) {
			fields[key(heading)] = f
		}
		fields[key(string(f))] = f
	}
	return fields
}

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

func hasDigits(text string) bool { return strings.ContainsFunc(text, unicode.IsDigit) }

func fieldOf(heading string) field {
	name := key(heading)
	unnumbered := strings.TrimRight(name, "0123456789") // As in Badge 2.
	if f := cmp.Or(plainHeadings[unnumbered], exportHeadings[unnumbered]); f.isCredential() {
		return f
	}
	return cmp.Or(plainHeadings[name], exportHeadings[name])
}

// headerScore counts the fields that a row names, were it the header. It is 0 for
// a row such as "Arrival, Departure" in a title, which names no person and no credential.
func headerScore(cells []string) int {
	named := map[field]bool{}
	identifies := false
	for _, cell := range cells {
		f := fieldOf(cell)
		named[f] = true
		identifies = identifies || f.identifies()
	}
	if !identifies {
		return 0
	}
	delete(named, unknown)
	return len(named)
}

const noHeader = "has no header: a row of column names, with externalSubjectId, email or a credential such as badge among them"

type column struct {
	field
	heading string
	// duplicates is set on an unknown column whose heading names a field that another column has.
	duplicates field
}

func (t *table) nameColumns(ignore []string) error {
	count := map[field]int{}
	for i, heading := range t.header.cells {
		c := column{field: fieldOf(heading), heading: fmt.Sprintf("%.60s", heading)}
		if key(heading) == "" {
			c.heading = fmt.Sprintf("column %d", i+1)
		}
		if slices.ContainsFunc(ignore, func(name string) bool { return key(name) == key(c.heading) }) {
			c.field = ignored
		}
		count[c.field]++
		t.columns = append(t.columns, c)
	}
	named := map[field]bool{}
	for i, c := range t.columns {
		switch {
		case count[c.field] == 1 || c.isRepeatable():
		case plainHeadings[key(t.header.cells[i])] == unknown:
			t.columns[i] = column{field: unknown, heading: c.heading, duplicates: c.field}
		case named[c.field]:
			return t.twoColumns(c.field, c.heading)
		default:
			named[c.field] = true
		}
	}
	if !slices.ContainsFunc(t.columns, column.identifies) {
		return access.Invalid("body",
			"has no column left for an externalSubjectId, an email or a credential in its header, row %d",
			t.header.number)
	}
	return nil
}

func (t *table) twoColumns(f field, heading string) error {
	return access.Invalid("body", "has two columns for %s in row %d; remove %q, or name it in ignoreColumns",
		f, t.header.number, heading)
}

// checkUnknown refuses a file once a row has something in a column that is not understood.
func (t *table) checkUnknown(rec record) error {
	var headings []string
	used := false
	for i, c := range t.columns {
		filled := i < len(rec.cells) && rec.cells[i] != ""
		switch {
		case c.duplicates != unknown && filled:
			return t.twoColumns(c.duplicates, c.heading)
		case c.field == unknown && (filled || t.header.cells[i] != ""):
			headings = append(headings, c.heading)
			used = used || filled
		}
	}
	if !used {
		return nil
	}
	return access.Invalid("body", "has columns in its header, row %d, that are not known and might restrict a right: %q; rename them, or list them in ignoreColumns",
		t.header.number, headings[:min(len(headings), 20)])
}
