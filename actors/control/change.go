package control

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"google.golang.org/protobuf/proto"

	"wardn/access"
	"wardn/persistence"
)

// Change is one mutation, with a result of type R.
type Change[R any] struct {
	// Prepare runs once, outside any transaction. It returns the tenant that the
	// change belongs to. Without it there is none. The sender's later changes wait
	// for it, so slow work belongs in [Change.Before].
	Prepare func(ctx context.Context, env *Env, scope access.Scope) (tenant access.ID, err error)
	// Apply makes the change under the tenant's lock. It may be run again.
	Apply func(ctx context.Context, tx *Tx) (R, error)
	// Wish stands in for Apply in a change whose result is an [access.Fate].
	// The wishes of a transaction are fulfilled together.
	Wish *access.Wish
	// Abandon undoes what Prepare did, when the change has certainly not been made.
	Abandon func(ctx context.Context, env *Env)

	// findSubjects is nil for a wish, whose terms name them, and for a change that is related to everything.
	findSubjects FindSubjects
	slowSteps    []func(ctx context.Context, env *Env, scope access.Scope) error
}

// Tx is a transaction as one change sees it.
type Tx struct {
	*persistence.Tx
	Env    *Env
	Now    time.Time
	Caller access.Caller
	Scope  access.Scope
	// Subject is what the change is about. It decides who sees the audit entry,
	// and who may have the receipt.
	Subject Subject

	letters []Letter
}

// Subject is what a change is about.
type Subject struct {
	ID access.ID
	access.Place
	// User is set when the answer tells something of a user.
	User access.ID
}

// Letter is a message for a cabinet's actor, which is sent after the commit.
type Letter struct {
	Enrolment access.ID
	Message   proto.Message
}

// Tell sends a message to a cabinet's actor if the transaction commits.
func (tx *Tx) Tell(enrolment access.ID, message proto.Message) {
	tx.letters = append(tx.letters, Letter{enrolment, message})
}

// Enqueue adds a durable job, which runs at an instant if the transaction commits.
func (tx *Tx) Enqueue(ctx context.Context, job river.JobArgs, at time.Time) error {
	return tx.Lend(func(lent pgx.Tx) error {
		_, err := tx.Env.Jobs.InsertTx(ctx, lent, job, &river.InsertOpts{ScheduledAt: at})
		return err
	})
}

// RequireWholeTenant refuses a scope that has only some zones of a tenant.
func RequireWholeTenant(scope access.Scope, tenant access.ID) error {
	if !scope.Bounds().Spans(tenant) {
		return access.Forbidden("this concerns the whole tenant, and the caller is limited to some of its zones")
	}
	return nil
}

// Absent returns the first of the ids that a caller named and a read did not find.
func Absent(named, found []access.ID) (access.ID, bool) {
	for _, id := range named {
		if !slices.Contains(found, id) {
			return id, true
		}
	}
	return access.None, false
}

// TenantOf returns a Prepare that finds the tenant of a row.
func TenantOf[T any](table *persistence.Table[T], id access.ID) func(context.Context, *Env, access.Scope) (access.ID, error) {
	return func(ctx context.Context, env *Env, scope access.Scope) (access.ID, error) {
		if key, ok := scope.(access.KeyScope); ok {
			return key.Tenant, nil
		}
		place, err := table.Locate(ctx, env.DB, scope, id)
		return place.Tenant, err
	}
}

// On returns a change that starts from one row in the caller's scope, which is
// its subject unless apply names another. For its order, it writes that row.
func On[T, R any](table *persistence.Table[T], id access.ID, apply func(context.Context, *Tx, T) (R, error)) Change[R] {
	return Change[R]{
		Prepare:      TenantOf(table, id),
		findSubjects: Row(id),
		Apply: func(ctx context.Context, tx *Tx) (result R, err error) {
			row, err := table.Get(ctx, tx.Tx, tx.Scope, id)
			if err != nil {
				return result, err
			}
			tx.Subject = Subject{ID: id, Place: table.Place(&row)}
			return apply(ctx, tx, row)
		},
	}
}

// Insert queues a new row, makes it the subject, and returns it.
func Insert[T any](tx *Tx, table *persistence.Table[T], row T) T {
	table.Insert(tx.Tx, row)
	tx.Subject = Subject{ID: table.ID(&row), Place: table.Place(&row)}
	return row
}

// Edit returns the change that edits a row and has no other consequence.
func Edit[T any](table *persistence.Table[T], id access.ID, edit func(*T)) Change[T] {
	return On(table, id, func(_ context.Context, tx *Tx, row T) (T, error) {
		edit(&row)
		table.Update(tx.Tx, row)
		return row, nil
	})
}

// Nothing is the result of a change that has none.
type Nothing struct{}

// About returns the change with these subjects in place of any that it had.
func (c Change[R]) About(find FindSubjects) Change[R] {
	c.findSubjects = find
	return c
}

// Before returns the change with a step that runs once its Prepare has
// succeeded. The step may be slow: only related changes wait for it.
func (c Change[R]) Before(step func(ctx context.Context, env *Env, scope access.Scope) error) Change[R] {
	c.slowSteps = append(slices.Clip(c.slowSteps), step)
	return c
}

// Then returns the change with a further step in its transaction.
func Then[R, S any](c Change[R], step func(context.Context, *Tx, R) (S, error)) Change[S] {
	apply := func(ctx context.Context, tx *Tx) (next S, err error) {
		result, err := c.Apply(ctx, tx)
		if err != nil {
			return next, err
		}
		return step(ctx, tx, result)
	}
	return Change[S]{Prepare: c.Prepare, Apply: apply, Abandon: c.Abandon, findSubjects: c.findSubjects, slowSteps: c.slowSteps}
}

// Refuse returns a change that fails, unless it is the retry of one that did not.
func Refuse[R any](err error) Change[R] {
	return Change[R]{Prepare: func(context.Context, *Env, access.Scope) (access.ID, error) { return access.None, err }}
}
