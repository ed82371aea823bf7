package actors

import (
	"context"
	"errors"
	"sync"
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
	// Write sends as much of some whole frames as it can without blocking. Unless
	// that was all, it returns what sends the rest, which may block and is always
	// called. Both may change the outer slice only.
	Write func(frames [][]byte) (finish func() error)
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

	mu sync.Mutex
	// queue has runs of whole frames, which subscribers share and never change.
	// It is not the mailbox, so that a run costs no message while others wait.
	queue [][]byte
}

// Subscribe starts a subscriber, whose first message is "ready". The caller must end it.
func (s *System) Subscribe(subscription Subscription) *Subscriber {
	sub := &Subscriber{Subscription: subscription, s: s, done: make(chan struct{})}
	props := s.props("subscriber", func() actor.Actor { return &socketWriter{sub: sub} })
	sub.pid = s.root.SpawnPrefix(props.Configure(actor.WithDispatcher(socketLane)), "subscriber")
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

// offer queues frames, or ends a subscriber that has too much unread.
func (sub *Subscriber) offer(frames []byte) {
	switch {
	case len(frames) == 0 || sub.Reason() != nil:
	case sub.unread.take(len(frames), maxSubscriberBytes):
		sub.mu.Lock()
		sub.queue = append(sub.queue, frames)
		first := len(sub.queue) == 1
		sub.mu.Unlock()
		if first {
			sub.s.root.Send(sub.pid, wake{})
		}
	default:
		sub.s.meters.refused.WithLabelValues("subscriber").Inc()
		sub.End(ErrTooSlow)
	}
}

// socketWriter writes what has gathered since its last write.
type socketWriter struct {
	sub *Subscriber
	// spare is an empty queue, to swap for the subscriber's.
	spare [][]byte
	// finishing is set while the rest of a write waits for the reader.
	finishing bool
}

type written struct{}

func (w *socketWriter) Receive(ctx actor.Context) {
	sub := w.sub
	switch ctx.Message().(type) {
	case written:
		w.finishing = false
	case *actor.Restarting:
		// What it held is lost. The reader reconnects, and fills the gap from the feed.
		sub.End(ErrInterrupted)
	}
	if w.finishing || sub.Reason() != nil {
		return
	}
	sub.mu.Lock()
	queue := sub.queue
	sub.queue, w.spare = w.spare, nil
	sub.mu.Unlock()
	if len(queue) == 0 {
		return
	}
	size := 0
	for _, frames := range queue {
		size += len(frames)
	}
	finish := sub.Write(queue)
	if finish == nil {
		sub.unread.give(size)
		clear(queue)
		w.spare = queue[:0]
		return
	}
	w.finishing = true
	sub.s.background(ctx.Self(), func(context.Context) error { return finish() }, func(err error) any {
		if sub.unread.give(size); err != nil {
			sub.End(err)
		}
		return written{}
	})
}
