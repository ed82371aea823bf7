package control

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"wardn/access"
	"wardn/persistence"
)

// commitTimeout bounds one transaction. Erasing a long history is the slowest.
const commitTimeout = 2 * time.Minute

// Commit gives each request its outcome, in as few transactions as it can, and
// returns how they moved zones. It makes them in the order given: if one is
// [Request.Contended], none that follows it has been made. Only tenant actors call it.
func (env *Env) Commit(ctx context.Context, requests []*Request) []*persistence.ZoneMove {
	requests = slices.DeleteFunc(slices.Clone(requests), func(r *Request) bool {
		if r.Ctx.Err() != nil {
			r.Fail(access.NewFault(access.FaultUnavailable, "overloaded", "the change waited too long for its turn, and was not made"))
		}
		return r.Ctx.Err() != nil
	})
	for len(requests) > 0 {
		moves, err := env.attempt(ctx, requests)
		if err == nil {
			return moves
		}
		if spoiled, ok := errors.AsType[*spoiledError](err); ok {
			spoiled.by.Fail(spoiled.cause)
			requests = slices.DeleteFunc(requests, func(r *Request) bool { return r == spoiled.by })
			continue
		}
		// After a lost connection the commit may have happened, so nothing is run again.
		if len(requests) == 1 || access.IsFault(err, access.FaultUnavailable) {
			for _, r := range requests {
				r.Fail(err)
			}
			return nil
		}
		return env.commitHalves(ctx, requests)
	}
	return nil
}

// commitHalves narrows down which of the requests failed their transaction.
func (env *Env) commitHalves(ctx context.Context, requests []*Request) []*persistence.ZoneMove {
	first, second := requests[:len(requests)/2], requests[len(requests)/2:]
	moves := env.Commit(ctx, first)
	if !slices.ContainsFunc(first, (*Request).Contended) {
		return append(moves, env.Commit(ctx, second)...)
	}
	// The first half will be tried again, and the second must not get ahead of it.
	for _, r := range second {
		r.Fail(persistence.ErrContended)
	}
	return moves
}

var errUnfinished = errors.New("the change was not finished")

// spoiledError says that one request has left the transaction unusable.
type spoiledError struct {
	by    *Request
	cause error
}

func (e *spoiledError) Error() string { return e.cause.Error() }

// attempt runs the requests in one transaction. Their outcomes count only if it succeeds.
func (env *Env) attempt(ctx context.Context, requests []*Request) (moves []*persistence.ZoneMove, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic in a change: %v\n%s", cause, debug.Stack())
		}
	}()
	tenants, callers := make([]access.ID, len(requests)), make([]context.Context, len(requests))
	for i, r := range requests {
		r.Fail(errUnfinished)
		tenants[i], callers[i] = r.Tenant, r.Ctx
	}
	ctx, cancel := context.WithTimeout(persistence.OnBehalfOf(ctx, callers...), commitTimeout)
	defer cancel()
	b := &batch{env: env}
	moves, err = env.DB.Transact(ctx, tenants, func(tx *persistence.Tx) error {
		b.tx, b.now = tx, time.Now().UTC().Truncate(time.Microsecond)
		return b.runInOrder(ctx, requests)
	})
	// A database that did not answer may have committed all the same.
	if err == nil || access.IsFault(err, access.FaultUnavailable) {
		env.recent.add(b.made, &env.Arrivals, time.Now())
	}
	return moves, err
}

// batch is the requests of one transaction.
type batch struct {
	env      *Env
	tx       *persistence.Tx
	now      time.Time
	audit    []*access.AuditEntry
	receipts []*access.Receipt
	// last has the last changes to the requests' subjects, and made those that a lone node is to remember.
	last, made lastChanges
}

