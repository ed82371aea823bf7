package httpapi

import (
	"cmp"
	"context"
	"time"

	"wardn/access"
	"wardn/actors/control"
	"wardn/actors/control/checks"
	"wardn/persistence"
)

type openingView struct {
	UserID          access.ID     `json:"userId"`
	FullName        *string       `json:"fullName"`
	ZoneID          access.ID     `json:"zoneId"`
	DoorID          access.ID     `json:"doorId"`
	DoorName        string        `json:"doorName" example:"Main entrance"`
	AccessRightID   access.ID     `json:"accessRightId"`
	ValidTo         time.Time     `json:"validTo"`
	CredentialTypes []string      `json:"credentialTypes" doc:"Those of the right's credentials that are neither blocked nor denied here."`
	Reason          access.Reason `json:"reason" doc:"granted, or door_unlocked while the door opens for anyone." example:"granted"`
}

type openingQuery struct {
	At time.Time `json:"at,omitzero" doc:"Now by default. The rights and rules are always those of now."`
	Paging
}

func reportOpeners(r *request, q *openingQuery) (pageView[openingView], error) {
	return openings(r, q, checks.WhoOpens, func(o *checks.Opening) [16]byte { return o.Right.ID })
}

func reportDoors(r *request, q *openingQuery) (pageView[openingView], error) {
	return openings(r, q, checks.OpenedBy, func(o *checks.Opening) [16]byte { return o.Door.ID })
}

type openingReport func(context.Context, *control.Env, access.Scope, access.ID, time.Time, persistence.Page) ([]checks.Opening, error)

func openings(r *request, q *openingQuery, report openingReport, position func(*checks.Opening) [16]byte) (pageView[openingView], error) {
	names := map[access.ID]string{}
	return paged(r, q.Paging, func(after [16]byte, limit int) ([]checks.Opening, error) {
		found, err := report(r.ctx, r.s.Env, r.scope, r.id("id"), cmp.Or(q.At, time.Now()), persistence.Page{After: after, Limit: limit})
		if len(found) == 0 {
			return nil, err
		}
		holders, err := persistence.Users.All(r.ctx, r.s.Env.DB, r.scope, persistence.WithIDs(each(found, func(o checks.Opening) access.ID { return o.Right.User })))
		for _, user := range holders {
			names[user.ID] = user.FullName
		}
		return found, err
	}, position, func(o checks.Opening) openingView {
		return openingView{o.Right.User, orNull(names[o.Right.User]), o.Door.Zone, o.Door.ID, o.Door.Name, o.Right.ID, o.Right.To, o.Types, o.Reason}
	})
}
