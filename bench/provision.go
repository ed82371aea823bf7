package bench

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"wardn/bench/measure"
	"wardn/bench/rig"
	"wardn/persistence/baseline"
)

// maxClients leaves the server its share of PostgreSQL's connections.
const maxClients = 256

// Provision measures how fast rights are committed and reach their cabinets.
type Provision struct {
	Clients int `default:"64" help:"HTTP clients, and the baselines' connections."`
	Load    `embed:""`
}

// Validate refuses flags that make no run.
func (p *Provision) Validate() error {
	switch {
	case p.Clients < 1 || p.Clients > maxClients:
		return fmt.Errorf("--clients must be from 1 to %d", maxClients)
	case p.Ramp > 0 && p.Rate == 0:
		return errors.New("--ramp needs a --rate to climb to")
	}
	return p.Load.Validate()
}

// Measure runs the scenario.
func (p *Provision) Measure(ctx context.Context, progress *measure.Progress) (*measure.Report, error) {
	return p.drive(ctx, progress, "provision", p.run)
}

// layout is the figures of one spread of the same cabinets over tenants.
type layout struct {
	Tenants        int     `json:"tenants"`
	Rate           float64 `json:"rate"`
	BaselineRate   float64 `json:"baselineRate,omitempty"`
	Ratio          float64 `json:"ratio,omitempty"`
	PipelinedRate  float64 `json:"pipelinedRate,omitempty"`
	PipelinedRatio float64 `json:"pipelinedRatio,omitempty"`
	// AloneMs is the time of a call when there is one client, and AloneBaselineMs the plain baseline's.
	AloneMs         float64 `json:"aloneMs,omitempty"`
	AloneBaselineMs float64 `json:"aloneBaselineMs,omitempty"`

	calls   int
	latency measure.Latency
	tally   measure.Tally
}

func (p *Provision) run(ctx context.Context, r *run) error {
	spreads := slices.Compact([]int{1, p.Shard.of(p.Tenants)})
	var layouts []*layout
	var tally measure.Tally
	calls := 0
	for _, tenants := range spreads {
		l, err := p.runLayout(ctx, r, tenants*p.Shard.N, p.Duration/time.Duration(len(spreads)))
		if err != nil {
			return err
		}
		layouts, calls = append(layouts, l), calls+l.calls
		tally.Add(l.tally)
	}

	// The headline is the layout in which wardn did worse.
	worst := slices.MinFunc(layouts, func(a, b *layout) int {
		return slices.Compare([]float64{a.Ratio, -a.latency.Ms(99), a.Rate}, []float64{b.Ratio, -b.latency.Ms(99), b.Rate})
	})
	figures := r.report.Figures
	figures["layouts"], figures["rate"] = layouts, worst.Rate
	if worst.Ratio > 0 {
		pipelined := math.Inf(1)
		for _, l := range layouts {
			pipelined = min(pipelined, l.PipelinedRatio)
		}
		figures["baselineRate"], figures["ratio"], figures["pipelinedRatio"] = worst.BaselineRate, worst.Ratio, pipelined
	}
	if p.Rate > 0 {
		r.report.Headline(&worst.latency)
	}
	r.report.Usage(&r.meter, calls, "call")
	r.report.Check(tally, "bookings")
	return nil
}

// contender is one way to store rights, with a client for each booker.
type contender struct {
	name    string
	bookers []*booker
	clients []provisioner
	rates   []float64
	alone   measure.Latency
}

func (c *contender) call(worker int) error { return c.bookers[worker].call(c.clients[worker]) }

// callAlone times a call that has no other to share a commit with.
func (c *contender) callAlone(worker int) error {
	defer c.alone.Since(time.Now())
	return c.call(worker)
}

func (p *Provision) runLayout(ctx context.Context, r *run, tenants int, duration time.Duration) (*layout, error) {
	estate := p.plan(tenants, 200)
	if err := r.Build(ctx, estate, r.Progress); err != nil {
		return nil, err
	}
	stop, err := estate.Connect(ctx, r.Progress, nil)
	defer stop()
	if err != nil {
		return nil, err
	}
	ours := &contender{name: "wardn", bookers: newBookers(p.seed(), estate, p.Clients)}
	for range p.Clients {
		ours.clients = append(ours.clients, overHTTP(ctx, r.API))
	}
	l := &layout{Tenants: len(estate.Tenants)}
	if p.Rate > 0 {
		err = p.atRate(ctx, r, l, ours, duration)
	} else {
		err = p.compare(ctx, r, l, ours, tenants, duration)
	}
	if err != nil {
		return nil, err
	}
	r.Say("Reading the rights back")
	l.tally, err = checkBookings(ctx, r, estate, ours.bookers)
	return l, err
}

