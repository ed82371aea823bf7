package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptrace"
	"sync"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"wardn/bench/faults/stage"
	"wardn/bench/rig"
)

// pairGap lies between the two changes of a pair, and between the second and the end
// of the stall. A node tells arrivals this far apart even if it reads both late.
const pairGap = 400 * time.Millisecond

// request is one call of the API.
type request struct {
	method, path string
	body         rig.Object
}

// toggle is a subject that either bars a door or does not.
type toggle struct {
	name      string
	bar, lift request
	// read shows the subject, and bars says what an answer about it means. It is
	// also given the answers to bar and lift, if they have a body.
	read request
	bars func(answer) bool
}

// pair is two opposite changes to one subject, the second sent before the first is answered.
type pair struct {
	toggle
	stall string
	// lastBars is whether the second change is the one that bars.
	lastBars bool
	// senders has who sends each change, and to which node.
	senders [2]*tenant
	// answers has a status of 0 for a change that got none. barred is the state after both.
	answers [2]answer
	barred  bool
}

func (p *pair) changes() [2]request {
	if p.lastBars {
		return [2]request{p.lift, p.bar}
	}
	return [2]request{p.bar, p.lift}
}

// buildOrdering makes the tenant whose changes are sent in pairs. It has no
// cabinet, so that its lockdowns and blocks touch no other check, and two keys.
func (r *run) buildOrdering(ctx context.Context, server *rig.Server) error {
	for i := range r.orderers {
		own := &rig.Tenant{}
		if i > 0 {
			own.ID = r.orderers[0].ID
		}
		if err := server.BuildTenants(ctx, &rig.Estate{Tenants: []*rig.Tenant{own}}); err != nil {
			return fmt.Errorf("build the tenant for pairs of changes: %w", err)
		}
		r.orderers[i] = &tenant{Tenant: own}
	}
	return nil
}

// newToggles makes one subject of each kind. Of those, only the block is in force.
func (r *run) newToggles(ctx context.Context) ([]toggle, error) {
	t, badge := r.orderers[0], r.newBadge()
	var err error
	create := func(path string, body rig.Object) string {
		var a answer
		if err == nil {
			a, err = r.expect(ctx, http.StatusCreated, t, "POST", path, body)
		}
		return a.Get("id").Str
	}
	zone := create("/zones", rig.Object{"tenantId": t.ID, "name": rig.Name(), "timezone": "UTC"})
	user := create("/users", rig.Object{"tenantId": t.ID, "fullName": rig.Name()})
	blocking := rig.Object{"tenantId": t.ID, "credential": rig.Object{"type": "badge", "value": badge}, "description": badge}
	block := create("/blocked-credentials", blocking)

	from, to := window(granted, r.start)
	terms := rig.Object{
		"userId": user, "zoneId": zone, "externalId": "stay", "validFrom": from, "validTo": to,
		"credentials": credentials(&state{badge: r.newBadge()}),
	}
	booking := "/provisioning/access-rights?externalId=stay&zoneId=" + zone
	lockdown, suspension := "/zones/"+zone+"/lockdown", "/users/"+user+"/suspension"
	return []toggle{{
		name: "booking",
		bar:  request{method: "DELETE", path: booking},
		lift: request{method: "POST", path: "/provisioning/access-rights", body: terms},
		read: request{method: "GET", path: booking},
		bars: func(a answer) bool { return a.Get("status").Str != "active" },
	}, {
		name: "lockdown",
		bar:  request{method: "PUT", path: lockdown},
		lift: request{method: "DELETE", path: lockdown},
		read: request{method: "GET", path: lockdown},
		bars: func(a answer) bool { return a.Get("active").Bool() },
	}, {
		name: "suspension",
		bar:  request{method: "PUT", path: suspension},
		lift: request{method: "DELETE", path: suspension},
		read: request{method: "GET", path: suspension},
		bars: func(a answer) bool { return a.Get("suspended").Bool() },
	}, {
		name: "block",
		bar:  request{method: "POST", path: "/blocked-credentials", body: blocking},
		lift: request{method: "DELETE", path: "/blocked-credentials/" + block},
		read: request{method: "GET", path: rig.PagePath("/blocked-credentials", "", rig.MaxPage)},
		bars: func(a answer) bool {
			return a.Get("description").Str == badge || a.Get(`items.#(description=="`+badge+`")`).Exists()
		},
	}}, err
}

