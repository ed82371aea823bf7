package httpapi

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/skip2/go-qrcode"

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
	Overruled      bool               `json:"overruled" doc:"Whether a person has changed this booking in a way that a resend does not undo."`
	Limits         *rightLimitsView   `json:"limits,omitzero" doc:"What a person's restriction takes from the doors and the schedule that the booking system has named since."`
	Warnings       []warningView      `json:"warnings,omitzero" doc:"Only in the answer to a change: why the right does not let its user in as was asked."`
	Delivery       *deliveryView      `json:"delivery,omitzero" doc:"How far its last change has reached the cabinets. An export of personal data leaves it out."`
	RevokedAt      *time.Time         `json:"revokedAt"`
	CreatedAt      time.Time          `json:"createdAt"`
	existed        bool
}

func (v accessRightView) location() string     { return "/access-rights/" + v.ID.String() }
func (v accessRightView) alreadyExisted() bool { return v.existed }

type rightLimitsView struct {
	WithheldDoorIDs []access.ID `json:"withheldDoorIds" doc:"Doors that the right does not reach, although doorGroupId has them."`
	ScheduleID      *access.ID  `json:"scheduleId" doc:"A second schedule, which has to cover the time too."`
}

type warningView struct {
	Code   string `json:"code" doc:"revoked_by_operator, changed_by_operator, user_suspended or credential_blocked. Later releases may add codes." example:"credential_blocked"`
	Detail string `json:"detail"`
}

func showRight(r access.Right) accessRightView {
	view := accessRightView{
		ID:             r.ID,
		TenantID:       r.Tenant,
		ZoneID:         r.Zone,
		UserID:         orNull(r.User),
		DoorGroupID:    orNull(r.DoorGroup),
		ScheduleID:     orNull(r.Schedule),
		Granted:        r.Granted,
		Emergency:      r.Emergency,
		ValidFrom:      r.From,
		ValidTo:        r.To,
		SourceTimezone: orNull(r.SourceTimezone),
		ExternalID:     orNull(r.ExternalID),
		Metadata:       jsontext.Value(cmp.Or(r.Metadata, "null")),
		Credentials:    each(r.Credentials, func(c access.Credential) credential { return credential(c) }),
		Status:         r.Status,
		Supersedes:     orNull(r.Supersedes),
		SupersededBy:   orNull(r.SupersededBy),
		Overruled:      r.Override != nil,
		RevokedAt:      r.RevokedAt,
		CreatedAt:      r.CreatedAt,
	}
	if r.Limits != nil {
		view.Limits = &rightLimitsView{WithheldDoorIDs: r.Limits.WithheldDoors, ScheduleID: orNull(r.Limits.Schedule)}
	}
	return view
}

func showFate(fate access.Fate) accessRightView {
	view := showRight(fate.Right)
	view.existed, view.Delivery = !fate.Created, showDelivery(fate.Delivery)
	for _, warning := range fate.Warnings {
		view.Warnings = append(view.Warnings, warningView(warning))
	}
	return view
}

// followRight reads a right again, since it may be superseded while its caller waits.
func followRight(r *request, view *accessRightView) func() (access.Delivery, error) {
	return func() (access.Delivery, error) {
		right, err := persistence.Rights.Get(r.ctx, r.s.Env.DB, r.scope, view.ID)
		if err != nil {
			return access.Delivery{}, err
		}
		fates, err := rights.WithDelivery(r.ctx, r.s.Env, right)
		warnings := view.Warnings
		*view = showFate(fates[0])
		view.Warnings = warnings
		return fates[0].Delivery, err
	}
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
	return paged(r, q.Paging, func(after [16]byte, limit int) ([]access.Fate, error) {
		found, err := persistence.Rights.List(r.ctx, r.s.Env.DB, r.scope, persistence.Page{After: after, Limit: limit}, filters...)
		if err != nil {
			return nil, err
		}
		return rights.WithDelivery(r.ctx, r.s.Env, found...)
	}, func(f *access.Fate) [16]byte { return f.Right.ID }, showFate)
}

// showDelivered shows a right that has just been read, with its delivery.
func (r *request) showDelivered(right access.Right, err error) (view accessRightView, _ error) {
	if err != nil {
		return view, err
	}
	found, err := rights.WithDelivery(r.ctx, r.s.Env, right)
	return showFate(found[0]), err
}

func getRight(r *request, _ *none) (accessRightView, error) {
	return r.showDelivered(persistence.Rights.Get(r.ctx, r.s.Env.DB, r.scope, r.id("id")))
}

type newCredential struct {
	Type     string  `json:"type" doc:"Free text, in any case. textRaw and numberRaw match byte for byte, and licensePlate and pin have rules of their own." example:"qrCode"`
	Value    *string `json:"value,omitzero" doc:"Up to 1,024 bytes. Required, unless it is generated or taken from an event." example:"QR-VISIT-0042"`
	Generate bool    `json:"generate,omitzero" doc:"For a pin or a qrCode, in place of a value: wardn draws one that is free in the zone. A replay or an extended stay keeps it."`
	// FromEvent is replaced by a value in [request.resolveEvents].
	FromEvent *eventReference `json:"fromEvent,omitzero" doc:"In place of a value: the event in which a door did not know the credential. Not in a batch."`
}

// CredentialSet is the credentials of a right.
type CredentialSet struct {
	Credentials []newCredential `json:"credentials" minItems:"1" maxItems:"32"`
}

