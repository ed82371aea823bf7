package batches

import (
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json"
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
			err = json.Unmarshal(text, &entries)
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
			results[i] = access.ItemResult{Index: first + i, Label: e.Label, ExternalID: e.Terms.ExternalID, Outcome: access.ItemFailed, Code: e.Code, Detail: e.Detail}
			if e.Code == "" {
				judge(&results[i], e.Verb, fates[0], batch.DryRun)
				fates = fates[1:]
			} else if e.Skipped {
				results[i].Outcome = access.ItemSkipped
			}
			batch.Counts[results[i].Outcome]++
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
			wishes = append(wishes, access.Wish{
				Verb: e.Verb, Tenant: batch.Tenant, ByPerson: batch.ByPerson, Terms: e.Terms, Holder: e.Holder, AsOf: batch.AsOf, GuessedID: e.GuessedID,
			})
		}
	}
	if !batch.DryRun {
		return tx.Fulfil(ctx, wishes)
	}
	plan, _, err := tx.Weigh(ctx, wishes)
	return plan.Fates, err
}

func judge(result *access.ItemResult, verb access.Verb, fate access.Fate, dryRun bool) {
	switch {
	case fate.Err != nil:
		if result.Code, result.Detail = describe(fate.Err); errors.Is(fate.Err, access.ErrChangedLater) {
			result.Outcome = access.ItemSkipped
		}
	case verb == access.Cancel:
		result.Outcome = access.ItemRevoked
	case !fate.Created:
		result.Outcome = access.ItemUnchanged
	case fate.Right.Supersedes != access.None:
		result.Outcome = access.ItemReplaced
	default:
		result.Outcome = access.ItemCreated
	}
	if !dryRun || !fate.Created {
		result.Right = fate.Right.ID
	}
}
