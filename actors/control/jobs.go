package control

import (
	"context"
	"time"

	"github.com/riverqueue/river"
)

// How long a job may take. One that a crash leaves marked as running is run
// again only after that long.
const (
	ShortJob = time.Minute
	LongJob  = 30 * time.Minute
)

// AddWorker registers what does the jobs of one kind.
func AddWorker[Job river.JobArgs](workers *river.Workers, limit time.Duration, work func(context.Context, Job) error) {
	river.AddWorker(workers, &worker[Job]{limit: limit, work: work})
}

type worker[Job river.JobArgs] struct {
	river.WorkerDefaults[Job]
	limit time.Duration
	work  func(context.Context, Job) error
}

func (w *worker[Job]) Timeout(*river.Job[Job]) time.Duration { return w.limit }

func (w *worker[Job]) Work(ctx context.Context, job *river.Job[Job]) error {
	return w.work(ctx, job.Args)
}
