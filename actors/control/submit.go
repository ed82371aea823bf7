package control

import (
	"context"
	"errors"
	"log/slog"

	"wardn/access"
	"wardn/persistence"
)

// Call is who asks for a change, and how.
type Call struct {
	Caller access.Caller
	Scope  access.Scope
	// Urgent changes, which take access away, have room reserved and go first.
	Urgent bool
	// Audit has what only the interface knows: the action, path, payload,
	// address and trace.
	Audit access.AuditEntry
	// Key is the idempotency key, or [access.None]. Fingerprint stands for the input.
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

	apply  func(context.Context, *Tx) (any, error)
	wish   *access.Wish
	render func(any) (sent, recorded access.Answer)

	reply   Reply
	place   access.Place
	letters []Letter
	err     error
}

// Mergeable reports whether the request is a wish, which can share a
// transaction with those of other tenants.
func (r *Request) Mergeable() bool { return r.wish != nil }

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
	r := &Request{Call: call, Ctx: ctx, wish: change.Wish}
	r.render = func(result any) (sent, recorded access.Answer) { return render(result.(R)) }
	r.apply = func(ctx context.Context, tx *Tx) (any, error) { return change.Apply(ctx, tx) }
	if r.Key != access.None {
		if _, busy := env.running.LoadOrStore(r.receiptKey(), nil); busy {
			return Reply{}, persistence.ErrKeyBusy
		}
		defer env.running.Delete(r.receiptKey())
	}

	var refusal error
	if change.Prepare != nil {
		r.Tenant, refusal = change.Prepare(ctx, env, call.Scope)
	}
	if refusal != nil {
		if r.Key == access.None {
			return Reply{}, refusal
		}
		// The first try may be why this one cannot run, as after a deletion.
		r.Tenant, r.wish = access.None, nil
		r.apply = func(context.Context, *Tx) (any, error) { return nil, refusal }
	}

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
