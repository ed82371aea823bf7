package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"wardn/bench/faults/stage"
	"wardn/hardware/uplink"
)

const (
	// A fault lasts between these.
	shortestFault = 100 * time.Millisecond
	longestFault  = 1500 * time.Millisecond
	// staleFault outlasts a command's deadline and the error of a cabinet's clock.
	staleFault = openDeadline + clockError + 500*time.Millisecond
	// leaseFault outlasts a node's lease in etcd.
	leaseFault = 7 * time.Second
	// resendFault has the server send a command a second time.
	resendFault = 1300 * time.Millisecond
)

// fault breaks something, and mends it again.
type fault struct {
	name string
	// target is what no other fault touches meanwhile.
	target any
	// lasts is drawn by lot unless it is set.
	lasts  time.Duration
	strike func(ctx context.Context) (mend func(context.Context) error)
}

func mended(mend func()) func(context.Context) error {
	return func(context.Context) error { mend(); return nil }
}

func kill(p *stage.Process) fault {
	return fault{name: "kill -9 " + p.Name, target: p, strike: func(context.Context) func(context.Context) error { p.Kill(); return p.Start }}
}

func pause(p *stage.Process) fault {
	return fault{name: "pause " + p.Name, target: p, strike: func(context.Context) func(context.Context) error { p.Pause(); return mended(p.Resume) }}
}

func (f fault) lasting(d time.Duration) fault {
	f.lasts = d
	return f
}

// spoil gives some links bad weather.
func spoil(name string, weather stage.Weather, links ...*stage.Proxy) fault {
	set := func(weather stage.Weather) {
		for _, link := range links {
			link.Set(weather)
		}
	}
	return fault{name: name, target: links[0], strike: func(context.Context) func(context.Context) error {
		set(weather)
		return mended(func() { set(stage.Weather{}) })
	}}
}

// weathers returns each thing that can go wrong with a link. Losing only the
// answers, which leaves a sender in doubt, comes first.
func weathers(name string, link *stage.Proxy) []fault {
	return []fault{
		spoil("drop the answers on "+name, stage.Weather{DropDown: true}, link),
		spoil("cut "+name, stage.Weather{Down: true}, link),
		spoil("stall "+name, stage.Weather{HoldUp: true, HoldDown: true}, link),
		spoil("delay "+name, stage.Weather{Delay: 60 * time.Millisecond}, link),
	}
}

// withhold keeps from a cabinet what it is sent, a command among it.
func (r *run) withhold(c *cabinet, lasts time.Duration) fault {
	return fault{name: "withhold a command from " + c.name, target: c.board.Link, lasts: lasts, strike: func(ctx context.Context) func(context.Context) error {
		c.board.Link.Set(stage.Weather{HoldDown: true})
		// A cabinet that is offline would stay so behind this link.
		ctx, cancel := context.WithTimeout(ctx, longestFault)
		defer cancel()
		r.open(ctx, c, 0)
		return mended(func() { c.board.Link.Set(stage.Weather{}) })
	}}
}

func (r *run) loseMessages(c *cabinet) fault {
	return fault{name: "lose messages of " + c.name, target: c.board.Process, strike: func(context.Context) func(context.Context) error {
		c.board.Impair(uplink.Impairment{Delay: 20 * time.Millisecond, LossPercent: 30})
		return mended(func() { c.board.Impair(uplink.Impairment{}) })
	}}
}

// resync is no fault, but puts a snapshot in the way of those beside it.
func (r *run) resync(c *cabinet) fault {
	return fault{name: "send a snapshot to " + c.name, target: c, strike: func(ctx context.Context) func(context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, longestFault)
		defer cancel()
		_, _ = r.expect(ctx, http.StatusAccepted, c.tenant, "POST", fmt.Sprint("/devices/", c.ID, "/actions/full-resync"), nil) // It may be offline.
		return mended(func() {})
	}}
}

func (r *run) databaseFault(name string, strike func() bool) fault {
	return fault{name: name + " PostgreSQL", target: r.stage.Database, strike: func(ctx context.Context) func(context.Context) error {
		for !strike() && stage.Sleep(ctx, retryPause) { //nolint:revive // It is between two starts.
		}
		return mended(r.stage.Database.Resume)
	}}
}

