package faults

import (
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"wardn/bench/faults/stage"
	"wardn/bench/rig"
	"wardn/transport/wire"
)

// The reasons that the model expects of a door.
const (
	granted  = "granted"
	barred   = "explicit_denial"
	expired  = "expired"
	tooEarly = "not_yet_valid"
	unknown  = "unknown_credential"
)

// record is all that the bench sent, was told and saw at the locks. Its lock
// guards everything that it leads to.
type record struct {
	mu       sync.Mutex
	tenants  []*tenant
	bookings []*booking
	cabinets []*cabinet
	pairs    []*pair
	// closed stops the readers adding what came after the lists were read.
	closed bool
}

type tenant struct {
	*rig.Tenant
	// url, if set, is a node that it calls in place of the load balancer.
	url string
	// changes holds the trace id of each change that got a 2xx.
	changes []string
	// feed is what a reader of the feed saw, and sockets what each socket did.
	feed    []gjson.Result
	sockets []*socket
	// strays counts what it asked of the other tenant, and leaks describes what was answered.
	strays int
	leaks  []string

	// These are read from the server at the end.
	rights, audit, activity, operations []gjson.Result
}

type socket struct {
	// cursor came with ready, and first is the id of the event that follows it in the feed.
	cursor, first string
	activity      []gjson.Result
	fleet         []gjson.Result
}

// booking is one externalId. One client changes it, and makes each change only
// once the last is acknowledged, so its states have one order.
type booking struct {
	name   string
	zone   *rig.Zone
	tenant *tenant
	// states begins with that of not existing. One is added before its change is sent.
	states []*state
	// confirmed is the latest state that the server has said each cabinet holds.
	confirmed map[*cabinet]int
}

// state is what a booking is between two changes. The zero value has no right.
type state struct {
	badge, reason string
	// right is known once the change is acknowledged.
	right uuid.UUID
}

func (b *booking) last() *state { return b.states[len(b.states)-1] }

// decide is the model of a door.
func (s *state) decide(badge string) stage.Decision {
	if s.badge != badge {
		return stage.Decision{Reason: unknown}
	}
	return stage.Decision{Reason: s.reason, Right: s.right}
}

type cabinet struct {
	*rig.Cabinet
	board    *stage.Cabinet
	name     string
	tenant   *tenant
	bookings []*booking
	// presenting keeps passages in the order in which they were decided.
	presenting sync.Mutex
	passages   []passage
	// Each command has a door of its own, so a lock shows which one ran.
	spareDoors []uuid.UUID
	commands   []*command
	// held is what is on its disk at the end.
	held map[uuid.UUID]*wire.Right
}

// passage is a badge shown at a cabinet's first door.
type passage struct {
	badge string
	// booking is nil for a badge that is new to the zone. Otherwise the cabinet
	// holds one of its states from earliest to latest.
	booking          *booking
	earliest, latest int
	began, ended     time.Time
	// answered is false if the cabinet died first.
	answered bool
	decision stage.Decision
	released int
}

type command struct {
	door uuid.UUID
	// operation is empty unless the command was accepted.
	operation string
	releases  []stage.Release
}

func (r *record) with(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

// note is with for a reader.
func (r *record) note(add func()) {
	r.with(func() {
		if !r.closed {
			add()
		}
	})
}

func (r *record) cabinetsOf(zone *rig.Zone) []*cabinet {
	return slices.DeleteFunc(slices.Clone(r.cabinets), func(c *cabinet) bool { return c.Zone != zone })
}

// window returns when a right that is to give a reason holds, in a run that began at start.
func window(reason string, start time.Time) (from, to time.Time) {
	const day = 24 * time.Hour
	from = start.Add(map[string]time.Duration{expired: -3 * day, tooEarly: day, granted: -day, barred: -day}[reason])
	return from, from.Add(2 * day).Add(-time.Hour)
}
