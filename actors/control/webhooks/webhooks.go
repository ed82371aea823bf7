// Package webhooks holds the changes to webhooks, and the courier that sends their messages.
//
// # Guarantees
//
//   - An event is queued once for each webhook that follows it, and sent at least
//     once, also after a crash, unless its attempts or its lifetime run out.
//   - Ingest and provisioning do no work for webhooks: each follows the feed and
//     its zones' logs with cursors of its own, which wait while its queue is full.
//   - A message holds ids. Its data is read for each attempt, as its webhook's
//     owner could read it then, and a webhook whose owner lost access stops.
//   - Each webhook is sent to in turns of its own, which hold no connection to
//     the database while they wait for the receiver.
//   - No secret is stored. It derives from the master key and a stored seed.
package webhooks

import (
	"context"
	"slices"
	"time"

	"wardn/access"
	"wardn/actors/control"
	"wardn/persistence"
	"wardn/transport/webhook"
)

// maxWebhooks is how many a tenant, or the fleet, can have.
const maxWebhooks = 20

// Keyed is a webhook with, for the only time, its secret.
type Keyed struct {
	access.Webhook
	Secret string
}

func secretOf(env *control.Env, seed access.ID) webhook.Secret {
	return env.Master.Derive("webhook", seed[:])
}

// Create makes a webhook for what the caller reaches in a tenant. With no
// tenant it is for the caller's own if that is a key, and otherwise for the fleet.
func (c *Courier) Create(tenant access.ID, url string, events []access.EventType) control.Change[Keyed] {
	if err := c.checkURL(url); err != nil {
		return control.Refuse[Keyed](err)
	}
	id, seed := access.NewID(), access.NewID()
	return control.Change[Keyed]{
		Prepare: func(_ context.Context, _ *control.Env, scope access.Scope) (access.ID, error) {
			if key, ok := scope.(access.KeyScope); ok && tenant == access.None {
				tenant = key.Tenant
			}
			switch {
			case scope.Bounds().Reaches(access.Place{Tenant: tenant}):
				return tenant, nil
			case tenant == access.None:
				return tenant, access.Invalid("tenantId", "is required, since only an operator can follow the whole fleet")
			}
			return access.None, access.NotFound("tenant", tenant)
		},
		Apply: func(ctx context.Context, tx *control.Tx) (Keyed, error) {
			w := access.Webhook{ID: id, Tenant: tenant, URL: url, Events: events, State: access.WebhookActive, Seed: seed, CreatedAt: tx.Now}
			if i := slices.IndexFunc(tx.Caller.Grants, func(g access.Grant) bool { return g.Tenant == tenant }); i >= 0 {
				w.Zones = tx.Caller.Grants[i].Zones
			}
			if err := takeOver(tx, &w); err != nil {
				return Keyed{}, err
			}
			if err := checkRoom(ctx, tx, w); err != nil {
				return Keyed{}, err
			}
			control.Insert(tx, persistence.Webhooks, w)
			tx.StartFollowing(access.Webhook{}, w)
			return Keyed{w, secretOf(tx.Env, seed).Text()}, nil
		},
	}.About(control.Row(id))
}

func checkRoom(ctx context.Context, tx *control.Tx, w access.Webhook) error {
	if w.Tenant != access.None {
		if _, err := persistence.Tenants.Get(ctx, tx.Tx, tx.Scope, w.Tenant); err != nil {
			return err
		}
	}
	n, err := persistence.Webhooks.Count(ctx, tx.Tx, access.Everywhere, persistence.BesideWebhook(w))
	if n >= maxWebhooks {
		return access.Conflict("webhook_limit", "there are %d webhooks here already, which is the limit; delete one first", maxWebhooks)
	}
	return err
}

func (c *Courier) checkURL(url string) error {
	if err := c.sender.CheckURL(url); err != nil {
		return access.Invalid("url", "%v", err)
	}
	return nil
}

// takeOver makes the caller the owner. Otherwise someone could point another's
// webhook at themselves, and go on being told after their own access has ended.
func takeOver(tx *control.Tx, w *access.Webhook) error {
	if !w.MayBeOwnedBy(tx.Caller) {
		return access.Forbidden("a webhook sends what its owner may read, so this also needs the scope %q", access.MayRead)
	}
	w.OwnerKind, w.Owner = tx.Caller.Kind, tx.Caller.ID
	return nil
}