// deal returns a run's faults: every kill, and a share of the rest. None touches
// the cabinet that is set aside.
func (r *run) deal(random *rand.Rand, aside *cabinet) []fault {
	s := r.stage
	others := slices.DeleteFunc(slices.Clone(r.cabinets), func(c *cabinet) bool { return c == aside })
	anyCabinet, anyNode := func() *cabinet { return pick(random, others) }, func() *stage.Node { return pick(random, s.Nodes) }
	front, c, n := weathers("the clients' link", s.Front), anyCabinet(), anyNode()
	uplinks := weathers("the link of "+c.name, c.board.Link)

	sure := []fault{
		kill(anyNode().Process), r.databaseFault("kill -9", s.Database.Kill), kill(anyCabinet().board.Process), kill(anyCabinet().board.Process),
		front[0], uplinks[0],
	}
	rest := slices.Concat(front[1:], uplinks[1:], []fault{
		pause(anyNode().Process), r.databaseFault("pause", s.Database.Pause), pause(anyCabinet().board.Process),
		r.loseMessages(anyCabinet()), r.resync(anyCabinet()),
	})
	if n.ToDatabase != nil {
		link := weathers("the database link of "+n.Name, n.ToDatabase)
		sure, rest = append(sure, link[0]), append(rest, link[1:]...)
	}
	if s.Broker != nil {
		sure, rest = append(sure, kill(s.Broker)), slices.Concat(rest, weathers("the server's link to the broker", n.ToBroker), []fault{pause(s.Broker)})
	}
	if s.Etcd != nil {
		away := pick(random, []stage.Weather{{Down: true}, {HoldUp: true, HoldDown: true}})
		apart := spoil("cut "+n.Name+" off from etcd and the other nodes", away, n.FromPeers, n.ToEtcd)
		sure = append(sure, pick(random, []fault{kill(s.Etcd), kill(s.Etcd).lasting(leaseFault)}), pick(random, []fault{apart, apart, pause(n.Process)}).lasting(leaseFault))
		rest = slices.Concat(rest, weathers("the other nodes' link to "+n.Name, n.FromPeers), []fault{pause(s.Etcd)})
	}
	shuffle := func(faults []fault) []fault {
		random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
		return faults
	}
	return shuffle(append(sure, shuffle(rest)[:4]...))
}

// inflict has a fault run its course.
func (r *run) inflict(ctx context.Context, f fault) error {
	r.say("%s, for %v", f.name, f.lasts.Round(time.Millisecond))
	r.faults.Add(1)
	mend := f.strike(ctx)
	stage.Sleep(ctx, f.lasts)
	defer r.stage.Log("bench", "mended: %s", f.name)
	return mend(ctx)
}

// storm inflicts a hand of faults, up to three at once. Between them it waits
// for work to get through, so a slow machine takes longer and tests no less.
func (r *run) storm(ctx context.Context, random *rand.Rand) error {
	order := random.Perm(len(r.cabinets))
	aside := r.cabinets[order[0]]
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return r.inflict(ctx, r.withhold(aside, staleFault)) })
	group.Go(func() error {
		if err := r.inflict(ctx, r.withhold(r.cabinets[order[1]], resendFault)); err != nil {
			return err
		}
		for hand := r.deal(random, aside); len(hand) > 0; {
			before := r.confirmations.Load()
			if err := r.await(ctx, "cabinets confirm changes again", func() (bool, error) { return r.confirmations.Load() >= before+8, nil }); err != nil {
				return err
			}
			var together errgroup.Group
			var targets []any
			for size := 2 + random.IntN(2); len(hand) > 0 && len(targets) < size && !slices.Contains(targets, hand[0].target); hand = hand[1:] {
				f, lag := hand[0], time.Duration(random.Int64N(int64(shortestFault*3)))
				if targets = append(targets, f.target); f.lasts == 0 {
					f.lasts = shortestFault + time.Duration(random.Int64N(int64(longestFault-shortestFault)))
				}
				together.Go(func() error { stage.Sleep(ctx, lag); return r.inflict(ctx, f) })
			}
			if err := together.Wait(); err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}

// failOver kills a node, and returns how long it was until every cabinet was served without it.
func (r *run) failOver(ctx context.Context, node *stage.Node) (time.Duration, error) {
	r.say("kill -9 %s, until every cabinet is served without it", node.Name)
	r.faults.Add(1)
	began := time.Now()
	node.Kill()
	if err := r.awaitService(ctx); err != nil {
		return 0, err
	}
	took := time.Since(began)
	r.say("every cabinet was served after %v", took.Round(time.Millisecond))
	return took, node.Start(ctx)
}

// roll restarts the nodes one after the other, as an upgrade does.
func (r *run) roll(ctx context.Context) error {
	for _, node := range r.stage.Nodes {
		r.say("restart %s", node.Name)
		r.faults.Add(1)
		if err := node.Stop(); err != nil {
			return err
		}
		if err := node.Start(ctx); err != nil {
			return err
		}
	}
	return nil
}