// newPairs returns a pair for each kind of subject, each direction and each of
// some second senders. Each subject is as its first change is to find it.
func (r *run) newPairs(ctx context.Context, first *tenant, seconds []*tenant) (pairs []*pair, err error) {
	for _, second := range seconds {
		for _, lastBars := range []bool{true, false} {
			toggles, err := r.newToggles(ctx)
			if err != nil {
				return nil, err
			}
			for _, toggle := range toggles {
				pairs = append(pairs, &pair{toggle: toggle, lastBars: lastBars, senders: [2]*tenant{first, second}})
			}
		}
	}
	return pairs, rig.Parallel(ctx, pairs, func(ctx context.Context, p *pair) error {
		// A block is lifted by its id, so it has to exist in both directions.
		if p.name == "block" {
			return nil
		}
		before := p.changes()[1]
		_, err := r.call(ctx, r.orderers[0], before.method, before.path, before.body)
		return err
	})
}

// testOrder sends pairs of changes into each kind of stall.
func (r *run) testOrder(ctx context.Context, random *rand.Rand) error {
	nodes := r.stage.Nodes
	at := random.IntN(len(nodes))
	node, next := nodes[at], nodes[(at+1)%len(nodes)]
	through := func(key int, n *stage.Node) *tenant { return &tenant{Tenant: r.orderers[key].Tenant, url: n.URL} }
	first, seconds := through(0, node), []*tenant{through(0, node), through(1, node)}
	if next != node {
		seconds = append(seconds, through(0, next))
	}

	stalls := []fault{r.databaseFault("pause", r.stage.Database.Pause), pause(node.Process)}
	if node.ToDatabase != nil {
		stalls = append(stalls, spoil("stall the database link of "+node.Name, stage.Weather{HoldUp: true, HoldDown: true}, node.ToDatabase))
	}
	for _, stall := range stalls {
		pairs, err := r.newPairs(ctx, first, seconds)
		if err != nil {
			return err
		}
		if err := r.sendPairs(ctx, stall, pairs); err != nil {
			return err
		}
		for _, p := range pairs {
			state, err := r.call(ctx, r.orderers[0], p.read.method, p.read.path, nil)
			if err != nil {
				return err
			}
			p.stall, p.barred = stall.name, p.bars(state)
		}
		r.with(func() { r.pairs = append(r.pairs, pairs...) })
	}
	return nil
}

// sendPairs sends every first change, and then every second, while a stall lasts.
func (r *run) sendPairs(ctx context.Context, stall fault, pairs []*pair) error {
	r.say("%s, and send %v pairs of opposite changes", stall.name, len(pairs))
	r.faults.Add(1)
	mend := stall.strike(ctx)
	var answered errgroup.Group
	for turn := range 2 {
		var sent sync.WaitGroup
		for _, p := range pairs {
			sent.Add(1)
			answered.Go(func() error { return r.sendOfPair(ctx, p, turn, sync.OnceFunc(sent.Done)) })
		}
		sent.Wait()
		stage.Sleep(ctx, pairGap)
	}
	answered.Go(func() error { return mend(ctx) })
	return answered.Wait()
}

// sendOfPair sends one change of a pair, and calls sent once it is on its way.
// Only the second is repeated if it gets no verdict, since a repeat arrives later.
func (r *run) sendOfPair(ctx context.Context, p *pair, turn int, sent func()) (err error) {
	defer sent()
	change, sender := p.changes()[turn], p.senders[turn]
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { sent() }})
	p.answers[turn], err = r.attempt(traced, r.Patience, sender, uuid.New(), change.method, change.path, change.body)
	if turn == 0 || err == nil && p.answers[turn].status != http.StatusServiceUnavailable {
		return nil
	}
	sent()
	p.answers[turn], err = r.call(ctx, sender, change.method, change.path, change.body)
	return err
}

func (r *run) judgeOrder(v *verdict) {
	for _, p := range r.pairs {
		v.Checked++
		first, last := p.answers[0], p.answers[1]
		changes := p.changes()
		what := fmt.Sprintf("%s then %s of a %s (%s)", changes[0].method, changes[1].method, p.name, p.stall)
		if p.barred != p.lastBars {
			v.find(&v.Wrong, "after %s, the first is in force; they were answered %d and %d", what, first.status, last.status)
		}
		// A cancellation finds nothing if the booking was not made.
		nothingToCancel := p.name == "booking" && p.lastBars && last.status == http.StatusNotFound && !first.succeeded()
		if !last.succeeded() && !nothingToCancel {
			v.find(&v.Wrong, "of %s, the last was refused: %d %s", what, last.status, last.Get("code").Str)
		} else if last.succeeded() && last.Exists() && p.bars(last) != p.lastBars {
			v.find(&v.Wrong, "of %s, the last was answered with the opposite state", what)
		}
		undecided := first.status == 0 || first.status == http.StatusServiceUnavailable
		if !first.succeeded() && !undecided && first.Get("code").Str != "changed_later" {
			v.find(&v.Wrong, "of %s, the first was refused, and not as changed_later: %d %s", what, first.status, first.Get("code").Str)
		}
	}
}