// Get returns a webhook that is told of nothing outside a scope.
func Get(ctx context.Context, src persistence.Source, scope access.Scope, id access.ID) (access.Webhook, error) {
	return persistence.Webhooks.Get(ctx, src, scope, id, persistence.WithinZonesOf(scope))
}

func on[R any](id access.ID, apply func(context.Context, *control.Tx, access.Webhook) (R, error)) control.Change[R] {
	return control.Change[R]{
		Prepare: control.TenantOf(persistence.Webhooks, id),
		Apply: func(ctx context.Context, tx *control.Tx) (result R, err error) {
			w, err := Get(ctx, tx.Tx, tx.Scope, id)
			if err != nil {
				return result, err
			}
			tx.Subject = control.Subject{ID: id, Place: access.Place{Tenant: w.Tenant}}
			return apply(ctx, tx, w)
		},
	}.About(control.Row(id))
}

// Edit changes a webhook, makes the caller its owner and ends its back-off.
func (c *Courier) Edit(id access.ID, edit func(*access.Webhook)) control.Change[access.Webhook] {
	return on(id, func(_ context.Context, tx *control.Tx, before access.Webhook) (access.Webhook, error) {
		w := before
		if edit(&w); w.URL != before.URL {
			if err := c.checkURL(w.URL); err != nil {
				return w, err
			}
		}
		if err := takeOver(tx, &w); err != nil {
			return w, err
		}
		persistence.Webhooks.Update(tx.Tx, w)
		tx.StartFollowing(before, w)
		return w, nil
	})
}

// Delete removes a webhook. Its log is out of reach at once, and goes with retention.
func Delete(id access.ID) control.Change[control.Nothing] {
	return on(id, func(_ context.Context, tx *control.Tx, _ access.Webhook) (control.Nothing, error) {
		persistence.Webhooks.Delete(tx.Tx, id)
		return control.Nothing{}, nil
	})
}

// Rotate gives a webhook a new secret. The present one also signs for an overlap.
func Rotate(id access.ID, overlap time.Duration) control.Change[Keyed] {
	return on(id, func(_ context.Context, tx *control.Tx, w access.Webhook) (Keyed, error) {
		w.Seed, w.OldSeed, w.OldSeedEnds = access.NewID(), w.Seed, new(tx.Now.Add(overlap))
		persistence.Webhooks.Update(tx.Tx, w)
		return Keyed{w, secretOf(tx.Env, w.Seed).Text()}, nil
	})
}

// sending is a change that makes messages of an active webhook due, and so ends its back-off.
func sending[R any](id access.ID, apply func(context.Context, *control.Tx, access.Webhook) (R, error)) control.Change[R] {
	return on(id, func(ctx context.Context, tx *control.Tx, w access.Webhook) (result R, err error) {
		if w.State != access.WebhookActive {
			return result, access.Conflict("webhook_stopped", "the webhook is sent nothing, since its state is %s; enable it first", w.State)
		}
		if result, err = apply(ctx, tx, w); err == nil {
			tx.Unpause(id)
		}
		return result, err
	})
}

// Ping queues a message that tells of nothing, to try a receiver with.
func Ping(id access.ID) control.Change[access.WebhookMessage] {
	return sending(id, func(_ context.Context, tx *control.Tx, w access.Webhook) (access.WebhookMessage, error) {
		return control.Insert(tx, persistence.WebhookMessages, access.WebhookMessage{
			ID: access.NewID(), Webhook: id, Tenant: w.Tenant, Type: access.EventPing, Subject: id, OccurredAt: tx.Now, Status: access.MessagePending, DueAt: tx.Now,
		}), nil
	})
}

// Replay has one message sent now, under the same id and with all its attempts.
func Replay(id, message access.ID) control.Change[access.WebhookMessage] {
	return sending(id, func(ctx context.Context, tx *control.Tx, _ access.Webhook) (access.WebhookMessage, error) {
		m, err := persistence.WebhookMessages.Get(ctx, tx.Tx, tx.Scope, message, persistence.OfWebhook(id))
		if err == nil {
			m.Status, m.Attempts, m.DueAt = access.MessagePending, 0, tx.Now
			persistence.WebhookMessages.Update(tx.Tx, m)
		}
		return m, err
	})
}

// ReplayFailed is [Replay] for every message that has failed, and counts them.
func ReplayFailed(id access.ID) control.Change[int] {
	return sending(id, func(ctx context.Context, tx *control.Tx, _ access.Webhook) (int, error) {
		return tx.RequeueFailed(ctx, id, tx.Now)
	})
}
