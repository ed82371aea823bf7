package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"wardn/bench/faults/stage"
	"wardn/bench/rig"
)

const (
	// The pauses of each client keep the load light enough for several runs at once.
	changePause  = 80 * time.Millisecond
	passagePause = 80 * time.Millisecond
	commandPause = 1500 * time.Millisecond
	strayPause   = 300 * time.Millisecond
	// deliveryWait is how long a change waits for its cabinets.
	deliveryWait = "wait=150ms"
)

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

func (r *run) newBadge() string { return fmt.Sprint("b", r.badges.Add(1)) }

// change makes one change to a booking, and notes which cabinets confirm it.
func (r *run) change(ctx context.Context, random *rand.Rand, b *booking) error {
	now, next := b.last(), &state{badge: r.newBadge(), reason: pick(random, []string{granted, granted, granted, granted, barred, expired, tooEarly})}
	method, path, status := "POST", "/provisioning/access-rights?", http.StatusCreated
	var body rig.Object
	switch roll := random.IntN(10); {
	case now.badge == "" || roll < 2:
		body = r.terms(b, next)
	case roll < 4 && next.reason != now.reason:
		next.badge = now.badge
		body = r.terms(b, next)
	case roll < 5:
		next, status, body = now, http.StatusOK, r.terms(b, now)
	case roll < 7:
		next.reason = now.reason
		path, body = fmt.Sprint("/access-rights/", now.right, "/credentials?"), rig.Object{"credentials": credentials(next)}
	case roll < 9:
		next, status, method, path = &state{}, http.StatusOK, "DELETE", fmt.Sprint("/access-rights/", now.right, "?")
	default:
		next, status, method, path = &state{}, http.StatusOK, "DELETE", fmt.Sprint(path, "zoneId=", b.zone.ID, "&externalId=", b.name, "&")
	}
	if next != now {
		r.with(func() { b.states = append(b.states, next) })
	}
	a, err := r.expect(ctx, status, b.tenant, method, path+deliveryWait, body)
	if err != nil {
		return err
	}
	right, _ := uuid.Parse(a.Get("id").Str)
	if creates := status == http.StatusCreated; creates == (right == now.right) {
		return fmt.Errorf("%s %s answered %d with the right %s, when the booking's was %s", method, path, status, right, now.right)
	} else if creates {
		r.with(func() { next.right = right })
	}
	r.with(func() { b.tenant.changes = append(b.tenant.changes, a.trace) })

	var missing []gjson.Result
	if a.Get("delivery.state").Str != "delivered" {
		if missing, err = r.list(ctx, b.tenant, fmt.Sprint("/access-rights/", right, "/missing-devices")); err != nil {
			return err
		}
	}
	for _, c := range r.cabinetsOf(b.zone) {
		if !slices.ContainsFunc(missing, func(device gjson.Result) bool { return device.Get("id").Str == c.ID.String() }) {
			r.confirm(c, b, now.badge)
		}
	}
	return nil
}

// confirm notes that a cabinet holds a booking's last state, and has the badge
// of the state before tried there at once.
func (r *run) confirm(c *cabinet, b *booking, before string) {
	r.with(func() { b.confirmed[c] = len(b.states) - 1 })
	if r.confirmations.Add(1); before != "" {
		r.aside.Go(func() { r.present(c, b, before) })
	}
}

func credentials(s *state) []rig.Object { return []rig.Object{{"type": "badge", "value": s.badge}} }

func (r *run) terms(b *booking, s *state) rig.Object {
	from, to := window(s.reason, r.start)
	return rig.Object{
		"userId": b.tenant.Users[0], "zoneId": b.zone.ID, "externalId": b.name, "credentials": credentials(s),
		"granted": s.reason != barred, "validFrom": from, "validTo": to,
	}
}

// pass shows a cabinet a badge that one of its bookings has or lately had, or a stranger's.
func (r *run) pass(random *rand.Rand, c *cabinet) {
	b, back, badge := pick(random, c.bookings), random.IntN(5)/3, ""
	r.with(func() { badge = b.states[max(len(b.states)-1-back, 0)].badge })
	if badge == "" {
		b, badge = nil, r.newBadge()
	}
	r.present(c, b, badge)
}

// present records a passage, and reports whether the cabinet answered.
func (r *run) present(c *cabinet, b *booking, badge string) bool {
	c.presenting.Lock()
	defer c.presenting.Unlock()
	p := passage{badge: badge, booking: b, began: time.Now()}
	if b != nil {
		r.with(func() { p.earliest = b.confirmed[c] })
	}
	var err error
	if p.decision, p.released, err = c.board.Present(c.Doors[0], badge); errors.Is(err, stage.ErrOff) {
		return false
	}
	r.with(func() {
		if p.ended, p.answered = time.Now(), err == nil; b != nil {
			p.latest = len(b.states) - 1
		}
		c.passages = append(c.passages, p)
	})
	return p.answered
}

// open asks for one of a cabinet's unused doors to be opened, unless no more
// than some are left. It gives up when ctx ends.
func (r *run) open(ctx context.Context, c *cabinet, reserve int) {
	var cmd *command
	r.with(func() {
		if len(c.spareDoors) > reserve {
			cmd = &command{door: c.spareDoors[0]}
			c.spareDoors, c.commands = c.spareDoors[1:], append(c.commands, cmd)
		}
	})
	if cmd == nil {
		return
	}
	a, err := r.expect(ctx, http.StatusAccepted, c.tenant, "POST", fmt.Sprint("/doors/", cmd.door, "/actions/open"), rig.Object{})
	if err == nil {
		r.with(func() { cmd.operation, c.tenant.changes = a.Get("operationId").Str, append(c.tenant.changes, a.trace) })
	} else if ctx.Err() == nil {
		r.complain("%v", err)
	}
}

// stray has a tenant reach for something of another's, by the API and with a badge.
func (r *run) stray(ctx context.Context, random *rand.Rand) error {
	c := pick(random, r.cabinets)
	other := pick(random, slices.DeleteFunc(slices.Clone(r.cabinets), func(o *cabinet) bool { return o.tenant == c.tenant }))
	b := pick(random, other.bookings)
	var theirs state
	if r.with(func() { theirs = *b.last() }); theirs.badge != "" {
		r.present(c, nil, theirs.badge)
	}
	request := pick(random, [][2]string{
		{"GET", fmt.Sprint("/access-rights/", theirs.right)},
		{"DELETE", fmt.Sprint("/access-rights/", theirs.right)},
		{"GET", fmt.Sprint("/provisioning/access-rights?zoneId=", b.zone.ID, "&externalId=", b.name)},
		{"GET", fmt.Sprint("/activity-logs?zoneId=", b.zone.ID)},
		{"GET", fmt.Sprint("/devices/", other.ID)},
		{"POST", fmt.Sprint("/devices/", other.ID, "/actions/full-resync")},
	})
	a, err := r.call(ctx, c.tenant, request[0], request[1], nil)
	r.with(func() {
		if c.tenant.strays++; err == nil && a.status != http.StatusNotFound {
			c.tenant.leaks = append(c.tenant.leaks, fmt.Sprintf("%s %s, which is another's, answered %d", request[0], request[1], a.status))
		}
	})
	return err
}
