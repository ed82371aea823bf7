package bench

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/tidwall/gjson"

	"wardn/bench/measure"
	"wardn/bench/rig"
	"wardn/hardware/uplink"
	"wardn/transport/wire"
)

const (
	// One cabinet in absentEvery misses a change before the restart.
	absentEvery = 100
	// recoveryPoll is the precision of the recovery's end.
	recoveryPoll = 100 * time.Millisecond
)

// Fleet measures what idle cabinets cost, and how soon they are back after a restart.
type Fleet struct {
	Load `embed:""`
}

// Validate refuses flags that make no run.
func (f *Fleet) Validate() error {
	if f.Rate > 0 {
		return errors.New("a fleet sends only heartbeats, so it has no --rate; --ramp spreads its arrival")
	}
	return f.Load.Validate()
}

// Measure runs the scenario.
func (f *Fleet) Measure(ctx context.Context, progress *measure.Progress) (*measure.Report, error) {
	return f.drive(ctx, progress, "fleet", f.run)
}

type fleetRun struct {
	*run
	*rig.Estate
	// emptyKiB is the server's resident memory before it had any tenant.
	emptyKiB float64
	// snapshots counts those that each cabinet has applied, and drops the connections that have ended.
	snapshots []atomic.Int64
	drops     atomic.Int64
	table     *measure.Table
}

func (f *Fleet) run(ctx context.Context, base *run) error {
	r := &fleetRun{run: base, Estate: f.plan(f.Tenants, 10_000), emptyKiB: measure.ProcValue(base.PID, "status", "VmRSS")}
	r.snapshots, r.table = make([]atomic.Int64, len(r.Cabinets)), r.report.Table("Fleet", "")
	if err := r.Build(ctx, r.OneUserEach(), r.Progress); err != nil {
		return err
	}
	began := time.Now()
	stop, err := r.Connect(ctx, r.Progress, func(c *rig.Cabinet, cfg *uplink.Config) {
		cfg.Hooks.Applied = func(_ uplink.State, snapshot bool, _ []*wire.Record) {
			if snapshot {
				r.snapshots[c.Index].Add(1)
			}
		}
		cfg.Hooks.Connected = func(up bool) {
			if !up {
				r.drops.Add(1)
			}
		}
		select {
		case <-time.After(time.Until(began.Add(f.Ramp / time.Duration(len(r.Cabinets)) * time.Duration(c.Index)))):
		case <-ctx.Done():
		}
	})
	defer stop()
	if err == nil {
		err = r.awaitSteady(ctx, time.Time{})
	}
	if err != nil {
		return err
	}
	r.figure("Cabinets on mutual TLS", "cabinets", len(r.Cabinets))
	r.figure("Seconds to connect them and send each its zone", "connectSeconds", time.Since(began).Seconds())

	if err := r.idle(ctx, f.Duration); err != nil {
		return err
	}
	tally := measure.Tally{Checked: len(r.Cabinets), Lost: int(r.drops.Load())}
	if r.PID == 0 {
		r.report.Note("Memory, CPU and the restart need a server of the bench's own.")
	} else if tally.Repeated, err = r.restart(ctx); err != nil {
		return err
	}
	r.report.Note("A connection that ends while idle counts as lost, and a snapshot after the restart as repeated.")
	r.report.Check(tally, "cabinets")
	return nil
}

func (r *fleetRun) figure(label, name string, value any) {
	r.table.Row(label, value)
	r.report.Figures[name] = value
}

// kibEach is what a figure of the server's /proc status has grown by, for each cabinet.
func (r *fleetRun) kibEach(figure string) float64 {
	return (measure.ProcValue(r.PID, "status", figure) - r.emptyKiB) / float64(len(r.Cabinets))
}

func (r *fleetRun) idle(ctx context.Context, duration time.Duration) error {
	r.Say("Leaving them idle for %v", duration)
	err := r.meter.During(func() error {
		select {
		case <-time.After(duration):
		case <-ctx.Done():
		}
		return ctx.Err()
	})
	if duration < wire.HeartbeatInterval {
		r.report.Note("The cabinets were idle for less than the %v between two heartbeats, so the CPU figures mean little.", wire.HeartbeatInterval)
	}
	r.report.Usage(&r.meter, int(float64(len(r.Cabinets))*duration.Seconds()/wire.HeartbeatInterval.Seconds()), "heartbeat")
	if usage := r.meter.Usage(); r.PID != 0 {
		r.figure("Idle, wardn's percent of a core", "idleCpuPercent", 100*usage[1].CPUSeconds/duration.Seconds())
		r.figure("Idle, PostgreSQL's percent of a core", "idleDatabaseCpuPercent", 100*usage[2].CPUSeconds/duration.Seconds())
		r.figure("Resident KiB a cabinet, at the most so far", "kibPerCabinet", r.kibEach("VmHWM"))
	}
	return err
}

