package imports

import (
	"context"
	"maps"
	"slices"
	"strings"

	"wardn/access"
	"wardn/persistence"
)

// checkNewPeople looks again at the people whose id or email is new. One who is
// created a second time is rid of their suspension and their revocations.
func (f *file) checkNewPeople(ctx context.Context, d *directory) error {
	rows := map[*person][]*row{}
	// holders has the one stored user who holds some of a person's credentials, or None if several do.
	holders := map[*person]access.ID{}
	for _, r := range f.rows {
		if r.Err != nil || r.name == "" || r.person.details.ID != access.None {
			continue
		}
		rows[r.person] = append(rows[r.person], r)
		if r.Terms == nil {
			continue
		}
		holder := f.soleHolder(r)
		known, seen := holders[r.person]
		switch {
		case holder == access.None:
		case seen && known != holder:
			holders[r.person] = access.None
		default:
			holders[r.person] = holder
		}
	}
	users, err := f.readUsers(ctx, slices.Collect(maps.Values(holders)))
	if err != nil {
		return err
	}
	similar, err := f.readSimilarIDs(ctx, rows)
	if err != nil {
		return err
	}
	claims := map[access.ID]int{}
	for _, holder := range holders {
		claims[holder]++
	}

	for p, theirs := range rows {
		holder, held := users[holders[p]]
		held = held && !namesDiffer(p.details, holder)
		sameName := held && holder.FullName != "" && p.details.FullName != ""
		fromCardList := held && strings.HasPrefix(holder.ExternalSubjectID, cardPrefix) && claims[holder.ID] == 1 && d.stored[holder.ID] == nil
		other, hasSimilar := similar[p.details.ExternalSubjectID]
		switch {
		case fromCardList && f.wholeTenant() && (sameName || !f.Confirmed):
			p.details.ID = holder.ID // They get the row's id.
		case f.Confirmed:
		case hasSimilar && !namesDiffer(p.details, other):
			failAmbiguous(theirs, other.ID, "whose id differs only in case or in zeros in front")
		case sameName || fromCardList:
			failAmbiguous(theirs, holder.ID, "who has its credential and no other name")
		}
	}
	return nil
}

func (f *file) readSimilarIDs(ctx context.Context, rows map[*person][]*row) (map[string]access.User, error) {
	if f.Confirmed || !f.wholeTenant() || len(rows) == 0 {
		return nil, nil
	}
	var subjects []string
	for p := range rows {
		subjects = append(subjects, p.details.ExternalSubjectID)
	}
	return persistence.UsersWithSimilarSubject(ctx, f.env.DB, f.zone.Tenant, subjects)
}

func failAmbiguous(rows []*row, user access.ID, likeness string) {
	for _, r := range rows {
		r.Err = access.Conflict(codeAmbiguousPerson,
			"the row is about a new person, who may be user %s, %s; give the row that user's id, or import with confirm=true to add another person",
			user, likeness)
	}
}
