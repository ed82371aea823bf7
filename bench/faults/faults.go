// Package faults is the scenario that kills, pauses and cuts off the parts of a
// deployment under load, and then checks wardn's guarantees.
//
// # Guarantees
//
//   - It judges by its own record of what it sent and was told, its own model of
//     a door, and what the locks did. A check with nothing to check fails.
//   - The estate, the faults and each client's choices follow from the seed. How
//     they interleave does not, so a seed that failed may need several tries.
//   - No verdict depends on the machine being quick: a slow one only takes longer.
package faults

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"wardn/bench/faults/stage"
	"wardn/bench/measure"
	"wardn/bench/rig"
)

// shownFindings bounds what is printed of one check.
const shownFindings = 3

// Scenario is the flags of wardn-bench faults.
type Scenario struct {
	rig.Program `embed:""`

	Seed     uint64        `default:"1" help:"Seed of the deployment, the load and the faults. On one node, even seeds use Mosquitto, and every third the private PostgreSQL."`
	Seeds    int           `default:"1" placeholder:"N" help:"Run this many seeds, from --seed on."`
	Nodes    int           `default:"1" help:"Servers. Several need etcd."`
	Cabinets int           `placeholder:"N" help:"Cabinets, each a process (default: 4, or 6 with several nodes)."`
	Storms   int           `default:"1" help:"Rounds of faults in each run."`
	Patience time.Duration `default:"2m" help:"How long anything may take before it counts as lost."`
}

// Validate refuses flags that make no run.
func (s *Scenario) Validate() error {
	switch {
	case s.Seeds < 1 || s.Storms < 1 || s.Patience <= 0:
		return errors.New("--seeds, --storms and --patience must be above zero")
	case s.Nodes < 1 || s.Nodes > 9:
		return errors.New("--nodes must be from 1 to 9")
	case s.Cabinets != 0 && (s.Cabinets < 3 || s.Cabinets > 100):
		return errors.New("--cabinets must be from 3 to 100")
	}
	return nil
}

// perform plays one seed, and returns its record and the path of its log.
func (s *Scenario) perform(ctx context.Context, seed uint64, progress *measure.Progress, steps ...step) (*run, string) {
	r := &run{Scenario: s, seed: seed, progress: progress, start: time.Now().UTC().Truncate(time.Second)}
	r.web.MaxIdleConnsPerHost = 64
	config := stage.Config{
		Program: s.Program, Nodes: s.Nodes, Mosquitto: s.Nodes == 1 && seed%2 == 0, PrivateDatabase: s.Nodes == 1 && seed%3 == 0,
		Patience: s.Patience, Complain: r.complain,
	}
	progress.Say("Seed %v: nodes %v, Mosquitto %v, private PostgreSQL %v", seed, s.Nodes, config.Mosquitto, config.PrivateDatabase)
	var err error
	if r.stage, err = stage.Start(ctx, config); err == nil {
		err = r.play(ctx, steps)
	}
	if err != nil {
		r.complain("%v", err)
	}
	log, err := r.stage.Close()
	if err != nil {
		r.complain("%v", err)
	}
	return r, log
}

// verdicts returns each check's tally, and all that is wrong with the run.
func (r *run) verdicts() (tallies []measure.Tally, findings []string) {
	add := func(name string, all []string) {
		for _, finding := range all[:min(len(all), shownFindings)] {
			findings = append(findings, name+": "+finding)
		}
		if len(all) > shownFindings {
			findings = append(findings, fmt.Sprintf("%s: and %d more", name, len(all)-shownFindings))
		}
	}
	add("run", r.complaints)
	if !r.complete {
		return nil, findings
	}
	for _, c := range checks {
		var v verdict
		if c.judge(r, &v); v.Checked == 0 {
			v.find(&v.Lost, "there were no %s to check", c.things)
		}
		tallies = append(tallies, v.Tally)
		add(c.name, v.findings)
	}
	return tallies, findings
}

// Measure runs the seeds one after the other, and keeps the log of each that fails.
func (s *Scenario) Measure(ctx context.Context, progress *measure.Progress) (*measure.Report, error) {
	if s.Cabinets == 0 {
		s.Cabinets = 2 + 2*min(s.Nodes, 2)
	}
	if _, err := s.Command(); err != nil {
		return nil, err
	}
	report := measure.NewReport("faults")
	totals, failed := make([]measure.Tally, len(checks)), []uint64{}
	var recoveries []float64
	var faults, retries int64
	for i := 0; i < s.Seeds && ctx.Err() == nil; i++ {
		r, log := s.perform(ctx, s.Seed+uint64(i), progress, underLoad(seededFaults)...)
		tallies, findings := r.verdicts()
		for i, tally := range tallies {
			totals[i].Add(tally)
		}
		if faults, retries = faults+r.faults.Load(), retries+r.retries.Load(); r.recovery > 0 {
			recoveries = append(recoveries, r.recovery.Seconds())
		}
		if len(findings) == 0 {
			progress.Say("Seed %v passed", r.seed)
			_ = os.Remove(log) // It is only a temporary file.
			continue
		}
		failed = append(failed, r.seed)
		progress.Say("Seed %v FAILED; its log is %v", r.seed, log)
		for _, finding := range findings {
			progress.Say("  %v", finding)
			report.Note("Seed %d, %s", r.seed, finding)
		}
	}

	var all measure.Tally
	table := report.Table("Check", "Checked", "Lost", "Repeated", "Wrong", "Of")
	for i, t := range totals {
		table.Row(checks[i].name, t.Checked, t.Lost, t.Repeated, t.Wrong, checks[i].things)
		all.Add(t)
	}
	report.Check(all, "things")
	report.Note("There were %d faults, and %d requests were made again.", faults, retries)
	report.Figures["nodes"], report.Figures["faults"], report.Figures["retries"], report.Figures["failedSeeds"] = s.Nodes, faults, retries, failed
	if slices.Sort(recoveries); len(recoveries) > 0 {
		slowest, median := recoveries[len(recoveries)-1], recoveries[len(recoveries)/2]
		report.Figures["recoverySeconds"], report.Figures["medianRecoverySeconds"] = slowest, median
		report.Note("After kill -9 of a node, every cabinet was served again within %.1f s (median %.1f s).", slowest, median)
	}
	if len(failed) > 0 {
		return report, fmt.Errorf("these seeds failed: %v", failed)
	}
	return report, ctx.Err()
}
