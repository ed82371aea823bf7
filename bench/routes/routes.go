// Package routes is the scenario that times every route of the API, on a small
// estate and on one with 100 times the rows.
//
// # Guarantees
//
//   - Every operation in the server's OpenAPI document gets a figure, or the run
//     fails and names it. A read needs no code here unless it has a new parameter.
//   - The estates take turns, one request at a time, so a disturbance hits both.
//     A page is asked for with as many items as the small estate can give.
//   - A route's figure is that of its worst variant, which is chosen on one set
//     of samples and measured on another, so that chance does not inflate it.
package routes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync/atomic"
	"time"

	"wardn/bench/measure"
	"wardn/bench/rig"
	"wardn/persistence/baseline"
)

const (
	// growth is how many times the rows of the small estate the large one has.
	growth = 100
	// The suspects that look worst are timed further, in each of some refinements.
	suspects, refinements = 12, 5
)

// Scenario is the flags of the scenario.
type Scenario struct {
	rig.Program `embed:""`

	Scale     float64        `default:"1" help:"Size of both estates: at 1 the large one has 5 million events and 1 million rights."`
	History   float64        `default:"1" help:"Fill only this share of all but the fleet and its alerts, which saves most of the time."`
	Only      *regexp.Regexp `placeholder:"REGEXP" help:"Time only the routes that match, such as 'GET /alerts$'. The flood is named flood."`
	Duration  time.Duration  `default:"3m" help:"About how long to measure for, without filling the estates."`
	FloodRate float64        `default:"2000" help:"Wrong keys and passwords a second, during the flood."`
	All       bool           `help:"Also list every variant of every read."`
}

// Validate refuses flags that make no run.
func (s *Scenario) Validate() error {
	if !(s.Scale > 0 && s.Scale <= 100) || s.Duration <= 0 || !(s.FloodRate > 0 && s.FloodRate <= 1e6) {
		return errors.New("--scale must be above 0 and at most 100, --flood-rate above 0 and at most 1,000,000, and --duration above zero")
	}
	if !(s.History > 0 && s.History <= 1) {
		return errors.New("--history must be above 0 and at most 1")
	}
	return nil
}

// Measure runs the scenario.
func (s *Scenario) Measure(ctx context.Context, progress *measure.Progress) (*measure.Report, error) {
	report := measure.NewReport("routes")
	floods := s.wants("flood")
	if err := s.compare(ctx, progress, report); err != nil && (!floods || !errors.Is(err, errNoRoute)) {
		return nil, err
	}
	if !floods {
		return report, nil
	}
	return report, s.flood(ctx, progress, report)
}

var errNoRoute = errors.New("--only matches no route")

func (s *Scenario) wants(name string) bool { return s.Only == nil || s.Only.MatchString(name) }

