package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"wardn/bench/faults/stage"
	"wardn/bench/measure"
	"wardn/bench/rig"
	"wardn/transport/client"
)

const (
	tenants         = 2
	clientsPerZone  = 2
	clientsBookings = 3
	// commandDoors is how many remote opens a cabinet gets in each storm. One is kept for a fault, and one for the end.
	commandDoors = 8
	pollPause    = 50 * time.Millisecond
)

// run is one seed.
type run struct {
	*Scenario
	record
	seed     uint64
	progress *measure.Progress
	stage    *stage.Stage
	zones    []*rig.Zone
	// orderers are two keys of the tenant that sends pairs of changes.
	orderers [2]*tenant
	web      http.Transport
	start    time.Time

	badges, retries, confirmations, faults atomic.Int64
	// aside counts the passages that wait for a paused cabinet, and must not hold up a client.
	aside sync.WaitGroup
	// complete is set once the record holds all that the checks read.
	complete bool
	// recovery is the time of the failover, with several nodes.
	recovery time.Duration

	complaining sync.Mutex
	complaints  []string
}

// complain fails the run for something that no fault excuses, and lets it go on.
func (r *run) complain(format string, args ...any) {
	r.complaining.Lock()
	defer r.complaining.Unlock()
	r.complaints = append(r.complaints, fmt.Sprintf(format, args...))
}

func (r *run) say(format string, args ...any) {
	r.stage.Log("bench", format, args...)
	r.progress.Say("  "+format, args...)
}

// random returns the dice of one client, so that what it does depends on the seed and on no other.
func (r *run) random(client int) *rand.Rand { return rand.New(rand.NewPCG(r.seed, uint64(client))) }

// await polls until something holds.
func (r *run) await(ctx context.Context, what string, holds func() (bool, error)) error {
	for began := time.Now(); time.Since(began) < r.Patience; {
		if ok, err := holds(); ok || err != nil {
			return err
		}
		if !stage.Sleep(ctx, max(pollPause, time.Since(began)/50)) {
			return context.Cause(ctx)
		}
	}
	return fmt.Errorf("%w %v until %s", errGaveUp, r.Patience, what)
}

var errGaveUp = errors.New("waited in vain for")

// build makes the estate, and returns once every cabinet is served.
func (r *run) build(ctx context.Context) error {
	server, err := rig.Target{Server: r.stage.URL(), Token: r.stage.Admin}.Open(ctx)
	if err != nil {
		return err
	}
	estate := rig.Plan(r.seed, tenants, r.Cabinets)
	if err := server.Build(ctx, estate, r.progress); err != nil {
		return err
	}
	for _, t := range estate.Tenants {
		r.tenants = append(r.tenants, &tenant{Tenant: t})
	}
	if err := r.buildOrdering(ctx, server); err != nil {
		return err
	}
	r.zones = estate.Zones
	for _, zone := range estate.Zones {
		t := r.tenants[slices.Index(estate.Tenants, zone.Tenant)]
		var bookings []*booking
		// Every zone uses the same names, so a lookup that forgets its tenant finds a stranger's.
		for i := range clientsPerZone * clientsBookings {
			bookings = append(bookings, r.addBooking(t, zone, fmt.Sprint("booking-", i)))
		}
		for _, enrolled := range zone.Cabinets {
			c := &cabinet{Cabinet: enrolled, tenant: t, bookings: bookings}
			for range commandDoors * r.Storms {
				door, err := server.Send(ctx, t.Key, "POST", "/doors", rig.Object{"controllerId": c.ID, "name": rig.Name()})
				if err != nil {
					return err
				}
				c.spareDoors = append(c.spareDoors, door.ID())
			}
			route := client.RouteDirect
			if c.Index == int(r.seed%uint64(r.Cabinets)) {
				route = client.RouteTunnel
			}
			if c.board, err = r.stage.AddCabinet(ctx, enrolled, route); err != nil {
				return err
			}
			c.name, r.cabinets = c.board.Name, append(r.cabinets, c)
		}
	}
	return nil
}

func (r *run) addBooking(t *tenant, zone *rig.Zone, name string) *booking {
	b := &booking{name: name, zone: zone, tenant: t, states: []*state{{}}, confirmed: map[*cabinet]int{}}
	r.with(func() { r.bookings = append(r.bookings, b) })
	return b
}

