// Package users holds the changes to the people who walk through doors.
//
// # Guarantees
//
// After [Erase], the user's name, email, description and subject id, and the
// values of their credentials, are in no table. Their passages remain without
// them, and so do their bookings, revoked, so that a resend cannot revive one.
//
// A credential can pass from one user to another. [Export] holds nothing from
// another holder's time, and [Erase] removes nothing from it.
package users

import (
	"context"
	"errors"

	"wardn/access"
	"wardn/actors/control"
	"wardn/actors/control/batches"
	"wardn/actors/control/estate"
	"wardn/actors/control/rights"
	"wardn/persistence"
)

// Enrolled is the result of [Create].
type Enrolled struct {
	access.User
	// Created is false for a user who was known already.
	Created bool
	// Hidden is set if the caller may not see that user. It is told only what it needs to give them a right.
	Hidden bool
}

// Create adds a user, or finds the one who has its external subject id.
func Create(user access.User) control.Change[Enrolled] {
	return control.On(persistence.Tenants, user.Tenant, func(ctx context.Context, tx *control.Tx, _ access.Tenant) (Enrolled, error) {
		if user.ExternalSubjectID != "" {
			known, err := persistence.Users.Find(ctx, tx.Tx, access.KeyScope{Tenant: user.Tenant}, persistence.WithSubjectID(user.ExternalSubjectID))
			if err != nil {
				return Enrolled{}, err
			}
			if known != nil {
				return found(ctx, tx, *known)
			}
		}
		user.CreatedBy, user.CreatedAt = tx.Caller.ID, tx.Now
		persistence.Users.Insert(tx.Tx, user)
		about(tx, user)
		return Enrolled{User: user, Created: true}, nil
	}).About(control.NewUser(user))
}

// found answers the creation of a user who exists.
func found(ctx context.Context, tx *control.Tx, user access.User) (Enrolled, error) {
	seen, err := persistence.SeesUser(ctx, tx.Tx, tx.Scope, user.ID)
	if err != nil {
		return Enrolled{}, err
	}
	if seen {
		about(tx, user)
		return Enrolled{User: user}, nil
	}
	// The receipt holds only the id, so it is about no user and can be replayed.
	tx.Subject = control.Subject{ID: user.ID, Place: access.Place{Tenant: user.Tenant}}
	bare := access.User{ID: user.ID, Tenant: user.Tenant, ExternalSubjectID: user.ExternalSubjectID, CreatedAt: user.CreatedAt}
	return Enrolled{User: bare, Hidden: true}, nil
}

func about(tx *control.Tx, user access.User) {
	tx.Subject = control.Subject{ID: user.ID, Place: access.Place{Tenant: user.Tenant}, User: user.ID}
}

// Edit changes what is known of a user.
func Edit(id access.ID, edit func(*access.User)) control.Change[access.User] {
	return control.On(persistence.Users, id, func(ctx context.Context, tx *control.Tx, user access.User) (access.User, error) {
		if err := control.RequireWholeTenant(tx.Scope, user.Tenant); err != nil {
			return user, err
		}
		subject := user.ExternalSubjectID
		edit(&user)
		if subject != "" && user.ExternalSubjectID != subject {
			if err := estate.RefuseIfSuspendedByPeople(ctx, tx, user); err != nil {
				return user, err
			}
		}
		persistence.Users.Update(tx.Tx, user)
		about(tx, user)
		return user, nil
	})
}

// Delete revokes a user's rights and forgets their details. Their rights and
// passages keep their id, by which they can still be exported and erased.
func Delete(id access.ID) control.Change[control.Nothing] {
	return control.On(persistence.Users, id, func(ctx context.Context, tx *control.Tx, user access.User) (control.Nothing, error) {
		if err := estate.RefuseIfSuspendedByPeople(ctx, tx, user); err != nil {
			return control.Nothing{}, err
		}
		if err := revokeRights(ctx, tx, user); err != nil {
			return control.Nothing{}, err
		}
		persistence.Users.Update(tx.Tx, access.User{ID: user.ID, Tenant: user.Tenant, CreatedBy: user.CreatedBy, CreatedAt: user.CreatedAt})
		persistence.Users.Delete(tx.Tx, id)
		return control.Nothing{}, nil
	}).About(control.UserAndRights(id))
}

