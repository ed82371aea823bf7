package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"wardn/bench/measure"
	"wardn/bench/rig"
)

const (
	// featureGrowth is how many times the usual size the second run has.
	featureGrowth = 10
	// tolerableExcess is the growth beyond a job's need that one run cannot tell from chance.
	tolerableExcess = 1.5
)

// Features times each feature through the interface that its users call.
type Features struct {
	rig.Program `embed:""`

	Scale float64        `default:"1" help:"The usual size: at 1 it is 2,000 people, 10,000 events, 1,000 webhook messages and 30 cabinets."`
	Only  *regexp.Regexp `placeholder:"REGEXP" help:"Time only the features whose names match."`
}

// Validate refuses flags that make no run.
func (f *Features) Validate() error {
	if !(f.Scale > 0 && f.Scale <= 5) {
		return errors.New("--scale must be above 0 and at most 5, where the import reaches its limit")
	}
	if !slices.ContainsFunc(features, f.wants) {
		return errors.New("--only matches no feature")
	}
	return nil
}

func (f *Features) wants(job feature) bool { return f.Only == nil || f.Only.MatchString(job.name) }

// feature is one job. It returns an error if its result is not the one due.
type feature struct {
	name, unit string
	// foundation is set if later features work on what it leaves.
	foundation bool
	run        func(*campus, context.Context) (timing, error)
}

// timing is how long a job took over the items that it could not do without.
type timing struct {
	items int
	took  time.Duration
}

// featureFigure has pairs of the usual size and the larger one.
type featureFigure struct {
	Name  string     `json:"name"`
	Unit  string     `json:"unit"`
	Items [2]int     `json:"items"`
	Ms    [2]float64 `json:"ms"`
	// Excess is how much more the time grew than the items.
	Excess float64 `json:"excess"`
}

// Measure runs the scenario.
func (f *Features) Measure(ctx context.Context, progress *measure.Progress) (*measure.Report, error) {
	report := measure.NewReport("features")
	var timings [2]map[string]timing
	for i, factor := range []int{1, featureGrowth} {
		var err error
		if timings[i], err = f.timeAll(ctx, progress, factor); err != nil {
			return nil, err
		}
	}
	var figures []featureFigure
	var tally measure.Tally
	for _, job := range features {
		if usual, large := timings[0][job.name], timings[1][job.name]; f.wants(job) {
			figures = append(figures, featureFigure{
				job.name, job.unit, [2]int{usual.items, large.items}, [2]float64{usual.took.Seconds() * 1000, large.took.Seconds() * 1000},
				large.took.Seconds() / usual.took.Seconds() * float64(usual.items) / float64(large.items),
			})
			tally.Checked += usual.items + large.items
		}
	}
	slices.SortFunc(figures, func(a, b featureFigure) int {
		return cmp.Or(cmp.Compare(max(b.Excess, tolerableExcess), max(a.Excess, tolerableExcess)), cmp.Compare(b.Ms[1], a.Ms[1]))
	})
	table := report.Table("Feature", "Usual ms", "At ten times, ms", "Slower by", "Over its need", "Usual", "At ten times", "Unit")
	for _, g := range figures {
		table.Row(g.Name, g.Ms[0], g.Ms[1], g.Ms[1]/g.Ms[0], g.Excess, g.Items[0], g.Items[1], g.Unit)
	}
	report.Figures["features"] = figures
	report.Note("First come the features whose time grew over %v times more than their items, and then the slowest.", tolerableExcess)
	report.Check(tally, "items")
	return report, nil
}

// timeAll gives each size a server of its own.
func (f *Features) timeAll(ctx context.Context, progress *measure.Progress, factor int) (timings map[string]timing, err error) {
	progress.Say("Starting wardn and PostgreSQL for %v times the usual size", factor)
	server, err := f.Start(ctx, rig.Settings{Env: []string{"WEBHOOK_ALLOWED_NETWORKS=127.0.0.1"}})
	if err != nil {
		return nil, err
	}
	c := newCampus(server, progress, f.Scale, factor)
	defer func() { err = errors.Join(err, c.close()) }()
	timings = map[string]timing{}
	for _, job := range features {
		if !job.foundation && !f.wants(job) {
			continue
		}
		if timings[job.name], err = job.run(c, ctx); err != nil {
			return nil, fmt.Errorf("%s, at %d times the usual size: %w", job.name, factor, err)
		}
		progress.Say("  %v: %v ms", job.name, timings[job.name].took.Seconds()*1000)
	}
	return timings, nil
}

// timed times some work, which returns how many items it found.
func timed(due int, work func() (found int, err error)) (timing, error) {
	began := time.Now()
	found, err := work()
	if err == nil && found != due {
		err = fmt.Errorf("found %d items where %d were due", found, due)
	}
	return timing{due, time.Since(began)}, err
}

// typical is [timed] for work so short that only the median of some runs means anything.
func typical(runs, due int, work func() (found int, err error)) (timing, error) {
	times := make([]float64, runs)
	for i := range times {
		t, err := timed(due, work)
		if err != nil {
			return t, err
		}
		times[i] = float64(t.took)
	}
	return timing{due, time.Duration(measure.Median(times))}, nil
}