// awaitService returns once each cabinet has confirmed a right that is made now,
// and a passage with it has come back through the feed.
func (r *run) awaitService(ctx context.Context) error {
	return rig.Parallel(ctx, r.zones, func(ctx context.Context, zone *rig.Zone) error {
		cabinets := r.cabinetsOf(zone)
		t, s := cabinets[0].tenant, &state{badge: r.newBadge(), reason: granted}
		b := r.addBooking(t, zone, "probe-"+s.badge)
		r.with(func() { b.states = append(b.states, s) })
		a, err := r.expect(ctx, http.StatusCreated, t, "POST", "/provisioning/access-rights", r.terms(b, s))
		if err != nil {
			return err
		}
		right, _ := uuid.Parse(a.Get("id").Str)
		r.with(func() { s.right, t.changes = right, append(t.changes, a.trace) })
		err = r.await(ctx, fmt.Sprint("the right ", right, " is delivered"), func() (bool, error) {
			a, err := r.expect(ctx, http.StatusOK, t, "GET", fmt.Sprint("/access-rights/", right), nil)
			return a.Get("delivery.state").Str == "delivered", err
		})
		if err != nil {
			return err
		}
		began := time.Now().Add(-clockError)
		for _, c := range cabinets {
			r.confirm(c, b, "")
			r.present(c, b, s.badge)
		}
		return r.await(ctx, "the feed has a new passage of each cabinet", func() (all bool, _ error) {
			r.with(func() {
				all = !slices.ContainsFunc(cabinets, func(c *cabinet) bool { return !t.hasSeen(c, s, began) })
			})
			return all, nil
		})
	})
}

// hasSeen reports whether the feed has shown a state's badge at a cabinet since some time.
func (t *tenant) hasSeen(c *cabinet, s *state, since time.Time) bool {
	for _, row := range slices.Backward(t.feed) {
		if row.Get("receivedAt").Time().Before(since) {
			break
		}
		if row.Get("controllerId").Str == c.ID.String() && (row.Get("accessRightId").Str == s.right.String() || row.Get("knownToTenant").Bool()) {
			return true
		}
	}
	return false
}

// step is a part of a run.
type step func(context.Context, *run) error

// play builds the estate, starts the readers, and takes some steps once every cabinet is served.
func (r *run) play(ctx context.Context, steps []step) error {
	defer r.web.CloseIdleConnections()
	if err := r.build(ctx); err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	var readers sync.WaitGroup
	defer readers.Wait()
	defer stop(nil)
	for _, t := range r.tenants {
		readers.Go(func() { stop(r.followFeed(ctx, t)) })
		readers.Go(func() { stop(r.watch(ctx, t)) })
	}
	err := r.awaitService(ctx)
	for i := 0; err == nil && i < len(steps); i++ {
		err = steps[i](ctx, r)
	}
	if err != nil {
		stop(err)
	}
	return context.Cause(ctx)
}

// underLoad returns the steps that have pairs of changes and some faults meet the load, and complete the record.
func underLoad(faults step) []step {
	orderThenFaults := func(ctx context.Context, r *run) error {
		if err := r.testOrder(ctx, r.random(-1)); err != nil {
			return err
		}
		if err := r.awaitService(ctx); err != nil {
			return err
		}
		return faults(ctx, r)
	}
	return []step{func(ctx context.Context, r *run) error { return r.load(ctx, orderThenFaults) }, settle}
}

// load lasts as long as the faults. Every change that was begun is acknowledged before it returns.
func (r *run) load(ctx context.Context, faults step) error {
	group, ctx := errgroup.WithContext(ctx)
	busy, rest := context.WithCancel(ctx)
	defer rest()
	clients := 0
	repeat := func(pause time.Duration, work func(*rand.Rand) error) {
		clients++
		random := r.random(clients)
		group.Go(func() (err error) {
			for err == nil && stage.Sleep(busy, time.Duration(random.Int64N(int64(2*pause)))) {
				err = work(random)
			}
			return err
		})
	}
	for _, zone := range r.zones {
		for own := range slices.Chunk(r.cabinetsOf(zone)[0].bookings, clientsBookings) {
			repeat(changePause, func(random *rand.Rand) error { return r.change(ctx, random, pick(random, own)) })
		}
	}
	for _, c := range r.cabinets {
		repeat(passagePause, func(random *rand.Rand) error { r.pass(random, c); return nil })
		repeat(commandPause, func(*rand.Rand) error { r.open(busy, c, 2*r.Storms); return nil })
	}
	repeat(strayPause, func(random *rand.Rand) error { return r.stray(ctx, random) })
	group.Go(func() error {
		defer rest()
		return faults(ctx, r)
	})
	defer r.aside.Wait()
	return group.Wait()
}

func seededFaults(ctx context.Context, r *run) (err error) {
	random, cluster := r.random(0), len(r.stage.Nodes) > 1
	if cluster {
		if r.recovery, err = r.failOver(ctx, pick(random, r.stage.Nodes)); err != nil {
			return err
		}
	}
	for range r.Storms {
		if err := r.awaitService(ctx); err != nil {
			return err
		}
		if err := r.storm(ctx, random); err != nil {
			return err
		}
	}
	if cluster {
		return r.roll(ctx)
	}
	return nil
}
