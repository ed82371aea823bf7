package webhooks

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"wardn/access"
	"wardn/persistence"
	"wardn/transport/webhook"
	"wardn/transport/wire"
)

const (
	// A turn starts no round after turnLength, and ends well within its lease,
	// which is how long a crash holds a webhook up.
	turnLength = 5 * time.Second
	wrapUp     = 5 * time.Second
	lease      = turnLength + webhook.Timeout + 3*wrapUp

	// backlog is how many pending messages stop a webhook's cursors.
	backlog = 1000
	// page is how many events are queued at a time.
	page = 256
	// maxPause is the longest that a receiver who is back waits for its messages.
	maxPause = 5 * time.Minute
)

// retries has the wait after each failed attempt at a message. They add up to almost three days.
var retries = []time.Duration{
	time.Second, 5 * time.Second, 30 * time.Second, 2 * time.Minute, 10 * time.Minute, 30 * time.Minute,
	2 * time.Hour, 5 * time.Hour, 10 * time.Hour, 24 * time.Hour, 24 * time.Hour,
}

// jittered adds up to a tenth, so that what failed together does not come back together.
func jittered(wait time.Duration) time.Duration { return wait + rand.N(wait/10) }

// pauseAfter returns how long a receiver is left alone that was away in some turns in a row.
func pauseAfter(failures int) time.Duration {
	return jittered(min(time.Second<<min(failures-1, 16), maxPause))
}

// attempted returns a message after one more attempt.
func attempted(m access.WebhookMessage, outcome webhook.Outcome, now time.Time) access.WebhookMessage {
	m.Attempts++
	m.AttemptedAt, m.Response, m.Failure = &now, outcome.Status, outcome.Failure
	switch {
	case outcome.Failure == "":
		m.Status = access.MessageSucceeded
	case m.Attempts > len(retries):
		m.Status = access.MessageFailed
	default:
		m.DueAt = now.Add(jittered(retries[m.Attempts-1]))
	}
	return m
}

// turn sends one webhook's messages, in rounds.
type turn struct {
	*Courier
	leased persistence.Turn
	// drained is set once collecting has left no news behind.
	drained  bool
	failures int
	pause    time.Duration
}

// round is the messages that are sent at once.
type round struct {
	webhook  access.Webhook
	messages []access.WebhookMessage
	// bodies has nil for a message that is skipped.
	bodies [][]byte
}

func (t *turn) take(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, lease-2*wrapUp)
	defer cancel()
	for ends := time.Now().Add(turnLength); err == nil && t.pause == 0 && time.Now().Before(ends); {
		var r round
		if err = t.query(ctx, func() error { return t.prepare(ctx, &r) }); err != nil || len(r.messages) == 0 {
			break
		}
		err = t.send(ctx, r)
	}
	if err != nil && ctx.Err() == nil {
		t.pause = wrapUp
	}
	return errors.Join(err, t.save(ctx, func(ctx context.Context) error { return t.env.DB.EndTurn(ctx, t.leased, t.failures, t.pause) }))
}

// save also writes while the server stops, so that what has been sent is not sent again.
func (t *turn) save(ctx context.Context, write func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), wrapUp)
	defer cancel()
	return t.query(ctx, func() error { return write(ctx) })
}

// prepare reads the next round. It reads the webhook and its owner anew, so that a change to either bites at once.
func (t *turn) prepare(ctx context.Context, r *round) error {
	db := t.env.DB
	w, err := persistence.Webhooks.Find(ctx, db, access.Everywhere, persistence.WithID(t.leased.Webhook))
	if w == nil || w.State != access.WebhookActive {
		return err
	}
	due, err := db.DueMessages(ctx, w.ID, time.Now(), webhook.Parallel)
	if err == nil && len(due) < webhook.Parallel && !t.drained {
		var queued int
		queued, err = db.CollectNews(ctx, t.leased, *w, wire.KindRight, backlog, page)
		if t.drained = queued < page; err == nil && queued > 0 {
			due, err = db.DueMessages(ctx, w.ID, time.Now(), webhook.Parallel)
		}
	}
	if err != nil || len(due) == 0 {
		return err
	}
	owner, err := ownerOf(ctx, db, *w)
	if err != nil {
		return err
	}
	if !w.MayBeOwnedBy(owner) {
		return db.StopWebhook(ctx, *w, access.WebhookOrphaned)
	}
	*r = round{webhook: *w, messages: due}
	r.bodies, err = t.bodies(ctx, *w, owner, due)
	return err
}

func (t *turn) send(ctx context.Context, r round) error {
	w := r.webhook
	secrets := []webhook.Secret{secretOf(t.env, w.Seed)}
	if w.OldSeedEnds != nil && time.Now().Before(*w.OldSeedEnds) {
		secrets = append(secrets, secretOf(t.env, w.OldSeed))
	}
	after := slices.Clone(r.messages)
	var outcomes []webhook.Outcome
	var mu sync.Mutex
	var attempts sync.WaitGroup
	for i, m := range r.messages {
		if r.bodies[i] == nil {
			after[i].Status = access.MessageSkipped
			continue
		}
		attempts.Go(func() {
			outcome := t.sender.Send(ctx, w.URL, m.Name().String(), r.bodies[i], secrets...)
			if outcome.Status == 0 && ctx.Err() != nil {
				return // That the server stops is not the receiver's failure.
			}
			mu.Lock()
			defer mu.Unlock()
			after[i], outcomes = attempted(m, outcome, time.Now()), append(outcomes, outcome)
		})
	}
	attempts.Wait()

	if slices.ContainsFunc(outcomes, func(o webhook.Outcome) bool { return !o.ReceiverAway() }) {
		t.failures = 0
	} else if len(outcomes) > 0 {
		t.failures++
		t.pause = pauseAfter(t.failures)
	}
	return t.save(ctx, func(ctx context.Context) error {
		if err := t.env.DB.SaveAttempts(ctx, r.messages, after); err != nil || !slices.ContainsFunc(outcomes, webhook.Outcome.ReceiverGone) {
			return err
		}
		return t.env.DB.StopWebhook(ctx, w, access.WebhookGone)
	})
}
