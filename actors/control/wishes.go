package control

import (
	"context"

	"wardn/access"
	"wardn/transport/wire"
)

// Fulfil plans some wishes and queues the result, for the rights and for their
// zones' state. It is the only writer of rights.
func (tx *Tx) Fulfil(ctx context.Context, wishes []access.Wish) ([]access.Fate, error) {
	for i := range wishes {
		wishes[i].HashKey = tx.Env.HashKey(wishes[i].Tenant)
		if wishes[i].ID == access.None {
			wishes[i].ID = access.NewID()
		}
	}
	existing, err := tx.Existing(ctx, wishes, wire.KindRight)
	if err != nil {
		return nil, err
	}
	plan := access.Plan(existing, wishes, tx.Now)
	tx.Store(plan)
	return plan.Fates, nil
}

// Store queues what a plan found must be written.
func (tx *Tx) Store(plan access.Outcome) {
	var records []access.Record
	for _, right := range plan.Withdrawn {
		records = appendRightRecords(records, tx.Env.HashKey(right.Tenant), right)
	}
	for _, right := range plan.Added {
		if right.Live {
			records = appendRightRecords(records, tx.Env.HashKey(right.Tenant), right)
		}
	}
	tx.SaveRights(plan.Added, plan.Altered)
	tx.PutRecords(records)
}

// RightSubject returns a right as the subject of a change.
func RightSubject(right access.Right) Subject {
	return Subject{right.ID, access.Place{Tenant: right.Tenant, Zone: right.Zone}, right.User}
}
