// Package batches provisions many rights as one operation.
//
// # Guarantees
//
//   - A batch that was accepted is finished, also after a crash, and each item is
//     fulfilled once, by the same plan as a single request.
//   - An item that is bad fails alone.
//   - Items go through in chunks, so another change to the tenant waits for one
//     chunk at most.
//   - A booking that was made, changed or cancelled after a batch's AsOf is left alone.
//   - A reconciliation never revokes a booking that its set names, even in a bad item.
package batches

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"wardn/access"
	"wardn/actors/control"
	"wardn/persistence"
)

const (
	chunkItems = 500
	// stagingTime is how long after its items were stored a batch is certainly made or not.
	stagingTime = 15 * time.Minute
)

// Item is one right, or with no terms one user.
type Item struct {
	// Label is repeated in the item's result.
	Label string
	// User, if set, is matched by its external subject id, and stands for Terms.User.
	User  *access.User
	Terms *access.Terms
	// GuessedID is as in [access.Wish].
	GuessedID bool
	// Err makes the item fail. Its terms, if it has any, still say which booking it is.
	Err error
}

// Order is what a batch is to do.
type Order struct {
	// Zone gives the batch its tenant. Without one, the first item's zone does.
	Zone   access.ID
	Action string
	DryRun bool
	// AsOf is when the items were true: at the latest, and by default, now.
	AsOf  time.Time
	Items []Item
	// Reconcile, if set, also revokes the zone's bookings that the items leave out.
	Reconcile *Reconcile
}

// Reconcile says which bookings a set stands for.
type Reconcile struct {
	Prefix string
	// Force allows it to revoke an unusually large share of them.
	Force bool
}

// entry is an item as it waits in the database.
type entry struct {
	Label        string       `json:",omitzero"`
	Verb         access.Verb  `json:",omitzero"`
	Holder       *access.User `json:",omitzero"`
	Terms        access.Terms `json:",omitzero"`
	GuessedID    bool         `json:",omitzero"`
	Code, Detail string       `json:",omitzero"`
	Skipped      bool         `json:",omitzero"`
}

// Start accepts a batch.
func Start(order Order) control.Change[access.Batch] {
	batch := access.Batch{ID: access.NewID(), DryRun: order.DryRun, AsOf: time.Now().UTC().Truncate(time.Microsecond), Counts: map[access.ItemOutcome]int{}}
	if !order.AsOf.IsZero() && order.AsOf.Before(batch.AsOf) {
		batch.AsOf = order.AsOf
	}
	return control.Change[access.Batch]{
		Prepare: func(ctx context.Context, env *control.Env, scope access.Scope) (access.ID, error) {
			entries, err := order.prepare(ctx, env, scope, &batch)
			if err == nil {
				batch.Total, err = len(entries), stage(ctx, env, batch.ID, entries)
			}
			return batch.Tenant, err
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
	}
}

// prepare places the batch, and returns its entries.
func (o Order) prepare(ctx context.Context, env *control.Env, scope access.Scope, batch *access.Batch) ([]entry, error) {
	if len(o.Items) > access.MaxBatchItems {
		return nil, access.Invalid("items", "has more than the limit of %d", access.MaxBatchItems)
	}
	zone, err := o.home(ctx, env, scope)
	if err != nil {
		return nil, err
	}
	batch.Tenant, batch.Zone = zone.Tenant, zone.ID

	bounds, entries := scope.Bounds(), make([]entry, len(o.Items))
	for i, item := range o.Items {
		wish := access.Wish{Verb: access.Register, Holder: item.User}
		if item.Terms != nil {
			wish.Verb, wish.Terms = access.Provision, *item.Terms
		}
		err := item.Err
		if err == nil {
			err = wish.Check()
		}
		// The plan checks that the zone is the tenant's.
		if err == nil && !bounds.Reaches(access.Place{Tenant: zone.Tenant, Zone: wish.Terms.Zone}) {
			err = access.NotFound("zone", wish.Terms.Zone)
		}
		entries[i] = entry{Label: item.Label, Verb: wish.Verb, Holder: wish.Holder, Terms: wish.Terms, GuessedID: item.GuessedID}
		if err != nil {
			entries[i] = entry{Label: item.Label, Terms: access.Terms{ExternalID: wish.Terms.ExternalID}}
			entries[i].Code, entries[i].Detail = describe(err)
		}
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
func stage(ctx context.Context, env *control.Env, batch access.ID, entries []entry) error {
	_, err := env.DB.Transact(ctx, nil, func(tx *persistence.Tx) error {
		for first := 0; first < len(entries); first += chunkItems {
			text, err := json.Marshal(entries[first:min(first+chunkItems, len(entries))])
			if err != nil {
				return err
			}
			tx.AddChunk(batch, first, text)
			if err := tx.Flush(ctx); err != nil {
				return err
			}
		}
		return (&control.Tx{Tx: tx, Env: env}).Enqueue(ctx, discard{batch}, time.Now().Add(stagingTime))
	})
	return err
}
