// Package bench holds the scenarios of wardn-bench.
//
// # Guarantees
//
//   - A scenario counts what was committed or received, never what was sent. It
//     then checks the result against its own record, and fails if that differs.
//   - A baseline runs in the same database, in rounds that alternate with
//     wardn's, and the rates reported are the medians of those rounds.
//   - Latency runs from the instant at which a call was due.
//   - What is sent depends on the seed, and the server is told nothing of it.
package bench

import (
	"context"
	"errors"
	"fmt"
	"time"

	"wardn/bench/measure"
	"wardn/bench/rig"
)

// maxRounds keeps the hours that backlogs stand for within a few days.
const maxRounds = 50

// Load is the flags that shape the load of several scenarios.
type Load struct {
	rig.Target `embed:""`

	Seed     uint64        `default:"1" help:"Seed of the estate and of all that is sent."`
	Duration time.Duration `default:"30s" help:"About how long to measure for, without set-up and checks."`
	Rate     float64       `placeholder:"N" help:"Send this many a second, and measure latency. Baselines are skipped."`
	Ramp     time.Duration `help:"Climb to the fixed rate over this time, before measuring."`
	Rounds   int           `default:"3" help:"Rounds to take the median of."`
	Tenants  int           `default:"50" help:"Tenants to spread the cabinets over."`
	Cabinets int           `placeholder:"N" help:"Cabinets to connect (default: 1000; 10000 for fleet, 200 for provision, 100 for fanout and 20 for bulk)."`
	Shard    Shard         `default:"1/1" placeholder:"I/N" help:"Take this share of the tenants, cabinets and rate, as one of N generators."`
}

// Validate refuses flags that make no run.
func (l *Load) Validate() error {
	switch {
	case l.Duration <= 0 || l.Ramp < 0:
		return errors.New("--duration must be above zero, and --ramp not below")
	case !(l.Rate >= 0 && l.Rate <= 1e7):
		return errors.New("--rate must be from 0 to 10,000,000")
	case l.Rounds < 1 || l.Rounds > maxRounds:
		return fmt.Errorf("--rounds must be from 1 to %d", maxRounds)
	case l.Tenants < 1 || l.Cabinets < 0:
		return errors.New("--tenants and --cabinets must be at least 1")
	}
	return nil
}

// Shard is one generator's part of a load: the I-th of N, from 1.
type Shard struct{ I, N int }

// UnmarshalText reads I/N.
func (s *Shard) UnmarshalText(text []byte) error {
	_, err := fmt.Sscanf(string(text), "%d/%d", &s.I, &s.N)
	if err != nil || s.I < 1 || s.I > s.N || s.String() != string(text) {
		return fmt.Errorf("%q is not I/N with I from 1 to N", text)
	}
	return nil
}

func (s Shard) String() string { return fmt.Sprintf("%d/%d", s.I, s.N) }

// of returns the shard's part of a total, which is at least 1.
func (s Shard) of(total int) int { return max((total+s.N-s.I)/s.N, 1) }

// seed differs between shards.
func (l *Load) seed() uint64 { return mix(l.Seed, uint64(l.Shard.I)) }

func (l *Load) plan(tenants, defaultCabinets int) *rig.Estate {
	if l.Cabinets > 0 {
		defaultCabinets = l.Cabinets
	}
	return rig.Plan(l.seed(), l.Shard.of(tenants), l.Shard.of(defaultCabinets))
}

// pace returns the shard's part of a rate.
func (l *Load) pace(rate float64, duration time.Duration) measure.Pace {
	return measure.Pace{Rate: rate / float64(l.Shard.N), Ramp: l.Ramp, Duration: duration}
}

// run is what a scenario works with.
type run struct {
	*rig.Server
	*measure.Progress
	report *measure.Report
	meter  measure.Meter
}

// drive opens the target, runs a scenario on it, and removes what that made.
func (l *Load) drive(ctx context.Context, progress *measure.Progress, name string, scenario func(context.Context, *run) error) (*measure.Report, error) {
	if l.Server == "" {
		progress.Say("Starting wardn and PostgreSQL")
	}
	server, err := l.Open(ctx)
	if err != nil {
		return nil, err
	}
	r := &run{server, progress, measure.NewReport(name), measure.Meter{Server: server.PID}}
	if err := scenario(ctx, r); err != nil {
		return nil, errors.Join(err, server.Close())
	}
	refusals := server.Refusals.Load()
	r.report.Figures["refused"] = refusals
	r.report.Note("The server refused %d requests (429 or 503), which were made again.", refusals)
	if server.DatabaseURL == "" {
		r.report.Note("Baselines need the database, so --server has none.")
	}
	return r.report, server.Close()
}

// mix hashes some numbers into one, with the steps of SplitMix64. Inputs are
// computed from their place, so a check can make them again instead of keeping them.
func mix(numbers ...uint64) (z uint64) {
	for _, n := range numbers {
		z += n + 0x9e3779b97f4a7c15
		z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
		z = (z ^ z>>27) * 0x94d049bb133111eb
		z ^= z >> 31
	}
	return z
}

// dice deals small numbers out of one hash.
type dice uint64

// roll returns a number below n.
func (d *dice) roll(n int) int {
	*d = dice(mix(uint64(*d)))
	return int(uint64(*d) % uint64(n))
}
