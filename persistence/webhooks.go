package persistence

import (
	"context"
	"time"

	"wardn/access"
)

// The tables of webhooks. A message holds only ids, so erasure has nothing to do here.
var (
	Webhooks = newTable[access.Webhook](tableSpec{
		name: "webhooks", noun: "webhook", owner: ofTenant,
		columns: "id, tenant_id, zone_ids, url, events, state, owner_kind, owner_id, seed, old_seed, old_seed_ends, created_at",
	})
	WebhookMessages = newTable[access.WebhookMessage](tableSpec{
		name: "webhook_messages", noun: "delivery", owner: ofTenant, newestFirst: true,
		columns: "id, webhook_id, tenant_id, type, subject_id, position, revocation, occurred_at, status, attempts, due_at, attempted_at, response, failure",
	})
)

// WebhookLogLifetime is how long a message is kept, whether or not it has been sent.
const WebhookLogLifetime = 7 * 24 * time.Hour

// WithinZonesOf selects the webhooks that are told of no zone outside a scope.
func WithinZonesOf(scope access.Scope) Filter {
	return func(s *selection) {
		if bounds := scope.Bounds(); !bounds.Everything {
			s.check("tenant_id = ANY(?) OR zone_ids <@ ?", bounds.WholeTenants, bounds.Zones)
		}
	}
}

// BesideWebhook selects the webhooks of the same tenant, or for one of the fleet those of the fleet.
func BesideWebhook(w access.Webhook) Filter {
	if w.Tenant == access.None {
		return func(s *selection) { s.and("tenant_id IS NULL") }
	}
	return InTenant(w.Tenant)
}

// OfWebhook selects the messages of one webhook.
func OfWebhook(id access.ID) Filter { return exactly("webhook_id", id) }

// InMessageStatus selects messages by status. It also serves to read them all
// in order, since a webhook's index keeps the statuses apart.
func InMessageStatus(status access.MessageStatus) Filter {
	statuses := []access.MessageStatus{status}
	if status == "" {
		statuses = []access.MessageStatus{access.MessagePending, access.MessageSucceeded, access.MessageFailed, access.MessageSkipped}
	}
	return func(s *selection) { s.fan("status", "unnest(?::text[])", statuses) }
}

// StartFollowing queues that what a webhook did not follow before a change, and
// does after it, starts from now. The webhook has been stored.
func (tx *Tx) StartFollowing(before, w access.Webhook) {
	tx.write("INSERT INTO webhook_turns (webhook_id) VALUES ($1) ON CONFLICT DO NOTHING", w.ID)
	tx.Unpause(w.ID)
	if w.Follows(access.EventActivity) && !before.Follows(access.EventActivity) {
		tx.write("UPDATE webhook_turns SET feed_position = (SELECT position FROM feed_head) WHERE webhook_id = $1", w.ID)
	}
	if w.Follows(access.EventRightConfirmed) && !before.Follows(access.EventRightConfirmed) {
		tx.write(`
			INSERT INTO webhook_zones SELECT w.id, z.id, (SELECT number FROM zone_heads WHERE zone_id = z.id)
			FROM webhooks w, LATERAL (`+zonesOfWebhook+`) z WHERE w.id = $1`+onlyForward, w.ID)
	}
}

// Unpause queues the end of a webhook's back-off.
func (tx *Tx) Unpause(webhook access.ID) {
	tx.write("UPDATE webhook_turns SET paused_until = DEFAULT, failures = 0 WHERE webhook_id = $1", webhook)
}

// RequeueFailed makes a webhook's failed messages pending again, and counts them.
func (tx *Tx) RequeueFailed(ctx context.Context, webhook access.ID, now time.Time) (int, error) {
	tx.writes++
	return single[int](ctx, tx, `
		WITH again AS (UPDATE webhook_messages SET status = 'pending', attempts = 0, due_at = $2 WHERE webhook_id = $1 AND status = 'failed' RETURNING 1)
		SELECT count(*) FROM again`, webhook, now)
}
