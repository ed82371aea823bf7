// Package upkeep runs the durable job queue, and the work that is done on a timer.
//
// # Guarantees
//
//   - A job that a committed change enqueued runs, also after a crash. It may
//     run twice, so every job is idempotent.
//   - Retention removes nothing younger than its stated period, and never the
//     audit trail.
package upkeep

import (
	"context"
	"errors"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"

	"wardn/access"
	"wardn/actors/control"
	"wardn/actors/control/batches"
	"wardn/actors/control/estate"
	"wardn/actors/control/fleet"
	"wardn/actors/control/rights"
	"wardn/actors/control/rollouts"
	"wardn/actors/control/webhooks"
	"wardn/persistence"
)

// Periods says how long things are kept, and waited for.
type Periods struct {
	// Activity is kept at least this long, and goes a whole month at a time.
	Activity time.Duration
	// Records are journal entries, finished operations and cleared alerts.
	Records time.Duration
	// Offline is how long a cabinet may be away before an alert says so.
	Offline time.Duration
}

// removalsKept is how long a cabinet can be away and still be sent only what changed.
const removalsKept = 30 * 24 * time.Hour

// Swept counts what one run of [Sweep] removed.
type Swept struct {
	persistence.Purged
	// Rights counts the ended rights that were taken off the cabinets.
	Rights int
}

// Sweep applies retention now.
func Sweep(ctx context.Context, env *control.Env, periods Periods, now time.Time) (swept Swept, err error) {
	var errs [4]error
	errs[0] = env.DB.AddPartitions(ctx)
	swept.Purged, errs[1] = env.DB.Purge(ctx, now, now.Add(-periods.Activity), now.Add(-periods.Records))
	swept.Rights, errs[2] = rights.Sweep(ctx, env, now)
	errs[3] = env.DB.ForgetRemovals(ctx, now.Add(-removalsKept))
	return swept, errors.Join(errs[:]...)
}

// Retention is [Sweep] at a caller's request.
func Retention(periods Periods) control.Change[Swept] {
	var swept Swept
	return control.Change[Swept]{Apply: func(context.Context, *control.Tx) (Swept, error) { return swept, nil }}.
		Before(func(ctx context.Context, env *control.Env, _ access.Scope) (err error) {
			swept, err = Sweep(ctx, env, periods, time.Now())
			return err
		})
}

type (
	retention     struct{}
	watchAbsences struct{}
)

func (retention) Kind() string     { return "retention" }
func (watchAbsences) Kind() string { return "watch_absences" }

// Prepare gives env its job queue, which works once it is started.
func Prepare(env *control.Env, periods Periods, courier *webhooks.Courier) (err error) {
	workers := river.NewWorkers()
	estate.AddWorkers(workers, env)
	batches.AddWorkers(workers, env)
	fleet.AddWorkers(workers, env)
	rollouts.AddWorkers(workers, env)
	control.AddWorker(workers, control.ShortJob, courier.Work)
	control.AddWorker(workers, control.LongJob, func(ctx context.Context, _ retention) error {
		_, err := Sweep(ctx, env, periods, time.Now())
		return err
	})
	started := time.Now()
	control.AddWorker(workers, control.ShortJob, func(ctx context.Context, _ watchAbsences) error {
		// While the server was down it could hear no cabinet.
		if time.Since(started) < periods.Offline {
			return nil
		}
		return fleet.WatchAbsences(ctx, env, periods.Offline, time.Now())
	})

	every := func(interval time.Duration, job river.JobArgs) *river.PeriodicJob {
		return river.NewPeriodicJob(river.PeriodicInterval(interval), func() (river.JobArgs, *river.InsertOpts) {
			return job, &river.InsertOpts{MaxAttempts: 1} // The next run is the retry.
		}, &river.PeriodicJobOpts{RunOnStart: true})
	}
	env.Jobs, err = river.NewClient(riverpgxv5.New(env.DB.JobPool()), &river.Config{
		Logger:  control.WarningsOnly(env.Log),
		Workers: workers,
		Queues:  map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 4}, webhooks.Queue: {MaxWorkers: webhooks.Shifts}},
		PeriodicJobs: []*river.PeriodicJob{
			every(time.Hour, retention{}),
			every(webhooks.Shift, webhooks.Job{}),
			every(min(10*time.Second, max(periods.Offline/2, 200*time.Millisecond)), watchAbsences{}),
		},
		JobTimeout:                  control.ShortJob,
		RescueStuckJobsAfter:        control.ShortJob,
		CompletedJobRetentionPeriod: time.Hour,
		// Rebuilding an index takes its table's owner.
		ReindexerSchedule: river.NeverSchedule(),
	})
	return err
}
