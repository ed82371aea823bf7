// Package rollouts takes a firmware version to many cabinets, in stages.
//
// # Guarantees
//
//   - A rollout's state is in PostgreSQL and its driver is a durable job, so it
//     goes on after a restart.
//   - An update starts in one transaction with the check that its rollout is
//     running and has room, so none starts after a pause, a halt or a cancellation.
//   - A cabinet is sent a rollout's update once, and is in one rollout at a time.
package rollouts

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/riverqueue/river"

	"wardn/access"
	"wardn/actors/control"
	"wardn/actors/control/fleet"
	"wardn/persistence"
)

// Progress is a rollout with the count of its cabinets.
type Progress struct {
	access.Rollout
	Tally access.Tally
}

// Selection chooses the cabinets of a rollout. Its zero value is the whole fleet.
type Selection struct {
	Tenant, Zone access.ID
	Cabinets     []access.ID
	FromVersion  string
}

// Start begins a rollout to the cabinets that are selected now.
func Start(rollout access.Rollout, chosen Selection) control.Change[Progress] {
	return control.Change[Progress]{Apply: func(ctx context.Context, tx *control.Tx) (Progress, error) {
		if err := cmp.Or(rollout.Check(), chosen.check(ctx, tx, rollout.Version)); err != nil {
			return Progress{}, err
		}
		rollout.Status, rollout.CreatedAt = access.RolloutRunning, tx.Now
		control.Insert(tx, persistence.Rollouts, rollout)
		filters := []persistence.Filter{persistence.InZone(chosen.Zone), persistence.InTenant(chosen.Tenant), persistence.RunningFirmware(chosen.FromVersion)}
		if chosen.Cabinets != nil {
			filters = append(filters, persistence.WithIDs(chosen.Cabinets))
		}
		tx.AddTargets(rollout.ID, tx.Scope, filters...)
		progress, err := settle(ctx, tx.Tx, rollout.ID)
		if err == nil && len(progress.Tally) == 0 {
			err = access.Conflict("no_devices", "no device matches the selection")
		}
		if err != nil {
			return progress, err
		}
		return progress, tx.Enqueue(ctx, drive{rollout.ID}, time.Time{})
	}}
}

// check refuses a wrong id or version, which would otherwise only select less.
func (s Selection) check(ctx context.Context, tx *control.Tx, version string) error {
	if release, err := persistence.Firmware.Find(ctx, tx.Tx, tx.Scope, persistence.WithVersion(version)); release == nil {
		return cmp.Or(err, access.NotFound("firmware", version))
	}
	if _, err := persistence.Tenants.Get(ctx, tx.Tx, tx.Scope, s.Tenant); err != nil && s.Tenant != access.None {
		return err
	}
	if _, err := persistence.Zones.Get(ctx, tx.Tx, tx.Scope, s.Zone); err != nil && s.Zone != access.None {
		return err
	}
	found, err := persistence.Cabinets.IDs(ctx, tx.Tx, tx.Scope, persistence.WithIDs(s.Cabinets))
	if cabinet, absent := control.Absent(s.Cabinets, found); err == nil && absent {
		err = access.NotFound("device", cabinet)
	}
	return err
}

// Pause stops a rollout from starting updates.
func Pause(id access.ID) control.Change[Progress] {
	return steer(id, func(p *Progress, _ time.Time) {
		if p.Status == access.RolloutRunning {
			p.Status = access.RolloutPaused
		}
	})
}

// Resume lets a rollout go on, past the failures that halted it.
func Resume(id access.ID) control.Change[Progress] {
	return steer(id, func(p *Progress, _ time.Time) {
		if p.Status == access.RolloutHalted {
			p.Forgiven = p.Tally[access.TargetFailed]
		}
		p.Status = access.RolloutRunning
	})
}

// Cancel ends a rollout, and skips the cabinets that still wait.
func Cancel(id access.ID) control.Change[Progress] {
	return steer(id, func(p *Progress, now time.Time) { p.Status, p.FinishedAt = access.RolloutCancelled, &now })
}

