// Package sheet reads people and their rights from a CSV file. It does no I/O.
//
// # Guarantees
//
//   - The same file and [Site] give the same rows, with the same ids, however
//     the file was saved: the separator, the spelling of its header and dates,
//     empty rows and a title make no difference.
//   - Nothing is guessed. A row that can be read in two ways fails alone, and a
//     column that is not understood fails the file, since it may be a restriction.
//   - A row's fault names its column and the cause, and repeats none of its
//     cells, so it can be stored after its person has been erased.
package sheet

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"time"

	"golang.org/x/text/encoding"

	"wardn/access"
)

// MaxRows bounds the rows of a file that are not empty.
const MaxRows = 100_000

// Site is the zone that a file is read for.
type Site struct {
	Zone                  access.ID
	Location              *time.Location
	DoorGroups, Schedules []Named
	// Digest is a keyed hash of 16 bytes or more. An external id outlives erasure,
	// so one that is made for a row is a digest of its person.
	Digest func([]byte) []byte
}

// Named is something that a cell can refer to by its name or its id.
type Named struct {
	ID   access.ID
	Name string
}

// Options say what a file cannot say of itself. All are optional.
type Options struct {
	// Encoding is that of a file with no byte-order mark: UTF-8 by default.
	Encoding encoding.Encoding
	Order    DateOrder
	// Ignore names the columns to pass over.
	Ignore []string
	// ValidTo ends the rights whose rows give no end.
	ValidTo time.Time
}

// Row is a person, with or without a right, or else the reason why it is neither.
type Row struct {
	// Number is the row's number as a spreadsheet shows it.
	Number int
	// User has no id and no tenant, and Terms no user.
	User  *access.User
	Terms *access.Terms
	// GuessedID is whether the file gives the right no external id, so that it has a derived one.
	GuessedID bool
	Err       error
}

// Read returns the rows of a file, or a [access.Fault] if none can be trusted.
func Read(file []byte, site Site, options Options) ([]Row, error) {
	t, err := openTable(file, options)
	if err != nil {
		return nil, err
	}
	r := reader{
		Site: site, defaultEnd: options.ValidTo, groups: indexNames(site.DoorGroups), schedules: indexNames(site.Schedules),
		dates:  calendar{location: site.Location, order: options.Order, stamps: map[string]stamp{}},
		people: map[string]*person{}, rights: map[string]int{},
	}
	// A later row can settle the order of an earlier one's date.
	count := 0
	for rec := range t.rows() {
		if count++; count > MaxRows {
			return nil, access.Invalid("body", "has more rows than the limit of %d", MaxRows)
		}
		if err := t.checkUnknown(rec); err != nil {
			return nil, err
		}
		for i, c := range t.columns {
			if (c.field == validFrom || c.field == validTo) && i < len(rec.cells) {
				r.dates.observe(rec.cells[i])
			}
		}
	}
	if count == 0 {
		return nil, access.Invalid("body", "has no rows below its header, which is row %d", t.header.number)
	}
	rows := make([]Row, 0, count)
	for rec := range t.rows() {
		rows = append(rows, r.row(t.line(rec)))
	}
	return rows, nil
}

type reader struct {
	Site
	defaultEnd        time.Time
	groups, schedules names
	dates             calendar
	people            map[string]*person
	// rights has the row that first gave each external id, and each content.
	rights map[string]int
}

// person is what earlier rows said of one subject id.
type person struct {
	name     string
	namedRow int
	// unnamedRights counts their rights that have no external id.
	unnamedRights int
}

func (r *reader) row(l *line) Row {
	if l.unreadable {
		return Row{Number: l.number, Err: access.InvalidFields(l.faults)}
	}
	user := l.user()
	terms := r.terms(l)
	if user.ExternalSubjectID != "" {
		r.identify(l, user, terms)
	}
	if len(l.faults) > 0 {
		return Row{Number: l.number, Err: access.InvalidFields(l.faults)}
	}
	return Row{Number: l.number, User: user, Terms: terms, GuessedID: terms != nil && l.cells[externalID] == ""}
}

// identify gives a right its external id, and fails a row that contradicts or repeats an earlier one.
func (r *reader) identify(l *line, user *access.User, terms *access.Terms) {
	p := r.people[user.ExternalSubjectID]
	if p == nil {
		p = &person{}
		r.people[user.ExternalSubjectID] = p
	}
	if name := key(user.FullName); p.name == "" {
		p.name, p.namedRow = name, l.number
	} else if name != "" && name != p.name {
		l.fail(fullName, "differs from that in row %d, which has the same id or email; give each person an externalSubjectId of their own", p.namedRow)
	}
	if terms == nil {
		return
	}
	identity, repeated := "id "+terms.ExternalID, "has the same externalId as row %d"
	if terms.ExternalID == "" {
		// A copy would go on opening the door when its original is revoked.
		identity, repeated = fmt.Sprintf("content %q %v", user.ExternalSubjectID, *terms), "repeats row %d"
		// The id leaves the content out, so that an edited row replaces its right.
		// Rows that fail count too, or they would hand their ids to the next.
		p.unnamedRights++
		digest := r.Digest([]byte(r.Zone.String() + " " + strconv.Itoa(p.unnamedRights) + " " + user.ExternalSubjectID))
		terms.ExternalID = "import-" + hex.EncodeToString(digest[:16])
	}
	if len(l.faults) > 0 {
		return
	}
	if first, seen := r.rights[identity]; seen {
		l.fail(wholeRow, repeated, first)
	} else {
		r.rights[identity] = l.number
	}
}
