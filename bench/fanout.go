package bench

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"

	"wardn/bench/measure"
	"wardn/bench/rig"
)

const (
	// fanoutBoundMs is the p99 under which a rate holds.
	fanoutBoundMs = 100
	// hopeless is the backlog at which a trial is cut short.
	hopeless = 500 * time.Millisecond
	// trialsPerRound is about how many trials one search takes, for each contender.
	trialsPerRound = 5
	// A search starts at firstEventRate, and stays between the other two.
	firstEventRate, leastEventRate, mostEventRate = 1000, 10, 100_000
	// A search steps by the first factor while it knows nothing, and later by the second.
	farFactor, nearFactor = 2, 1.1
)

// Fanout measures how many deliveries a second reach sockets in time.
type Fanout struct {
	Sockets    int    `default:"1000" help:"Sockets that each receive every event."`
	Centrifugo string `type:"path" placeholder:"PATH" env:"WARDN_BENCH_CENTRIFUGO" help:"Centrifugo 6, to measure beside wardn."`
	Load       `embed:""`
}

// Validate refuses flags that make no run.
func (f *Fanout) Validate() error {
	if _, err := exec.LookPath(f.Centrifugo); err != nil && f.Centrifugo != "" {
		return fmt.Errorf("--centrifugo: %w", err)
	}
	switch {
	case f.Sockets < 1:
		return errors.New("--sockets must be at least 1")
	case f.Rate*(f.Duration+f.Ramp).Seconds() > 1e7:
		return errors.New("--rate and --duration give over 10,000,000 events, which are all kept for the check")
	case f.Ramp > 0 && f.Rate == 0:
		return errors.New("--ramp needs --rate, since without one fanout looks for the highest that holds")
	}
	return f.Load.Validate()
}

// Measure runs the scenario.
func (f *Fanout) Measure(ctx context.Context, progress *measure.Progress) (*measure.Report, error) {
	return f.drive(ctx, progress, "fanout", f.run)
}

// source puts one trial's events into a server.
type source interface {
	// send is called as each event is due.
	send(measure.Call) error
	// finish returns once the server has taken every event.
	finish(context.Context) error
	dueAt(place int, message []byte) (due time.Time, measured bool)
	// check counts the messages that are not the events that were sent.
	check(messages [][]byte) (wrong int)
}

// opener begins a trial's source.
type opener func(context.Context, measure.Pace) source

// broadcaster is a server with its audience, and what it has shown so far.
type broadcaster struct {
	name string
	*audience
	// sources are the ways to feed it. A round tries each, and counts the best.
	sources []opener
	meter   *measure.Meter

	tally measure.Tally
	// guess is the rate of events at which the next search starts.
	guess float64
	// rounds has each round's best trial.
	rounds []trial
}

// trial is the outcome of one rate.
type trial struct {
	// rate is in deliveries a second.
	rate    float64
	latency *measure.Latency
	holds   bool
	// meter is what it consumed, for so many deliveries.
	meter      *measure.Meter
	deliveries int
}

func (f *Fanout) run(ctx context.Context, r *run) (err error) {
	estate := f.plan(1, 100)
	if err := r.Build(ctx, estate, r.Progress); err != nil {
		return err
	}
	events := &cabinetSource{traffic: newTraffic(f.seed(), estate), dice: dice(f.seed())}
	stop, err := estate.Connect(ctx, r.Progress, events.configure)
	defer stop()
	if err != nil {
		return err
	}
	sockets := f.Shard.of(f.Sockets)
	r.Say("Opening sockets (%v)", sockets)
	ours := &broadcaster{name: "wardn", sources: []opener{events.begin}, meter: &r.meter}
	ours.audience, err = gather(ctx, sockets, dialect{`{"type":"ready"`, `{"type":"activity"`}, func(ctx context.Context) (*rig.Socket, error) {
		return rig.DialSocket(ctx, r.URL+"/ws/activity", estate.Tenants[0].Key.Header(), "")
	})
	defer ours.close()
	if err != nil {
		return err
	}

	if f.Rate > 0 {
		// A shard has a tenant of its own, and its share of the sockets hears every event of that.
		err = ours.atRate(ctx, r, measure.Pace{Rate: f.Rate, Ramp: f.Ramp, Duration: f.Duration})
	} else {
		err = f.compare(ctx, r, ours, events)
	}
	if err != nil {
		return err
	}
	size := events.meanSize()
	r.report.Figures["sockets"], r.report.Figures["messageBytes"] = sockets, size
	r.report.Note("%d sockets each received every event of %d cabinets, in messages of %d bytes on average.", sockets, len(estate.Cabinets), size)
	amiss := events.audit(estate.Tenants[0])
	amiss.Checked = 0
	ours.tally.Add(amiss)
	r.report.Check(ours.tally, "deliveries")
	return nil
}

func (b *broadcaster) atRate(ctx context.Context, r *run, pace measure.Pace) error {
	r.Say("Sending %v events a second", pace.Rate)
	defer r.Watch("deliveries", func() int64 { return b.trial.Load().delivered.Load() })()
	t, err := b.try(ctx, b.sources[0], pace, false)
	if err == nil {
		r.report.Latencies().Latency(fmt.Sprintf("Event to socket, at %.0f deliveries a second", t.rate), t.latency)
		t.headline(r.report)
	}
	return err
}

func (t trial) headline(report *measure.Report) {
	report.Figures["rate"] = t.rate
	report.Headline(t.latency)
	report.Usage(t.meter, t.deliveries, "delivery")
}

