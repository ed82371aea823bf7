package actors

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"

	"wardn/access"
	"wardn/actors/mail"
	"wardn/persistence"
	"wardn/transport/wire"
)

const (
	// The wait for a confirmation doubles from the first to the second.
	firstPatience = 2 * time.Second
	lastPatience  = time.Minute
	// chunkTries is how often one chunk is sent before its transfer begins again.
	chunkTries = 4
	// maxChangeChunks bounds changes, which a cabinet applies in memory. A larger gap gets a snapshot.
	maxChangeChunks = 10
	// slowestLink, in bytes a second, is what the wait for a chunk allows for.
	slowestLink = 16 << 10
	// heraldGrace is how long the herald has to bring a change that the
	// database already shows, before the actor reads it from there.
	heraldGrace = 3 * time.Second
	// clockSlack is how far the clocks of two servers may differ. An earlier
	// revision that was made later by more than this tells of a restore.
	clockSlack = 2 * time.Second
)

// syncState is how far one connection has come in its zone's log.
type syncState struct {
	// head is the latest revision that the zone is known to have; confirmed is the
	// cabinet's, and sent is where it will be when all that is under way arrives.
	head, confirmed, sent access.Revision
	// rumour is a later head that the database has shown, to be acted on at rumourAt.
	rumour   access.Revision
	rumourAt time.Time

	transfer *transfer
	// hold is set, in place of a transfer, while the cabinet may know more than the database.
	hold *hold
	// retryAt is when what is under way counts as lost. It is zero while nothing is.
	retryAt  time.Time
	patience time.Duration
	// forced asks for a snapshot although the digests agree.
	forced      bool
	behindSince time.Time
	// furthest is the most chunks that were confirmed since the revision last rose.
	furthest uint32
}

// transfer is changes or a snapshot, read from the log one chunk at a time.
type transfer struct {
	id    uint64
	index uint32
	// from is nil for a snapshot.
	from   *access.Revision
	forced bool
	// since is the revision after which the log must still have every removal.
	since uint64
	next  persistence.LogPosition
	// head is what the zone was known to have when the transfer began.
	head access.Revision
	// chunk waits for its confirmation. It is nil while the next is being read.
	chunk []byte
	tries int
}

type (
	// standing is the database's answer to a report.
	standing struct {
		head          access.Revision
		revoked, held bool
	}
	logRead struct {
		transfer *transfer
		page     persistence.LogPage
		err      error
	}
)

func (s *syncState) confirm(held access.Revision) {
	if s.transfer != nil && !s.transfer.forced && held == s.head {
		s.transfer = nil // What it repeats has arrived after all.
	}
	if s.confirmed.Before(held) || held == s.head {
		s.behindSince, s.furthest = time.Time{}, 0
		if s.transfer == nil {
			s.patience, s.retryAt = 0, time.Time{}
		}
	}
	if s.confirmed = held; s.sent.Before(held) {
		s.sent = held
	}
}

func (s *syncState) lagging(now time.Time) bool {
	return !s.behindSince.IsZero() && now.Sub(s.behindSince) > access.MaxSyncLag
}

func (s *syncState) learn(head access.Revision) {
	if s.head.Before(head) {
		s.head = head
	}
}

// expect starts the wait for a confirmation, unless one is running.
func (s *syncState) expect(now time.Time) {
	if s.retryAt.IsZero() {
		s.retryAt = now.Add(max(s.patience, firstPatience))
	}
}

// giveUp treats what is under way as lost.
func (s *syncState) giveUp() {
	s.transfer, s.sent, s.retryAt = nil, s.confirmed, time.Time{}
	s.patience = min(2*max(s.patience, firstPatience), lastPatience)
}

func (c *cabinet) standing(msg standing, now time.Time) {
	s := &c.sync
	switch {
	case msg.revoked:
		c.retire(now)
	case !c.online:
	case msg.held || s.hold != nil:
		s.doubt()
	case s.head.Epoch == 0:
		s.head = msg.head
	case s.rumourAt.IsZero() && s.head.Before(msg.head):
		s.rumour, s.rumourAt = msg.head, now.Add(heraldGrace)
	}
}

func (c *cabinet) zoneChanged(msg *mail.ZoneChanged, now time.Time) {
	if !c.online {
		return
	}
	s, to := &c.sync, access.Revision{Epoch: msg.Epoch, Number: msg.To, Digest: msg.Digest, Stamp: msg.Stamps[len(msg.Stamps)-1]}
	if wentBack := !s.head.Before(to) && to.MadeAt().Sub(s.head.MadeAt()) > clockSlack; wentBack || s.hold != nil {
		s.doubt()
		s.hold.heard = to
		return
	}
	s.learn(to)
	follows := s.sent.Epoch == msg.Epoch && msg.From <= s.sent.Number && s.sent.Number < msg.To && msg.Stamps[s.sent.Number-msg.From] == s.sent.Stamp
	// A change may pass a snapshot, which catches up with it before it ends.
	if len(msg.Payload) > 0 && (s.transfer == nil || s.transfer.from == nil) && follows {
		c.deliver(msg.Payload)
		if s.sent = to; s.transfer == nil {
			s.expect(now)
		}
	}
}

