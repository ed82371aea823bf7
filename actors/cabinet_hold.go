package actors

import (
	"context"
	"time"

	"wardn/access"
	"wardn/actors/control/estate"
	"wardn/persistence"
	"wardn/transport/wire"
)

// hold stands in for transfers while a cabinet has followed a history that a
// restore has lost. The cabinet is sent only what closes doors. PostgreSQL alone
// says whether it is held, at each read, so a hold that begins on a mere doubt
// ends with the first.
type hold struct {
	// certain is set once the database has said so.
	certain bool
	// heard is the last revision that the herald has brought.
	heard access.Revision
	// stale is set when there may be more to read, and reading while that is done.
	stale, reading bool
	// The cabinet has confirmed the closures up to next. Those up to following
	// are under way, in the message with the id awaited, until retryAt.
	next, following persistence.LogPosition
	awaited         uint64
	retryAt         time.Time
	patience        time.Duration
}

type closuresRead struct {
	hold     *hold
	holds    access.Revision
	closures estate.Closures
	err      error
}

// doubt stops all transfers until the database has judged the cabinet's revision.
func (s *syncState) doubt() {
	if s.hold == nil {
		*s = syncState{head: s.head, confirmed: s.confirmed, forced: s.forced, hold: &hold{}}
	}
	s.hold.stale = true
}

func (h *hold) confirm(id uint64) {
	if h.awaited != 0 && id == h.awaited {
		h.next, h.awaited, h.retryAt, h.patience = h.following, 0, time.Time{}, 0
	}
}

func (h *hold) retryAfter(at time.Time) {
	h.patience = min(max(2*h.patience, firstPatience), lastPatience)
	h.retryAt = at.Add(h.patience)
}

// keepHold reads the next closures, once those before are confirmed or lost.
func (c *cabinet) keepHold(now time.Time) {
	h := c.sync.hold
	if !h.retryAt.IsZero() && c.due(h.retryAt, now) {
		h.stale, h.awaited, h.retryAt = true, 0, time.Time{}
	}
	if !h.stale || h.reading || !h.retryAt.IsZero() {
		return
	}
	h.stale, h.reading = false, true
	s, zone, holds, next := c.s, c.who.Zone, c.sync.confirmed, h.next
	var closures estate.Closures
	s.background(c.self, func(ctx context.Context) (err error) {
		s.logReaders <- struct{}{}
		defer func() { <-s.logReaders }()
		closures, err = estate.ReadClosures(ctx, s.env.DB, zone, holds, next)
		return err
	}, func(err error) any { return closuresRead{h, holds, closures, err} })
}

func (c *cabinet) closuresRead(msg closuresRead, now time.Time) {
	s, h, page := &c.sync, msg.hold, msg.closures
	if h != s.hold {
		return
	}
	if h.reading = false; msg.err != nil {
		c.s.log.Warn("zone log not read", "zone", c.who.Zone, "err", msg.err)
		h.retryAfter(now)
		return
	}
	if h.certain != page.Held {
		h.certain = page.Held
		c.deliver(reportNow) // The alert follows from a report.
	}
	switch {
	case !page.Held:
		*s = syncState{head: page.Head, confirmed: s.confirmed, sent: s.confirmed, forced: s.forced}
		s.learn(h.heard)
	case page.Head.Number < h.next.Revision:
		h.next, h.stale = persistence.LogPosition{}, true // The database has been put back again.
	case msg.holds.Epoch != 0: // A cabinet with no state opens nothing.
		h.following, h.awaited, h.stale = page.Next, uint64(time.Now().UnixNano()), h.stale || page.More
		closures := &wire.Closures{Id: h.awaited, Held: wireRevision(msg.holds)}
		for _, record := range page.Records {
			closures.Records = append(closures.Records, wireRecord(record))
		}
		payload := wire.Encode(&wire.Down{Body: &wire.Down_Closures{Closures: closures}})
		c.deliver(payload)
		h.retryAfter(now.Add(timeToCarry(payload)))
	}
}
