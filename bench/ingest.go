package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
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
	// fillSteps is the backlogs that --stored is sent in.
	fillSteps = 20
)

// Ingest measures how fast events are committed.
type Ingest struct {
	Profile   string `enum:"live,backlog" default:"live" help:"live: one event a message. backlog: full outboxes, sent in batches."`
	Stored    int    `placeholder:"N" help:"First send this many events as backlogs, watching wardn's memory, and measure at that size. The peer is skipped."`
	Telegraf  string `type:"path" placeholder:"PATH" env:"WARDN_BENCH_TELEGRAF" help:"With --mosquitto, run Telegraf beside wardn as its peer."`
	Mosquitto string `type:"path" placeholder:"PATH" env:"WARDN_BENCH_MOSQUITTO" help:"The Mosquitto program, for the peer and for --external-broker."`

	PeerTextIDs    bool   `name:"peer-text-ids" help:"Let the peer store ids as text, which Telegraf encodes faster than uuid."`
	ExternalBroker string `type:"existingdir" placeholder:"DIR" help:"Run wardn behind Mosquitto, with the configuration in this folder (deploy/mosquitto)."`
	Load           `embed:""`
}

// Validate refuses flags that make no run.
func (in *Ingest) Validate() error {
	switch {
	case in.Profile == "backlog" && (in.Rate > 0 || in.Ramp > 0):
		return errors.New("a backlog is sent as fast as it is taken; --rate and --ramp are for --profile live")
	case in.Stored < 0:
		return errors.New("--stored must not be below zero")
	case in.Telegraf != "" && in.Mosquitto == "":
		return errors.New("--telegraf needs --mosquitto")
	case in.ExternalBroker != "" && in.Server != "":
		return errors.New("--external-broker is for a server that the bench starts, not for --server")
	}
	return in.Load.Validate()
}

// Measure runs the scenario.
func (in *Ingest) Measure(ctx context.Context, progress *measure.Progress) (*measure.Report, error) {
	return in.drive(ctx, progress, "ingest", in.play)
}

// ingestRun is one run of [Ingest].
type ingestRun struct {
	*Ingest
	*run
	traffic *traffic
	// copier is nil without the database, and peer without the peer's programs.
	copier *baseline.Copier
	peer   *collector
	// rate is wardn's in the latest round, which sizes the next.
	rate float64
}

func (in *Ingest) play(ctx context.Context, r *run) (err error) {
	r.report.Figures["profile"] = in.Profile
	if in.ExternalBroker != "" {
		broker, startErr := r.MoveToMosquitto(ctx, in.Mosquitto, in.ExternalBroker)
		if startErr != nil {
			return startErr
		}
		defer func() { err = errors.Join(err, broker.Close()) }()
		r.meter = measure.Meter{Server: r.PID, Peers: []measure.Process{broker.Process}}
		r.report.Figures["broker"] = broker.String()
		r.report.Note("wardn ran behind %s, with mutual TLS.", broker)
	}
	estate := in.plan(in.Tenants, 1000)
	if err := r.Build(ctx, estate, r.Progress); err != nil {
		return err
	}
	i := &ingestRun{Ingest: in, run: r, traffic: newTraffic(in.seed(), estate)}
	stop, err := estate.Connect(ctx, r.Progress, i.traffic.configure)
	defer stop()
	if err != nil {
		return err
	}
	if r.DatabaseURL != "" {
		if i.copier, err = baseline.NewCopier(ctx, r.DatabaseURL); err != nil {
			return err
		}
		defer i.copier.Close()
	}
	if err := i.load(ctx); err != nil {
		return fmt.Errorf("with %d events unacknowledged: %w", i.traffic.outstanding(), err)
	}
	return i.check(ctx, estate)
}