func (s *Scenario) compare(ctx context.Context, progress *measure.Progress, report *measure.Report) (err error) {
	var sites pair[*site]
	var settings rig.Settings
	for i := range sites {
		progress.Say("Starting wardn and PostgreSQL for the %v estate", estateNames[i])
		server, failure := s.Start(ctx, settings)
		if failure != nil {
			return failure
		}
		sites[i], settings.KeysOf = &site{Server: server}, server
		defer func() { err = errors.Join(err, sites[i].close()) }()
	}
	reads, writes, err := readDocument(ctx, sites[small].API)
	if err != nil {
		return err
	}
	unwanted := func(op operation) bool { return !s.wants(op.String()) }
	if reads, writes = slices.DeleteFunc(reads, unwanted), slices.DeleteFunc(writes, unwanted); len(reads)+len(writes) == 0 {
		return errNoRoute
	}
	until := time.Now()
	for i, scale := range []float64{s.Scale, s.Scale * growth} {
		size, fleet := baseline.SizeOf(scale*s.History), baseline.SizeOf(scale)
		size.Tenants, size.Zones, size.Cabinets, size.Alerts = fleet.Tenants, fleet.Zones, fleet.Cabinets, fleet.Alerts
		if err := sites[i].fill(ctx, size, until, estateNames[i], progress); err != nil {
			return err
		}
	}

	progress.Say("Finding the variants and last pages of %v reads", len(reads))
	// Resolving a path can add to a list, so it is done before any list is counted.
	paths := make([]pair[string], len(reads))
	for i, op := range reads {
		for estate, site := range sites {
			if paths[i][estate], err = site.resolve(ctx, op.path); err != nil {
				return fmt.Errorf("%s: %w", op, err)
			}
		}
	}
	var variants []*variant
	for i, op := range reads {
		found, err := readVariants(ctx, sites, op, paths[i])
		if err != nil {
			return fmt.Errorf("%s: %w", op, err)
		}
		variants = append(variants, found...)
	}
	meter := measure.Meter{Server: sites[large].PID}
	var worstReads, changes []*variant
	err = meter.During(func() (err error) {
		if worstReads, err = s.timeReads(ctx, sites, variants, progress); err != nil {
			return err
		}
		// Writes come last, since they add rows.
		progress.Say("Timing %v writes", len(writes))
		if changes, err = writeVariants(ctx, sites, writes); err != nil {
			return err
		}
		return sample(ctx, sites, changes, s.Duration*15/100, 1, progress)
	})
	if err != nil {
		return err
	}

	if s.All {
		tabulate(report, "Every variant", variants)
	}
	report.Figures["routes"] = slices.Concat(tabulate(report, "Reads", worstReads), tabulate(report, "Writes, sockets and updates", changes))
	if len(worstReads) > 0 {
		worst := worstReads[0].figure()
		report.Figures["ratio"], report.Figures["p50Ms"], report.Figures["p99Ms"] = 1/worst.Slowdown, worst.P50Ms[large], worst.P99Ms[large]
	}
	var tally measure.Tally
	for _, v := range slices.Concat(variants, worstReads, changes) {
		tally.Add(measure.Tally{Checked: int(v.latency[small].Count() + v.latency[large].Count()), Wrong: v.wrong})
		if v.wrong > 0 {
			report.Note("%s as %s (%s) answered with another number of items than before.", v.route, v.caller, v.name)
		}
	}
	report.Usage(&meter, tally.Checked/len(sites), "request")
	report.Note("%d routes in %d variants. The processes are those of the large estate, which has %d events and %d rights.",
		len(reads)+len(writes), len(variants)+len(changes), sites[large].size.Events, sites[large].size.Rights)
	report.Check(tally, "answers")
	return nil
}

// timeReads returns the worst variant of each read for each caller.
func (s *Scenario) timeReads(ctx context.Context, sites pair[*site], variants []*variant, progress *measure.Progress) ([]*variant, error) {
	progress.Say("Timing %v variants", len(variants))
	if err := sample(ctx, sites, variants, s.Duration*20/100, 3, progress); err != nil {
		return nil, err
	}
	worst := worstOfEach(variants)
	progress.Say("Timing the worst of each read again")
	if err := sample(ctx, sites, worst, s.Duration*30/100, 1, progress); err != nil {
		return nil, err
	}
	// A p99 rests on a hundredth of its samples, so those that look worst get
	// more. Chance then sinks in the list, and a slow route stays.
	progress.Say("Timing the slowest further")
	for range refinements {
		sortWorstFirst(worst)
		if err := sample(ctx, sites, worst[:min(suspects, len(worst))], s.Duration*25/100/refinements, 1, progress); err != nil {
			return nil, err
		}
	}
	return worst, nil
}

// pair holds something of each estate.
type pair[T any] [2]T

const small, large = 0, 1

var estateNames = pair[string]{"small", "large"}

// variant is one way to call a route.
type variant struct {
	route  operation
	caller role
	name   string
	// request returns the next request for an estate. Its own time is not counted.
	request func(ctx context.Context, estate int) (call, error)
	latency pair[measure.Latency]
	wrong   int
}

