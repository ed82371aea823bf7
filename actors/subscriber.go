package actors

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"

	"wardn/access"
)

// Why the actors end a subscription.
var (
	ErrTooSlow     = errors.New("the reader has fallen too far behind")
	ErrInterrupted = errors.New("the stream was interrupted")
)

// Subscription is what one socket wants.
type Subscription struct {
	Bounds access.Bounds
	// Console is the cabinet whose debug console is wanted in place of activity.
	Console access.ID
	// Write sends whole frames, and may block. It may change the outer slice only.
	Write func(frames [][]byte) error
}

// Subscriber is the actor of one socket.
type Subscriber struct {
	Subscription
	s      *System
	pid    *actor.PID
	unread quota
	// ended is set before done is closed, and nothing is written after it.
	ended atomic.Pointer[error]
	done  chan struct{}
}

// Subscribe starts a subscriber, whose first message is "ready". The caller must end it.
func (s *System) Subscribe(subscription Subscription) *Subscriber {
	sub := &Subscriber{Subscription: subscription, s: s, done: make(chan struct{})}
	sub.pid = s.spawn("subscriber", func() actor.Actor { return &socketWriter{sub: sub} })
	s.admitted.subscribers.Add(1)
	s.root.Send(s.hub, subscribe{sub})
	return sub
}

// End stops the subscriber for a reason, unless it has stopped. It does not block.
func (sub *Subscriber) End(reason error) {
	if sub.ended.CompareAndSwap(nil, &reason) {
		close(sub.done)
		sub.s.admitted.subscribers.Add(-1)
		sub.s.root.Send(sub.s.hub, unsubscribe{sub})
		sub.s.root.Stop(sub.pid)
	}
}

// Done is closed when the subscriber has ended.
func (sub *Subscriber) Done() <-chan struct{} { return sub.done }

// Reason says why the subscriber ended. It is nil before then.
func (sub *Subscriber) Reason() error {
	if reason := sub.ended.Load(); reason != nil {
		return *reason
	}
	return nil
}

// frames is whole frames, which subscribers share and never change.
type frames []byte

// LogValue keeps badge numbers out of the log of dead letters.
func (f frames) LogValue() slog.Value { return slog.IntValue(len(f)) }

// offer queues frames, or ends a subscriber that has too much unread.
func (sub *Subscriber) offer(encoded []byte) {
	switch {
	case len(encoded) == 0 || sub.Reason() != nil:
	case sub.unread.take(len(encoded), maxSubscriberBytes):
		sub.s.root.Send(sub.pid, frames(encoded))
	default:
		sub.s.meters.refused.WithLabelValues("subscriber").Inc()
		sub.End(ErrTooSlow)
	}
}

// socketWriter writes what has gathered while its last write was under way.
type socketWriter struct {
	sub     *Subscriber
	queue   [][]byte
	size    int
	writing bool
}

type written struct{}

func (w *socketWriter) Receive(ctx actor.Context) {
	sub := w.sub
	switch msg := ctx.Message().(type) {
	case frames:
		w.queue, w.size = append(w.queue, msg), w.size+len(msg)
	case written:
		w.writing = false
	case *actor.Restarting:
		// Its queue is lost. The reader reconnects, and fills the gap from the feed.
		sub.End(ErrInterrupted)
	}
	if w.writing || len(w.queue) == 0 || sub.Reason() != nil {
		return
	}
	queue, size := w.queue, w.size
	w.queue, w.size, w.writing = nil, 0, true
	sub.s.background(ctx.Self(), func(context.Context) error { return sub.Write(queue) }, func(err error) any {
		if sub.unread.give(size); err != nil {
			sub.End(err)
		}
		return written{}
	})
}
