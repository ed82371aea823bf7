package httpapi

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"wardn/access"
	"wardn/persistence"
)

type activityView struct {
	ID                     access.ID           `json:"id"`
	Kind                   access.ActivityKind `json:"kind" doc:"access, remote_open, exit_button, door_forced or door_held. Later releases may add kinds." example:"access"`
	Level                  access.Level        `json:"level" enum:"info,warning,error"`
	OccurredAt             time.Time           `json:"occurredAt"`
	ReceivedAt             time.Time           `json:"receivedAt"`
	ClockTrusted           bool                `json:"clockTrusted" doc:"false if the cabinet did not have the server's time."`
	TenantID               access.ID           `json:"tenantId"`
	ZoneID                 access.ID           `json:"zoneId"`
	ZoneTimezone           string              `json:"zoneTimezone" doc:"The zone to show the instants in." example:"Europe/Brussels"`
	ControllerID           access.ID           `json:"controllerId"`
	DoorID                 access.ID           `json:"doorId"`
	IdentificationDeviceID *access.ID          `json:"identificationDeviceId"`
	Granted                *bool               `json:"granted" doc:"Whether the door was released. Null for an alarm."`
	Reason                 *access.Reason      `json:"reason" doc:"Why, for the kind access." example:"granted"`
	UserID                 *access.ID          `json:"userId" doc:"For a credential that the zone does not know, its holder, if it has only one and the caller may see them."`
	AccessRightID          *access.ID          `json:"accessRightId"`
	Credential             *presentedView      `json:"credential"`
	OperationID            *access.ID          `json:"operationId" doc:"Of a remote_open."`
	Direction              *access.Direction   `json:"direction" enum:"in,out" doc:"Of the reader, if it has one."`
	KnownToTenant          bool                `json:"knownToTenant" doc:"true if the zone did not know the credential, and a right of the tenant names it or once did. Its value is left out: enrol it with fromEvent."`
}

type presentedView struct {
	Type  string  `json:"type" example:"card"`
	Value *string `json:"value" doc:"Only of a credential that no right of the tenant names or has named, and never of a PIN."`
}

func showActivity(a access.Activity) activityView {
	class := a.Class()
	view := activityView{
		a.ID, a.Kind, class.Level(), a.OccurredAt, a.ReceivedAt, a.ClockTrusted, a.Tenant, a.Zone, a.ZoneTimezone, a.Cabinet, a.Door,
		orNull(a.Reader), nil, orNull(a.Reason), orNull(a.User), orNull(a.Right), nil, orNull(a.Operation), orNull(a.Direction),
		a.NamedBy != access.None,
	}
	if class == access.ClassPassage || class == access.ClassRefusal {
		view.Granted = new(class == access.ClassPassage)
	}
	if a.Credential.Type != "" {
		view.Credential = &presentedView{a.Credential.Type, orNull(a.Credential.Value)}
	}
	return view
}

// Period is the part of a query that limits it in time.
type Period struct {
	From time.Time `json:"from,omitzero" doc:"Inclusive."`
	To   time.Time `json:"to,omitzero" doc:"Exclusive."`
}

type activityQuery struct {
	DoorID       access.ID    `json:"doorId,omitzero"`
	ControllerID access.ID    `json:"controllerId,omitzero"`
	UserID       access.ID    `json:"userId,omitzero"`
	Level        access.Level `json:"level,omitzero" enum:"info,warning,error"`
	DeniedOnly   bool         `json:"deniedOnly,omitzero"`
	Period
	Placing
}

func listActivity(r *request, q *activityQuery) (pageView[activityView], error) {
	filter := persistence.ActivityFilter{
		Tenant: q.TenantID, Zone: q.ZoneID, Cabinet: q.ControllerID, Door: q.DoorID, User: q.UserID,
		Level: q.Level, RefusalsOnly: q.DeniedOnly, Window: access.Window(q.Period),
	}
	return paged(r, q.Paging, func(after [16]byte, limit int) ([]access.Activity, error) {
		micros, position := unpack(after)
		return r.s.Env.DB.Activity(r.ctx, r.scope, filter, persistence.ActivityPage{OccurredAt: time.UnixMicro(micros), Position: position, Limit: limit})
	}, func(a *access.Activity) [16]byte { return pack(a.OccurredAt.UnixMicro(), a.Position) }, showActivity)
}

// feedList is the name under which the feed and the socket seal their cursors.
const feedList = "feed"

func (c cursors) sealFeed(at persistence.FeedCursor) string {
	return c.seal(feedList, pack(at.Arrival, at.Position))
}

type feedQuery struct {
	Cursor string `json:"cursor,omitzero" doc:"From this route or from the socket. Left out, the feed starts at the oldest event that is kept."`
	Limit  int    `json:"limit,omitzero" minimum:"1"`
}

type feedView struct {
	Items  []activityView `json:"items" doc:"In order of arrival. Fewer than the limit means that there are no more yet."`
	Cursor string         `json:"cursor" doc:"Where to go on from."`
}

func readFeed(r *request, q *feedQuery) (feedView, error) {
	position, err := r.s.cursors.open(feedList, q.Cursor)
	if err != nil {
		return feedView{}, err
	}
	var after persistence.FeedCursor
	after.Arrival, after.Position = unpack(position)
	events, next, err := r.s.Env.DB.Feed(r.ctx, r.scope, after, r.s.pageSize(q.Limit))
	return feedView{each(events, showActivity), r.s.cursors.sealFeed(next)}, err
}

type auditLogView struct {
	ID            access.ID         `json:"id"`
	TenantID      *access.ID        `json:"tenantId"`
	ZoneID        *access.ID        `json:"zoneId"`
	ActorType     access.CallerKind `json:"actorType" enum:"apiKey,account,realm,cabinet,system"`
	ActorID       *access.ID        `json:"actorId"`
	ActorName     string            `json:"actorName"`
	Action        string            `json:"action" doc:"The method and the route." example:"POST /provisioning/access-rights"`
	Path          *string           `json:"path"`
	TargetID      *access.ID        `json:"targetId"`
	Payload       jsontext.Value    `json:"payload" doc:"The request, with secrets and personal data replaced by [redacted]."`
	Status        *int              `json:"status"`
	SourceAddress *string           `json:"sourceAddress"`
	TraceID       *string           `json:"traceId"`
	CreatedAt     time.Time         `json:"createdAt"`
}

func showAuditEntry(e access.AuditEntry) auditLogView {
	return auditLogView{
		e.ID, orNull(e.Tenant), orNull(e.Zone), e.CallerKind, orNull(e.Caller), e.CallerName, e.Action, orNull(e.Path), orNull(e.Target),
		e.Payload, orNull(e.Status), orNull(e.Address), orNull(e.TraceID), e.CreatedAt,
	}
}

type auditQuery struct {
	TenantID access.ID `json:"tenantId,omitzero"`
	Period
	Paging
}

func listAudit(r *request, q *auditQuery) (pageView[auditLogView], error) {
	filters := []persistence.Filter{persistence.InTenant(q.TenantID), persistence.CreatedIn(access.Window(q.Period))}
	// The trail's only index but its id is by tenant.
	if tenants := r.scope.Bounds().Tenants; len(tenants) > 0 {
		filters = append(filters, persistence.InTenants(tenants))
	}
	return list(r, persistence.Audit, q.Paging, showAuditEntry, filters...)
}
