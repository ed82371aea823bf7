package webhooks

import (
	"context"
	"time"

	"wardn/access"
	"wardn/persistence"
)

// Speller returns the body of a message. Its subject is an [access.Activity],
// [access.Alert], [access.Operation], [access.Right] or, for a ping, [access.Webhook].
type Speller func(message access.WebhookMessage, subject any) []byte

// ownerOf returns a webhook's owner as they would be verified now. One who could not be holds nothing.
func ownerOf(ctx context.Context, db *persistence.DB, w access.Webhook) (owner access.Caller, err error) {
	owner = access.Caller{Kind: w.OwnerKind, ID: w.Owner}
	switch w.OwnerKind {
	case access.CallerKey:
		key, err := persistence.Keys.Find(ctx, db, access.Everywhere, persistence.WithID(w.Owner), persistence.Unexpired(time.Now()), persistence.Unrevoked())
		if key != nil {
			owner.Role, owner.Grants = access.RoleKey, []access.Grant{key.Grant}
		}
		return owner, err
	case access.CallerAccount:
		account, err := persistence.Accounts.Find(ctx, db, access.Everywhere, persistence.WithID(w.Owner))
		if account == nil || account.Disabled {
			return owner, err
		}
		if owner.Role = account.Role; owner.Role != access.RoleMember {
			return owner, nil
		}
		assignments, err := persistence.Assignments.All(ctx, db, access.Everywhere, persistence.OfAccount(w.Owner))
		for _, assignment := range assignments {
			owner.Grants = append(owner.Grants, assignment.Grant)
		}
		return owner, err
	case access.CallerRealm:
		// A realm tells of a person only when they present a token.
		owner.Role = access.RoleOperator
	}
	return owner, nil
}

// bodies spells each message whose subject the owner can read through the webhook, and gives nil for the others.
func (c *Courier) bodies(ctx context.Context, w access.Webhook, owner access.Caller, messages []access.WebhookMessage) ([][]byte, error) {
	db, scope := c.env.DB, w.Scope()
	var activity []access.WebhookMessage
	ids := map[access.EventType][]access.ID{}
	for _, m := range messages {
		if ids[m.Type] = append(ids[m.Type], m.Subject); m.Type == access.EventActivity {
			activity = append(activity, m)
		}
	}
	requester := access.None
	if owner.Role == access.RoleMember {
		requester = owner.ID
	}

	subjects := map[access.ID]any{w.ID: w}
	for event, ids := range ids {
		var err error
		switch event {
		case access.EventActivity:
			var rows []access.Activity
			rows, err = db.ActivityOf(ctx, scope, activity)
			for _, row := range rows {
				subjects[row.ID] = row
			}
		case access.EventAlertRaised, access.EventAlertCleared:
			err = load(ctx, db, scope, persistence.Alerts, subjects, persistence.WithIDs(ids))
		case access.EventRightConfirmed:
			err = load(ctx, db, scope, persistence.Rights, subjects, persistence.WithIDs(ids))
		case access.EventOperationEnded:
			err = load(ctx, db, scope, persistence.Operations, subjects, persistence.WithIDs(ids), persistence.RequestedBy(requester))
		}
		if err != nil {
			return nil, err
		}
	}
	bodies := make([][]byte, len(messages))
	for i, m := range messages {
		if subject, found := subjects[m.Subject]; found {
			bodies[i] = c.spell(m, subject)
		}
	}
	return bodies, nil
}

func load[T any](ctx context.Context, db *persistence.DB, scope access.Scope, table *persistence.Table[T], into map[access.ID]any, filters ...persistence.Filter) error {
	rows, err := table.All(ctx, db, scope, filters...)
	for _, row := range rows {
		into[table.ID(&row)] = row
	}
	return err
}
