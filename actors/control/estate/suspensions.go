package estate

import (
	"context"
	"fmt"
	"slices"

	"wardn/access"
	"wardn/actors/control"
	"wardn/persistence"
	"wardn/transport/wire"
)

// Standing is a user's suspensions, with how far the last change of whether they
// have any has reached their tenant's cabinets.
type Standing struct {
	User        access.ID
	Suspensions []access.Suspension
	Delivery    access.Delivery
}

// suspensionRecord is the record, with no zone yet, that says whether a user is suspended.
func suspensionRecord(user access.ID, suspended bool) access.Record {
	var value []byte
	if suspended {
		value = []byte{1}
	}
	return control.NewRecord(access.None, wire.KindSuspension, user[:], value)
}

// ReadStanding reads the suspensions of a user who was read in the scope.
func ReadStanding(ctx context.Context, src persistence.Source, scope access.Scope, user access.User) (Standing, error) {
	suspensions, err := suspensionsOf(ctx, src, user)
	if err != nil {
		return Standing{}, err
	}
	delivery, err := deliveryOf(ctx, src, scope, user.Tenant, []access.Record{suspensionRecord(user.ID, true)})
	return Standing{User: user.ID, Suspensions: suspensions, Delivery: delivery}, err
}

// suspensionsOf returns the oldest first.
func suspensionsOf(ctx context.Context, src persistence.Source, user access.User) ([]access.Suspension, error) {
	found, err := persistence.Suspensions.All(ctx, src, access.KeyScope{Tenant: user.Tenant}, persistence.WithID(user.ID))
	if err != nil {
		return nil, fmt.Errorf("read a user's suspensions: %w", err)
	}
	slices.SortFunc(found, func(a, b access.Suspension) int { return a.CreatedAt.Compare(b.CreatedAt) })
	return found, nil
}

// SuspendUser keeps a user's grants from opening anything, in every zone that
// their tenant has or will have. Repeating it changes at most the reason.
func SuspendUser(id access.ID, reason string) control.Change[Standing] {
	return control.On(persistence.Users, id, func(ctx context.Context, tx *control.Tx, user access.User) (Standing, error) {
		if err := control.RequireWholeTenant(tx.Scope, user.Tenant); err != nil {
			return Standing{}, err
		}
		before, err := suspensionsOf(ctx, tx.Tx, user)
		if err != nil {
			return Standing{}, err
		}
		source := tx.Caller.SuspensionSource()
		known := slices.ContainsFunc(before, func(s access.Suspension) bool { return s.Source == source })
		if !known || reason != "" {
			tx.SaveSuspension(access.Suspension{User: id, Tenant: user.Tenant, Source: source, Reason: reason, CreatedAt: tx.Now})
		}
		if len(before) == 0 {
			if err := tx.PutInEveryZone(ctx, user.Tenant, suspensionRecord(id, true)); err != nil {
				return Standing{}, err
			}
		}
		tx.Subject.User = id
		return ReadStanding(ctx, tx.Tx, tx.Scope, user)
	}).About(control.NewSuspension(id))
}

// ResumeUser lifts a user's suspension from one source or, for none, all that the caller may lift.
func ResumeUser(id access.ID, source access.SuspensionSource) control.Change[Standing] {
	return control.On(persistence.Users, id, func(ctx context.Context, tx *control.Tx, user access.User) (Standing, error) {
		if source != "" && !tx.Caller.MayLift(source) {
			return Standing{}, access.Forbidden("only a person can lift a suspension that a person started")
		}
		err := lift(ctx, tx, user, func(s access.Suspension) bool {
			return tx.Caller.MayLift(s.Source) && (source == "" || s.Source == source)
		})
		if err != nil {
			return Standing{}, err
		}
		tx.Subject.User = id
		return ReadStanding(ctx, tx.Tx, tx.Scope, user)
	}).About(control.LiftedSuspension(id, source))
}

// EndSuspension removes all the suspensions of a user who is being removed.
func EndSuspension(ctx context.Context, tx *control.Tx, user access.User) error {
	return lift(ctx, tx, user, func(access.Suspension) bool { return true })
}

// RefuseIfSuspendedByPeople keeps a key from ending a person's ban by deleting the user
// or changing their subject id, after which its next message would create them anew.
func RefuseIfSuspendedByPeople(ctx context.Context, tx *control.Tx, user access.User) error {
	suspensions, err := suspensionsOf(ctx, tx.Tx, user)
	if slices.ContainsFunc(suspensions, func(s access.Suspension) bool { return !tx.Caller.MayLift(s.Source) }) {
		return access.Conflict("suspended_by_operator",
			"a person suspended this user, who opens no door; only a person can delete them or change their externalSubjectId")
	}
	return err
}

// lift refuses a caller who does not reach every zone.
func lift(ctx context.Context, tx *control.Tx, user access.User, chosen func(access.Suspension) bool) error {
	if err := control.RequireWholeTenant(tx.Scope, user.Tenant); err != nil {
		return err
	}
	suspensions, err := suspensionsOf(ctx, tx.Tx, user)
	if err != nil {
		return err
	}
	lifted := 0
	for _, suspension := range suspensions {
		if chosen(suspension) {
			tx.DeleteSuspension(suspension)
			lifted++
		}
	}
	if lifted == 0 || lifted < len(suspensions) {
		return nil
	}
	return tx.PutInEveryZone(ctx, user.Tenant, suspensionRecord(user.ID, false))
}
