// Package rights holds the changes to rights. Each is a wish for [access.Plan].
package rights

import (
	"cmp"
	"context"
	"time"

	"wardn/access"
	"wardn/actors/control"
	"wardn/persistence"
)

// Provision creates or replaces the right of a booking. Without an external id
// it always creates.
func Provision(terms access.Terms) control.Change[access.Fate] {
	return Fulfil(access.Wish{Verb: access.Provision, Terms: terms})
}

// Cancel revokes the right of a booking. asOf may be zero.
func Cancel(booking access.Booking, asOf time.Time) control.Change[access.Fate] {
	return Fulfil(access.Wish{Verb: access.Cancel, AsOf: asOf, Terms: access.Terms{Zone: booking.Zone, ExternalID: booking.ExternalID}})
}

// Fulfil is the change for a wish that names its zone.
func Fulfil(wish access.Wish) control.Change[access.Fate] {
	terms := wish.Terms
	return control.Change[access.Fate]{
		Wish: &wish,
		Prepare: func(ctx context.Context, env *control.Env, scope access.Scope) (access.ID, error) {
			if err := cmp.Or(wish.Check(), access.CheckAsOf(wish.AsOf, time.Now())); err != nil {
				return access.None, err
			}
			// The plan checks that the zone is the tenant's.
			tenant, err := control.TenantOf(persistence.Zones, terms.Zone)(ctx, env, scope)
			if err == nil && (terms.Zone == access.None || !scope.Bounds().Reaches(access.Place{Tenant: tenant, Zone: terms.Zone})) {
				err = access.NotFound("zone", terms.Zone)
			}
			wish.CorrectsHolder = scope.Bounds().Spans(tenant)
			return tenant, err
		},
	}
}

// ReplaceCredentials supersedes a right with one that has the credentials of some terms.
func ReplaceCredentials(id access.ID, credentials access.Terms) control.Change[access.Fate] {
	if err := credentials.CheckCredentials(); err != nil {
		return control.Refuse[access.Fate](err)
	}
	return control.On(persistence.Rights, id, func(ctx context.Context, tx *control.Tx, right access.Right) (access.Fate, error) {
		return fulfil(ctx, tx, access.Wish{Verb: access.ReplaceCredentials, Target: &right, Terms: credentials})
	}).About(control.StoredRight(id))
}

// Revoke ends the latest revision of a right, given the id of any.
func Revoke(id access.ID) control.Change[access.Fate] {
	return control.On(persistence.Rights, id, func(ctx context.Context, tx *control.Tx, right access.Right) (access.Fate, error) {
		return onLatest(ctx, tx, access.Revoke, right)
	}).About(control.StoredRight(id))
}

// Reinstated is a right after [Reinstate], and the operation that records it.
type Reinstated struct {
	Fate      access.Fate
	Operation access.Operation
}

// Reinstate hands a booking that a person overruled back to its booking system.
func Reinstate(id access.ID) control.Change[Reinstated] {
	return control.On(persistence.Rights, id, func(ctx context.Context, tx *control.Tx, right access.Right) (Reinstated, error) {
		fate, err := onLatest(ctx, tx, access.Reinstate, right)
		if err != nil {
			return Reinstated{}, err
		}
		operation := access.Operation{
			ID: access.NewID(), Tenant: right.Tenant, Zone: right.Zone, Target: fate.Right.ID, Action: "reinstate",
			RequestedBy: tx.Caller.ID, Status: access.OperationSucceeded, FinishedAt: &tx.Now, CreatedAt: tx.Now,
		}
		persistence.Operations.Insert(tx.Tx, operation)
		return Reinstated{fate, operation}, nil
	}).About(control.StoredRight(id))
}

func onLatest(ctx context.Context, tx *control.Tx, verb access.Verb, right access.Right) (access.Fate, error) {
	latest, err := persistence.LatestRevision(ctx, tx.Tx, right)
	if err != nil {
		return access.Fate{}, err
	}
	return fulfil(ctx, tx, access.Wish{Verb: verb, Target: &latest})
}

func fulfil(ctx context.Context, tx *control.Tx, wish access.Wish) (access.Fate, error) {
	wish.Tenant, wish.ByPerson = wish.Target.Tenant, tx.Caller.IsPerson()
	fates, err := tx.Fulfil(ctx, []access.Wish{wish})
	if err != nil {
		return access.Fate{}, err
	}
	tx.Subject = control.RightSubject(fates[0].Right)
	return fates[0], fates[0].Err
}

// RevokeAll ends those of the rights that are active.
func RevokeAll(ctx context.Context, tx *control.Tx, rights []access.Right) error {
	var wishes []access.Wish
	for i, right := range rights {
		if right.Status == access.RightActive {
			wishes = append(wishes, access.Wish{Verb: access.Revoke, Tenant: right.Tenant, Target: &rights[i], ByPerson: tx.Caller.IsPerson()})
		}
	}
	_, err := tx.Fulfil(ctx, wishes)
	return err
}

// Lingering is how long cabinets keep a right that has ended, so that a door
// can say "expired" instead of "unknown credential".
const Lingering = access.MaxOverstay

// sweepChunk keeps one step of a sweep short, so that a revocation never waits long.
const sweepChunk = 500

// Sweep takes the rights that ended long ago out of their zones' state, and counts them.
func Sweep(ctx context.Context, env *control.Env, now time.Time) (swept int, err error) {
	ended := persistence.EndedBefore(now.Add(-Lingering))
	for page := (persistence.Page{Limit: sweepChunk}); ; {
		found, err := persistence.Rights.List(ctx, env.DB, access.Everywhere, page, ended)
		if len(found) == 0 {
			return swept, err
		}
		page.After = found[len(found)-1].ID
		byTenant := map[access.ID][]access.ID{}
		for _, right := range found {
			byTenant[right.Tenant] = append(byTenant[right.Tenant], right.ID)
		}
		for tenant, ids := range byTenant {
			n, err := control.Do(ctx, env, "withdraw ended rights", withdraw(tenant, ids, ended))
			if err != nil && !access.IsFault(err, access.FaultNotFound) {
				return swept, err
			}
			swept += n
		}
	}
}

func withdraw(tenant access.ID, ids []access.ID, ended persistence.Filter) control.Change[int] {
	return control.On(persistence.Tenants, tenant, func(ctx context.Context, tx *control.Tx, _ access.Tenant) (int, error) {
		found, err := persistence.Rights.All(ctx, tx.Tx, tx.Scope, persistence.WithIDs(ids), ended)
		var gone []*access.Right
		for i := range found {
			found[i].Live = false
			gone = append(gone, &found[i])
		}
		tx.Store(access.Outcome{Altered: gone, Withdrawn: gone})
		return len(gone), err
	})
}
