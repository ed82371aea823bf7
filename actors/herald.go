package actors

import (
	"context"
	"runtime"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"wardn/access"
	"wardn/actors/mail"
	"wardn/persistence"
	"wardn/transport/wire"
)

const (
	// pushesPerCore is how many cabinets a second are sent a change. Each push and
	// its confirmation cost about as much as storing a right, so past this rate
	// a zone's changes wait and travel together. Revocations never wait.
	pushesPerCore = 1500
	// pushBurst is how much of that budget can be saved up.
	pushBurst = 250 * time.Millisecond
	// While a crowd of changes waits for its commit, a zone's news is held for up
	// to crowdHold, so that more of it travels together. A crowd has gone after
	// crowdLull without one.
	crowd     = 16
	crowdHold = 250 * time.Millisecond
	crowdLull = 20 * time.Millisecond
	// maxPushBytes bounds a change that is pushed. Cabinets' actors read a larger one from the log.
	maxPushBytes = 256 << 10
)

// herald tells the actors of connected cabinets when their zone has moved on.
// It encodes a change once, however many receive it.
type herald struct {
	s         *System
	followers map[access.ID]map[*actor.PID]bool
	pending   map[access.ID]*news
	queue     []access.ID
	// paidUntil is when the pushes made so far have been paid for.
	paidUntil    time.Time
	crowdedUntil time.Time
	alarm        alarm
}

type (
	zonesMoved struct {
		moves  []*persistence.ZoneMove
		urgent bool
		// bare says that the moves come without their records.
		bare bool
		// traces has the requests that are being traced, by zone.
		traces map[access.ID][]trace.Span
	}
	// follow starts or stops the news of a zone for one cabinet's actor.
	follow struct {
		zone access.ID
		pid  *actor.PID
		stop bool
	}
	// nodesLeft has the addresses of nodes that are gone. The herald hands it on.
	nodesLeft []string
)

// news is consecutive moves of one zone.
type news struct {
	since   time.Time
	from    uint64
	to      access.Revision
	stamps  []uint64
	records []*wire.Record
	size    int
	traces  []trace.Span
}

func newHerald(s *System) *herald {
	return &herald{s: s, followers: map[access.ID]map[*actor.PID]bool{}, pending: map[access.ID]*news{}}
}

func (h *herald) Receive(ctx actor.Context) {
	switch msg := ctx.Message().(type) {
	case follow:
		h.follow(msg)
	case *zonesMoved:
		if h.s.admitted.changes.Load() >= crowd {
			h.crowdedUntil = time.Now().Add(crowdLull)
		}
		for _, move := range msg.moves {
			h.gather(move, msg.bare, msg.traces[move.Zone])
			if msg.urgent {
				h.announce(move.Zone)
			}
		}
	case nodesLeft:
		for _, zone := range h.followers {
			for pid := range zone {
				h.s.root.Send(pid, msg)
			}
		}
	case wake:
		h.alarm.rang()
	case *actor.Stopping:
		h.alarm.stop()
		return
	}
	for len(h.queue) > 0 && !h.nextTurn().After(time.Now()) {
		zone := h.queue[0]
		h.queue = h.queue[1:]
		h.announce(zone)
	}
	if len(h.queue) > 0 {
		h.alarm.set(h.s, ctx.Self(), h.nextTurn())
	}
}

// nextTurn returns when the first zone of the queue may be announced.
func (h *herald) nextTurn() time.Time {
	first := h.pending[h.queue[0]]
	if first == nil || h.s.env.Awaiting.Load() > 0 {
		return h.paidUntil
	}
	held := slices.MinFunc([]time.Time{h.crowdedUntil, first.since.Add(crowdHold)}, time.Time.Compare)
	return slices.MaxFunc([]time.Time{h.paidUntil, held}, time.Time.Compare)
}

