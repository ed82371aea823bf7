// Package imports turns the rows of a file into the items of a batch: it finds
// whom each row is about, and which stored right it stands for.
//
// # Guarantees
//
//   - The order of the rows makes no difference.
//   - A row with no external id is identified by its person and its credential,
//     so a credential that a person revoked does not come back with its file.
//   - A person is matched by their id, or by an email that only they have. A row
//     that could be about two people fails, and says why.
//   - A caller who is limited to some zones matches no one by email, and by credential only those whom it sees.
//   - It reads, and changes nothing. No message names a person or a credential.
package imports

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"wardn/access"
	"wardn/access/sheet"
	"wardn/actors/control"
	"wardn/actors/control/batches"
)

// Options are what the caller has confirmed.
type Options struct {
	// Confirmed lets a row replace a right that it differs from in more than its dates,
	// and add a person who resembles a known one or takes their listed card.
	Confirmed bool
	// SharedEmails makes a new person of a row with a new id, although someone else has its email.
	SharedEmails bool
}

// file is one import as it is being matched.
type file struct {
	Options
	env     *control.Env
	scope   access.Scope
	zone    access.Zone
	hashKey access.HashKey
	now     time.Time
	// wholeTenant is whether the caller may know every user of the tenant.
	wholeTenant bool
	// rows are those that were read without a fault.
	rows []*row
	// named holds the rights that name each of the rows' credentials, but for PINs.
	named map[credentialKey][]*access.Right
}

// row is a row of the file, and what has been found out about it.
type row struct {
	sheet.Row
	// name is how the row knows its person: their id, or else their email. It is empty in a list of cards.
	name   string
	person *person
	// message is the row's terms, in the form in which they are compared with a stored right's.
	message *access.Message
	// guessed is set when the row's external id is not the file's.
	guessed  bool
	warnings []string
}

// Items returns an item for each row, for a zone that was read in the scope.
func Items(ctx context.Context, env *control.Env, scope access.Scope, zone access.Zone, read []sheet.Row, options Options) ([]batches.Item, error) {
	f := &file{Options: options, env: env, scope: scope, zone: zone, hashKey: env.HashKey(zone.Tenant), now: time.Now()}
	f.wholeTenant = scope.Bounds().Spans(zone.Tenant)
	rows := make([]row, len(read))
	for i := range read {
		rows[i].Row = read[i]
		if read[i].Err == nil {
			f.rows = append(f.rows, &rows[i])
		}
	}
	if err := f.readNamedRights(ctx); err != nil {
		return nil, fmt.Errorf("find who holds the file's credentials: %w", err)
	}
	if err := f.matchPeople(ctx); err != nil {
		return nil, fmt.Errorf("match the file's people: %w", err)
	}
	if err := f.matchRights(ctx); err != nil {
		return nil, fmt.Errorf("match the file's rights: %w", err)
	}
	f.warnOfOtherHolders()

	items := make([]batches.Item, len(rows))
	for i, r := range rows {
		items[i] = batches.Item{Label: "row " + strconv.Itoa(r.Number), Terms: r.Terms, Err: r.Err}
		if r.Err == nil {
			items[i].User = &r.person.details
			items[i].GuessedID = r.guessed && !options.Confirmed
			items[i].Warning = strings.Join(r.warnings, "; ")
		}
	}
	return items, nil
}

// digest is keyed, since an external id outlives the erasure of its person.
func (f *file) digest(text string) string {
	return fmt.Sprintf("%x", f.env.Master.Derive("imported rights", []byte(text))[:16])
}