// call is a request, and what its answer must be.
type call struct {
	rig.Request
	// refusal is the status of a route of which only the refusal can be repeated.
	refusal int
	// socket is set for a WebSocket, which is timed until its first message.
	socket bool
	// items is the length of a page, or nil for any answer.
	items *int
}

func (v *variant) time(ctx context.Context, s *site, estate int, answer *rig.Answer) error {
	c, err := v.request(ctx, estate)
	if err == nil {
		err = s.perform(c, answer)
	}
	if err != nil {
		return fmt.Errorf("%s as %s, on the %s estate: %w", v.route, v.caller, estateNames[estate], err)
	}
	v.latency[estate].Add(answer.Took)
	if c.items != nil && int(answer.Get("items.#").Int()) != *c.items {
		v.wrong++
	}
	return ctx.Err()
}

// sample times each variant at least so many times on each estate. Each has its
// own share of the duration, so a slow one costs the others no samples.
func sample(ctx context.Context, sites pair[*site], variants []*variant, duration time.Duration, least int, progress *measure.Progress) error {
	var done atomic.Int64
	defer progress.Watch(fmt.Sprintf("of %d timed", len(variants)), done.Load)()
	var answer rig.Answer
	for _, v := range variants {
		end := time.Now().Add(duration / time.Duration(len(variants)))
		for pass := 0; pass < least || time.Now().Before(end); pass++ {
			for turn := range sites {
				estate := (pass + turn) % len(sites)
				if err := v.time(ctx, sites[estate], estate, &answer); err != nil {
					return err
				}
			}
		}
		done.Add(1)
	}
	return nil
}

func (v *variant) slowdown(percentile float64) float64 {
	return v.latency[large].Ms(percentile) / v.latency[small].Ms(percentile)
}

// worstOfEach returns, without its samples, the worst variant of each route for
// each caller. It goes by the median, which a few samples already give.
func worstOfEach(variants []*variant) []*variant {
	worst := map[string]*variant{}
	for _, v := range variants {
		if key := fmt.Sprint(v.route, v.caller); worst[key] == nil || v.slowdown(50) > worst[key].slowdown(50) {
			worst[key] = v
		}
	}
	var fresh []*variant
	for _, key := range slices.Sorted(maps.Keys(worst)) {
		v := worst[key]
		fresh = append(fresh, &variant{route: v.route, caller: v.caller, name: v.name, request: v.request})
	}
	return fresh
}

// figure is one row of the result. Each pair is the small estate's and the large one's.
type figure struct {
	Route   string        `json:"route"`
	Caller  role          `json:"caller"`
	Variant string        `json:"variant,omitempty"`
	P50Ms   pair[float64] `json:"p50Ms"`
	P99Ms   pair[float64] `json:"p99Ms"`
	// Slowdown is the large estate's p99 over the small one's.
	Slowdown float64 `json:"slowdown"`
}

func (v *variant) figure() figure {
	both := func(percentile float64) pair[float64] {
		return pair[float64]{v.latency[small].Ms(percentile), v.latency[large].Ms(percentile)}
	}
	return figure{v.route.String(), v.caller, v.name, both(50), both(99), v.slowdown(99)}
}

func sortWorstFirst(variants []*variant) {
	slices.SortStableFunc(variants, func(a, b *variant) int { return cmp.Compare(b.slowdown(99), a.slowdown(99)) })
}

// tabulate sorts some variants, worst first, and reports them.
func tabulate(report *measure.Report, title string, variants []*variant) (figures []figure) {
	sortWorstFirst(variants)
	table := report.Table(title, "As", "p99 slower", "p50 slower", "Small p50 ms", "p99 ms", "Large p50 ms", "p99 ms", "Samples", "Variant")
	for _, v := range variants {
		f := v.figure()
		table.Row(f.Route, f.Caller, f.Slowdown, v.slowdown(50), f.P50Ms[small], f.P99Ms[small], f.P50Ms[large], f.P99Ms[large], v.latency[large].Count(), f.Variant)
		figures = append(figures, f)
	}
	return figures
}
