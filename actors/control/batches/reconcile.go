package batches

import (
	"context"
	"fmt"
	"strings"
	"time"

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
	now := time.Now()
	booked, err := persistence.BookedWithPrefix(ctx, env.DB, scope, o.Zone, o.Reconcile.Prefix, now)
	if err != nil {
		return nil, err
	}
	var cancellations []entry
	var active, current access.Share
	for _, b := range booked {
		delete(coming, b.ExternalID)
		// It lasts only because a person extended it, and its system has no reason to list it.
		if !b.SentTo.After(now) {
			continue
		}
		revoked := 0
		if !named[b.ExternalID] {
			revoked = 1
			cancellations = append(cancellations, entry{Verb: verbCancel, Terms: storedTerms{Zone: o.Zone, ExternalID: b.ExternalID}})
		}
		// One that is newer than the set will be skipped, and says nothing of it.
		if b.ChangedAt.After(batch.AsOf) {
			continue
		}
		active.Of++
		active.Revoked += revoked
		if !b.From.After(now) {
			current.Of++
			current.Revoked += revoked
		}
	}
	if len(coming) > 0 && !o.DryRun {
		return nil, access.Conflict("batch_running",
			"an earlier batch has yet to create %d of the bookings that the set leaves out; send the set again when it has ended", len(coming))
	}
	batch.NeedsForce = access.NeedsForce(active, current)
	if batch.NeedsForce && !o.Reconcile.Force && !o.DryRun {
		return nil, access.Conflict("too_many_revocations",
			"the set leaves out %d of the %d active bookings, and %d of the %d that have begun; see them with dryRun, and send force if that is meant",
			active.Revoked, active.Of, current.Revoked, current.Of)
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
		entries, err := decodeEntries(chunk.Items)
		for _, e := range entries {
			name := e.Terms.ExternalID
			if e.Verb == verbProvision && e.Terms.Zone == o.Zone && e.Terms.To.After(now) && name != "" && strings.HasPrefix(name, o.Reconcile.Prefix) && !named[name] {
				found[name] = true
			}
		}
		return err
	})
	return found, err
}
