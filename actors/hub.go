package actors

import (
	"context"
	"errors"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"wardn/access"
	"wardn/actors/mail"
	"wardn/persistence"
	"wardn/transport/wire"
)

const (
	// pollInterval is how soon the hub learns of events that no writer told it of.
	pollInterval = time.Second
	// fillPage is how many missed events it reads at a time.
	fillPage = 2000
)

// Framer spells socket messages. Each method appends one whole frame.
type Framer interface {
	// Ready opens a subscription. console is [access.None] unless it is to a debug console.
	Ready(buf []byte, at persistence.FeedCursor, console access.ID) []byte
	Activity(buf []byte, event *access.Activity, at persistence.FeedCursor) []byte
	Fleet(buf []byte, row *access.FleetRow) []byte
	Debug(buf []byte, line *DebugLine) []byte
}

// DebugLine is one line of a cabinet's debug console.
type DebugLine struct {
	Cabinet     access.ID
	At          time.Time
	Level, Text string
}

// hub hands what has been stored to subscribers. It sees every position in
// order, reading from PostgreSQL what it was not told, and encodes a message
// once however many receive it.
type hub struct {
	s  *System
	at persistence.FeedCursor
	// audiences has the subscribers by tenant, and under [access.None] those that
	// see every tenant. consoles has them by cabinet.
	audiences, consoles map[access.ID]map[*Subscriber]bool
	// filling is whether the feed is being read, and behind whether it has grown since that began.
	filling, behind bool
	fleet           fleetNews
	alarm           alarm
}

type (
	// admitted is a message for the hub that counts towards its quota.
	admitted struct {
		items   int
		message any
	}
	activityStored struct {
		events []*access.Activity
		head   persistence.FeedCursor
	}
	subscribe   struct{ *Subscriber }
	unsubscribe struct{ *Subscriber }
	filled      struct {
		activityStored
		err error
	}
)

// tellHub sends the hub a message, unless it is far behind. It then reads
// activity from PostgreSQL, and the next report brings the fleet's state again.
func (s *System) tellHub(items int, message any) {
	if s.admitted.hubItems.take(items, maxHubItems) {
		s.root.Send(s.hub, admitted{items, message})
	}
}

func newHub(s *System, at persistence.FeedCursor) *hub {
	return &hub{s: s, at: at, audiences: map[access.ID]map[*Subscriber]bool{}, consoles: map[access.ID]map[*Subscriber]bool{}}
}

func (h *hub) Receive(ctx actor.Context) {
	switch msg := ctx.Message().(type) {
	case *actor.Started:
		h.alarm.set(h.s, ctx.Self(), time.Now().Add(pollInterval))
	case subscribe:
		h.enrol(msg.Subscriber, true)
		msg.offer(h.s.framer.Ready(nil, h.at, msg.Console))
	case unsubscribe:
		h.enrol(msg.Subscriber, false)
	case admitted:
		h.s.admitted.hubItems.give(msg.items)
		h.spread(ctx.Self(), msg.message)
	case wake:
		h.alarm.rang()
		h.alarm.set(h.s, ctx.Self(), time.Now().Add(pollInterval))
		h.fill(ctx.Self())
	case filled:
		h.filling = false
		if h.filled(ctx.Self(), msg); h.behind {
			h.fill(ctx.Self())
		}
	case fleetRead:
		h.fleet.reading = false
		h.fleet.read(h.s, ctx.Self())
		h.broadcast(len(msg), func(i int) access.Place { return access.Place{Tenant: msg[i].Tenant, Zone: msg[i].Zone} },
			func(buf []byte, i int) []byte { return h.s.framer.Fleet(buf, &msg[i]) }, nil)
	case *actor.Restarting:
		// Some of them may have had part of the message in hand.
		h.closeAll()
	case *actor.Stopping:
		h.alarm.stop()
	}
}

func (h *hub) enrol(sub *Subscriber, joins bool) {
	groups, keys := h.audiences, sub.Bounds.Tenants
	if sub.Console != access.None {
		groups, keys = h.consoles, []access.ID{sub.Console}
	} else if sub.Bounds.Everything {
		keys = []access.ID{access.None}
	}
	for _, key := range keys {
		if groups[key] == nil {
			groups[key] = map[*Subscriber]bool{}
		}
		if groups[key][sub] = true; !joins {
			if delete(groups[key], sub); len(groups[key]) == 0 {
				delete(groups, key)
			}
		}
	}
}

