// Package users holds the changes to the people who walk through doors.
//
// # Guarantees
//
// After [Erase], the user's name, email, description and subject id, and the
// values of their credentials, are in no table. Their passages remain without
// them, and so do their bookings, revoked, so that a resend cannot revive one.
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
				about(tx, *known)
				return Enrolled{User: *known}, nil
			}
		}
		user.CreatedAt = tx.Now
		persistence.Users.Insert(tx.Tx, user)
		about(tx, user)
		return Enrolled{user, true}, nil
	})
}

func about(tx *control.Tx, user access.User) {
	tx.Subject = control.Subject{ID: user.ID, Place: access.Place{Tenant: user.Tenant}, User: user.ID}
}

// Edit changes what is known of a user.
func Edit(id access.ID, edit func(*access.User)) control.Change[access.User] {
	return control.On(persistence.Users, id, func(_ context.Context, tx *control.Tx, user access.User) (access.User, error) {
		if err := control.RequireWholeTenant(tx.Scope, user.Tenant); err != nil {
			return user, err
		}
		edit(&user)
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
		if _, err := revokeRights(ctx, tx, user); err != nil {
			return control.Nothing{}, err
		}
		persistence.Users.Update(tx.Tx, access.User{ID: user.ID, Tenant: user.Tenant, CreatedAt: user.CreatedAt})
		persistence.Users.Delete(tx.Tx, id)
		return control.Nothing{}, nil
	})
}

// Erase revokes a user's rights and removes every trace of who they were.
func Erase(id access.ID) control.Change[control.Nothing] {
	return control.On(persistence.Users.WithDeleted(), id, func(ctx context.Context, tx *control.Tx, user access.User) (control.Nothing, error) {
		held, err := revokeRights(ctx, tx, user)
		if err == nil {
			// The subject's key keeps an older batch that is yet to arrive from bringing them back.
			tx.Erase(user, append(credentialKeys(tx.Env, held), tx.Env.HashKey(user.Tenant).SubjectKey(user.ExternalSubjectID)))
		}
		return control.Nothing{}, err
	})
}

// revokeRights also withdraws those that wait in a batch. It returns every revision that the user ever held.
func revokeRights(ctx context.Context, tx *control.Tx, user access.User) ([]access.Right, error) {
	if err := control.RequireWholeTenant(tx.Scope, user.Tenant); err != nil {
		return nil, err
	}
	held, err := persistence.Rights.All(ctx, tx.Tx, tx.Scope, persistence.OfUser(user.ID))
	if err != nil {
		return nil, err
	}
	if err := rights.RevokeAll(ctx, tx, held); err != nil {
		return nil, err
	}
	if err := batches.Forget(ctx, tx, user); err != nil {
		return nil, err
	}
	return held, estate.EndSuspension(ctx, tx, user)
}

// credentialKeys returns the keys under which the activity log has the
// credentials of some rights, from when a door did not know them.
func credentialKeys(env *control.Env, held []access.Right) (keys []access.ID) {
	var credentials []access.Credential
	for _, right := range held {
		credentials = append(credentials, right.Credentials...)
	}
	if len(held) == 0 {
		return nil
	}
	return env.HashKey(held[0].Tenant).Keys(credentials...)
}

// Dossier is everything that is held about one user.
type Dossier struct {
	User   access.User
	Rights []access.Right
	// Activity has their passages, and the refusals of their credentials as unknown.
	Activity    []access.Activity
	Suspensions []access.Suspension
	// Blocks are those of their credentials.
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
	keys := credentialKeys(env, d.Rights)
	var errs [3]error
	d.Activity, errs[0] = env.DB.ActivityAbout(ctx, d.User, keys)
	d.Suspensions, errs[1] = persistence.Suspensions.All(ctx, env.DB, scope, persistence.WithID(id))
	d.Blocks, errs[2] = persistence.Blocks.All(ctx, env.DB, scope, persistence.OfCredentials(keys), persistence.InTenant(d.User.Tenant))
	return d, errors.Join(errs[:]...)
}
