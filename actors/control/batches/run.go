package batches

import (
	"context"
	"time"

	"github.com/riverqueue/river"

	"wardn/access"
	"wardn/actors/control"
	"wardn/persistence"
)

type (
	run struct {
		Batch access.ID `json:"Batch"`
	}
	discard struct {
		Batch access.ID `json:"Batch"`
	}
)

func (run) Kind() string     { return "run_batch" }
func (discard) Kind() string { return "discard_batch" }

// AddWorkers registers the package's durable jobs.
func AddWorkers(workers *river.Workers, env *control.Env) {
	control.AddWorker(workers, control.ShortJob, func(ctx context.Context, job run) error {
		// It gives way now and then, so that a few large batches cannot hold every worker.
		for until := time.Now().Add(5 * time.Second); time.Now().Before(until); {
			batch, err := control.DoFor(ctx, env, job.Batch, "provision part of a batch", nextChunk(job.Batch))
			if access.IsFault(err, access.FaultNotFound) { // Its tenant has been deleted.
				return env.DB.DiscardChunks(ctx, job.Batch)
			}
			// The queue would count this against the job, and soon back off for hours.
			if access.IsFault(err, access.FaultUnavailable) {
				env.Log.Warn("batch held up", "batch", job.Batch, "err", err)
				return river.JobSnooze(time.Second)
			}
			if err != nil || batch.FinishedAt != nil {
				return err
			}
		}
		return river.JobSnooze(0)
	})
	control.AddWorker(workers, control.ShortJob, func(ctx context.Context, job discard) error {
		return env.DB.DiscardChunks(ctx, job.Batch)
	})
}

func nextChunk(id access.ID) control.Change[access.Batch] {
	return control.On(persistence.Batches, id, func(ctx context.Context, tx *control.Tx, batch access.Batch) (access.Batch, error) {
		if batch.FinishedAt != nil {
			return batch, nil
		}
		var entries []entry
		first := batch.Done()
		text, err := tx.TakeChunk(ctx, id, first)
		if err == nil && first < batch.Total {
			entries, err = decodeEntries(text)
		}
		if err != nil {
			return batch, err
		}
		fates, err := fulfil(ctx, tx, batch, entries)
		if err != nil {
			return batch, err
		}

		results := make([]access.ItemResult, len(entries))
		for i, e := range entries {
			result := failure(e.Code, e.Detail)
			if e.Code == "" {
				result = judge(e.Verb, fates[0], batch.DryRun)
				fates = fates[1:]
			}
			result.Position, result.Index = first+i, first+i
			if e.Index != nil {
				result.Index = *e.Index
			}
			result.Label, result.ExternalID, result.Warning = e.Label, e.Terms.ExternalID, e.Warning
			results[i] = result
			batch.Counts[result.Outcome]++
		}
		if batch.Done() == batch.Total {
			batch.FinishedAt = &tx.Now
		}
		tx.AddResults(batch, results)
		return batch, nil
	})
}

// fulfil returns the fates of those entries that have not failed already.
func fulfil(ctx context.Context, tx *control.Tx, batch access.Batch, entries []entry) ([]access.Fate, error) {
	var wishes []access.Wish
	for _, e := range entries {
		if e.Code == "" {
			wishes = append(wishes, e.wish(batch))
		}
	}
	plan := tx.Fulfil
	if batch.DryRun {
		plan = tx.Weigh
	}
	fates, err := plan(ctx, wishes)
	if err != nil {
		return nil, err
	}
	return fates, warnOfDenials(ctx, tx, batch.Tenant, fates)
}
