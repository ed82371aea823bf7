package uplink

import (
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"wardn/transport/wire"
)

const (
	// minPatience and maxPatience bound the wait for an acknowledgement. Between
	// them it follows the server's pace.
	minPatience = 2 * time.Second
	maxPatience = 30 * time.Second
	// batchBytes leaves room for the batch's other fields, and eventFraming is
	// the most that one event's tag and length take.
	batchBytes   = wire.MaxUpBytes - 128
	eventFraming = 4
)

// sender empties the outbox over one connection, going back to the server's
// mark whenever something is lost. It does no I/O but through the outbox.
type sender struct {
	outbox  Outbox
	cursors []cursor
	// settled counts the leading cursors that have nothing to send.
	settled int
	flights []flight
	// doubted holds the cursors whose mark the server is to be asked for.
	doubted []int
	// behind is set while a backlog is being sent.
	behind   bool
	patience time.Duration
	// waitingSince is when the server last made progress or was given work, and
	// resendAt when patience ends. Both count only while there are flights.
	waitingSince, resendAt time.Time
}

// cursor is the place in one stream from which to send.
type cursor struct {
	stream uuid.UUID
	next   uint64
	// unconfirmed is set until something is sent that the server must answer.
	unconfirmed bool
	// rewoundTo is one more than the mark of the gap being repaired. Every batch
	// after a lost one reports the same gap, and only the first may count.
	rewoundTo uint64
}

// flight is a batch that has been sent and not acknowledged.
type flight struct {
	cursor int
	last   uint64
	events int
}

func newSender(outbox Outbox, current uuid.UUID) *sender {
	s := &sender{outbox: outbox, behind: true, patience: minPatience}
	earlier := slices.DeleteFunc(outbox.Streams(), func(id uuid.UUID) bool { return id == current })
	for _, id := range append(earlier, current) {
		s.cursors = append(s.cursors, cursor{stream: id})
		s.rewind(len(s.cursors) - 1)
	}
	return s
}

// rewind goes back to a stream's mark.
func (s *sender) rewind(i int) {
	c := &s.cursors[i]
	stream := s.outbox.Stream(c.stream)
	c.next, c.unconfirmed = stream.Acked+1, stream.Last > 0
	s.flights = slices.DeleteFunc(s.flights, func(f flight) bool { return f.cursor == i })
	s.settled, s.behind = min(s.settled, i), true
}

// next returns a batch to send, or nil when there is none or no room for one.
func (s *sender) next(now time.Time) (*wire.EventBatch, error) {
	if len(s.flights) > 0 && !now.Before(s.resendAt) {
		s.patience = min(2*s.patience, maxPatience)
		s.wait(now)
		for _, f := range s.flights {
			if !slices.Contains(s.doubted, f.cursor) {
				s.doubted = append(s.doubted, f.cursor)
			}
		}
	}
	if len(s.doubted) > 0 {
		// A busy server must not be sent everything twice. It answers an empty
		// batch in its turn, with a gap if something before it was lost.
		c := &s.cursors[s.doubted[0]]
		s.doubted, c.rewoundTo = s.doubted[1:], 0
		return &wire.EventBatch{Stream: c.stream[:], First: c.next, Oldest: s.outbox.Stream(c.stream).Oldest}, nil
	}
	for {
		c := &s.cursors[s.settled]
		stream := s.outbox.Stream(c.stream)
		c.next = max(c.next, stream.Acked+1)
		if c.next <= stream.Last || c.unconfirmed && stream.Last > 0 {
			return s.batch(c, stream, now)
		}
		if s.settled == len(s.cursors)-1 {
			s.behind = false
			return nil, nil
		}
		s.settled++
	}
}

func (s *sender) batch(c *cursor, stream Stream, now time.Time) (*wire.EventBatch, error) {
	count := int(min(stream.Last+1-c.next, wire.MaxBatchEvents))
	freeBatches, freeEvents := wire.WindowBatches-len(s.flights), wire.WindowEvents
	for _, f := range s.flights {
		freeEvents -= f.events
	}
	if s.behind = s.behind || count > freeBatches; !s.behind {
		count = min(count, 1)
	}
	if freeBatches == 0 || count > freeEvents {
		return nil, nil
	}
	events, err := s.outbox.Read(c.stream, c.next, count)
	if err != nil {
		return nil, fmt.Errorf("read the outbox: %w", err)
	}
	if count > 0 && len(events) == 0 {
		return nil, fmt.Errorf("the outbox lacks event %d of stream %s", c.next, c.stream)
	}
	batch := &wire.EventBatch{Stream: c.stream[:], First: c.next, Events: fitting(events), Oldest: stream.Oldest}
	c.next, c.unconfirmed = c.next+uint64(len(batch.Events)), false
	if len(s.flights) == 0 {
		s.wait(now)
	}
	s.flights = append(s.flights, flight{s.settled, c.next - 1, len(batch.Events)})
	return batch, nil
}

// fitting returns the leading events that fit in one message.
func fitting(events [][]byte) [][]byte {
	size := 0
	for i, event := range events {
		if size += len(event) + eventFraming; size > batchBytes && i > 0 {
			return events[:i]
		}
	}
	return events
}

func (s *sender) wait(now time.Time) { s.waitingSince, s.resendAt = now, now.Add(s.patience) }

// acknowledge takes the server's answer, and returns the stream's mark if the
// answer moved it forward.
func (s *sender) acknowledge(ack *wire.EventAck, now time.Time) (mark uint64, advanced bool) {
	id := wire.ID(ack.GetStream())
	i := slices.IndexFunc(s.cursors, func(c cursor) bool { return c.stream == id })
	if i < 0 {
		return 0, false
	}
	c, stream := &s.cursors[i], s.outbox.Stream(id)
	mark = min(ack.GetMark(), stream.Last)
	advanced = mark > stream.Acked
	if ack.GetGap() {
		if c.rewoundTo != mark+1 {
			c.rewoundTo = mark + 1
			s.outbox.Acknowledge(id, mark)
			s.rewind(i)
			return mark, advanced
		}
		return 0, false
	}
	if advanced {
		s.outbox.Acknowledge(id, mark)
		c.rewoundTo = 0
	}
	before := len(s.flights)
	s.flights = slices.DeleteFunc(s.flights, func(f flight) bool { return f.cursor == i && f.last <= mark })
	if len(s.flights) < before {
		s.patience = min(max(3*now.Sub(s.waitingSince), s.patience/2, minPatience), maxPatience)
		s.wait(now)
	}
	return mark, advanced
}
