package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"wardn/bench/measure"
	"wardn/bench/rig"
)

// dialect tells a server's messages apart by how they begin. Others are ignored.
type dialect struct{ ready, event string }

// audience is sockets that should all receive the same events in the same order.
type audience struct {
	dialect
	listeners  []*listener
	trial      atomic.Pointer[transcript]
	subscribed atomic.Int64
	// failure is why the first socket to end did so.
	failure atomic.Pointer[error]
	running sync.WaitGroup
}

// transcript is the events of one trial. The first socket to receive an event
// writes it down, and every other compares its own with that, byte for byte.
type transcript struct {
	lines []atomic.Pointer[line]
	// dueAt says when the event in some place was due, and whether it is measured.
	dueAt   func(place int, message []byte) (time.Time, bool)
	began   time.Time
	latency measure.Latency

	delivered, surplus, differing atomic.Int64
}

type line struct {
	message []byte
	// due counts from the transcript's beginning.
	due      time.Duration
	measured bool
}

// listener is one socket's place in a transcript. It belongs to that socket's goroutine.
type listener struct {
	socket *rig.Socket
	trial  *transcript
	place  int
	waits  []time.Duration
}

// gather opens some sockets, and waits until each is subscribed. The caller must
// close the audience, also after an error.
func gather(ctx context.Context, sockets int, d dialect, dial func(context.Context) (*rig.Socket, error)) (*audience, error) {
	a := &audience{dialect: d}
	a.trial.Store(&transcript{})
	for range sockets {
		a.listeners = append(a.listeners, &listener{})
	}
	err := rig.Parallel(ctx, a.listeners, func(ctx context.Context, l *listener) (err error) {
		if l.socket, err = dial(ctx); err == nil {
			a.running.Go(func() {
				err := fmt.Errorf("a socket ended: %w", l.socket.Listen(func(texts [][]byte) { a.hear(l, texts) }))
				a.failure.CompareAndSwap(nil, &err)
			})
		}
		return err
	})
	if err != nil {
		return a, err
	}
	return a, a.await(ctx, func() int64 { return int64(sockets) - a.subscribed.Load() })
}

func (a *audience) close() {
	for _, l := range a.listeners {
		if l.socket != nil {
			l.socket.Close()
		}
	}
	a.running.Wait()
}

// await waits until nothing is outstanding, or a socket has ended.
func (a *audience) await(ctx context.Context, outstanding func() int64) (ended error) {
	stalled := rig.Drain(ctx, drainInterval, func() int64 {
		if err := a.failure.Load(); err != nil {
			ended = *err
			return 0
		}
		return outstanding()
	})
	return errors.Join(stalled, ended)
}

// begin starts the transcript of at most so many events.
func (a *audience) begin(events int, dueAt func(int, []byte) (time.Time, bool)) *transcript {
	t := &transcript{lines: make([]atomic.Pointer[line], events), dueAt: dueAt, began: time.Now()}
	a.trial.Store(t)
	return t
}

// hear takes the frames of one read. A frame may hold several messages, one a line.
func (a *audience) hear(l *listener, frames [][]byte) {
	t := a.trial.Load()
	if l.trial != t {
		l.trial, l.place = t, 0
	}
	now, first := time.Since(t.began), l.place
	l.waits = l.waits[:0]
	for _, frame := range frames {
		for len(frame) > 0 {
			var expected *line
			if l.place < len(t.lines) {
				expected = t.lines[l.place].Load()
			}
			if expected != nil && beginsWithLine(frame, expected.message) {
				frame = frame[min(len(expected.message)+1, len(frame)):]
			} else {
				var message []byte
				message, frame, _ = bytes.Cut(frame, []byte("\n"))
				if expected = a.interpret(t, l.place, message); expected == nil {
					continue
				}
			}
			if l.place++; expected.measured {
				l.waits = append(l.waits, now-expected.due)
			}
		}
	}
	t.latency.Add(l.waits...)
	t.delivered.Add(int64(l.place - first))
}

func beginsWithLine(frame, line []byte) bool {
	return bytes.HasPrefix(frame, line) && (len(frame) == len(line) || frame[len(line)] == '\n')
}

// interpret takes a message that the transcript does not have in its place, and
// returns that place's line if it is an event.
func (a *audience) interpret(t *transcript, place int, message []byte) *line {
	switch {
	case bytes.HasPrefix(message, []byte(a.ready)):
		a.subscribed.Add(1)
		return nil
	case !bytes.HasPrefix(message, []byte(a.event)):
		return nil
	case place >= len(t.lines):
		t.surplus.Add(1)
		return nil
	}
	due, measured := t.dueAt(place, message)
	t.lines[place].CompareAndSwap(nil, &line{bytes.Clone(message), due.Sub(t.began), measured})
	written := t.lines[place].Load()
	if !bytes.Equal(written.message, message) {
		t.differing.Add(1)
	}
	return written
}

// tally compares what the sockets received with so many events for each.
func (t *transcript) tally(sockets, events int) measure.Tally {
	missing := sockets*events - int(t.delivered.Load())
	return measure.Tally{
		Checked: sockets * events, Lost: max(missing, 0), Repeated: int(t.surplus.Load()) + max(-missing, 0), Wrong: int(t.differing.Load()),
	}
}

// messages returns the events that some socket received.
func (t *transcript) messages() (messages [][]byte) {
	for i := range t.lines {
		if written := t.lines[i].Load(); written != nil {
			messages = append(messages, written.message)
		}
	}
	return messages
}
