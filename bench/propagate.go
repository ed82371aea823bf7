package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"wardn/bench/measure"
	"wardn/bench/rig"
	"wardn/hardware/uplink"
	"wardn/transport/wire"
)

const (
	propagateRate = 200
	// propagateClients is enough for a slow answer not to hold up the next right.
	propagateClients = 256
)

// Propagate measures the time from sending a right until the last cabinet of its
// zone has applied it and sends its confirmation.
type Propagate struct {
	Load `embed:""`
}

// Measure runs the scenario.
func (p *Propagate) Measure(ctx context.Context, progress *measure.Progress) (*measure.Report, error) {
	return p.drive(ctx, progress, "propagate", p.run)
}

func (p *Propagate) run(ctx context.Context, r *run) error {
	estate := p.plan(p.Tenants, 1000).OneUserEach()
	if err := r.Build(ctx, estate, r.Progress); err != nil {
		return err
	}
	post := &deliveries{sent: map[int]*delivery{}}
	stop, err := estate.Connect(ctx, r.Progress, func(c *rig.Cabinet, cfg *uplink.Config) {
		cfg.Hooks.Applied = func(_ uplink.State, _ bool, records []*wire.Record) { post.arrive(c, records, time.Now()) }
	})
	defer stop()
	if err != nil {
		return err
	}
	if err := awaitSync(ctx, r, estate); err != nil {
		return err
	}

	pace := p.pace(cmp.Or(p.Rate, propagateRate), p.Duration)
	r.Say("Sending %v rights a second", pace.Rate)
	defer r.Watch("rights confirmed", post.latency.Count)()
	clients := make([]provisioner, propagateClients)
	for i := range clients {
		clients[i] = overHTTP(ctx, r.API)
	}
	var answered measure.Latency
	var took time.Duration
	err = r.meter.During(func() error {
		began := time.Now().Add(pace.Ramp)
		err := pace.RunOn(ctx, len(clients), func(worker int, call measure.Call) error {
			d := dice(mix(p.seed(), uint64(call.N)))
			b := booking{zone: estate.Cabinets[d.roll(len(estate.Cabinets))].Zone, serial: uint64(call.N), revision: uint64(call.N)}
			terms := b.terms()
			terms.To = post.send(call, b.zone)
			_, _, err := clients[worker](b.zone, terms)
			if call.Measured {
				answered.Since(call.Due)
			}
			return err
		})
		if err == nil {
			err = rig.Drain(ctx, drainInterval, func() int64 { return int64(post.result().Lost) })
		}
		took = max(time.Since(began), pace.Duration)
		return err
	})
	if err == nil {
		err = awaitSync(ctx, r, estate)
	} else if errors.Is(err, rig.ErrStalled) {
		err = nil // The check counts what never came.
	}

	rate := float64(post.latency.Count()) / took.Seconds()
	table := r.report.Latencies()
	table.Latency("Request to the confirmation of its zone's last cabinet", &post.latency)
	table.Latency("Request to answer", &answered)
	r.report.Headline(&post.latency)
	r.report.Figures["rate"], r.report.Figures["cabinets"] = rate, len(estate.Cabinets)
	r.report.Usage(&r.meter, pace.Calls(), "right")
	r.report.Note("%.0f rights a second went to %d cabinets in %d zones.", rate, len(estate.Cabinets), len(estate.Zones))
	r.report.Check(post.result(), "rights")
	if err != nil {
		return fmt.Errorf("propagate: %w", err)
	}
	return nil
}

// deliveries follows rights to their cabinets. A right can arrive before its id
// is known, so the end of its window says which it is. It is safe for concurrent use.
type deliveries struct {
	latency measure.Latency

	mu    sync.Mutex
	sent  map[int]*delivery
	tally measure.Tally
}

type delivery struct {
	measure.Call
	zone *rig.Zone
	// right is the id under which it first arrived.
	right string
	// reached has a bit for each cabinet of the zone.
	reached uint64
}

// send notes a right, and returns the end that its window must have.
func (d *deliveries) send(call measure.Call, zone *rig.Zone) time.Time {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.sent[call.N] = &delivery{Call: call, zone: zone}
	d.tally.Checked++
	d.tally.Lost++
	return validTo.Add(time.Duration(call.N) * time.Second)
}

// arrive takes the records that a cabinet has applied. The protocol may send one
// again, so only a second right for the same request counts as repeated.
func (d *deliveries) arrive(c *rig.Cabinet, records []*wire.Record, now time.Time) {
	const lookupBytes = 16
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, record := range records {
		if record.Kind != wire.KindRight {
			continue
		}
		var right wire.Right
		err := right.UnmarshalVT(record.Value)
		sent := d.sent[int(time.UnixMicro(right.ValidTo).Sub(validTo)/time.Second)]
		if err != nil || sent == nil || sent.zone != c.Zone || len(record.Key) <= lookupBytes {
			d.tally.Wrong++
			continue
		}
		id := string(record.Key[lookupBytes:])
		if sent.right = cmp.Or(sent.right, id); sent.right != id {
			d.tally.Repeated++
			continue
		}
		before, all := sent.reached, uint64(1)<<len(c.Zone.Cabinets)-1
		if sent.reached |= 1 << (c.Index - c.Zone.Cabinets[0].Index); sent.reached == all && before != all {
			if d.tally.Lost--; sent.Measured {
				d.latency.Add(now.Sub(sent.Due))
			}
		}
	}
}

func (d *deliveries) result() measure.Tally {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.tally
}
