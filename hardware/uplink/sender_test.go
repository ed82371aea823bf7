package uplink

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/google/uuid"
	"pgregory.net/rapid"

	"wardn/transport/wire"
)

func take[T any](t *rapid.T, queue *[]T) T {
	if len(*queue) == 0 {
		t.Skip("nothing is in transit")
	}
	i := rapid.IntRange(0, len(*queue)-1).Draw(t, "which")
	item := (*queue)[i]
	if !rapid.Bool().Draw(t, "repeated") {
		*queue = slices.Delete(*queue, i, i+1)
	}
	return item
}

func TestEveryEventArrivesOverABadLink(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			outbox         MemoryOutbox
			now            time.Time
			batches        []*wire.EventBatch
			acks           []*wire.EventAck
			boot           = uuid.New()
			s              = newSender(&outbox, boot)
			written, marks = map[uuid.UUID]uint64{}, map[uuid.UUID]uint64{}
		)
		commit := func(b *wire.EventBatch) *wire.EventAck {
			stream := wire.ID(b.Stream)
			gap := b.First > marks[stream]+1
			for i, event := range b.Events {
				if number := b.First + uint64(i); string(event) != strconv.FormatUint(number, 10) {
					t.Fatalf("event %s was sent as %d", event, number)
				} else if number == marks[stream]+1 {
					marks[stream]++
				}
			}
			return &wire.EventAck{Stream: b.Stream, Mark: marks[stream], Gap: gap}
		}
		flush := func(t *rapid.T) {
			for {
				batch, err := s.next(now)
				if err != nil {
					t.Fatal(err)
				}
				if batch == nil {
					break
				}
				if batch.Oldest == 0 || len(batch.Events) > wire.MaxBatchEvents {
					t.Fatalf("batch of %d with oldest %d", len(batch.Events), batch.Oldest)
				}
				batches = append(batches, batch)
			}
			events := 0
			for _, f := range s.flights {
				events += f.events
			}
			if events > wire.WindowEvents || len(s.flights) > wire.WindowBatches {
				t.Fatalf("%d events in %d batches are in flight", events, len(s.flights))
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"": flush,
			"record": func(t *rapid.T) {
				for range rapid.SampledFrom([]int{1, 1, 9, 20, 700}).Draw(t, "events") {
					written[boot]++
					_, _ = outbox.Append(boot, strconv.AppendUint(nil, written[boot], 10))
				}
			},
			"deliver":     func(t *rapid.T) { acks = append(acks, commit(take(t, &batches))) },
			"acknowledge": func(t *rapid.T) { s.acknowledge(take(t, &acks), now) },
			"lose batch":  func(t *rapid.T) { take(t, &batches) },
			"lose ack":    func(t *rapid.T) { take(t, &acks) },
			"wait":        func(*rapid.T) { now = now.Add(minPatience) },
			"reconnect":   func(*rapid.T) { s = newSender(&outbox, boot) },
			"restart":     func(*rapid.T) { boot = uuid.New(); s = newSender(&outbox, boot) },
		})

		// The link heals, and one timeout must be enough.
		now, batches = now.Add(maxPatience), nil
		for flush(t); len(batches) > 0; flush(t) {
			s.acknowledge(commit(batches[0]), now)
			batches = batches[1:]
		}
		for stream, count := range written {
			if marks[stream] != count {
				t.Fatalf("the server has %d of %d events", marks[stream], count)
			}
		}
		if depth, _ := outbox.Backlog(); depth != 0 || len(s.flights) != 0 {
			t.Fatalf("%d events wait and %d batches fly", depth, len(s.flights))
		}
	})
}

func TestOneLossIsOneResend(t *testing.T) {
	outbox, boot, now := &MemoryOutbox{}, uuid.New(), time.Now()
	s := newSender(outbox, boot)
	sent := func() (sizes []int) {
		for batch, _ := s.next(now); batch != nil; batch, _ = s.next(now) {
			sizes = append(sizes, len(batch.Events))
		}
		return sizes
	}
	sent()
	for range 3 {
		_, _ = outbox.Append(boot, []byte("event"))
	}
	for step, want := range [][]int{{1, 1, 1}, {3}, nil} {
		if got := sent(); !slices.Equal(got, want) {
			t.Fatalf("after %d gaps: batches of %v, want %v", step, got, want)
		}
		s.acknowledge(&wire.EventAck{Stream: boot[:], Gap: true}, now)
	}
}

func TestASlowServerIsAskedAndNotSentEverythingAgain(t *testing.T) {
	outbox, boot, now := &MemoryOutbox{}, uuid.New(), time.Now()
	for range 3 {
		_, _ = outbox.Append(boot, []byte("event"))
	}
	s := newSender(outbox, boot)
	expect := func(first uint64, events int) {
		t.Helper()
		if batch, _ := s.next(now); batch.GetFirst() != first || len(batch.GetEvents()) != events {
			t.Fatalf("sent %d events from %d, want %d from %d", len(batch.GetEvents()), batch.GetFirst(), events, first)
		}
		if batch, _ := s.next(now); batch != nil {
			t.Fatalf("also sent %v", batch)
		}
	}
	expect(1, 3)
	for range 2 {
		now = now.Add(maxPatience)
		expect(4, 0)
	}
	s.acknowledge(&wire.EventAck{Stream: boot[:], Mark: 1, Gap: true}, now)
	expect(2, 2)
}

func TestLargeEventsFitAMessage(t *testing.T) {
	outbox, boot := &MemoryOutbox{}, uuid.New()
	for range wire.MaxBatchEvents {
		_, _ = outbox.Append(boot, make([]byte, 1100))
	}
	batch, err := newSender(outbox, boot).next(time.Now())
	if size := len(wire.Encode(&wire.Up{Body: &wire.Up_Events{Events: batch}})); err != nil || size > wire.MaxUpBytes || size < wire.MaxUpBytes-2000 {
		t.Errorf("a message of %d bytes, %v", size, err)
	}
}
