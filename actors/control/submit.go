package control

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"wardn/access"
	"wardn/persistence"
)

// Call is who asks for a change, and how.
type Call struct {
	Caller access.Caller
	Scope  access.Scope
	// Urgent changes, which take access away, have room reserved. They go before
	// the earlier changes that they are not related to.
	Urgent bool
	// Arrival is nil for a change that arrives as it is submitted.
	Arrival *Arrival
	// Audit has what only the interface knows: the action, path, payload,
	// address and trace.
	Audit access.AuditEntry
	// Key is the idempotency key, or [access.None]. Fingerprint stands for the
	// input, and may be nil without a key.
	Key         access.ID
	Fingerprint []byte
}

// Reply is the outcome of a change that was made, now or before.
type Reply struct {
	access.Answer
	Replayed bool
}

// Request is a change on its way through a tenant's actor.
type Request struct {
	Call
	Ctx    context.Context
	Tenant access.ID

	subjects Subjects
	apply    func(context.Context, *Tx) (any, error)
	wish     *access.Wish
	render   func(any) (sent, recorded access.Answer)

	reply   Reply
	place   access.Place
	letters []Letter
	err     error
}

// Mergeable reports whether the request is a wish, which can share a
// transaction with those of other tenants.
func (r *Request) Mergeable() bool { return r.wish != nil }

// Subjects returns what the request is about.
func (r *Request) Subjects() Subjects { return r.subjects }

// StartsLockdown reports whether the request locks a zone down.
func (r *Request) StartsLockdown() bool {
	return r.Urgent && slices.ContainsFunc(r.subjects.Sets, func(name SubjectName) bool { return name.kind == kindLockdown })
}

// Contended reports whether the request was not run, because a tenant that
// shared its transaction was locked.
func (r *Request) Contended() bool { return errors.Is(r.err, persistence.ErrContended) }

// Place returns where the subject of a request that succeeded belongs.
func (r *Request) Place() access.Place { return r.place }

// Fail gives the request an outcome without running it.
func (r *Request) Fail(err error) { r.reply, r.letters, r.err = Reply{}, nil, err }

// LogValue keeps a request's content out of the log of dead letters.
func (r *Request) LogValue() slog.Value { return slog.StringValue(r.Audit.Action) }

func (r *Request) receiptKey() persistence.ReceiptKey {
	return persistence.ReceiptKey{Caller: r.Caller.ID, Key: r.Key}
}

// Submit makes a change. render turns its result into the answer to send, and
// the one to record for retries, which holds no one-time secret.
func Submit[R any](ctx context.Context, env *Env, call Call, change Change[R], render func(R) (sent, recorded access.Answer)) (Reply, error) {
	if call.Arrival == nil {
		call.Arrival = env.Arrivals.Begin("", time.Now())
	}
	defer call.Arrival.End()
	r := &Request{Call: call, Ctx: ctx, wish: change.Wish}
	r.render = func(result any) (sent, recorded access.Answer) { return render(result.(R)) }
	r.apply = func(ctx context.Context, tx *Tx) (any, error) { return change.Apply(ctx, tx) }
	if r.Key != access.None {
		if _, busy := env.running.LoadOrStore(r.receiptKey(), nil); busy {
			return Reply{}, persistence.ErrKeyBusy
		}
		defer env.running.Delete(r.receiptKey())
	}

	refusal := change.prepare(ctx, env, r)
	if refusal != nil {
		if r.Key == access.None {
			return Reply{}, refusal
		}
		// The first try may be why this one cannot run, as after a deletion.
		r.Tenant, r.wish, r.subjects = access.None, nil, Subjects{}
		r.Arrival.LeaveLine()
		r.apply = func(context.Context, *Tx) (any, error) { return nil, refusal }
	}

	r.Arrival.awaitTurn(ctx, r.Urgent)
	env.Actors.Commit(r)
	// A database that did not answer may have committed all the same.
	unmade := r.reply.Replayed || r.err != nil && !access.IsFault(r.err, access.FaultUnavailable)
	if unmade && refusal == nil && change.Abandon != nil {
		change.Abandon(ctx, env)
	}
	for _, letter := range r.letters {
		env.Actors.Ask(ctx, letter.Enrolment, letter.Message)
	}
	return r.reply, r.err
}

// prepare gives a request its tenant and subjects, and runs the change's slow steps.
func (c Change[R]) prepare(ctx context.Context, env *Env, r *Request) (err error) {
	if c.Prepare != nil {
		r.Tenant, err = c.Prepare(ctx, env, r.Scope)
		if err != nil {
			return err
		}
	}
	switch {
	case c.findSubjects != nil:
		r.subjects, err = c.findSubjects(ctx, env, r)
		if err != nil {
			return err
		}
	case c.Wish != nil:
		r.subjects = wishSubjects(env, r.Tenant, c.Wish)
	}
	r.Arrival.describe(r.subjects, len(c.slowSteps) > 0)
	for _, step := range c.slowSteps {
		if err := step(ctx, env, r.Scope); err != nil {
			return err
		}
	}
	return nil
}

// Do makes a change in the server's own name, and audits it under an action.
func Do[R any](ctx context.Context, env *Env, action string, change Change[R]) (R, error) {
	return DoFor(ctx, env, access.None, action, change)
}

// DoFor is [Do] on behalf of some long work, such as a rollout, whose id stands as the caller's.
func DoFor[R any](ctx context.Context, env *Env, work access.ID, action string, change Change[R]) (result R, err error) {
	call := Call{
		Caller: access.Caller{Kind: access.CallerSystem, ID: work, Name: "wardn", Role: access.RoleAdmin},
		Scope:  access.Everywhere,
		Audit:  access.AuditEntry{Action: action},
	}
	_, err = Submit(ctx, env, call, change, func(r R) (sent, recorded access.Answer) {
		result = r
		return sent, recorded
	})
	return result, err
}