// overHTTP returns a client that keeps its buffers between calls.
func overHTTP(ctx context.Context, api *rig.API) provisioner {
	var body []byte
	var answer rig.Answer
	return func(zone *rig.Zone, terms baseline.Terms) (uuid.UUID, bool, error) {
		body = appendTerms(body[:0], &terms)
		err := api.Insist(ctx, rig.Request{As: zone.Tenant.Key, Method: http.MethodPost, Path: provisionPath, Body: body}, &answer)
		return answer.ID(), answer.Status == http.StatusCreated, err
	}
}

func (p *Provision) atRate(ctx context.Context, r *run, l *layout, ours *contender, duration time.Duration) error {
	pace := p.pace(p.Rate, duration)
	r.Say("Provisioning %v rights a second", pace.Rate)
	defer r.Watch("calls answered", l.latency.Count)()
	began := time.Now().Add(pace.Ramp)
	err := r.meter.During(func() error {
		return pace.RunOn(ctx, p.Clients, func(worker int, call measure.Call) error {
			err := ours.call(worker)
			if call.Measured {
				l.latency.Since(call.Due)
			}
			return err
		})
	})
	l.calls, l.Rate = pace.Calls(), float64(l.latency.Count())/max(time.Since(began), duration).Seconds()
	r.report.Latencies().Latency(fmt.Sprintf("Call to answer, at %.0f a second, tenants: %d", l.Rate, l.Tenants), &l.latency)
	return errors.Join(err, catchUp(ctx, ours.bookers))
}

func (p *Provision) compare(ctx context.Context, r *run, l *layout, ours *contender, tenants int, duration time.Duration) error {
	contenders := []*contender{ours}
	if r.DatabaseURL != "" {
		baselines, closeAll, err := p.baselines(ctx, r, tenants)
		defer closeAll()
		if err != nil {
			return err
		}
		contenders = append(contenders, baselines...)
	}
	turn := duration / time.Duration(p.Rounds*len(contenders))
	for round := 0; round <= p.Rounds; round++ {
		for _, c := range contenders {
			meter, length := new(measure.Meter), turn
			if round == 0 {
				length /= 5
			} else if c == ours {
				meter = &r.meter
			}
			var calls int
			var took time.Duration
			err := meter.During(func() (err error) {
				began := time.Now()
				// wardn's turn lasts until the cabinets have the rights too.
				if calls, err = measure.Saturate(ctx, p.Clients, length, c.call); err == nil && c == ours {
					err = catchUp(ctx, c.bookers)
				}
				took = time.Since(began)
				return err
			})
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			if round == 0 {
				continue
			}
			if c.rates = append(c.rates, float64(calls)/took.Seconds()); c == ours {
				l.calls += calls
			}
			r.Say("Round %v: %v calls a second for %v", round, c.rates[round-1], c.name)
			if _, err := measure.Saturate(ctx, 1, turn/10, c.callAlone); err != nil {
				return fmt.Errorf("%s, with one client: %w", c.name, err)
			}
			if err := catchUp(ctx, ours.bookers); err != nil {
				return err
			}
		}
	}

	l.Rate, l.AloneMs = measure.Median(ours.rates), ours.alone.Ms(50)
	table := r.report.Table(fmt.Sprintf("Provision, tenants: %d", l.Tenants), "Calls a second", "wardn over it", "One client, p50 ms", "p99 ms", "Rounds")
	table.Row(ours.name, l.Rate, "", l.AloneMs, ours.alone.Ms(99), ours.rates)
	for _, c := range contenders[1:] {
		if slices.ContainsFunc(c.bookers, func(k *booker) bool { return k.wrong > 0 }) {
			return fmt.Errorf("the baseline (%s) gave wrong answers", c.name)
		}
		table.Row(c.name, measure.Median(c.rates), l.Rate/measure.Median(c.rates), c.alone.Ms(50), c.alone.Ms(99), c.rates)
	}
	if len(contenders) > 1 {
		l.BaselineRate, l.PipelinedRate = measure.Median(contenders[1].rates), measure.Median(contenders[2].rates)
		l.Ratio, l.PipelinedRatio, l.AloneBaselineMs = l.Rate/l.BaselineRate, l.Rate/l.PipelinedRate, contenders[1].alone.Ms(50)
	}
	return nil
}

