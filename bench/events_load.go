package bench

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"wardn/bench/measure"
	"wardn/bench/rig"
	"wardn/transport/wire"
)

// drainInterval is the precision of a round's end.
const drainInterval = 2 * time.Millisecond

func (t *traffic) drain(ctx context.Context) error {
	return rig.Drain(ctx, drainInterval, t.outstanding)
}

// saturate keeps every cabinet's window full for a while. With no more events
// waiting than messages allowed, a cabinet sends them one by one.
func (t *traffic) saturate(ctx context.Context, duration time.Duration) error {
	end := time.After(duration)
	t.saturated.Store(true)
	for _, s := range t.streams {
		for range wire.WindowBatches {
			s.record(time.Now(), false)
		}
	}
	select {
	case <-end:
	case <-ctx.Done():
	}
	t.saturated.Store(false)
	return t.drain(ctx)
}

// pileUp fills the outboxes, unevenly, with about so many events of an outage.
// The links stay up, so that a round measures events and not handshakes.
func (t *traffic) pileUp(events int, from time.Time) {
	for _, s := range t.streams {
		s.Link.Pause(true)
		d := dice(mix(t.seed, uint64(s.Index)))
		count := max(events*(25+d.roll(151))/100/len(t.streams), 1)
		gap := outage / time.Duration(count)
		for i := range count {
			s.record(from.Add(time.Duration(i)*gap+time.Duration(d.roll(int(gap)))), false)
		}
	}
}

func (t *traffic) release(ctx context.Context) error {
	for _, s := range t.streams {
		s.Link.Pause(false)
	}
	return t.drain(ctx)
}

// atRate reports the latencies at a fixed rate, and returns the rate that was committed.
func (t *traffic) atRate(ctx context.Context, r *run, pace measure.Pace) (rate float64, err error) {
	r.Say("Sending %v events a second", pace.Rate)
	watcher, err := t.watch(ctx, r)
	if err != nil {
		return 0, err
	}
	var latency, lateness measure.Latency
	t.latency.Store(&latency)
	d, began := dice(t.seed), time.Now().Add(pace.Ramp)
	err = pace.Run(ctx, func(call measure.Call) error {
		if call.Measured {
			watcher.from.CompareAndSwap(0, call.Due.UnixMicro())
			lateness.Since(call.Due)
		}
		t.streams[d.roll(len(t.streams))].record(call.Due, call.Measured)
		return nil
	})
	if err == nil {
		err = t.drain(ctx)
	}
	rate = float64(latency.Count()) / max(time.Since(began), pace.Duration).Seconds()
	if err == nil {
		err = watcher.await(latency.Count())
	}
	watcher.stop()
	table := r.report.Latencies()
	table.Latency(fmt.Sprintf("Event to acknowledgement, at %.0f a second", rate), &latency)
	table.Latency("Event to socket", &watcher.latency)
	// If this is large too, the machine stood still and not wardn.
	table.Latency("Of which the generator was late", &lateness)
	r.report.Headline(&latency)
	r.report.Figures["socketP50Ms"], r.report.Figures["socketP99Ms"] = watcher.latency.Ms(50), watcher.latency.Ms(99)
	return rate, err
}

// eventWatcher times the events of some traffic as they reach an administrator's socket.
type eventWatcher struct {
	// from is the time of the first event that is measured, or 0 before it.
	from    atomic.Int64
	latency measure.Latency
	// ended is cancelled, with the reason, when the socket ends.
	ended context.Context
	stop  func()
}

func (t *traffic) watch(ctx context.Context, r *run) (*eventWatcher, error) {
	socket, err := rig.DialSocket(ctx, r.URL+"/ws/activity", r.Admin.Header(), "")
	if err != nil {
		return nil, err
	}
	// A deployment has other activity too.
	ours := map[[8]byte]bool{}
	for _, s := range t.streams {
		boot := s.Link.Boot()
		ours[[8]byte(boot[:8])] = true
	}
	var listener sync.WaitGroup
	ended, end := context.WithCancelCause(ctx)
	w := &eventWatcher{ended: ended, stop: func() { _ = socket.Close(); listener.Wait() }}
	ready := make(chan struct{})
	greeted := sync.OnceFunc(func() { close(ready) })
	listener.Go(func() {
		end(socket.Listen(func(texts [][]byte) {
			greeted()
			now, from := time.Now(), w.from.Load()
			for _, text := range texts {
				id, _ := uuid.Parse(gjson.GetBytes(text, "data.id").Str)
				at, err := time.Parse(time.RFC3339Nano, gjson.GetBytes(text, "data.occurredAt").Str)
				if err == nil && ours[[8]byte(id[:8])] && from != 0 && at.UnixMicro() >= from {
					w.latency.Add(now.Sub(at))
				}
			}
		}))
	})
	select {
	case <-ready:
		return w, nil
	case <-ended.Done():
		w.stop()
		return nil, fmt.Errorf("watch the activity: %w", context.Cause(ended))
	}
}

// await waits until the socket has had exactly so many events.
func (w *eventWatcher) await(events int64) error {
	err := rig.Drain(w.ended, drainInterval, func() int64 { return events - w.latency.Count() })
	if got := w.latency.Count(); got != events {
		return errors.Join(fmt.Errorf("the socket had %d of %d events", got, events), err, context.Cause(w.ended))
	}
	return nil
}
