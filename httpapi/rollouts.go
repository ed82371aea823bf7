package httpapi

import (
	"cmp"
	"time"

	"wardn/access"
	"wardn/actors/control"
	"wardn/actors/control/rollouts"
	"wardn/persistence"
)

type rolloutView struct {
	ID                access.ID            `json:"id"`
	Version           string               `json:"version" example:"1.1.0"`
	Status            access.RolloutStatus `json:"status" enum:"running,paused,halted,completed,cancelled" doc:"halted means that too many updates failed."`
	Stages            []int                `json:"stages"`
	Stage             int                  `json:"stage" doc:"The stage that is open, counted from 1."`
	MaxFailurePercent int                  `json:"maxFailurePercent"`
	Concurrency       int                  `json:"concurrency"`
	Progress          rolloutProgressView  `json:"progress"`
	CreatedAt         time.Time            `json:"createdAt"`
	FinishedAt        *time.Time           `json:"finishedAt"`
}

type rolloutProgressView struct {
	Total     int `json:"total"`
	Waiting   int `json:"waiting"`
	Updating  int `json:"updating"`
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
	Skipped   int `json:"skipped" doc:"They had the version already, were deleted, or still waited when the rollout was cancelled."`
}

func (v rolloutView) location() string { return "/rollouts/" + v.ID.String() }

func showRollout(p rollouts.Progress) rolloutView {
	t := p.Tally
	progress := rolloutProgressView{0, t[access.TargetWaiting], t[access.TargetUpdating], t[access.TargetSucceeded], t[access.TargetFailed], t[access.TargetSkipped]}
	for _, n := range t {
		progress.Total += n
	}
	return rolloutView{p.ID, p.Version, p.Status, p.Stages, p.Stage + 1, p.MaxFailurePercent, p.Concurrency, progress, p.CreatedAt, p.FinishedAt}
}

func (r *request) withProgress(found []access.Rollout, err error) ([]rollouts.Progress, error) {
	if err != nil {
		return nil, err
	}
	tallies, err := persistence.Tallies(r.ctx, r.s.Env.DB, each(found, func(r access.Rollout) access.ID { return r.ID }))
	return each(found, func(r access.Rollout) rollouts.Progress { return rollouts.Progress{Rollout: r, Tally: tallies[r.ID]} }), err
}

func listRollouts(r *request, p *Paging) (pageView[rolloutView], error) {
	return paged(r, *p, func(after [16]byte, limit int) ([]rollouts.Progress, error) {
		return r.withProgress(persistence.Rollouts.List(r.ctx, r.s.Env.DB, r.scope, persistence.Page{After: after, Limit: limit}))
	}, func(p *rollouts.Progress) [16]byte { return p.ID }, showRollout)
}

func getRollout(r *request, _ *none) (rolloutView, error) {
	rollout, err := persistence.Rollouts.Get(r.ctx, r.s.Env.DB, r.scope, r.id("id"))
	found, err := r.withProgress([]access.Rollout{rollout}, err)
	if err != nil {
		return rolloutView{}, err
	}
	return showRollout(found[0]), nil
}

type rolloutDeviceView struct {
	ControllerID access.ID           `json:"controllerId"`
	Status       access.TargetStatus `json:"status" enum:"waiting,updating,succeeded,failed,skipped"`
	OperationID  *access.ID          `json:"operationId"`
	Reason       *string             `json:"reason" doc:"Why its update failed." example:"rolled_back"`
}

type rolloutDeviceQuery struct {
	Status access.TargetStatus `json:"status,omitzero" enum:"waiting,updating,succeeded,failed,skipped"`
	Paging
}

func listRolloutDevices(r *request, q *rolloutDeviceQuery) (pageView[rolloutDeviceView], error) {
	if _, err := persistence.Rollouts.Get(r.ctx, r.s.Env.DB, r.scope, r.id("id")); err != nil {
		return pageView[rolloutDeviceView]{}, err
	}
	return list(r, persistence.RolloutTargets, q.Paging, func(t access.RolloutTarget) rolloutDeviceView {
		return rolloutDeviceView{t.Cabinet, t.Status, orNull(t.Operation), orNull(t.Reason)}
	}, persistence.OfRollout(r.id("id")), persistence.InTargetStatus(q.Status))
}

type newRollout struct {
	Version           string      `json:"version" maxLength:"64" example:"1.1.0"`
	TenantID          access.ID   `json:"tenantId,omitzero" doc:"Only this tenant's cabinets. With no selection, the whole fleet."`
	ZoneID            access.ID   `json:"zoneId,omitzero" doc:"Only this zone's."`
	ControllerIDs     []access.ID `json:"controllerIds,omitzero" minItems:"1" maxItems:"10000" doc:"Only these."`
	FromVersion       string      `json:"fromVersion,omitzero" minLength:"1" maxLength:"64" doc:"Only those that run this version."`
	Stages            []int       `json:"stages,omitzero" minItems:"1" maxItems:"20" doc:"Rising percentages of the cabinets, ending in 100: 1, 10, 50 and 100 by default."`
	MaxFailurePercent *int        `json:"maxFailurePercent,omitzero" minimum:"0" maximum:"100" doc:"It halts when more than this share of the updates started have failed: 5 by default."`
	Concurrency       int         `json:"concurrency,omitzero" minimum:"1" maximum:"1000" doc:"Updates at one time: 50 by default."`
}

func createRollout(_ *request, in *newRollout) control.Change[rollouts.Progress] {
	rollout := access.Rollout{ID: access.NewID(), Version: in.Version, Stages: in.Stages, MaxFailurePercent: 5, Concurrency: cmp.Or(in.Concurrency, 50)}
	if set(&rollout.MaxFailurePercent, in.MaxFailurePercent); in.Stages == nil {
		rollout.Stages = []int{1, 10, 50, 100}
	}
	return rollouts.Start(rollout, rollouts.Selection{Tenant: in.TenantID, Zone: in.ZoneID, Cabinets: in.ControllerIDs, FromVersion: in.FromVersion})
}