// baselines returns the plain and the pipelined one. Each has a twin of the
// estate without cabinets, so wardn has no work from what they write.
func (p *Provision) baselines(ctx context.Context, r *run, tenants int) (contenders []*contender, closeAll func(), err error) {
	var connections []*baseline.Provisioner
	closeAll = func() {
		for _, connection := range connections {
			connection.Close()
		}
	}
	for range p.Clients {
		connection, err := baseline.NewProvisioner(ctx, r.DatabaseURL, rightRecords)
		if err != nil {
			return nil, closeAll, err
		}
		connections = append(connections, connection)
	}
	for _, way := range []struct {
		name  string
		store func(*baseline.Provisioner, context.Context, baseline.Request) (uuid.UUID, bool, error)
	}{
		{"SQL, a round trip a statement", (*baseline.Provisioner).Provision},
		{"SQL, pipelined", (*baseline.Provisioner).Pipeline},
	} {
		twin := p.plan(tenants, 200)
		if err := r.BuildTenants(ctx, twin); err != nil {
			return nil, closeAll, err
		}
		c := &contender{name: way.name, bookers: newBookers(p.seed(), twin, p.Clients)}
		for _, connection := range connections {
			var payload []byte
			c.clients = append(c.clients, func(zone *rig.Zone, terms baseline.Terms) (uuid.UUID, bool, error) {
				payload = appendTerms(payload[:0], &terms)
				return way.store(connection, ctx, baseline.Request{Tenant: zone.Tenant.ID, Terms: terms, Payload: payload})
			})
		}
		contenders = append(contenders, c)
	}
	return contenders, closeAll, nil
}

// catchUp waits until each cabinet holds as many records as its zone's bookings make.
func catchUp(ctx context.Context, bookers []*booker) error {
	estate := bookers[0].estate
	wanted := make([]uint64, len(estate.Zones))
	for _, k := range bookers {
		for zone, records := range k.records {
			wanted[zone.Index] += records
		}
	}
	err := rig.Drain(ctx, drainInterval, func() (off int64) {
		for _, c := range estate.Cabinets {
			due, held := wanted[c.Zone.Index]+c.Zone.WiringRecords(), c.Link.State().Records
			off += int64(max(due, held) - min(due, held))
		}
		return off
	})
	if err != nil {
		return fmt.Errorf("wait for the cabinets to hold the rights: %w", err)
	}
	return nil
}

// checkBookings compares the server's active rights with the bookers' own record,
// and waits until the server finds every cabinet's digest equal to its own.
func checkBookings(ctx context.Context, r *run, estate *rig.Estate, bookers []*booker) (measure.Tally, error) {
	book := newRegister(bookers)
	err := rig.Parallel(ctx, estate.Zones, func(ctx context.Context, zone *rig.Zone) error {
		return r.Each(ctx, zone.Tenant.Key, "/access-rights?activeOnly=true&zoneId="+zone.ID.String(), func(item gjson.Result) { book.see(zone, item) })
	})
	if err != nil {
		return book.tally, err
	}
	return book.tally, awaitSync(ctx, r, estate)
}

func awaitSync(ctx context.Context, r *run, estate *rig.Estate) error {
	return rig.Parallel(ctx, estate.Tenants, func(ctx context.Context, tenant *rig.Tenant) (err error) {
		stalled := rig.Drain(ctx, 100*time.Millisecond, func() (behind int64) {
			err = r.Each(ctx, tenant.Key, "/devices/fleet", func(item gjson.Result) {
				if !item.Get("inSync").Bool() {
					behind++
				}
			})
			return behind
		})
		if stalled != nil {
			return fmt.Errorf("wait for the server to find every cabinet in step: %w", stalled)
		}
		return err
	})
}

// register compares the rights that a server returns with some bookings. It is
// safe for concurrent use.
type register struct {
	mu       sync.Mutex
	bookings map[string]*booking
	seen     map[*booking]bool
	tally    measure.Tally
}

func newRegister(bookers []*booker) *register {
	g := &register{bookings: map[string]*booking{}, seen: map[*booking]bool{}}
	for _, k := range bookers {
		g.tally.Wrong += k.wrong
		for i := range k.bookings {
			g.bookings[k.bookings[i].externalID()] = &k.bookings[i]
		}
	}
	g.tally.Checked, g.tally.Lost = len(g.bookings), len(g.bookings)
	return g
}

// see takes one active right of a zone.
func (g *register) see(zone *rig.Zone, item gjson.Result) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch b := g.bookings[item.Get("externalId").Str]; {
	case b == nil || b.zone != zone:
		g.tally.Wrong++
	case g.seen[b]:
		g.tally.Repeated++
	default:
		g.seen[b] = true
		g.tally.Lost--
		terms := b.terms()
		if item.Get("id").Str != b.right.String() || item.Get("userId").Str != terms.User.String() || item.Get("granted").Bool() != terms.Granted ||
			!sameCredentials(item.Get("credentials").Array(), terms.Credentials) {
			g.tally.Wrong++
		}
	}
}

// sameCredentials leaves out the value of a PIN, which a server need not show.
func sameCredentials(shown []gjson.Result, sent []baseline.Credential) bool {
	return slices.EqualFunc(shown, sent, func(item gjson.Result, c baseline.Credential) bool {
		return item.Get("type").Str == c.Type && (c.IsPIN() || item.Get("value").Str == c.Value)
	})
}