// reconcile moves the cabinet towards its zone's head.
func (c *cabinet) reconcile(now time.Time) {
	s := &c.sync
	if s.hold != nil {
		c.keepHold(now)
		return
	}
	if !s.rumourAt.IsZero() && c.due(s.rumourAt, now) {
		s.learn(s.rumour)
		s.rumourAt = time.Time{}
	}
	if s.head.Epoch == 0 || s.confirmed == s.head && !s.forced && s.transfer == nil {
		return
	}
	if s.behindSince.IsZero() {
		s.behindSince = now
	}
	if s.confirmed.Before(s.sent) && s.transfer == nil {
		s.expect(now)
	}
	if !s.retryAt.IsZero() && c.due(s.retryAt, now) {
		if t := s.transfer; t != nil && t.tries < chunkTries {
			c.sendChunk(t, now)
		} else {
			s.giveUp()
		}
	}
	switch {
	case s.transfer != nil:
	case s.head.Before(s.confirmed):
		s.doubt()
		c.keepHold(now)
	case s.sent.Epoch == s.head.Epoch && s.sent.Before(s.head) && !s.forced:
		c.beginTransfer(new(s.sent))
	case s.retryAt.IsZero():
		c.beginTransfer(nil)
	}
}

func (c *cabinet) beginTransfer(from *access.Revision) {
	t := &transfer{id: rand.Uint64() | 1, from: from, forced: c.sync.forced, head: c.sync.head}
	if from != nil {
		t.since, t.next.Revision = from.Number, from.Number+1
	} else {
		c.s.meters.snapshots.Inc()
	}
	c.sync.transfer, c.sync.forced = t, false
	c.readLog(t)
}

func (c *cabinet) readLog(t *transfer) {
	t.chunk, t.tries, c.sync.retryAt = nil, 0, time.Time{}
	s, zone, holds, next := c.s, c.who.Zone, *cmp.Or(t.from, &c.sync.confirmed), t.next
	var page persistence.LogPage
	s.background(c.self, func(ctx context.Context) (err error) {
		s.logReaders <- struct{}{}
		defer func() { <-s.logReaders }()
		page, err = s.env.DB.ReadLog(ctx, zone, holds, next)
		return err
	}, func(err error) any { return logRead{t, page, err} })
}

func (c *cabinet) logRead(msg logRead, now time.Time) {
	s, t, page := &c.sync, msg.transfer, msg.page
	if t != s.transfer {
		return
	}
	if msg.err != nil {
		c.s.log.Warn("zone log not read", "zone", c.who.Zone, "err", msg.err)
		t.tries = chunkTries
		s.expect(now)
		return
	}
	if page.Held || page.Head.Before(t.head) {
		s.doubt()
		return
	}
	s.learn(page.Head)
	if t.from == nil && t.index == 0 {
		t.since = page.Head.Number
	}
	if t.since < page.Floor || t.from != nil && (t.from.Epoch != page.Head.Epoch || t.index >= maxChangeChunks) {
		c.beginTransfer(nil)
		return
	}
	// A snapshot is read by key, and then catches up with what changed meanwhile.
	overtaken := page.Head.Before(s.sent)
	if t.next = page.Next; !page.More && t.next.Revision == 0 && (t.since != page.Head.Number || overtaken) {
		t.next, page.More = persistence.LogPosition{Revision: t.since + 1}, true
	}
	page.More = page.More || overtaken && t.from == nil

	chunk := &wire.Sync{Transfer: t.id, Index: t.index, Last: !page.More, Records: make([]*wire.Record, len(page.Records))}
	for i, record := range page.Records {
		chunk.Records[i] = wireRecord(record)
	}
	if t.from != nil {
		chunk.From = wireRevision(*t.from)
	}
	if page.More {
		t.chunk = encodeSync(chunk)
		c.sendChunk(t, now)
		return
	}
	if chunk.To, chunk.Digest = wireRevision(page.Head), page.Head.Digest; t.from == nil {
		chunk.HashKey = c.s.env.HashKey(c.who.Tenant)
	}
	last := encodeSync(chunk)
	c.deliver(last)
	// A long transfer takes the cabinet a while to put in place.
	s.transfer, s.sent = nil, page.Head
	s.expect(now.Add(timeToCarry(last) + time.Duration(t.index)*100*time.Millisecond))
}

func timeToCarry(payload []byte) time.Duration {
	return time.Duration(len(payload)) * time.Second / slowestLink
}

// sendChunk waits longer at each try, since a slow link may still be carrying the last.
func (c *cabinet) sendChunk(t *transfer, now time.Time) {
	t.tries++
	c.deliver(t.chunk)
	c.sync.retryAt = now.Add(timeToCarry(t.chunk) + max(c.sync.patience, firstPatience)*time.Duration(t.tries))
	c.due(c.sync.retryAt, now)
}

func (c *cabinet) chunkConfirmed(ack *wire.SyncAck, now time.Time) {
	t := c.sync.transfer
	switch {
	case c.sync.hold != nil:
		c.sync.hold.confirm(ack.GetTransfer())
	case t == nil || t.id != ack.GetTransfer() || t.chunk == nil:
	case ack.GetNext() == t.index+1:
		t.index++
		// Only getting further than before is progress.
		if t.index > c.sync.furthest {
			c.sync.furthest, c.sync.behindSince = t.index, now
		}
		c.readLog(t)
	case ack.GetNext() == 0:
		t.tries = chunkTries // The cabinet has lost the transfer, so the chunk is not sent again.
	}
}
