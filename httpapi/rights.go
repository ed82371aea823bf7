package httpapi

import (
	"cmp"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"wardn/access"
	"wardn/actors/control"
	"wardn/actors/control/rights"
	"wardn/persistence"
)

type credential struct {
	Type  string `json:"type" doc:"Free text, in any case. textRaw and numberRaw match byte for byte, and licensePlate and pin have rules of their own." example:"qrCode"`
	Value string `json:"value" doc:"Up to 1,024 bytes." example:"QR-VISIT-0042"`
}

func (c credential) domain() access.Credential { return access.Credential(c) }

type accessRightView struct {
	ID             access.ID          `json:"id"`
	TenantID       access.ID          `json:"tenantId"`
	ZoneID         access.ID          `json:"zoneId"`
	UserID         *access.ID         `json:"userId" doc:"Null once the user has been erased."`
	DoorGroupID    *access.ID         `json:"doorGroupId" doc:"Null means every door of the zone."`
	ScheduleID     *access.ID         `json:"scheduleId" doc:"Null means any time in the window."`
	Granted        bool               `json:"granted"`
	Emergency      bool               `json:"emergency"`
	ValidFrom      time.Time          `json:"validFrom"`
	ValidTo        time.Time          `json:"validTo"`
	SourceTimezone *string            `json:"sourceTimezone"`
	ExternalID     *string            `json:"externalId" example:"booking-88213"`
	Metadata       jsontext.Value     `json:"metadata"`
	Credentials    []credential       `json:"credentials"`
	Status         access.RightStatus `json:"status" enum:"active,superseded,revoked"`
	Supersedes     *access.ID         `json:"supersedes"`
	SupersededBy   *access.ID         `json:"supersededBy"`
	Overruled      bool               `json:"overruled" doc:"Whether a person has changed this booking in a way that provisioning cannot undo."`
	RevokedAt      *time.Time         `json:"revokedAt"`
	CreatedAt      time.Time          `json:"createdAt"`
	existed        bool
}

func (v accessRightView) location() string     { return "/access-rights/" + v.ID.String() }
func (v accessRightView) alreadyExisted() bool { return v.existed }

func showRight(r access.Right) accessRightView {
	return accessRightView{
		r.ID, r.Tenant, r.Zone, orNull(r.User), orNull(r.DoorGroup), orNull(r.Schedule), r.Granted, r.Emergency, r.From, r.To, orNull(r.SourceTimezone), orNull(r.ExternalID),
		jsontext.Value(cmp.Or(r.Metadata, "null")), each(r.Credentials, func(c access.Credential) credential { return credential(c) }),
		r.Status, orNull(r.Supersedes), orNull(r.SupersededBy), r.Hold != nil, r.RevokedAt, r.CreatedAt, false,
	}
}

func showFate(fate access.Fate) accessRightView {
	view := showRight(fate.Right)
	view.existed = !fate.Created
	return view
}

type rightQuery struct {
	UserID     access.ID `json:"userId,omitzero"`
	ExternalID string    `json:"externalId,omitzero" minLength:"1"`
	ActiveOnly bool      `json:"activeOnly,omitzero" doc:"Only rights that are neither superseded, revoked nor ended."`
	Placing
}

func listRights(r *request, q *rightQuery) (pageView[accessRightView], error) {
	filters := q.filters(persistence.WithExternalID(q.ExternalID), persistence.OfUser(q.UserID))
	if q.ActiveOnly {
		filters = append(filters, persistence.ActiveAt(time.Now()))
	}
	return list(r, persistence.Rights, q.Paging, showRight, filters...)
}

// CredentialSet is the credentials of a right.
type CredentialSet struct {
	Credentials []credential `json:"credentials" minItems:"1" maxItems:"32"`
}

type newAccessRight struct {
	UserID         access.ID      `json:"userId" example:"0f000000-0000-4000-8000-000000000001"`
	ZoneID         access.ID      `json:"zoneId"`
	DoorGroupID    access.ID      `json:"doorGroupId,omitzero" doc:"Which doors the right reaches. Left out, every door of the zone. It may not be null."`
	ScheduleID     access.ID      `json:"scheduleId,omitzero" doc:"When in the window the right holds. Left out, at any time. It may not be null."`
	Emergency      bool           `json:"emergency,omitzero" doc:"Whether the right passes a lockdown."`
	Granted        *bool          `json:"granted,omitzero" nullable:"false" default:"true" doc:"false is an explicit denial, which beats any grant. It may not be null."`
	ValidFrom      time.Time      `json:"validFrom" doc:"Inclusive." example:"2027-08-11T07:00:00Z"`
	ValidTo        time.Time      `json:"validTo" doc:"Exclusive." example:"2027-08-11T19:00:00Z"`
	SourceTimezone string         `json:"sourceTimezone,omitzero" maxLength:"64" doc:"The IANA zone that the window was expressed in, kept for display." example:"Europe/Brussels"`
	ExternalID     string         `json:"externalId,omitzero" minLength:"1" maxLength:"255" doc:"Your own id for the booking, unique in the zone." example:"booking-88213"`
	Metadata       jsontext.Value `json:"metadata,omitzero" doc:"Any JSON of yours, up to 16 KiB."`
	CredentialSet
}

func (in *newAccessRight) terms() access.Terms {
	// One spelling, so that the order of its keys makes no new revision. Numbers
	// stay as they are written, since a float would round them.
	if in.Metadata.Format(jsontext.ReorderRawObjects(true)) != nil || in.Metadata.Kind() == 'n' {
		in.Metadata = nil
	}
	return access.Terms{
		Zone: in.ZoneID, User: in.UserID, DoorGroup: in.DoorGroupID, Schedule: in.ScheduleID, Emergency: in.Emergency, Granted: in.Granted == nil || *in.Granted,
		Window: access.Window{From: in.ValidFrom, To: in.ValidTo}, SourceTimezone: in.SourceTimezone,
		ExternalID: in.ExternalID, Metadata: string(in.Metadata), Credentials: each(in.Credentials, credential.domain),
	}
}

func provision(_ *request, in *newAccessRight) control.Change[access.Fate] {
	return rights.Provision(in.terms())
}

func createRight(_ *request, in *newAccessRight) control.Change[access.Fate] {
	return rights.Create(in.terms())
}

func replaceCredentials(r *request, in *CredentialSet) control.Change[access.Fate] {
	return rights.ReplaceCredentials(r.id("id"), each(in.Credentials, credential.domain))
}

type reinstatedView struct {
	AcceptedView
	AccessRight accessRightView `json:"accessRight"`
}

func showReinstated(r rights.Reinstated) reinstatedView {
	return reinstatedView{showAccepted(r.Operation), showRight(r.Right)}
}
