package control

import (
	"context"
	"fmt"

	"wardn/access"
	"wardn/persistence"
	"wardn/transport/wire"
)

// Fulfil plans some wishes and queues the result, for the rights and for their
// zones' state. It is the only writer of rights.
func (tx *Tx) Fulfil(ctx context.Context, wishes []access.Wish) ([]access.Fate, error) {
	plan, people, err := tx.weigh(ctx, wishes)
	if err != nil {
		return nil, err
	}
	people.store(tx)
	tx.Store(plan)
	return plan.Fates, tx.StoreBlockKeys(ctx, plan.BlockKeys)
}

// Weigh plans some wishes and writes nothing.
func (tx *Tx) Weigh(ctx context.Context, wishes []access.Wish) ([]access.Fate, error) {
	plan, _, err := tx.weigh(ctx, wishes)
	return plan.Fates, err
}

// weigh takes the items of a batch as one set, and any other wishes one by one.
func (tx *Tx) weigh(ctx context.Context, wishes []access.Wish) (access.Outcome, *holders, error) {
	people, err := tx.nameHolders(ctx, wishes)
	if err != nil {
		return access.Outcome{}, nil, fmt.Errorf("find the holders: %w", err)
	}
	for i := range wishes {
		wishes[i].HashKey = tx.Env.HashKey(wishes[i].Tenant)
		wishes[i].DrawPINs()
		if wishes[i].ID == access.None {
			wishes[i].ID = access.NewID()
		}
	}
	existing, err := tx.Existing(ctx, wishes, wire.KindRight)
	if err != nil {
		return access.Outcome{}, nil, fmt.Errorf("read the bookings: %w", err)
	}
	for _, user := range people.unknown {
		existing.Users[access.Reference{Owner: user.Tenant, ID: user.ID}] = true
	}
	plan := access.Plan
	if len(wishes) > 0 && wishes[0].InBatch {
		plan = access.PlanSet
	}
	outcome := plan(existing, wishes, tx.Now)
	people.settle(wishes, outcome.Fates)
	return outcome, people, nil
}

// Store queues what a plan found must be written to rights.
func (tx *Tx) Store(plan access.Outcome) {
	var records []access.Record
	for _, right := range plan.Withdrawn {
		records = appendRightRemovals(records, tx.Env.HashKey(right.Tenant), right)
	}
	for _, right := range plan.Added {
		if right.Live {
			records = append(records, RightRecords(tx.Env.HashKey(right.Tenant), right)...)
		}
	}
	for _, booking := range plan.Cancelled {
		tx.NoteCancelled(booking, plan.CancelledAt[booking])
	}
	tx.SaveRights(plan.Added, plan.Altered)
	tx.PutRecords(records)
}

// StoreBlockKeys queues more keys for blocks, and sends them to every zone of their tenants.
func (tx *Tx) StoreBlockKeys(ctx context.Context, keys []access.BlockKey) error {
	records := map[access.ID][]access.Record{}
	rows := make([]*access.BlockKey, len(keys))
	for i, key := range keys {
		rows[i] = &keys[i]
		records[key.Tenant] = append(records[key.Tenant], BlockRecord(key))
	}
	persistence.BlockKeys.InsertAll(tx.Tx, rows)
	for tenant, some := range records {
		if err := tx.PutInEveryZone(ctx, tenant, some...); err != nil {
			return err
		}
	}
	return nil
}

// RightSubject returns a right as the subject of a change.
func RightSubject(right access.Right) Subject {
	return Subject{right.ID, access.Place{Tenant: right.Tenant, Zone: right.Zone}, right.User}
}
