package bench

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidwall/gjson"

	"wardn/bench/measure"
	"wardn/bench/rig"
	"wardn/persistence/baseline"
	"wardn/transport/wire"
)

const (
	// latencyRate is the fixed rate at which a live run ends, unless that is over
	// half of what the server has shown it can take.
	latencyRate = 5000
	// warmBacklog is each cabinet's backlog in the round that sizes the others.
	warmBacklog = 50
	// outage is the time over which each round's backlog built up.
	outage = time.Hour
	// drainInterval is the precision of a round's end.
	drainInterval = 2 * time.Millisecond
)

// Ingest measures how fast events are committed.
type Ingest struct {
	Profile string `enum:"live,backlog" default:"live" help:"live: one event a message. backlog: full outboxes, sent in batches."`
	Load    `embed:""`
}

// Validate refuses flags that make no run.
func (in *Ingest) Validate() error {
	if in.Profile == "backlog" && (in.Rate > 0 || in.Ramp > 0) {
		return errors.New("a backlog is sent as fast as it is taken; --rate and --ramp are for --profile live")
	}
	return in.Load.Validate()
}

// Measure runs the scenario.
func (in *Ingest) Measure(ctx context.Context, progress *measure.Progress) (*measure.Report, error) {
	return in.drive(ctx, progress, "ingest", in.run)
}

func (in *Ingest) run(ctx context.Context, r *run) error {
	r.report.Figures["profile"] = in.Profile
	estate := in.plan(in.Tenants, 1000)
	if err := r.Build(ctx, estate, r.Progress); err != nil {
		return err
	}
	t := newTraffic(in.seed(), estate)
	stop, err := estate.Connect(ctx, r.Progress, t.configure)
	defer stop()
	if err != nil {
		return err
	}

	stopWatching := r.Watch("events committed", t.acknowledged.Load)
	err = in.load(ctx, r, t)
	stopWatching()
	if err != nil {
		return fmt.Errorf("with %d events unacknowledged: %w", t.outstanding(), err)
	}

	r.Say("Reading %v events back from the feed", t.recorded.Load())
	ledger := newLedger(t)
	defer r.Watch("events read", ledger.found)()
	err = rig.Parallel(ctx, estate.Tenants, func(ctx context.Context, tenant *rig.Tenant) error {
		return r.Each(ctx, tenant.Key, "/activity-logs/feed", func(item gjson.Result) { ledger.see(tenant, item) })
	})
	r.report.Check(ledger.tally, "events")
	return err
}

func (in *Ingest) load(ctx context.Context, r *run, t *traffic) error {
	if in.Rate > 0 {
		err := r.meter.During(func() (err error) {
			r.report.Figures["rate"], err = t.atRate(ctx, r, in.pace(in.Rate, in.Duration))
			return err
		})
		r.report.Usage(&r.meter, int(t.acknowledged.Load()), "event")
		return err
	}
	// Each round has wardn's turn and the baseline's, which is shorter. What that
	// leaves goes to warming up, and to latency.
	turn := in.Duration / time.Duration(2*in.Rounds)
	rate, err := in.compare(ctx, r, t, turn)
	if err == nil && in.Profile == "live" {
		_, err = t.atRate(ctx, r, measure.Pace{Rate: min(latencyRate, rate/2), Ramp: in.Ramp, Duration: turn})
	}
	return err
}