func (h *hub) spread(self *actor.PID, message any) {
	switch msg := message.(type) {
	case *activityStored:
		first := persistence.CursorOf(msg.events[0])
		restored := first.Position <= h.at.Position && first.Arrival > h.at.Arrival
		if restored || len(h.audiences) > 0 && first.Position > h.at.Position+1 {
			h.fill(self)
			return
		}
		h.publish(&activityStored{msg.events, persistence.CursorOf(msg.events[len(msg.events)-1])})
	case *mail.ActivityStored:
		h.fill(self)
	case *mail.FleetChanged:
		h.fleet.add(msg.Cabinets)
		h.fleet.read(h.s, self)
	case *mail.DebugLine:
		line := &DebugLine{wire.ID(msg.Cabinet), instant(msg.At, time.Now()), msg.Level, msg.Text}
		if console := h.consoles[line.Cabinet]; len(console) > 0 {
			frame := h.s.framer.Debug(nil, line)
			for sub := range console {
				sub.offer(frame)
			}
		}
	}
}

// publish hands on those of some consecutive events that are new.
func (h *hub) publish(stored *activityStored) {
	events := stored.events
	for len(events) > 0 && events[0].Position <= h.at.Position {
		events = events[1:]
	}
	h.broadcast(len(events), func(i int) access.Place { return access.Place{Tenant: events[i].Tenant, Zone: events[i].Zone} },
		func(buf []byte, i int) []byte {
			return h.s.framer.Activity(buf, events[i], persistence.CursorOf(events[i]))
		}, h.withoutHolders(events))
	if stored.head.Position > h.at.Position {
		h.at = stored.head
	}
}

// substitute returns what a subscriber that is limited to some zones gets in
// place of a message, or nil if it gets the message.
type substitute func(i int, bounds access.Bounds) []byte

// withoutHolders spells an event again, once, for those who may not see its holder.
func (h *hub) withoutHolders(events []*access.Activity) substitute {
	frames := map[int][]byte{}
	return func(i int, bounds access.Bounds) []byte {
		if !events[i].HidesHolderFrom(bounds) {
			return nil
		}
		if frames[i] == nil {
			event := *events[i]
			event.User = access.None
			frames[i] = h.s.framer.Activity(nil, &event, persistence.CursorOf(&event))
		}
		return frames[i]
	}
}

// broadcast encodes the messages that someone may see, and gives each subscriber
// its own among them. A run of one tenant's messages is one slice for all who see it whole.
func (h *hub) broadcast(n int, place func(int) access.Place, encode func([]byte, int) []byte, instead substitute) {
	if len(h.audiences) == 0 {
		return
	}
	var buf []byte
	ends := make([]int, n+1)
	for i := range n {
		if len(h.audiences[access.None]) > 0 || len(h.audiences[place(i).Tenant]) > 0 {
			buf = encode(buf, i)
		}
		ends[i+1] = len(buf)
	}
	for sub := range h.audiences[access.None] {
		sub.offer(buf)
	}
	for first, next := 0, 0; first < n; first = next {
		tenant := place(first).Tenant
		for next < n && place(next).Tenant == tenant {
			next++
		}
		for sub := range h.audiences[tenant] {
			if sub.Bounds.Spans(tenant) {
				sub.offer(buf[ends[first]:ends[next]])
				continue
			}
			var own []byte
			for i := first; i < next; i++ {
				if !sub.Bounds.Reaches(place(i)) {
					continue
				}
				frame := buf[ends[i]:ends[i+1]]
				if instead != nil {
					if other := instead(i, sub.Bounds); other != nil {
						frame = other
					}
				}
				own = append(own, frame...)
			}
			sub.offer(own)
		}
	}
}

// fill reads what has been stored since the hub's position.
func (h *hub) fill(self *actor.PID) {
	if h.behind = h.filling; h.behind {
		return
	}
	h.filling = true
	db, after, watched := h.s.env.DB, h.at, len(h.audiences) > 0
	var read activityStored
	h.s.background(self, func(ctx context.Context) error {
		head, err := db.FeedHead(ctx)
		if read.head = head.FeedCursor; err != nil || read.head == after {
			return err
		}
		if !watched {
			return errUnwatched
		}
		events, next, err := db.Feed(ctx, access.Everywhere, after, fillPage)
		for i := range events {
			read.events = append(read.events, &events[i])
		}
		if err != nil {
			return err
		}
		read.head = next
		return db.LoadHolderTies(ctx, read.events)
	}, func(err error) any { return filled{read, err} })
}

// errUnwatched says that events were passed over, because no one was subscribed.
var errUnwatched = errors.New("no subscriber")

func (h *hub) filled(self *actor.PID, msg filled) {
	switch {
	case access.IsFault(msg.err, access.FaultGone):
		// The database has been restored, and the subscribers' cursors mean nothing.
		h.closeAll()
		h.at = msg.head
	case errors.Is(msg.err, errUnwatched) && len(h.audiences) == 0:
		h.at = msg.head
	case errors.Is(msg.err, errUnwatched):
		h.fill(self)
	case msg.err == nil:
		if h.publish(&msg.activityStored); len(msg.events) > 0 {
			h.fill(self)
		}
	}
}

func (h *hub) closeAll() {
	for _, audience := range h.audiences {
		for sub := range audience {
			sub.End(ErrInterrupted)
		}
	}
}
