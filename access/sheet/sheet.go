// Package sheet reads people and their rights from a CSV file or an .xlsx
// workbook. It does no I/O, and makes up no ids.
//
// # Guarantees
//
//   - The same file and [Site] give the same rows however the file was saved:
//     the format, the separator, the spelling of its header and dates, empty
//     rows and a title make no difference.
//   - The order of the rows makes no difference. Rows that contradict each
//     other all fail, and of a row and its copies exactly one is kept.
//   - Nothing is guessed. A row that can be read in two ways fails alone, and a
//     column that is not understood fails the file, since it may be a restriction.
//   - A row's fault names its column and the cause, and repeats none of its
//     cells, so it can be stored after its person has been erased.
package sheet

import (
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
	// Sheet names the sheet of a workbook to read, which may be a hidden one.
	// Without it, exactly one visible sheet must have a header.
	Sheet string
	Order DateOrder
	// Ignore names the columns to pass over.
	Ignore []string
	// ValidTo ends the rights whose rows give no end.
	ValidTo time.Time
}

// Row is a person, a right, or both.
type Row struct {
	// Number is the row's number as a spreadsheet shows it.
	Number int
	// User has only what the row gives, with the email in lower case. In a list
	// of cards that may be a name alone, or nothing. It is nil only if the row
	// failed because its cells could not be told apart.
	User *access.User
	// Terms is nil for a person alone. It has no user, and an external id only
	// if the row gives one.
	Terms *access.Terms
	// Err is why the row cannot be imported. User then has the details that could
	// be read, and Terms only the zone and the external id and credentials that could.
	Err error
	// Absent is the same for all the rows of a file.
	Absent *Absent
}

// Read returns the rows of a file, or a [access.Fault] if none can be trusted.
func Read(file []byte, site Site, options Options) ([]Row, error) {
	t, err := openTable(file, options)
	if err != nil {
		return nil, err
	}
	r := reader{
		Site: site, defaultEnd: options.ValidTo, groups: indexNames(site.DoorGroups), schedules: indexNames(site.Schedules),
		dates: calendar{location: site.Location, order: options.Order, stamps: map[string]stamp{}},
	}
	// A later row can settle the order of an earlier one's date.
	count := 0
	for rec := range t.rows() {
		count++
		if count > MaxRows {
			return nil, access.Invalid("body", "has more rows than the limit of %d", MaxRows)
		}
		if err := t.checkUnknown(rec); err != nil {
			return nil, err
		}
		for i, c := range t.columns {
			if c.isDate() && i < len(rec.cells) {
				r.dates.observe(rec.cells[i])
			}
		}
	}
	if count == 0 {
		return nil, access.Invalid("body", "has no rows below its header, which is row %d", t.header.number)
	}
	entries := make([]*entry, 0, count)
	for rec := range t.rows() {
		entries = append(entries, r.entry(t.line(rec)))
	}
	compareRows(entries)
	rows := make([]Row, len(entries))
	absent := absentFrom(t.columns)
	for i, e := range entries {
		rows[i] = e.row()
		rows[i].Absent = absent
	}
	return rows, nil
}

type reader struct {
	Site
	defaultEnd        time.Time
	groups, schedules names
	dates             calendar
}

// entry is a row that has been read, and is yet to be compared with the others.
type entry struct {
	number int
	// user is empty, and terms nil, if the row is unreadable.
	user       access.User
	terms      *access.Terms
	unreadable bool
	faults
}

func (r *reader) entry(l *line) *entry {
	e := &entry{number: l.number, unreadable: l.unreadable}
	if !l.unreadable {
		e.user = l.user()
		e.terms = r.terms(l)
	}
	e.faults = l.faults
	return e
}

func (e *entry) row() Row {
	row := Row{Number: e.number, Terms: e.terms, Err: access.InvalidFields(e.faults)}
	if !e.unreadable {
		row.User = new(e.user)
	}
	if row.Err != nil && e.terms != nil {
		// A door group that could not be read must not pass for every door.
		row.Terms = &access.Terms{Zone: e.terms.Zone, ExternalID: e.terms.ExternalID, Credentials: e.terms.Credentials}
	}
	return row
}
