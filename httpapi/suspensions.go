package httpapi

import (
	"time"

	"wardn/access"
	"wardn/actors/control"
	"wardn/actors/control/estate"
	"wardn/persistence"
)

type suspensionView struct {
	UserID    access.ID              `json:"userId"`
	Suspended bool                   `json:"suspended"`
	Since     *time.Time             `json:"since"`
	Sources   []suspensionSourceView `json:"sources" doc:"Who has suspended the user, oldest first. Any one bars them."`
	Delivery  *deliveryView          `json:"delivery,omitzero" doc:"How far the last change of suspended has reached the tenant's cabinets."`
}

type suspensionSourceView struct {
	Source access.SuspensionSource `json:"source" doc:"people, or keys for the tenant's keys together. Later releases may add sources." example:"people"`
	Reason *string                 `json:"reason"`
	Since  time.Time               `json:"since"`
}

// hasNews keeps a caller who lifted only some suspensions from taking the user for resumed.
func (v suspensionView) hasNews() bool { return v.Suspended }

func showSuspensionSource(s access.Suspension) suspensionSourceView {
	return suspensionSourceView{Source: s.Source, Reason: orNull(s.Reason), Since: s.CreatedAt}
}

func showStanding(s estate.Standing) suspensionView {
	view := suspensionView{
		UserID:    s.User,
		Suspended: len(s.Suspensions) > 0,
		Sources:   each(s.Suspensions, showSuspensionSource),
		Delivery:  showDelivery(s.Delivery),
	}
	if view.Suspended {
		view.Since = &s.Suspensions[0].CreatedAt
	}
	return view
}

func (r *request) standing() (estate.Standing, error) {
	user, err := persistence.Users.Get(r.ctx, r.s.Env.DB, r.scope, r.id("id"))
	if err != nil {
		return estate.Standing{}, err
	}
	return estate.ReadStanding(r.ctx, r.s.Env.DB, r.scope, user)
}

func getSuspension(r *request, _ *none) (suspensionView, error) {
	standing, err := r.standing()
	return showStanding(standing), err
}

func followStanding(r *request, view *suspensionView) func() (access.Delivery, error) {
	return func() (access.Delivery, error) {
		standing, err := r.standing()
		*view = showStanding(standing)
		return standing.Delivery, err
	}
}

type newSuspension struct {
	Reason string `json:"reason,omitzero" maxLength:"2000" doc:"Left out, a suspension that is there already keeps its own."`
}

func suspendUser(r *request, in *newSuspension) control.Change[estate.Standing] {
	return estate.SuspendUser(r.id("id"), in.Reason)
}

type resumption struct {
	Source access.SuspensionSource `json:"source,omitzero" enum:"people,keys" doc:"Lift only this one. Left out, all that the caller may lift."`
	Waiting
}

func resumeUser(r *request, q *resumption) control.Change[estate.Standing] {
	return estate.ResumeUser(r.id("id"), q.Source)
}
