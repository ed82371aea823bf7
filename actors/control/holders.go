package control

import (
	"context"
	"time"

	"wardn/access"
	"wardn/persistence"
)

// holders is the users that some wishes name by their details.
type holders struct {
	// known are stored, and unknown are not yet.
	known, unknown map[access.ID]*access.User
	created        []*access.User
	corrected      map[access.ID]*access.User
}

// nameHolders gives each wish that has a holder its user's id.
func (tx *Tx) nameHolders(ctx context.Context, wishes []access.Wish) (*holders, error) {
	var subjects []persistence.Subject
	var ids, subjectKeys []access.ID
	keyOf := func(w *access.Wish) access.ID { return tx.Env.HashKey(w.Tenant).SubjectKey(w.Holder.ExternalSubjectID) }
	for i := range wishes {
		wish := &wishes[i]
		if wish.Holder == nil {
			continue
		}
		if wish.Holder.ID != access.None {
			ids = append(ids, wish.Holder.ID)
		}
		if wish.Holder.ExternalSubjectID != "" {
			subjects = append(subjects, subjectOf(wish))
			if !wish.AsOf.IsZero() {
				subjectKeys = append(subjectKeys, keyOf(wish))
			}
		}
	}
	people := &holders{}
	if len(subjects)+len(ids) == 0 {
		return people, nil
	}
	erased, err := tx.ErasedAt(ctx, subjectKeys)
	if err != nil {
		return nil, err
	}
	bySubject, err := people.read(ctx, tx, subjects, ids)
	if err != nil {
		return nil, err
	}
	for i := range wishes {
		wish := &wishes[i]
		if wish.Holder == nil {
			continue
		}
		wish.Terms.User = people.name(wish, bySubject, tx.Now)
		wish.HolderErased = !wish.AsOf.IsZero() && wish.Holder.ExternalSubjectID != "" && erased[keyOf(wish)].After(wish.AsOf)
	}
	return people, nil
}

func subjectOf(wish *access.Wish) persistence.Subject {
	return persistence.Subject{Tenant: wish.Tenant, ID: wish.Holder.ExternalSubjectID}
}

// read loads the users that are stored, and returns their ids by their subjects.
func (h *holders) read(ctx context.Context, tx *Tx, subjects []persistence.Subject, ids []access.ID) (map[persistence.Subject]access.ID, error) {
	users, err := persistence.UsersBySubject(ctx, tx.Tx, subjects)
	if err != nil {
		return nil, err
	}
	if len(ids) > 0 {
		byID, err := persistence.Users.All(ctx, tx.Tx, access.Everywhere, persistence.WithIDs(ids))
		if err != nil {
			return nil, err
		}
		users = append(users, byID...)
	}
	h.known, h.unknown, h.corrected = map[access.ID]*access.User{}, map[access.ID]*access.User{}, map[access.ID]*access.User{}
	bySubject := map[persistence.Subject]access.ID{}
	for i, user := range users {
		h.known[user.ID] = &users[i]
		if user.ExternalSubjectID != "" {
			bySubject[persistence.Subject{Tenant: user.Tenant, ID: user.ExternalSubjectID}] = user.ID
		}
	}
	return bySubject, nil
}

// name prefers the subject to the id, since someone may have been given it after the holder was matched.
func (h *holders) name(wish *access.Wish, bySubject map[persistence.Subject]access.ID, now time.Time) access.ID {
	subject := subjectOf(wish)
	if id := bySubject[subject]; id != access.None {
		return id
	}
	user := *wish.Holder
	if user.ID == access.None {
		user.ID, user.Tenant, user.CreatedBy, user.CreatedAt = access.NewID(), wish.Tenant, wish.Caller, now
		h.unknown[user.ID] = &user
	}
	if subject.ID != "" {
		bySubject[subject] = user.ID
	}
	return user.ID
}

// settle works out whom the wishes create and correct, and tells their fates.
// A wish that fails, or the resend of an erased booking, does neither.
func (h *holders) settle(wishes []access.Wish, fates []access.Fate) {
	for i, wish := range wishes {
		fate := &fates[i]
		if wish.Holder == nil || fate.Err != nil {
			continue
		}
		id := wish.Terms.User
		if user := h.unknown[id]; user != nil && fate.Right.User == id && (fate.Created || wish.Verb == access.Register) {
			delete(h.unknown, id)
			h.known[id] = user
			h.created = append(h.created, user)
			fate.Created = true
		}
		if user := h.known[id]; user != nil && wish.CorrectsHolder && user.Correct(*wish.Holder) {
			h.corrected[id] = user
			fate.Corrected = true
		}
	}
}

func (h *holders) store(tx *Tx) {
	persistence.Users.InsertAll(tx.Tx, h.created)
	for _, user := range h.corrected {
		persistence.Users.Update(tx.Tx, *user)
	}
}