// Erase revokes a user's rights and removes every trace of who they were.
func Erase(id access.ID) control.Change[control.Nothing] {
	return control.On(persistence.Users.WithDeleted(), id, func(ctx context.Context, tx *control.Tx, user access.User) (control.Nothing, error) {
		if err := revokeRights(ctx, tx, user); err != nil {
			return control.Nothing{}, err
		}
		return control.Nothing{}, erase(ctx, tx, user)
	}).About(control.UserAndRights(id))
}

func erase(ctx context.Context, tx *control.Tx, user access.User) error {
	hashKey := tx.Env.HashKey(user.Tenant)
	traces, err := newTraces(ctx, tx.Tx, hashKey, user)
	if err != nil {
		return err
	}
	blocks, err := traces.blocks(ctx, mayConcern)
	if err != nil {
		return err
	}
	erasure := persistence.Erasure{
		User: user,
		// The subject's key keeps an older batch that is yet to arrive from bringing them back.
		Keys: append(traces.keys(), hashKey.SubjectKey(user.ExternalSubjectID)),
		Sift: func(events []access.Activity) ([]access.Activity, error) {
			return traces.events(ctx, events, mayConcern)
		},
	}
	for _, block := range blocks {
		erasure.Blocks = append(erasure.Blocks, block.ID)
	}
	return tx.Erase(ctx, erasure)
}

// revokeRights also withdraws those that wait in a batch.
func revokeRights(ctx context.Context, tx *control.Tx, user access.User) error {
	if err := control.RequireWholeTenant(tx.Scope, user.Tenant); err != nil {
		return err
	}
	held, err := persistence.Rights.All(ctx, tx.Tx, tx.Scope, persistence.OfUser(user.ID))
	if err != nil {
		return err
	}
	if err := rights.RevokeAll(ctx, tx, held); err != nil {
		return err
	}
	if err := batches.Forget(ctx, tx, user); err != nil {
		return err
	}
	return estate.EndSuspension(ctx, tx, user)
}

// Dossier is everything that is held about one user.
type Dossier struct {
	User   access.User
	Rights []access.Right
	// Activity has their passages, and the refusals of their credentials while those were theirs.
	Activity    []access.Activity
	Suspensions []access.Suspension
	// Blocks are those of their credentials, likewise.
	Blocks []access.Block
}

// Export gathers what [Erase] would remove.
func Export(ctx context.Context, env *control.Env, scope access.Scope, id access.ID) (d Dossier, err error) {
	if d.User, err = persistence.Users.WithDeleted().Get(ctx, env.DB, scope, id); err != nil {
		return d, err
	}
	if err := control.RequireWholeTenant(scope, d.User.Tenant); err != nil {
		return d, err
	}
	if d.Rights, err = persistence.Rights.All(ctx, env.DB, scope, persistence.OfUser(id)); err != nil {
		return d, err
	}
	traces, err := newTraces(ctx, env.DB, env.HashKey(d.User.Tenant), d.User)
	if err != nil {
		return d, err
	}
	events, err := persistence.ActivityUnder(ctx, env.DB, d.User.Tenant, append(traces.keys(), id), 0)
	if err != nil {
		return d, err
	}
	if events, err = traces.exceptOthersRefusals(ctx, events); err != nil {
		return d, err
	}
	var errs [3]error
	d.Activity, errs[0] = traces.events(ctx, events, access.History.OwnsRefusal)
	d.Suspensions, errs[1] = persistence.Suspensions.All(ctx, env.DB, scope, persistence.WithID(id))
	d.Blocks, errs[2] = traces.blocks(ctx, access.History.OwnsNote)
	return d, errors.Join(errs[:]...)
}