func steer(id access.ID, edit func(*Progress, time.Time)) control.Change[Progress] {
	return control.On(persistence.Rollouts, id, func(ctx context.Context, tx *control.Tx, _ access.Rollout) (Progress, error) {
		progress, err := settle(ctx, tx.Tx, id)
		if err != nil || progress.FinishedAt != nil {
			return progress, cmp.Or(err, access.Conflict("rollout_ended", "the rollout is %s", progress.Status))
		}
		edit(&progress, tx.Now)
		persistence.Rollouts.Update(tx.Tx, progress.Rollout)
		return settle(ctx, tx.Tx, id)
	}).About(control.Setting("rollout status", id))
}

// settle locks a rollout, brings its cabinets up to date, and counts them.
func settle(ctx context.Context, tx *persistence.Tx, id access.ID) (p Progress, err error) {
	tx.LockRollout(id)
	if p.Rollout, err = persistence.Rollouts.Get(ctx, tx, access.Everywhere, id); err != nil {
		return p, err
	}
	tx.SettleTargets(p.Rollout)
	return p, p.count(ctx, tx)
}

func (p *Progress) count(ctx context.Context, tx *persistence.Tx) error {
	tallies, err := persistence.Tallies(ctx, tx, []access.ID{p.ID})
	p.Tally = tallies[p.ID]
	return err
}

// drive is the job that moves a rollout on until nothing of it is left to end.
type drive struct {
	Rollout access.ID `json:"Rollout"`
}

func (drive) Kind() string { return "drive_rollout" }

// pace is how long the job rests between two steps.
const pace = time.Second

// AddWorkers registers the package's durable job.
func AddWorkers(workers *river.Workers, env *control.Env) {
	control.AddWorker(workers, control.ShortJob, func(ctx context.Context, job drive) error {
		over, err := step(ctx, env, job.Rollout)
		if over {
			return nil
		}
		// A failure is tried again at the same pace, where the queue would back off for hours.
		if err != nil && ctx.Err() == nil {
			env.Log.Warn("rollout step failed", "rollout", job.Rollout, "err", err)
		}
		return river.JobSnooze(pace)
	})
}

func step(ctx context.Context, env *control.Env, id access.ID) (over bool, err error) {
	var progress Progress
	var ready []access.ID
	_, err = env.DB.Transact(ctx, nil, func(tx *persistence.Tx) (err error) {
		if progress, err = settle(ctx, tx, id); err != nil {
			return err
		}
		var mayStart int
		progress.Rollout, mayStart = progress.Step(progress.Tally, time.Now())
		persistence.Rollouts.Update(tx, progress.Rollout)
		ready, err = persistence.ReadyTargets(ctx, tx, id, mayStart)
		return err
	})
	if err != nil {
		return false, err
	}
	for _, cabinet := range ready {
		_, refusal := control.DoFor(ctx, env, id, "roll out firmware", update(progress.Rollout, cabinet))
		// A cabinet that has just gone offline goes on waiting.
		if !access.IsFault(refusal, access.FaultUnavailable) && !errors.Is(refusal, errNoRoom) {
			err = cmp.Or(err, refusal)
		}
	}
	return progress.FinishedAt != nil && progress.Tally[access.TargetUpdating] == 0, err
}

var errNoRoom = access.Conflict("rollout_stopped", "the rollout starts no update now")

func update(rollout access.Rollout, cabinet access.ID) control.Change[control.Nothing] {
	id := rollout.ID
	return control.Then(fleet.Update(cabinet, rollout.Version), func(ctx context.Context, tx *control.Tx, operation access.Operation) (none control.Nothing, err error) {
		tx.LockRollout(id)
		var now Progress
		if now.Rollout, err = persistence.Rollouts.Get(ctx, tx.Tx, tx.Scope, id); err != nil {
			return none, err
		}
		if err := now.count(ctx, tx.Tx); err != nil {
			return none, err
		}
		target, err := persistence.RolloutTargets.Get(ctx, tx.Tx, tx.Scope, cabinet, persistence.OfRollout(id))
		if _, mayStart := now.Step(now.Tally, tx.Now); mayStart == 0 || target.Status != access.TargetWaiting {
			return none, cmp.Or(err, errNoRoom)
		}
		tx.StartTarget(id, operation)
		return none, nil
	})
}
