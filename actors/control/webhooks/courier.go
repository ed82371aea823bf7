package webhooks

import (
	"context"
	"net/netip"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/riverqueue/river"

	"wardn/actors/control"
	"wardn/persistence"
	"wardn/transport/webhook"
)

const (
	// Shift is how long one run of the job hands out turns, and so how often it is run.
	Shift = 10 * time.Second
	// Queue keeps shifts clear of long jobs.
	Queue = "webhooks"
	// Shifts is how many can overlap, since each waits for the turns that it began.
	Shifts = 8

	pollInterval = 200 * time.Millisecond
	// maxTurns bounds the memory and the sockets that receivers can tie up.
	maxTurns = 512
	// maxQueries is how many of the database's connections turns use at once.
	maxQueries = 3
)

// Job is one shift of the courier. The messages are not jobs: their log is their queue.
type Job struct{}

// Kind implements [river.JobArgs].
func (Job) Kind() string { return "send_webhooks" }

// InsertOpts implements [river.JobArgsWithInsertOpts].
func (Job) InsertOpts() river.InsertOpts { return river.InsertOpts{Queue: Queue} }

// Courier sends the messages of all webhooks.
type Courier struct {
	env     *control.Env
	sender  *webhook.Sender
	spell   Speller
	turns   atomic.Int64
	queries chan struct{}
}

// NewCourier returns a courier that dials public addresses, and those in some networks.
func NewCourier(env *control.Env, allowed []netip.Prefix, spell Speller) *Courier {
	return &Courier{env: env, sender: webhook.NewSender(allowed), spell: spell, queries: make(chan struct{}, maxQueries)}
}

// Close ends the connections to receivers, once the job queue has stopped.
func (c *Courier) Close() { c.sender.Close() }

// Work gives a turn to each webhook that has work, for the length of a shift.
func (c *Courier) Work(ctx context.Context, _ Job) error {
	var running sync.WaitGroup
	defer running.Wait()
	for over := time.After(Shift); ; {
		began := time.Now()
		turns, err := c.env.DB.TakeTurns(ctx, lease, backlog, max(0, maxTurns-int(c.turns.Load())))
		if err != nil && ctx.Err() == nil {
			return err
		}
		for _, turn := range turns {
			c.turns.Add(1)
			running.Go(func() { c.run(ctx, turn) })
		}
		select {
		// However many zones are followed, looking takes a fifth of one connection at most.
		case <-time.After(max(pollInterval, 4*time.Since(began))):
		case <-over:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}

func (c *Courier) run(ctx context.Context, leased persistence.Turn) {
	log := c.env.Log.With("webhook", leased.Webhook)
	defer func() {
		c.turns.Add(-1)
		if cause := recover(); cause != nil {
			log.Error("panic in a webhook's turn", "err", cause, "stack", string(debug.Stack()))
		}
	}()
	if err := (&turn{Courier: c, leased: leased, failures: leased.Failures}).take(ctx); err != nil && ctx.Err() == nil {
		log.Warn("webhook's turn failed", "err", err)
	}
}

// query runs work on the database when fewer than [maxQueries] others do.
func (c *Courier) query(ctx context.Context, work func() error) error {
	select {
	case c.queries <- struct{}{}:
		defer func() { <-c.queries }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}
