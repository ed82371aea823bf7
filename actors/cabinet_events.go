package actors

import (
	"time"

	"wardn/access"
	"wardn/transport/wire"
)

// maxEventNumber keeps a stream's mark within what PostgreSQL stores.
const maxEventNumber = 1 << 62

// eventWindow is the batches that the write-behind actor has and has not answered.
type eventWindow struct {
	open   []span
	events int
}

// span names the events of a batch.
type span struct {
	stream access.ID
	first  uint64
	count  int
}

func (c *cabinet) events(batch *wire.EventBatch, size int, now time.Time) {
	events := span{wire.ID(batch.GetStream()), batch.GetFirst(), len(batch.GetEvents())}
	if events.stream == access.None || events.first == 0 || events.first > maxEventNumber || events.count > wire.MaxBatchEvents {
		c.badFrame("a batch of events has no stream, an impossible number or too many events", now)
		return
	}
	w := &c.window
	for _, open := range w.open {
		if open == events {
			return // It is sent again only because the database is slow.
		}
	}
	if len(w.open) >= 2*wire.WindowBatches || w.events+events.count > 2*wire.WindowEvents || !c.s.admitted.eventBytes.take(size, maxEventBytes) {
		c.s.meters.refused.WithLabelValues("events").Inc()
		return
	}
	w.open, w.events = append(w.open, events), w.events+events.count
	c.s.root.Send(c.s.writer, &eventBatch{from: c.self, who: c.who, span: events, oldest: batch.Oldest, events: batch.Events, size: size, heardAt: now})
}

// eventsStored closes the oldest batches, which the writer answers in order.
func (c *cabinet) eventsStored(msg *eventsStored) {
	for _, closed := range shift(&c.window.open, msg.batches) {
		c.window.events -= closed.count
	}
	for _, ack := range msg.acks {
		c.send(&wire.Down{Body: &wire.Down_EventAck{EventAck: ack}})
	}
}
