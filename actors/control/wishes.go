package control

import (
	"context"

	"wardn/access"
	"wardn/persistence"
	"wardn/transport/wire"
)

// Fulfil plans some wishes and queues the result, for the rights and for their
// zones' state. It is the only writer of rights.
func (tx *Tx) Fulfil(ctx context.Context, wishes []access.Wish) ([]access.Fate, error) {
	plan, newcomers, err := tx.Weigh(ctx, wishes)
	if err != nil {
		return nil, err
	}
	persistence.Users.InsertAll(tx.Tx, newcomers)
	tx.Store(plan)
	return plan.Fates, nil
}

// Weigh plans some wishes and writes nothing. It also returns the users that the plan would create.
func (tx *Tx) Weigh(ctx context.Context, wishes []access.Wish) (plan access.Outcome, newcomers []*access.User, err error) {
	unknown, err := tx.nameHolders(ctx, wishes)
	if err != nil {
		return plan, nil, err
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
		return plan, nil, err
	}
	for _, user := range unknown {
		existing.Users[access.Reference{Owner: user.Tenant, ID: user.ID}] = true
	}
	plan = access.Plan(existing, wishes, tx.Now)
	// A wish that fails, or the resend of an erased booking, creates no one.
	for i, fate := range plan.Fates {
		if user := unknown[fate.Right.User]; user != nil && (fate.Created || wishes[i].Verb == access.Register) {
			plan.Fates[i].Created, newcomers = true, append(newcomers, user)
			delete(unknown, user.ID)
		}
	}
	return plan, newcomers, nil
}

// nameHolders gives each wish that has a holder its user's id, and returns the
// holders who are not users yet.
func (tx *Tx) nameHolders(ctx context.Context, wishes []access.Wish) (map[access.ID]*access.User, error) {
	var subjects []persistence.Subject
	var keys []access.ID
	keyOf := func(w access.Wish) access.ID { return tx.Env.HashKey(w.Tenant).SubjectKey(w.Holder.ExternalSubjectID) }
	for _, wish := range wishes {
		if wish.Holder != nil {
			subjects = append(subjects, persistence.Subject{Tenant: wish.Tenant, ID: wish.Holder.ExternalSubjectID})
			if !wish.AsOf.IsZero() {
				keys = append(keys, keyOf(wish))
			}
		}
	}
	erased, err := tx.ErasedAt(ctx, keys)
	if err != nil {
		return nil, err
	}
	known, err := tx.UsersBySubject(ctx, subjects)
	unknown := map[access.ID]*access.User{}
	for i, wish := range wishes {
		if wish.Holder == nil {
			continue
		}
		subject := persistence.Subject{Tenant: wish.Tenant, ID: wish.Holder.ExternalSubjectID}
		if known[subject] == access.None {
			user := *wish.Holder
			user.ID, user.Tenant, user.CreatedAt = access.NewID(), wish.Tenant, tx.Now
			known[subject], unknown[user.ID] = user.ID, &user
		}
		wishes[i].Terms.User, wishes[i].HolderErased = known[subject], !wish.AsOf.IsZero() && erased[keyOf(wish)].After(wish.AsOf)
	}
	return unknown, err
}

// Store queues what a plan found must be written.
func (tx *Tx) Store(plan access.Outcome) {
	var records []access.Record
	for _, right := range plan.Withdrawn {
		records = appendRightRemovals(records, tx.Env.HashKey(right.Tenant), right)
	}
	for _, right := range plan.Added {
		if right.Live {
			records = appendRightRecords(records, tx.Env.HashKey(right.Tenant), right)
		}
	}
	for _, booking := range plan.Cancelled {
		tx.NoteCancelled(booking, tx.Now)
	}
	tx.SaveRights(plan.Added, plan.Altered)
	tx.PutRecords(records)
}

// RightSubject returns a right as the subject of a change.
func RightSubject(right access.Right) Subject {
	return Subject{right.ID, access.Place{Tenant: right.Tenant, Zone: right.Zone}, right.User}
}
