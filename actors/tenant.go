package actors

import (
	"context"
	"errors"
	"slices"

	"github.com/asynkron/protoactor-go/actor"
	"go.opentelemetry.io/otel/trace"

	"wardn/access"
	"wardn/actors/control"
)

// maxBatch bounds the changes of each kind in one turn, and so the wait of an urgent one.
const maxBatch = 256

var (
	errOverloaded = access.NewFault(access.FaultUnavailable, "overloaded", "too many changes are waiting; retry shortly")
	errCrashed    = errors.New("the tenant's actor crashed")
)

// tenantGate is the way into one tenant's actor.
type tenantGate struct {
	pid     *actor.PID
	waiting quota
}

// submission is a change whose caller waits for it.
type submission struct {
	*control.Request
	done chan struct{}
}

// abandon leaves the request with the failure that it came with.
func (sub *submission) abandon() { close(sub.done) }

// Commit implements [control.Actors].
func (s *System) Commit(request *control.Request) {
	gate := s.tenants.open(request.Tenant, func() *tenantGate {
		return &tenantGate{pid: s.spawn("tenant", same(&tenant{s: s}))}
	})
	share := 1
	if request.Urgent {
		share = 2
	}
	for _, limit := range [...]struct {
		*quota
		size int
	}{{&gate.waiting, maxTenantChanges}, {&s.admitted.changes, maxNodeChanges}} {
		if !limit.take(1, limit.size*share) {
			s.meters.refused.WithLabelValues("change").Inc()
			request.Fail(errOverloaded)
			return
		}
		defer limit.give(1)
	}
	request.Fail(errCrashed) // This stands unless a commit gets to it.
	sub := &submission{request, make(chan struct{})}
	s.root.Send(gate.pid, sub)
	request.Arrival.LeaveLine()
	<-sub.done
}

// tenant puts one tenant's changes in order. While one turn is being committed
// it gathers the next.
type tenant struct {
	s     *System
	queue changeQueue
	busy  bool
}

type committed struct{}

func (t *tenant) Receive(ctx actor.Context) {
	switch msg := ctx.Message().(type) {
	case *submission:
		t.queue.add(msg)
	case committed:
		t.busy = false
	}
	if !t.busy && len(t.queue) > 0 {
		t.begin(ctx.Self())
	}
}

func (t *tenant) begin(self *actor.PID) {
	lockdowns, rest := t.queue.nextTurn(maxBatch)
	// The wishes at the end share a transaction with those of other tenants.
	own := len(rest)
	for own > 0 && rest[own-1].Mergeable() {
		own--
	}
	// Each step is answered as soon as it has been made, and leaves the list.
	steps := [][]*submission{lockdowns, rest[:own], rest[own:]}
	t.busy = true
	t.s.background(self, func(context.Context) error {
		for len(steps) > 0 {
			t.s.commitInOrder(steps[0])
			answer(steps[0])
			steps = steps[1:]
		}
		return nil
	}, func(err error) any {
		if err != nil {
			t.s.log.Error("batch of changes crashed", "err", err)
		}
		answer(slices.Concat(steps...))
		return committed{}
	})
}

func answer(subs []*submission) {
	for _, sub := range subs {
		close(sub.done)
	}
}

// commitInOrder makes some changes of one tenant, one after the other.
func (s *System) commitInOrder(subs []*submission) {
	var requests []*control.Request
	mergeable := len(subs) > 0
	for _, sub := range subs {
		requests = append(requests, sub.Request)
		mergeable = mergeable && sub.Mergeable()
	}
	if mergeable {
		s.merged.Do(requests...)
		// What met another tenant's lock is tried again alone.
		requests = slices.DeleteFunc(requests, func(r *control.Request) bool { return !r.Contended() })
	}
	if len(requests) > 0 {
		s.commit(s.ctx, requests)
	}
}

// shift takes up to n items off the front of a queue.
func shift[T any](queue *[]T, n int) []T {
	n = min(n, len(*queue))
	front := slices.Clone((*queue)[:n])
	*queue = slices.Delete(*queue, 0, n)
	return front
}

// commit runs changes, and tells the herald how they moved zones.
func (s *System) commit(ctx context.Context, requests []*control.Request) {
	s.meters.changeBatch.Observe(float64(len(requests)))
	news := &zonesMoved{moves: s.env.Commit(ctx, requests)}
	if len(news.moves) == 0 {
		return
	}
	for _, r := range requests {
		news.urgent = news.urgent || r.Urgent
		if span := trace.SpanFromContext(r.Ctx); span.IsRecording() {
			if news.traces == nil {
				news.traces = map[access.ID][]trace.Span{}
			}
			news.traces[r.Place().Zone] = append(news.traces[r.Place().Zone], span)
		}
	}
	s.root.Send(s.herald, news)
	s.tellOthers(news.notice)
}