func (in CredentialSet) addTo(terms access.Terms) (access.Terms, error) {
	var faults []access.FieldFault
	for i, c := range in.Credentials {
		switch {
		case c.FromEvent != nil:
			faults = append(faults, access.FieldFault{Field: fmt.Sprintf("credentials[%d].fromEvent", i), Message: "may not be given in a batch"})
		case c.Value == nil: // Validation has seen that it is to be generated.
			terms = terms.Generating(c.Type)
		case c.Generate:
			faults = append(faults, access.FieldFault{Field: fmt.Sprintf("credentials[%d].value", i), Message: "may not be given beside generate"})
		default:
			terms.Credentials = append(terms.Credentials, access.Credential{Type: c.Type, Value: *c.Value})
		}
	}
	return terms, access.InvalidFields(faults)
}

type newAccessRight struct {
	UserID         access.ID      `json:"userId,omitzero" doc:"Required, unless user is given." example:"0f000000-0000-4000-8000-000000000001"`
	User           *UserDetails   `json:"user,omitzero" doc:"In place of userId: the user who has this externalSubjectId, who is created if there is none. Details that differ are corrected."`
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
	AsOf           time.Time      `json:"asOf,omitzero" doc:"When this was true in your system. If the booking has changed since, the answer is 409 changed_later. Not for an item of a batch."`
	CredentialSet
}

func (in *newAccessRight) wish(verb access.Verb) (wish access.Wish, err error) {
	// One spelling, so that the order of its keys makes no new revision. Numbers
	// stay as they are written, since a float would round them.
	if in.Metadata.Format(jsontext.ReorderRawObjects(true)) != nil || in.Metadata.Kind() == 'n' {
		in.Metadata = nil
	}
	wish.Verb, wish.AsOf = verb, in.AsOf
	if in.User != nil {
		wish.Holder = &access.User{}
		in.User.applyTo(wish.Holder)
	}
	wish.Terms, err = in.addTo(access.Terms{
		Zone: in.ZoneID, User: in.UserID, DoorGroup: in.DoorGroupID, Schedule: in.ScheduleID, Emergency: in.Emergency, Granted: in.Granted == nil || *in.Granted,
		Window: access.Window{From: in.ValidFrom, To: in.ValidTo}, SourceTimezone: in.SourceTimezone,
		ExternalID: in.ExternalID, Metadata: string(in.Metadata),
	})
	return wish, err
}

func wishing(verb access.Verb) func(*request, *newAccessRight) control.Change[access.Fate] {
	return func(r *request, in *newAccessRight) control.Change[access.Fate] {
		if err := r.resolveEvents(&in.CredentialSet); err != nil {
			return control.Refuse[access.Fate](err)
		}
		wish, err := in.wish(verb)
		if err != nil {
			return control.Refuse[access.Fate](err)
		}
		wish.Caller = r.caller.ID
		return rights.Fulfil(wish)
	}
}

func replaceCredentials(r *request, in *CredentialSet) control.Change[access.Fate] {
	if err := r.resolveEvents(in); err != nil {
		return control.Refuse[access.Fate](err)
	}
	credentials, err := in.addTo(access.Terms{})
	if err != nil {
		return control.Refuse[access.Fate](err)
	}
	return rights.ReplaceCredentials(r.id("id"), credentials)
}

func revokeRight(r *request, _ *Waiting) control.Change[access.Fate] {
	return rights.Revoke(r.id("id"))
}

// BookingName is how a booking system knows a right.
type BookingName struct {
	ZoneID     access.ID `json:"zoneId"`
	ExternalID string    `json:"externalId" minLength:"1" maxLength:"255" example:"booking-88213"`
}

func getBooking(r *request, q *BookingName) (accessRightView, error) {
	return r.showDelivered(persistence.Head(r.ctx, r.s.Env.DB, r.scope, access.Booking{Zone: q.ZoneID, ExternalID: q.ExternalID}))
}

type cancellation struct {
	BookingName
	AsOf time.Time `json:"asOf,omitzero" doc:"When it was cancelled in your system. If you have changed the booking since, the answer is 409 changed_later."`
	Waiting
}

func cancelBooking(_ *request, q *cancellation) control.Change[access.Fate] {
	return rights.Cancel(access.Booking{Zone: q.ZoneID, ExternalID: q.ExternalID}, q.AsOf)
}

// qrScale is the pixels of one module, which a phone's screen can show whole.
const qrScale = 10

func getQRCode(r *request, _ *none) error {
	right, err := persistence.Rights.Get(r.ctx, r.s.Env.DB, r.scope, r.id("id"))
	i := slices.IndexFunc(right.Credentials, access.Credential.IsQRCode)
	if i < 0 {
		return cmp.Or(err, access.NewFault(access.FaultNotFound, "not_found", "right %s has no credential of the type qrCode", right.ID))
	}
	image, err := qrcode.Encode(right.Credentials[i].Value, qrcode.Medium, -qrScale)
	r.http.SetContentType("image/png")
	r.http.SetBody(image)
	return err
}

type reinstatedView struct {
	AcceptedView
	AccessRight accessRightView `json:"accessRight"`
}

func showReinstated(r rights.Reinstated) reinstatedView {
	return reinstatedView{showAccepted(r.Operation), showFate(r.Fate)}
}
