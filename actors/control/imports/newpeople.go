package imports

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"

	"wardn/access"
	"wardn/persistence"
)

// mostHolders bounds the stored users that one new person is compared with.
const mostHolders = 16

// checkNewPeople looks again at the people whose id or email is new. One who is
// created a second time is rid of their suspension and their revocations.
func (f *file) checkNewPeople(ctx context.Context, d *directory) error {
	rows := map[*person][]*row{}
	for _, r := range f.rows {
		if r.Err == nil && r.name != "" && r.person.details.ID == access.None {
			rows[r.person] = append(rows[r.person], r)
		}
	}
	alike, err := f.findAlikeHolders(ctx, rows)
	if err != nil {
		return err
	}
	similar, err := f.readSimilarIDs(ctx, rows)
	if err != nil {
		return err
	}
	claims := map[access.ID]int{}
	for _, users := range alike {
		for _, user := range users {
			claims[user.ID]++
		}
	}
	// Someone who came from a list of cards has no id of their own yet.
	takesID := func(p *person) bool {
		if len(alike[p]) != 1 || !f.wholeTenant {
			return false
		}
		user := alike[p][0]
		return fromCardList(user) && sameName(p.details, user) && claims[user.ID] == 1 && d.stored[user.ID] == nil
	}

	for p, theirs := range rows {
		other, hasSimilar := similar[p.details.ExternalSubjectID]
		switch {
		case takesID(p):
			p.details.ID = alike[p][0].ID
		case f.Confirmed:
		case hasSimilar && !namesDiffer(p.details, other):
			failAmbiguous(theirs, other.ID, "whose id differs only in case or in zeros in front")
		case len(alike[p]) > 0:
			failAmbiguous(theirs, alike[p][0].ID, "who has the same credential, and the same name or none")
		}
	}
	return nil
}

func fromCardList(user access.User) bool {
	return strings.HasPrefix(user.ExternalSubjectID, cardPrefix)
}

func sameName(a, b access.User) bool {
	return a.FullName != "" && b.FullName != "" && !namesDiffer(a, b)
}

// findAlikeHolders returns, for each person, the stored holders of their credentials who may be
// that person: those of the same name, and those from a list of cards who are suspended or revoked.
func (f *file) findAlikeHolders(ctx context.Context, rows map[*person][]*row) (map[*person][]access.User, error) {
	holders := map[*person][]access.ID{}
	barred := map[access.ID]bool{}
	for p, theirs := range rows {
		for _, r := range theirs {
			if r.Terms == nil {
				continue
			}
			seen := 0
			f.rightsNaming(r, func(right *access.Right) bool {
				holders[p] = append(holders[p], right.User)
				barred[right.User] = barred[right.User] || right.Status == access.RightRevoked
				seen++
				return seen < mostHolders
			})
		}
	}
	if len(barred) == 0 {
		return nil, nil
	}
	ids := slices.Collect(maps.Keys(barred))
	suspended, err := persistence.Suspensions.IDs(ctx, f.env.DB, access.KeyScope{Tenant: f.zone.Tenant}, persistence.WithIDs(ids))
	if err != nil {
		return nil, err
	}
	for _, id := range suspended {
		barred[id] = true
	}
	users, err := f.readUsers(ctx, ids)
	if err != nil {
		return nil, err
	}
	alike := map[*person][]access.User{}
	for p, ids := range holders {
		slices.SortFunc(ids, func(a, b access.ID) int { return bytes.Compare(a[:], b[:]) })
		for _, id := range slices.Compact(ids) {
			user := users[id]
			if sameName(p.details, user) || fromCardList(user) && barred[id] && !namesDiffer(p.details, user) {
				alike[p] = append(alike[p], user)
			}
		}
	}
	return alike, nil
}

func (f *file) readSimilarIDs(ctx context.Context, rows map[*person][]*row) (map[string]access.User, error) {
	if f.Confirmed || !f.wholeTenant || len(rows) == 0 {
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
