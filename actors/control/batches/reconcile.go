package batches

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"wardn/access"
	"wardn/actors/control"
	"wardn/persistence"
)

// missing returns a cancellation for each active booking that the order's set leaves out.
func (o Order) missing(ctx context.Context, env *control.Env, scope access.Scope, batch *access.Batch) ([]entry, error) {
	named := make(map[string]bool, len(o.Items))
	for i, item := range o.Items {
		// Such an item may be a booking that is meant to stay, under a name that cannot be read.
		if t := item.Terms; t == nil || t.Zone != o.Zone || t.ExternalID == "" || !strings.HasPrefix(t.ExternalID, o.Reconcile.Prefix) {
			return nil, access.Invalid(fmt.Sprintf("items[%d]", i), "must have the set's zoneId, and an externalId with its prefix")
		}
		named[item.Terms.ExternalID] = true
	}
	// In this order, a booking that is made meanwhile is in one or the other.
	coming, err := o.coming(ctx, env, batch, named)
	if err != nil {
		return nil, err
	}
	active, err := persistence.BookedWithPrefix(ctx, env.DB, scope, o.Zone, o.Reconcile.Prefix, time.Now())
	if err != nil {
		return nil, err
	}
	var cancellations []entry
	known, revoked := 0, 0
	for _, booked := range active {
		delete(coming, booked.ExternalID)
		if !named[booked.ExternalID] {
			cancellations = append(cancellations, entry{Verb: access.Cancel, Terms: access.Terms{Zone: o.Zone, ExternalID: booked.ExternalID}})
		}
		// One that is newer than the set will be skipped, and says nothing of it.
		if !booked.ChangedAt.After(batch.AsOf) {
			if known++; !named[booked.ExternalID] {
				revoked++
			}
		}
	}
	if len(coming) > 0 && !o.DryRun {
		return nil, access.Conflict("batch_running",
			"an earlier batch has yet to create %d of the bookings that the set leaves out; send the set again when it has ended", len(coming))
	}
	if batch.NeedsForce = access.UnusualShare(revoked, known); batch.NeedsForce && !o.Reconcile.Force && !o.DryRun {
		return nil, access.Conflict("too_many_revocations",
			"the set leaves out %d of the %d active bookings; see them with dryRun, and send force if that is meant", revoked, known)
	}
	return cancellations, nil
}

// coming returns the bookings that the order's set leaves out, and that an older batch has yet to provision.
func (o Order) coming(ctx context.Context, env *control.Env, batch *access.Batch, named map[string]bool) (map[string]bool, error) {
	found, now := map[string]bool{}, time.Now()
	err := persistence.WaitingChunks(ctx, env.DB, batch.Tenant, [][]byte{[]byte(o.Zone.String())}, func(chunk persistence.Chunk) error {
		if chunk.DryRun || chunk.AsOf.After(batch.AsOf) {
			return nil
		}
		var entries []entry
		err := json.Unmarshal(chunk.Items, &entries)
		for _, e := range entries {
			name := e.Terms.ExternalID
			if e.Verb == access.Provision && e.Terms.Zone == o.Zone && e.Terms.To.After(now) && name != "" && strings.HasPrefix(name, o.Reconcile.Prefix) && !named[name] {
				found[name] = true
			}
		}
		return err
	})
	return found, err
}