// compare searches for each contender's highest rate, in rounds that alternate.
func (f *Fanout) compare(ctx context.Context, r *run, ours *broadcaster, events *cabinetSource) (err error) {
	length := f.Duration / time.Duration(f.Rounds*trialsPerRound)
	if err := ours.warmUp(ctx, r, length); err != nil {
		return err
	}
	contenders := []*broadcaster{ours}
	switch {
	case r.PID == 0:
	case f.Centrifugo == "":
		r.report.Note("Centrifugo was not measured: give its path with --centrifugo.")
	default:
		var peer *centrifugo
		if peer, err = startCentrifugo(ctx, f.Centrifugo, len(ours.listeners), events.messages); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, peer.stop()) }()
		if err := peer.warmUp(ctx, r, length); err != nil {
			return err
		}
		contenders = append(contenders, &peer.broadcaster)
	}
	for round := 1; round <= f.Rounds; round++ {
		for _, b := range contenders {
			r.Say("Round %v: %v", round, b.name)
			var best trial
			for _, open := range b.sources {
				found, err := b.search(ctx, r, open, length, nearFactor)
				if err != nil {
					return err
				}
				if found.rate > best.rate {
					best = found
				}
			}
			if !best.holds {
				return fmt.Errorf("%s has a p99 over %d ms even at %d events a second", b.name, fanoutBoundMs, leastEventRate)
			}
			b.rounds = append(b.rounds, best)
		}
	}

	table, latencies := r.report.Table("Fan-out, p99 under 100 ms", "Deliveries a second", "wardn over it", "Rounds"), r.report.Latencies()
	median, rates := ours.median()
	table.Row(ours.name, median.rate, "", rates)
	latencies.Latency("wardn, from the cabinet, in its median round", median.latency)
	median.headline(r.report)
	for _, peer := range contenders[1:] {
		theirs, rates := peer.median()
		table.Row(peer.name, theirs.rate, median.rate/theirs.rate, rates)
		latencies.Latency(peer.name+", from the publisher, in its median round", theirs.latency)
		r.report.PeerUsage(theirs.meter, theirs.deliveries, "delivery")
		figures := r.report.Figures
		figures["peer"], figures["peerRate"], figures["peerRatio"] = peer.name, theirs.rate, median.rate/theirs.rate
		ours.tally.Add(peer.tally)
	}
	return nil
}

// median returns the middle round, or the lower of two, and the rates of all.
func (b *broadcaster) median() (middle trial, rates []float64) {
	for _, t := range b.rounds {
		rates = append(rates, t.rate)
	}
	for _, t := range b.rounds {
		if t.rate <= measure.Median(rates) && t.rate >= middle.rate {
			middle = t
		}
	}
	return middle, rates
}

// warmUp finds where the rounds begin, with short trials.
func (b *broadcaster) warmUp(ctx context.Context, r *run, length time.Duration) error {
	r.Say("Warm-up: %v", b.name)
	b.guess = firstEventRate
	_, err := b.search(ctx, r, b.sources[0], length/3, farFactor)
	return err
}

// search returns the best trial that held, if any did.
func (b *broadcaster) search(ctx context.Context, r *run, open opener, length time.Duration, factor float64) (best trial, err error) {
	b.guess, err = measure.Ceiling(b.guess, factor, leastEventRate, mostEventRate, func(rate float64) (bool, error) {
		t, err := b.try(ctx, open, measure.Pace{Rate: rate, Duration: length}, true)
		if err != nil {
			return false, err
		}
		r.Say("  %v events a second: %v deliveries a second, p99 %v ms", rate, t.rate, t.latency.Ms(99))
		if t.holds {
			best = t
		}
		return t.holds, nil
	})
	return best, err
}

var errHopeless = errors.New("the backlog is hopeless")

// try sends events at a pace, waits until every socket has them all, and checks them.
func (b *broadcaster) try(ctx context.Context, open opener, pace measure.Pace, mayGiveUp bool) (trial, error) {
	from, sockets, sent := open(ctx, pace), len(b.listeners), 0
	heard := b.begin(pace.Calls(), from.dueAt)
	outstanding := func() int64 { return int64(sent*sockets) - heard.delivered.Load() }
	t := trial{latency: &heard.latency, meter: &measure.Meter{Server: b.meter.Server, Peers: b.meter.Peers}}
	err := t.meter.During(func() error {
		began := time.Now().Add(pace.Ramp)
		err := pace.Run(ctx, func(call measure.Call) error {
			if mayGiveUp && float64(outstanding()) > pace.Rate*hopeless.Seconds()*float64(sockets) {
				return errHopeless
			}
			sent++
			return from.send(call)
		})
		if t.holds = err == nil; errors.Is(err, errHopeless) {
			err = nil
		}
		if err = errors.Join(err, from.finish(ctx)); err == nil {
			err = b.await(ctx, outstanding)
		}
		took := time.Since(began)
		if t.holds {
			took = max(took, pace.Duration)
		}
		t.rate = float64(heard.latency.Count()) / took.Seconds()
		return err
	})
	if err != nil {
		return t, fmt.Errorf("%s, with %d deliveries outstanding: %w", b.name, outstanding(), err)
	}
	b.tally.Add(heard.tally(sockets, sent))
	b.tally.Wrong += from.check(heard.messages())
	t.deliveries, t.holds = sent*sockets, t.holds && heard.latency.Ms(99) < fanoutBoundMs
	return t, nil
}