func (b *batch) run(ctx context.Context, requests []*Request) error {
	var keys []persistence.ReceiptKey
	for _, r := range requests {
		if r.Key != access.None {
			keys = append(keys, r.receiptKey())
		}
	}
	receipts, err := b.tx.Receipts(ctx, keys, b.now)
	if err != nil {
		return err
	}

	// Wishes that follow each other are fulfilled together.
	var wishing []*Request
	for _, r := range requests {
		receipt, retried := receipts[r.receiptKey()]
		switch {
		case retried:
			inScope, err := b.tx.MayReplay(ctx, r.Scope, receipt)
			if err != nil {
				return err
			}
			r.reply, r.err = replay(r, receipt, inScope)
		case r.wish != nil && b.last.overtook(r):
			r.err = errOvertaken
		case r.wish != nil:
			wishing = append(wishing, r)
		default:
			if err := b.fulfil(ctx, wishing); err != nil {
				return err
			}
			wishing = nil
			// What the wishes wrote is sent now, so that its failure is not put down to the next change.
			if err := b.tx.Flush(ctx); err != nil {
				return err
			}
			if err := b.apply(ctx, r); err != nil {
				return err
			}
		}
	}
	if err := b.fulfil(ctx, wishing); err != nil {
		return err
	}
	persistence.Audit.InsertAll(b.tx, b.audit)
	b.tx.AddReceipts(b.receipts)
	return nil
}

func replay(r *Request, receipt access.Receipt, inScope bool) (Reply, error) {
	switch {
	case !bytes.Equal(receipt.Fingerprint, r.Fingerprint):
		return Reply{}, access.Conflict("idempotency_conflict", "this Idempotency-Key was used with another method, path, query or body")
	case !inScope:
		return Reply{}, access.NewFault(access.FaultNotFound, "not_found", "what this request is about no longer exists")
	case receipt.Erased():
		return Reply{}, access.NewFault(access.FaultGone, "erased", "this request succeeded, and the user that it was about has since been erased")
	}
	return Reply{receipt.Answer, true}, nil
}

func (b *batch) apply(ctx context.Context, r *Request) error {
	tx := &Tx{Tx: b.tx, Env: b.env, Now: b.now, Caller: r.Caller, Scope: r.Scope}
	mark := b.tx.Mark()
	result, err := r.apply(ctx, tx)
	// The change's own refusal comes first, so that a caller learns nothing of what is out of its reach.
	if err == nil && b.last.overtook(r) {
		err = errOvertaken
	}
	if err == nil {
		err = b.tx.Flush(ctx)
	}
	switch {
	case err == nil:
		r.letters, r.err = tx.letters, nil
		b.record(r, tx.Subject, result)
	case b.tx.UntouchedSince(mark):
		r.err = err
	default:
		return &spoiledError{r, err}
	}
	return nil
}

func (b *batch) fulfil(ctx context.Context, requests []*Request) error {
	if len(requests) == 0 {
		return nil
	}
	wishes := make([]access.Wish, len(requests))
	for i, r := range requests {
		wishes[i] = *r.wish
		wishes[i].Tenant, wishes[i].ByPerson = r.Tenant, r.Caller.IsPerson()
	}
	fates, err := (&Tx{Tx: b.tx, Env: b.env, Now: b.now}).Fulfil(ctx, wishes)
	for i, fate := range fates {
		if requests[i].err = fate.Err; fate.Err == nil {
			b.record(requests[i], RightSubject(fate.Right), fate)
		}
	}
	return err
}

// record gives a request that succeeded its answer, audit entry and receipt.
func (b *batch) record(r *Request, subject Subject, result any) {
	sent, recorded := r.render(result)
	r.reply, r.place = Reply{Answer: sent}, subject.Place

	entry := r.Audit
	entry.ID, entry.Place, entry.Target = access.NewID(), subject.Place, subject.ID
	entry.CallerKind, entry.Caller, entry.CallerName = r.Caller.Kind, r.Caller.ID, r.Caller.Name
	entry.Status, entry.CreatedAt = sent.Status, b.now
	b.audit = append(b.audit, &entry)

	if r.Key != access.None {
		b.receipts = append(b.receipts, &access.Receipt{
			Caller: r.Caller.ID, Key: r.Key, Fingerprint: r.Fingerprint,
			Place: subject.Place, User: subject.User, Answer: recorded, CreatedAt: b.now,
		})
	}
}
