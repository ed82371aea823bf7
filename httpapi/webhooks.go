package httpapi

import (
	"fmt"
	"time"

	"wardn/access"
	"wardn/actors/control"
	"wardn/actors/control/webhooks"
	"wardn/persistence"
)

type webhookView struct {
	ID                   access.ID           `json:"id"`
	TenantID             *access.ID          `json:"tenantId" doc:"Null for the whole fleet."`
	ZoneIDs              *[]access.ID        `json:"zoneIds" doc:"The zones that its maker was limited to. Null means all."`
	URL                  string              `json:"url" example:"https://booking.acme.example/wardn"`
	Events               []access.EventType  `json:"events"`
	Enabled              bool                `json:"enabled"`
	State                access.WebhookState `json:"state" enum:"active,disabled,owner_lost_access,gone" doc:"gone means that the receiver answered 410."`
	OwnerType            access.CallerKind   `json:"ownerType" enum:"apiKey,account,realm"`
	OwnerID              access.ID           `json:"ownerId" doc:"Who made it or last changed it. It stops when they lose access."`
	Secret               string              `json:"secret,omitzero" doc:"Only in the answer that makes it, and not in a replay of that."`
	PreviousSecretEndsAt *time.Time          `json:"previousSecretEndsAt" doc:"Until when the secret before the last rotation also signs."`
	CreatedAt            time.Time           `json:"createdAt"`
}

func (v webhookView) location() string   { return "/webhooks/" + v.ID.String() }
func (v webhookView) withoutSecret() any { v.Secret = ""; return v }

func showWebhook(w access.Webhook) webhookView { return showKeyedWebhook(webhooks.Keyed{Webhook: w}) }

func showKeyedWebhook(w webhooks.Keyed) webhookView {
	return webhookView{
		w.ID, orNull(w.Tenant), showGrant(access.Grant{Zones: w.Zones}).ZoneIDs, w.URL, w.Events, w.State == access.WebhookActive, w.State,
		w.OwnerKind, w.Owner, w.Secret, w.OldSeedEnds, w.CreatedAt,
	}
}

type webhookQuery struct {
	TenantID access.ID `json:"tenantId,omitzero"`
	Paging
}

func listWebhooks(r *request, q *webhookQuery) (pageView[webhookView], error) {
	return list(r, persistence.Webhooks, q.Paging, showWebhook, persistence.InTenant(q.TenantID), persistence.WithinZonesOf(r.scope))
}

func getWebhook(r *request, _ *none) (webhookView, error) {
	w, err := webhooks.Get(r.ctx, r.s.Env.DB, r.scope, r.id("id"))
	return showWebhook(w), err
}

type newWebhook struct {
	TenantID access.ID          `json:"tenantId,omitzero" doc:"Left out, a key's own tenant, and for an operator the whole fleet."`
	URL      string             `json:"url" maxLength:"2000" doc:"http or https, at a public address unless the server allows its network."`
	Events   []access.EventType `json:"events" enum:"activity,alert.raised,alert.cleared,delivery.confirmed,operation.ended" minItems:"1" maxItems:"5"`
}

func createWebhook(r *request, in *newWebhook) control.Change[webhooks.Keyed] {
	return r.s.Courier.Create(in.TenantID, in.URL, in.Events)
}

type webhookPatch struct {
	URL     *string            `json:"url,omitzero" maxLength:"2000"`
	Events  []access.EventType `json:"events,omitzero" enum:"activity,alert.raised,alert.cleared,delivery.confirmed,operation.ended" minItems:"1" maxItems:"5"`
	Enabled *bool              `json:"enabled,omitzero" doc:"What happens while it is not enabled is never sent. What was pending waits."`
}

func patchWebhook(r *request, in *webhookPatch) control.Change[access.Webhook] {
	return r.s.Courier.Edit(r.id("id"), func(w *access.Webhook) {
		set(&w.URL, in.URL)
		if in.Events != nil {
			w.Events = in.Events
		}
		if in.Enabled != nil {
			if w.State = access.WebhookDisabled; *in.Enabled {
				w.State = access.WebhookActive
			}
		}
	})
}

type secretRotation struct {
	OverlapSeconds *int `json:"overlapSeconds,omitzero" minimum:"0" maximum:"604800" doc:"How long the present secret goes on signing: a day by default, and 0 for one that has leaked."`
}