func (i *ingestRun) load(ctx context.Context) error {
	t := i.traffic
	defer i.Watch("events committed", t.acknowledged.Load)()
	if err := i.fill(ctx); err != nil {
		return err
	}
	if i.Rate > 0 {
		before := t.acknowledged.Load()
		err := i.meter.During(func() (err error) {
			i.report.Figures["rate"], err = t.atRate(ctx, i.run, i.pace(i.Rate, i.Duration))
			return err
		})
		i.report.Usage(&i.meter, int(t.acknowledged.Load()-before), "event")
		return err
	}
	// Each round has wardn's turn and then the others', with the same events.
	turn := i.Duration / time.Duration(2*i.Rounds)
	err := i.compare(ctx, turn)
	if err == nil && i.Profile == "live" {
		_, err = t.atRate(ctx, i.run, measure.Pace{Rate: min(latencyRate, i.rate/2), Ramp: i.Ramp, Duration: turn})
	}
	return err
}

func (i *ingestRun) check(ctx context.Context, estate *rig.Estate) (err error) {
	i.Say("Reading %v events back", i.traffic.recorded.Load())
	ledger := newLedger(i.traffic)
	defer i.Watch("events read", ledger.found)()
	if i.Stored > 0 && i.copier != nil { // The feed would take longer than the run.
		err = i.copier.Each(ctx, "activity", ledger.seeStored)
	} else {
		err = rig.Parallel(ctx, estate.Tenants, func(ctx context.Context, tenant *rig.Tenant) error {
			return i.Each(ctx, tenant.Key, "/activity-logs/feed", func(item gjson.Result) { ledger.see(tenant, item) })
		})
	}
	i.report.Check(ledger.tally, "events")
	return err
}

// outageBefore returns the start of an outage that so many later ones follow.
func outageBefore(later int) time.Time { return time.Now().Add(-time.Duration(later+1) * outage) }

// fill has wardn store what --stored asks for, and reports its memory on the way.
func (i *ingestRun) fill(ctx context.Context) error {
	if i.Stored == 0 {
		return nil
	}
	t, table := i.traffic, i.report.Table("Events stored", "Events a second", "wardn's resident MiB")
	var resident []float64
	for step := fillSteps; step > 0; step-- {
		before := t.acknowledged.Load()
		t.pileUp((i.Stored-int(before))/step, outageBefore(step+i.Rounds))
		began := time.Now()
		if err := t.release(ctx); err != nil {
			return err
		}
		resident = append(resident, measure.ProcValue(i.PID, "status", "VmRSS")/1024)
		table.Row(t.acknowledged.Load(), float64(t.acknowledged.Load()-before)/time.Since(began).Seconds(), resident[len(resident)-1])
	}
	i.report.Figures["stored"] = t.acknowledged.Load()
	if i.PID != 0 {
		growth := measure.Median(resident[fillSteps*3/4:]) / measure.Median(resident[:fillSteps/4])
		i.report.Figures["memoryGrowth"] = growth
		i.report.Note("In the last quarter of the filling wardn had %.2f times the memory that it had in the first.", growth)
	}
	return nil
}

// round has wardn commit events for about a turn, and returns how many.
func (i *ingestRun) round(ctx context.Context, number int, turn time.Duration) (events int, err error) {
	t, meter, backlog := i.traffic, &i.meter, int(i.rate*turn.Seconds())
	if number == 0 {
		meter, turn, backlog = new(measure.Meter), turn/5, warmBacklog*len(t.streams)
	}
	before, send := t.acknowledged.Load(), func() error { return t.saturate(ctx, turn) }
	if i.Profile == "backlog" {
		t.pileUp(backlog, outageBefore(i.Rounds-number))
		send = func() error { return t.release(ctx) }
	}
	err = meter.During(func() error {
		began := time.Now()
		err := send()
		events = int(t.acknowledged.Load() - before)
		i.rate = float64(events) / time.Since(began).Seconds()
		return err
	})
	return events, err
}