// restart stops and starts the server while a few cabinets are behind, and
// returns how many snapshots it then sent. None is needed.
func (r *fleetRun) restart(ctx context.Context) (snapshots int, err error) {
	var absent []*rig.Cabinet
	provision := overHTTP(ctx, r.API)
	for i := 0; i < len(r.Cabinets); i += absentEvery {
		c := r.Cabinets[i]
		c.Link.SetUp(false)
		b := booking{zone: c.Zone, serial: uint64(i), revision: uint64(i)}
		if _, _, err := provision(c.Zone, b.terms()); err != nil {
			return 0, err
		}
		absent = append(absent, c)
	}
	for i := range r.snapshots {
		r.snapshots[i].Store(0)
	}

	r.Say("Restarting wardn and PostgreSQL, with cabinets behind (%v)", len(absent))
	began := time.Now()
	if err := r.Stop(syscall.SIGTERM); err != nil {
		return 0, err
	}
	stopped := time.Now()
	for _, c := range absent {
		c.Link.SetUp(true)
	}
	if err := r.Resume(ctx); err != nil {
		return 0, err
	}
	r.figure("Seconds from SIGTERM until wardn listens again", "downSeconds", time.Since(began).Seconds())
	if err := r.awaitSteady(ctx, stopped); err != nil {
		return 0, err
	}
	r.figure("Seconds from SIGTERM until all are in step", "recoverySeconds", time.Since(began).Seconds())
	r.figure("Resident KiB a cabinet, at the most since the restart", "kibPerCabinetRestarted", r.kibEach("VmHWM"))

	for i := range r.snapshots {
		snapshots += int(r.snapshots[i].Load())
	}
	// A cabinet may refuse a snapshot, so the server's own count is asked too.
	sent, err := r.metric(ctx, "wardn_snapshots_total")
	snapshots = max(snapshots, int(sent))
	r.figure("Snapshots sent since the restart", "snapshots", snapshots)
	return snapshots, err
}

func (r *fleetRun) metric(ctx context.Context, name string) (float64, error) {
	answer, err := r.Send(ctx, r.Admin, "GET", "/metrics", nil)
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(string(answer.Body)) {
		if value, ok := strings.CutPrefix(line, name+" "); ok {
			return strconv.ParseFloat(strings.TrimSpace(value), 64)
		}
	}
	return 0, fmt.Errorf("the server has no metric %s", name)
}

// awaitSteady waits until every cabinet is connected, and the server has heard
// from it since an instant and shows it in step, at the revision that it holds.
func (r *fleetRun) awaitSteady(ctx context.Context, since time.Time) error {
	down := func() (n int64) {
		for _, c := range r.Cabinets {
			if !c.Up() {
				n++
			}
		}
		return n
	}
	defer r.Watch("cabinets not connected", down)()
	if err := rig.Drain(ctx, recoveryPoll, down); err != nil {
		return fmt.Errorf("with %d cabinets not connected: %w", down(), err)
	}
	byID := map[string]*rig.Cabinet{}
	for _, c := range r.Cabinets {
		byID[c.ID.String()] = c
	}
	return rig.Parallel(ctx, r.Tenants, func(ctx context.Context, tenant *rig.Tenant) (err error) {
		stalled := rig.Drain(ctx, recoveryPoll, func() (behind int64) {
			// The administrator's token costs no slow hash after a restart, as each key would.
			err = r.Each(ctx, r.Admin, "/devices?tenantId="+tenant.ID.String(), func(row gjson.Result) {
				c := byID[row.Get("id").Str]
				if c == nil || !row.Get("online").Bool() || !row.Get("inSync").Bool() ||
					row.Get("lastSeenAt").Time().Before(since) || row.Get("revision").Uint() != c.Link.State().Number {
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
