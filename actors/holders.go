package actors

import (
	"context"
	"slices"
	"time"

	"wardn/access"
	"wardn/persistence"
	"wardn/transport/wire"
)

// nameHolders looks up the credentials that cabinets did not know among all the
// rights of their tenants. An event loses the value of one that is found, and
// gains its holder. This takes no lock: an erasure that commits meanwhile is
// caught by [decodedEvent.forgetErased].
func nameHolders(ctx context.Context, db *persistence.DB, events []*decodedEvent) error {
	presented := make([]persistence.Presented, len(events))
	for i, event := range events {
		presented[i] = persistence.PresentedIn(&event.Activity)
	}
	found, err := db.Recognise(ctx, presented)
	if err != nil {
		return err
	}

	var named []*access.Activity
	completed := map[persistence.Presented]bool{}
	for i, event := range events {
		recognised, known := found[presented[i]]
		if !known {
			continue
		}
		if recognised.Partial && !completed[presented[i]] {
			live, err := persistence.LiveTenures(ctx, db, event.Tenant, event.CredentialKey, wire.KindRight)
			if err != nil {
				return err
			}
			live = slices.DeleteFunc(live, func(t access.Tenure) bool { return !t.Names(event.Credential) })
			recognised.History = append(recognised.History, live...)
			found[presented[i]] = recognised
			completed[presented[i]] = true
		}
		event.nameHolder(recognised)
		named = append(named, &event.Activity)
	}
	return db.LoadHolderTies(ctx, named)
}

// nameHolder names the only user who held the credential at the time or, if no
// one did, the only user who ever has.
func (d *decodedEvent) nameHolder(recognised persistence.Recognised) {
	history := recognised.History
	if d.ClockTrusted {
		if held := history.HeldAt(d.OccurredAt); len(held) > 0 {
			history, d.held = held, true
		}
	}
	d.Conceal(history)
	if d.held || !recognised.Partial {
		d.User = history.OnlyUser()
	}
}

// forgetErased takes out of an event whatever an erasure would have, had the
// event been stored by then. erased has the time of each erasure of a user or of
// a credential's key.
func (d *decodedEvent) forgetErased(erased map[access.ID]time.Time) {
	if !erased[d.User].IsZero() {
		d.Anonymise()
		return
	}
	at := erased[d.CredentialKey]
	if at.IsZero() || d.held {
		return
	}
	// The erased user held the credential too, so whoever is left is not the only one who has.
	d.User = access.None
	// A badge that is shown after its holder's erasure may be someone else's by then.
	if !d.ClockTrusted || d.OccurredAt.Before(at) {
		d.Anonymise()
	}
}