// compare alternates wardn, COPY and the peer, each with the same events. Round 0 warms up.
func (i *ingestRun) compare(ctx context.Context, turn time.Duration) (err error) {
	t, perMessage := i.traffic, 1
	if i.Profile == "backlog" {
		perMessage = wire.MaxBatchEvents
	}
	switch {
	case i.copier == nil || i.Stored > 0 || i.ExternalBroker != "":
	case i.Telegraf == "":
		i.report.Note("No peer ran: give --telegraf and --mosquitto for one.")
	default:
		i.peer = &collector{db: i.copier, perMessage: perMessage}
		defer func() { err = errors.Join(err, i.peer.close()) }()
		if err := i.peer.start(ctx, i); err != nil {
			return err
		}
	}
	var ours, bare, theirs []float64
	measured := 0
	for round := 0; round <= i.Rounds; round++ {
		marks := t.marks()
		events, err := i.round(ctx, round, turn)
		if err != nil {
			return err
		}
		ours, measured = append(ours, i.rate), measured+events
		i.Say("Round %v: wardn commits %v events a second", round, i.rate)
		if i.copier != nil {
			stored, took, err := i.copier.Copy(ctx, t.since(marks, perMessage))
			if err != nil {
				return err
			}
			bare = append(bare, float64(stored)/took.Seconds())
			i.Say("Round %v: COPY commits %v", round, bare[round])
		}
		if i.peer != nil {
			rate, err := i.peer.round(ctx, marks, round > 0)
			if err != nil {
				return err
			}
			theirs = append(theirs, rate)
			i.Say("Round %v: the peer commits %v", round, rate)
		}
		if round == 0 {
			measured = 0
			t.messages.Store(0)
			t.sent.Store(0)
		}
	}
	i.tabulate(ours, bare, theirs, measured)
	if i.peer != nil {
		return i.peer.check(ctx, t)
	}
	return nil
}

// tabulate reports the rounds after the first, in which so many events were measured.
func (i *ingestRun) tabulate(ours, bare, theirs []float64, events int) {
	t, figures, rate := i.traffic, i.report.Figures, measure.Median(ours[1:])
	table := i.report.Table("Ingest, "+i.Profile, "Events a second", "wardn over it", "Rounds")
	table.Row("wardn", rate, "", ours[1:])
	figures["rate"] = rate
	beside := func(name string, rounds []float64, rateFigure, ratioFigure string) {
		other := measure.Median(rounds[1:])
		table.Row(name, other, rate/other, rounds[1:])
		figures[rateFigure], figures[ratioFigure] = other, rate/other
	}
	i.report.Usage(&i.meter, events, "event")
	if i.copier != nil {
		beside("Bare COPY", bare, "baselineRate", "ratio")
		figures["cpuMicros"] = microsOutsideDatabase(&i.meter, events)
	}
	if i.peer != nil {
		beside(i.peer.String(), theirs, "peerRate", "peerRatio")
		table := i.report.Table("In the peer's rounds", "CPU seconds", "CPU µs per event", "Peak MiB")
		for _, u := range i.peer.meter.Usage() {
			table.Row(u.Name, u.CPUSeconds, 1e6*u.CPUSeconds/float64(events), u.PeakMiB)
		}
		own, other := microsOutsideDatabase(&i.meter, events), microsOutsideDatabase(&i.peer.meter, events, "wardn")
		figures["peer"], figures["peerProcesses"], figures["peerCpuMicros"] = i.peer.String(), i.peer.meter.Usage(), other
		i.report.Note("Outside PostgreSQL an event took wardn %.1f µs of CPU, and the peer %.1f.", own, other)
	}
	perMessage, resent := float64(t.sent.Load())/float64(t.messages.Load()), t.sent.Load()-int64(events)
	figures["eventsPerMessage"], figures["resent"] = perMessage, resent
	i.report.Note("%d cabinets sent %.1f events a message, and %d events more than once.", len(t.streams), perMessage, resent)
}

// microsOutsideDatabase is the CPU time for an event, without the generator's,
// PostgreSQL's and that of some processes that stood by.
func microsOutsideDatabase(meter *measure.Meter, events int, idle ...string) (micros float64) {
	for _, u := range meter.Usage()[1:] {
		if u.Name != "PostgreSQL" && !slices.Contains(idle, u.Name) {
			micros += 1e6 * u.CPUSeconds / float64(events)
		}
	}
	return micros
}
