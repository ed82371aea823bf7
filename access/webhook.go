package access

import (
	"slices"
	"time"

	"github.com/google/uuid"
)

// EventType is what a webhook can be told of.
type EventType string

// The types of event. Every webhook gets [EventPing], which is sent on request.
const (
	EventActivity       EventType = "activity"
	EventAlertRaised    EventType = "alert.raised"
	EventAlertCleared   EventType = "alert.cleared"
	EventRightConfirmed EventType = "delivery.confirmed"
	EventOperationEnded EventType = "operation.ended"
	EventPing           EventType = "ping"
)

// WebhookState is whether a webhook is sent anything, and if not, why.
type WebhookState string

// The states.
const (
	WebhookActive   WebhookState = "active"
	WebhookDisabled WebhookState = "disabled"
	// WebhookOrphaned is one whose owner may no longer read what it was sent.
	WebhookOrphaned WebhookState = "owner_lost_access"
	// WebhookGone is one whose receiver answered 410.
	WebhookGone WebhookState = "gone"
)

// Webhook is an address that is told of the events in one tenant or, with no
// tenant, in all.
type Webhook struct {
	ID, Tenant ID
	// Zones is nil for all of them.
	Zones  []ID
	URL    string
	Events []EventType
	State  WebhookState
	// Owner made the webhook, or last changed it.
	OwnerKind CallerKind
	Owner     ID
	// Seed gives the secret, together with the master key. OldSeed gives the one
	// before, which also signs until OldSeedEnds.
	Seed, OldSeed ID
	OldSeedEnds   *time.Time
	CreatedAt     time.Time
}

// Scope returns what the webhook is told about.
func (w Webhook) Scope() Scope {
	if w.Tenant == None {
		return Everywhere
	}
	return KeyScope{Tenant: w.Tenant, Zones: w.Zones, Caller: w.Owner}
}

// Follows reports whether new events of a type are sent.
func (w Webhook) Follows(event EventType) bool {
	return w.State == WebhookActive && slices.Contains(w.Events, event)
}

// MayBeOwnedBy reports whether a caller may read all that the webhook is told, and manage it.
func (w Webhook) MayBeOwnedBy(c Caller) bool {
	return c.Covers(Grant{w.Tenant, w.Zones, []Permission{MayRead, MayManage}})
}

// MessageStatus is how far a [WebhookMessage] has come.
type MessageStatus string

// The statuses.
const (
	MessagePending   MessageStatus = "pending"
	MessageSucceeded MessageStatus = "succeeded"
	MessageFailed    MessageStatus = "failed"
	// MessageSkipped is one whose subject had gone, or left the owner's sight, before it could be sent.
	MessageSkipped MessageStatus = "skipped"
)

// WebhookMessage is one event for one webhook: an entry of its queue while it
// is pending, and of its log afterwards. It names its subject, and holds none of it.
type WebhookMessage struct {
	ID, Webhook, Tenant ID
	Type                EventType
	Subject             ID
	// Position finds a row of activity, together with OccurredAt.
	Position int64
	// Revocation is whether it was the end of a right that the cabinets confirmed.
	Revocation bool
	OccurredAt time.Time
	Status     MessageStatus
	Attempts   int
	// DueAt is when a pending message is tried next.
	DueAt time.Time
	// AttemptedAt, Response and Failure tell of the last attempt.
	AttemptedAt *time.Time
	Response    int
	Failure     string
}

// Name is what the receiver knows the message by. Cabinets send again the
// activity that a restore has lost, and its message then has the same name.
func (m WebhookMessage) Name() ID {
	if m.Type == EventActivity {
		return uuid.NewSHA1(m.Webhook, m.Subject[:])
	}
	return m.ID
}