func (h *herald) follow(f follow) {
	if f.stop {
		if delete(h.followers[f.zone], f.pid); len(h.followers[f.zone]) == 0 {
			delete(h.followers, f.zone)
		}
		return
	}
	if h.followers[f.zone] == nil {
		h.followers[f.zone] = map[*actor.PID]bool{}
	}
	h.followers[f.zone][f.pid] = true
}

func (h *herald) gather(move *persistence.ZoneMove, bare bool, traces []trace.Span) {
	if len(h.followers[move.Zone]) == 0 {
		return
	}
	n := h.pending[move.Zone]
	if n != nil && (n.to.Epoch != move.To.Epoch || n.to.Number+1 != move.To.Number) {
		h.announce(move.Zone)
		n = nil
	}
	if n == nil {
		n = &news{since: time.Now(), from: move.To.Number - 1, stamps: []uint64{move.Parent}}
		h.pending[move.Zone], h.queue = n, append(h.queue, move.Zone)
	}
	n.to, n.stamps, n.traces = move.To, append(n.stamps, move.To.Stamp), append(n.traces, traces...)
	if bare {
		n.size = maxPushBytes + 1
	}
	for _, r := range move.Records {
		if n.size += len(r.Key) + len(r.Value); n.size <= maxPushBytes {
			n.records = append(n.records, wireRecord(r))
		}
	}
}

func (h *herald) announce(zone access.ID) {
	n := h.pending[zone]
	if n == nil {
		return
	}
	delete(h.pending, zone)
	changed := &mail.ZoneChanged{Epoch: n.to.Epoch, From: n.from, To: n.to.Number, Digest: n.to.Digest, Stamps: n.stamps}
	if n.size <= maxPushBytes {
		changed.Payload = encodeSync(&wire.Sync{
			Last: true, From: &wire.Revision{Epoch: n.to.Epoch, Number: n.from, Stamp: n.stamps[0]}, To: wireRevision(n.to), Digest: n.to.Digest, Records: n.records,
		})
	}
	followers := h.followers[zone]
	for pid := range followers {
		h.s.root.Send(pid, changed)
	}
	for _, parent := range n.traces {
		publishSpan(parent, attribute.String("wardn.zone", zone.String()), attribute.Int("wardn.cabinets", len(followers))).End()
	}

	if earliest := time.Now().Add(-pushBurst); h.paidUntil.Before(earliest) {
		h.paidUntil = earliest
	}
	cost := time.Duration(len(followers)) * time.Second / time.Duration(pushesPerCore*runtime.GOMAXPROCS(0))
	// Urgent pushes can run up a debt, which must not hold back the others for long.
	h.paidUntil = h.paidUntil.Add(min(cost, max(0, time.Second-time.Until(h.paidUntil))))
}

// publishSpan starts the span of a broker call in a request's trace.
func publishSpan(parent trace.Span, attributes ...attribute.KeyValue) trace.Span {
	_, span := parent.TracerProvider().Tracer("wardn/actors").Start(trace.ContextWithSpan(context.Background(), parent), "mqtt publish",
		trace.WithSpanKind(trace.SpanKindProducer), trace.WithAttributes(append(attributes, attribute.String("messaging.system", "mqtt"))...))
	return span
}

func wireRecord(r access.Record) *wire.Record {
	return &wire.Record{Kind: r.Kind, Key: r.Key, Value: r.Value}
}

func wireRevision(r access.Revision) *wire.Revision {
	return &wire.Revision{Epoch: r.Epoch, Number: r.Number, Stamp: r.Stamp}
}

func readRevision(r *wire.Revision, digest uint64) access.Revision {
	return access.Revision{Epoch: r.GetEpoch(), Number: r.GetNumber(), Digest: digest, Stamp: r.GetStamp()}
}

func encodeSync(sync *wire.Sync) []byte {
	return wire.Encode(&wire.Down{Body: &wire.Down_Sync{Sync: sync}})
}
