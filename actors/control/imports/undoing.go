package imports

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"wardn/access"
	"wardn/persistence"
)

// This file stops the rows that would undo something which their file does not speak of.

// checkReplacement looks at a row that stands for a stored booking.
func (f *file) checkReplacement(r *row, b *booking) {
	if b.Status != access.RightActive {
		isNew := func(t access.Token) bool { return !access.TokensOverlap([]access.Token{t}, b.tokens) }
		if len(b.barred()) > 0 && slices.ContainsFunc(r.message.Credentials, isNew) {
			r.warn("the row shares a credential with a revoked right; to give its new credential, put that in a row of its own")
		}
		return
	}
	if f.Confirmed || !b.To.After(f.now) {
		return
	}
	sent := access.Terms{Granted: b.sent.Granted, Schedule: b.sent.Schedule, Credentials: b.Credentials}
	if b.Override != nil {
		sent.Credentials = slices.DeleteFunc(slices.Clone(b.Credentials), func(c access.Credential) bool {
			return !access.TokensOverlap(f.hashKey.Tokens([]access.Credential{c}), b.sent.Credentials)
		})
	}
	if column := r.Absent.Needed(sent); column != "" {
		r.Err = access.AnotherRight(b.ID, "came from a file with the column "+column)
	}
}

// checkNewBookings keeps a fob that a person revoked from coming back because its row has been given an external id.
func (f *file) checkNewBookings(ctx context.Context) error {
	if f.Confirmed {
		return nil
	}
	revoked := map[*row]access.ID{}
	var ids []string
	for _, r := range f.rows {
		if r.Err != nil || r.Terms == nil || r.guessed || !r.Terms.Granted {
			continue
		}
		f.rightsNaming(r, func(right *access.Right) bool {
			theirs := right.User == r.person.details.ID && right.Zone == f.zone.ID && strings.HasPrefix(right.ExternalID, idPrefix)
			sameDoors := right.DoorGroup == r.Terms.DoorGroup || right.DoorGroup == access.None || r.Terms.DoorGroup == access.None
			found := theirs && sameDoors && right.Status == access.RightRevoked && right.Granted && right.Overlaps(r.Terms.Window)
			if found {
				revoked[r] = right.ID
				ids = append(ids, r.Terms.ExternalID)
			}
			return !found
		})
	}
	heads, err := persistence.Heads(ctx, f.env.DB, f.zone.ID, ids)
	if err != nil {
		return fmt.Errorf("read the rows' bookings: %w", err)
	}
	stored := map[string]bool{}
	for _, head := range heads {
		stored[head.ExternalID] = true
	}
	for r, right := range revoked {
		if !stored[r.Terms.ExternalID] {
			r.Err = access.Conflict(access.CodeRevokedByOperator,
				"a person revoked right %s, which gave this person a credential of this row; import with confirm=true to give it again", right)
		}
	}
	return nil
}