// compare alternates wardn and COPY, each with the same events, and returns wardn's rate.
func (in *Ingest) compare(ctx context.Context, r *run, t *traffic, turn time.Duration) (rate float64, err error) {
	var copier *baseline.Copier
	if r.DatabaseURL != "" {
		if copier, err = baseline.NewCopier(ctx, r.DatabaseURL); err != nil {
			return 0, err
		}
		defer copier.Close()
	}
	var ours, bare []float64
	measured := 0
	for round := 0; round <= in.Rounds; round++ {
		marks, before, perMessage := t.marks(), t.acknowledged.Load(), 1
		meter, length, backlog := &r.meter, turn, int(rate*turn.Seconds())
		if round == 0 {
			meter, length, backlog = new(measure.Meter), turn/5, warmBacklog*len(t.streams)
		}
		send := func() error { return t.saturate(ctx, length) }
		if in.Profile == "backlog" {
			t.pileUp(backlog, time.Now().Add(time.Duration(round-in.Rounds-1)*outage))
			send, perMessage = func() error { return t.release(ctx) }, wire.MaxBatchEvents
		}
		err := meter.During(func() error {
			began := time.Now()
			err := send()
			rate = float64(t.acknowledged.Load()-before) / time.Since(began).Seconds()
			return err
		})
		if err != nil {
			return 0, err
		}
		if round == 0 {
			r.Say("Warm-up: %v events a second", rate)
			t.messages.Store(0)
			t.sent.Store(0)
			continue
		}
		ours, measured = append(ours, rate), measured+int(t.acknowledged.Load()-before)
		r.Say("Round %v: wardn commits %v events a second", round, rate)
		if copier != nil {
			stored, took, err := copier.Copy(ctx, t.since(marks, perMessage))
			if err != nil {
				return 0, err
			}
			bare = append(bare, float64(stored)/took.Seconds())
			r.Say("Round %v: COPY commits %v", round, bare[round-1])
		}
	}

	rate = measure.Median(ours)
	table := r.report.Table("Ingest, "+in.Profile, "Events a second", "wardn over it", "Rounds")
	table.Row("wardn", rate, "", ours)
	r.report.Figures["rate"] = rate
	if copied := measure.Median(bare); copier != nil {
		table.Row("Bare COPY", copied, rate/copied, bare)
		r.report.Figures["baselineRate"], r.report.Figures["ratio"] = copied, rate/copied
	}
	r.report.Usage(&r.meter, measured, "event")
	perMessage, resent := float64(t.sent.Load())/float64(t.messages.Load()), t.sent.Load()-int64(measured)
	r.report.Figures["eventsPerMessage"], r.report.Figures["resent"] = perMessage, resent
	r.report.Note("%d cabinets sent %.1f events a message, and %d events more than once.", len(t.streams), perMessage, resent)
	return rate, nil
}

func (t *traffic) drain(ctx context.Context) error {
	return rig.Drain(ctx, drainInterval, t.outstanding)
}

// saturate keeps every cabinet's window full for a while. With no more events
// waiting than messages allowed, a cabinet sends them one by one.
func (t *traffic) saturate(ctx context.Context, duration time.Duration) error {
	end := time.After(duration)
	t.saturated.Store(true)
	for _, s := range t.streams {
		for range wire.WindowBatches {
			s.record(time.Now(), false)
		}
	}
	select {
	case <-end:
	case <-ctx.Done():
	}
	t.saturated.Store(false)
	return t.drain(ctx)
}

// pileUp fills the outboxes, unevenly, with about so many events of an outage.
// The links stay up, so that a round measures events and not handshakes.
func (t *traffic) pileUp(events int, from time.Time) {
	for _, s := range t.streams {
		s.Link.Pause(true)
		d := dice(mix(t.seed, uint64(s.Index)))
		count := max(events*(25+d.roll(151))/100/len(t.streams), 1)
		gap := outage / time.Duration(count)
		for i := range count {
			s.record(from.Add(time.Duration(i)*gap+time.Duration(d.roll(int(gap)))), false)
		}
	}
}

func (t *traffic) release(ctx context.Context) error {
	for _, s := range t.streams {
		s.Link.Pause(false)
	}
	return t.drain(ctx)
}

// atRate reports the latency at a fixed rate, and returns the rate that was committed.
func (t *traffic) atRate(ctx context.Context, r *run, pace measure.Pace) (rate float64, err error) {
	r.Say("Sending %v events a second", pace.Rate)
	var latency measure.Latency
	t.latency.Store(&latency)
	d, began := dice(t.seed), time.Now().Add(pace.Ramp)
	err = pace.Run(ctx, func(call measure.Call) error {
		t.streams[d.roll(len(t.streams))].record(call.Due, call.Measured)
		return nil
	})
	if err == nil {
		err = t.drain(ctx)
	}
	rate = float64(latency.Count()) / max(time.Since(began), pace.Duration).Seconds()
	r.report.Latencies().Latency(fmt.Sprintf("Event to acknowledgement, at %.0f a second", rate), &latency)
	r.report.Headline(&latency)
	return rate, err
}
