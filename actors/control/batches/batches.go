// Package batches provisions many rights as one operation.
//
// # Guarantees
//
//   - A batch that was accepted is finished, also after a crash, and each item is
//     fulfilled once, by the same plan as a single request.
//   - An item that is bad fails alone, as does one that repeats an earlier item's booking.
//   - A PIN is free if the batch as a whole frees it, and no two users hold one at any moment.
//   - Items go through in chunks, so another change to the tenant waits for one
//     chunk at most.
//   - A booking that was made, changed or cancelled after a batch's AsOf is left alone.
//   - A reconciliation never revokes a booking that its set names, even in a bad item.
package batches

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"wardn/access"
	"wardn/actors/control"
	"wardn/persistence"
)

// stagingTime is how long after its items were stored a batch is certainly made or not.
const stagingTime = 15 * time.Minute

// Item is one right, or with no terms one user.
type Item struct {
	// Label is repeated in the item's result.
	Label string
	// User, if set, is matched by its id or its external subject id, and stands for Terms.User.
	User  *access.User
	Terms *access.Terms
	// GuessedID is as in [access.Wish].
	GuessedID bool
	// Warning is repeated in the item's result.
	Warning string
	// Err makes the item fail. Its terms, if it has any, still say which booking it is.
	Err error
}

// Order is what a batch is to do.
type Order struct {
	// Zone gives the batch its tenant. Without one, the first item's zone does.
	Zone     access.ID
	Action   string
	DryRun   bool
	FromFile bool
	// AsOf is when the items were true: at the latest, and by default, when they arrived.
	AsOf, ArrivedAt time.Time
	Items           []Item
	// Reconcile, if set, also revokes the zone's bookings that the items leave out.
	Reconcile *Reconcile
}

// Reconcile says which bookings a set stands for.
type Reconcile struct {
	Prefix string
	// Force allows it to revoke an unusually large share of them.
	Force bool
}

// Start accepts a batch.
func Start(order Order) control.Change[access.Batch] {
	batch := access.Batch{ID: access.NewID(), DryRun: order.DryRun, AsOf: order.ArrivedAt.UTC().Truncate(time.Microsecond), Counts: map[access.ItemOutcome]int{}}
	if !order.AsOf.IsZero() && order.AsOf.Before(batch.AsOf) {
		batch.AsOf = order.AsOf
	}
	return control.Change[access.Batch]{
		Prepare: func(ctx context.Context, env *control.Env, scope access.Scope) (access.ID, error) {
			entries, err := order.prepare(ctx, env, scope, &batch)
			if err != nil {
				return access.None, err
			}
			batch.Total = len(entries)
			return batch.Tenant, stage(ctx, env, batch, entries)
		},
		Apply: func(ctx context.Context, tx *control.Tx) (access.Batch, error) {
			if _, err := persistence.Zones.Get(ctx, tx.Tx, tx.Scope, batch.Zone); err != nil {
				return batch, err
			}
			batch.RequestedBy, batch.ByPerson, batch.CreatedAt = tx.Caller.ID, tx.Caller.IsPerson(), tx.Now
			persistence.Operations.Insert(tx.Tx, access.Operation{
				ID: batch.ID, Tenant: batch.Tenant, Zone: batch.Zone, Target: batch.ID, Action: order.Action,
				RequestedBy: batch.RequestedBy, Status: access.OperationPending, CreatedAt: tx.Now,
			})
			return control.Insert(tx, persistence.Batches, batch), tx.Enqueue(ctx, run{batch.ID}, time.Time{})
		},
		Abandon: func(ctx context.Context, env *control.Env) {
			_ = env.DB.DiscardChunks(ctx, batch.ID) // The job that staging enqueued tries again.
		},
	}.About(control.NewBatch())
}

// prepare places the batch, and returns its entries.
func (o Order) prepare(ctx context.Context, env *control.Env, scope access.Scope, batch *access.Batch) ([]entry, error) {
	if len(o.Items) > access.MaxBatchItems {
		return nil, access.Invalid("items", "has more than the limit of %d", access.MaxBatchItems)
	}
	if err := access.CheckAsOf(o.AsOf, time.Now()); err != nil {
		return nil, err
	}
	zone, err := o.home(ctx, env, scope)
	if err != nil {
		return nil, err
	}
	batch.Tenant, batch.Zone = zone.Tenant, zone.ID

	bounds := scope.Bounds()
	entries := make([]entry, len(o.Items))
	firsts := make(map[access.Booking]int, len(o.Items))
	for i, item := range o.Items {
		e := newEntry(item)
		e.FromFile, e.CorrectsHolder = o.FromFile, e.Holder != nil && bounds.Spans(zone.Tenant)
		first, repeats := firsts[e.booking()]
		if !repeats && e.Terms.ExternalID != "" {
			firsts[e.booking()] = i
		}
		err := item.Err
		if err == nil {
			err = e.wish(*batch).Check()
		}
		switch {
		case err != nil:
		case !bounds.Reaches(access.Place{Tenant: zone.Tenant, Zone: e.Terms.Zone}): // The plan checks that the zone is the tenant's.
			err = access.NotFound("zone", e.Terms.Zone)
		case repeats:
			err = access.Conflict("repeated_external_id", "%s has the same externalId, and a booking has one right; give each an externalId of its own",
				cmp.Or(o.Items[first].Label, fmt.Sprintf("item %d", first)))
		}
		if err != nil {
			e = e.failed(err)
		}
		entries[i] = e
	}
	if o.Reconcile == nil {
		return entries, nil
	}
	missing, err := o.missing(ctx, env, scope, batch)
	return append(entries, missing...), err
}

// home returns the order's zone, or the first of its items' that the caller can see.
func (o Order) home(ctx context.Context, env *control.Env, scope access.Scope) (access.Zone, error) {
	named := []access.ID{o.Zone}
	if o.Zone == access.None {
		named = nil
		for _, item := range o.Items {
			if item.Terms != nil && item.Terms.Zone != access.None && len(named) < chunkItems && !slices.Contains(named, item.Terms.Zone) {
				named = append(named, item.Terms.Zone)
			}
		}
	}
	if len(named) == 0 {
		return access.Zone{}, access.Invalid("items", "has no item that names a zone")
	}
	zones, err := persistence.Zones.All(ctx, env.DB, scope, persistence.WithIDs(named))
	for _, id := range named {
		if i := slices.IndexFunc(zones, func(z access.Zone) bool { return z.ID == id }); i >= 0 {
			return zones[i], nil
		}
	}
	return access.Zone{}, cmp.Or(err, access.NotFound("zone", named[0]))
}

func describe(err error) (code, detail string) {
	if fault, ok := errors.AsType[*access.Fault](err); ok {
		return fault.Code, strings.ToValidUTF8(fault.Detail, "?")
	}
	return "internal_error", "the item could not be read"
}

// stage stores the entries outside the tenant's lock, which that would hold for long.
func stage(ctx context.Context, env *control.Env, batch access.Batch, entries []entry) error {
	chunks, err := divide(ctx, env, batch.Tenant, entries)
	if err != nil {
		return err
	}
	_, err = env.DB.Transact(ctx, nil, func(tx *persistence.Tx) error {
		first := 0
		for _, chunk := range chunks {
			text, err := json.Marshal(chunk)
			if err != nil {
				return err
			}
			tx.AddChunk(batch.ID, first, text)
			first += len(chunk)
			if err := tx.Flush(ctx); err != nil {
				return err
			}
		}
		return (&control.Tx{Tx: tx, Env: env}).Enqueue(ctx, discard{batch.ID}, time.Now().Add(stagingTime))
	})
	return err
}