func rotateWebhookSecret(r *request, in *secretRotation) control.Change[webhooks.Keyed] {
	seconds := 24 * 60 * 60
	set(&seconds, in.OverlapSeconds)
	return webhooks.Rotate(r.id("id"), time.Duration(seconds)*time.Second)
}

type replayedView struct {
	Replayed int `json:"replayed" doc:"How many deliveries are pending again."`
}

func showReplayed(n int) replayedView { return replayedView{n} }

type webhookDeliveryView struct {
	ID             access.ID            `json:"id"`
	MessageID      access.ID            `json:"messageId" doc:"The webhook-id header of every attempt."`
	WebhookID      access.ID            `json:"webhookId"`
	Type           access.EventType     `json:"type" example:"activity"`
	SubjectID      access.ID            `json:"subjectId" doc:"The activity, alert, right or operation that it tells of."`
	Timestamp      time.Time            `json:"timestamp" doc:"When that happened."`
	Status         access.MessageStatus `json:"status" enum:"pending,succeeded,failed,skipped" doc:"skipped means that its subject could no longer be read."`
	Attempts       int                  `json:"attempts" doc:"Since it was queued or replayed."`
	NextAttemptAt  *time.Time           `json:"nextAttemptAt" doc:"At the earliest."`
	LastAttemptAt  *time.Time           `json:"lastAttemptAt"`
	ResponseStatus *int                 `json:"responseStatus" doc:"Of the last attempt."`
	Failure        *string              `json:"failure" enum:"address_refused,name_unknown,unreachable,bad_certificate,timeout,redirect,rejected" doc:"Why the last attempt failed."`
}

func (v webhookDeliveryView) location() string {
	return "/webhooks/" + v.WebhookID.String() + "/deliveries/" + v.ID.String()
}

func showWebhookDelivery(m access.WebhookMessage) webhookDeliveryView {
	view := webhookDeliveryView{m.ID, m.Name(), m.Webhook, m.Type, m.Subject, m.OccurredAt, m.Status, m.Attempts, nil, m.AttemptedAt, orNull(m.Response), orNull(m.Failure)}
	if m.Status == access.MessagePending {
		view.NextAttemptAt = &m.DueAt
	}
	return view
}

type webhookDeliveryQuery struct {
	Status access.MessageStatus `json:"status,omitzero" enum:"pending,succeeded,failed,skipped"`
	Paging
}

func listWebhookDeliveries(r *request, q *webhookDeliveryQuery) (pageView[webhookDeliveryView], error) {
	if _, err := getWebhook(r, nil); err != nil {
		return pageView[webhookDeliveryView]{}, err
	}
	return list(r, persistence.WebhookMessages, q.Paging, showWebhookDelivery, persistence.OfWebhook(r.id("id")), persistence.InMessageStatus(q.Status))
}

func getWebhookDelivery(r *request, _ *none) (webhookDeliveryView, error) {
	if _, err := getWebhook(r, nil); err != nil {
		return webhookDeliveryView{}, err
	}
	return getUnder(persistence.WebhookMessages, persistence.OfWebhook, showWebhookDelivery)(r, nil)
}

// webhookBodyView is what a receiver is sent.
type webhookBodyView struct {
	Type      access.EventType `json:"type"`
	Timestamp time.Time        `json:"timestamp"`
	Data      any              `json:"data"`
}

type confirmedRightView struct {
	AccessRightID access.ID `json:"accessRightId"`
	TenantID      access.ID `json:"tenantId"`
	ZoneID        access.ID `json:"zoneId"`
	ExternalID    *string   `json:"externalId"`
	// Status is what the cabinets confirmed, whatever has become of the right since.
	Status access.RightStatus `json:"status"`
}

// SpellWebhook is the [webhooks.Speller] that gives receivers the API's own views.
func SpellWebhook(m access.WebhookMessage, subject any) []byte {
	body := webhookBodyView{Type: m.Type, Timestamp: m.OccurredAt}
	switch subject := subject.(type) {
	case access.Activity:
		body.Data = showActivity(subject)
	case access.Alert:
		body.Data = showAlert(subject)
	case access.Operation:
		body.Data = showOperation(subject)
	case access.Right:
		status := access.RightActive
		if m.Revocation {
			status = access.RightRevoked
		}
		body.Data = confirmedRightView{subject.ID, subject.Tenant, subject.Zone, orNull(subject.ExternalID), status}
	case access.Webhook:
		body.Data = map[string]access.ID{"webhookId": subject.ID}
	default:
		panic(fmt.Sprintf("a webhook has no view of %T", subject))
	}
	return encode(body)
}
