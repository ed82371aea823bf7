package httpapi

import (
	"cmp"
	"time"

	"wardn/access"
	"wardn/actors/control"
	"wardn/actors/control/fleet"
	"wardn/persistence"
)

// AcceptedView answers an action.
type AcceptedView struct {
	OperationID access.ID              `json:"operationId"`
	Status      access.OperationStatus `json:"status" enum:"pending,running,succeeded,failed"`
}

func (v AcceptedView) location() string { return "/operations/" + v.OperationID.String() }

func showAccepted(o access.Operation) AcceptedView { return AcceptedView{o.ID, o.Status} }

type operationView struct {
	ID           access.ID              `json:"id"`
	TenantID     access.ID              `json:"tenantId"`
	ZoneID       access.ID              `json:"zoneId"`
	ControllerID *access.ID             `json:"controllerId"`
	TargetID     access.ID              `json:"targetId" doc:"The door, device or right that the action was asked of."`
	Action       string                 `json:"action" example:"open"`
	RequestedBy  access.ID              `json:"requestedBy"`
	Status       access.OperationStatus `json:"status" enum:"pending,running,succeeded,failed"`
	Reason       *string                `json:"reason" doc:"A stable code for a failure." example:"door_locked"`
	Detail       *string                `json:"detail"`
	CreatedAt    time.Time              `json:"createdAt"`
	FinishedAt   *time.Time             `json:"finishedAt"`
}

func showOperation(o access.Operation) operationView {
	return operationView{
		o.ID, o.Tenant, o.Zone, orNull(o.Cabinet), o.Target, o.Action, o.RequestedBy,
		o.Status, orNull(o.Reason), orNull(o.Detail), o.CreatedAt, o.FinishedAt,
	}
}

// ownOperations keeps a member, and a key that may not read, to the operations that it asked for.
func (r *request) ownOperations() persistence.Filter {
	if _, reads := r.caller.Scope(access.MayRead); reads && r.caller.Role != access.RoleMember {
		return persistence.RequestedBy(access.None)
	}
	return persistence.RequestedBy(r.caller.ID)
}

type operationQuery struct {
	ControllerID access.ID `json:"controllerId,omitzero"`
	Placing
}

func listOperations(r *request, q *operationQuery) (pageView[operationView], error) {
	return list(r, persistence.Operations, q.Paging, showOperation, q.filters(persistence.OfCabinet(q.ControllerID), r.ownOperations())...)
}

func getOperation(r *request, _ *none) (operationView, error) {
	operation, err := persistence.Operations.Get(r.ctx, r.s.Env.DB, r.scope, r.id("id"), r.ownOperations())
	return showOperation(operation), err
}

type openRequest struct {
	UserID    access.ID        `json:"userId,omitzero" doc:"Open only if this user's rights allow it, and name them in the activity log. It may not be null."`
	Direction access.Direction `json:"direction,omitzero" enum:"in,out" doc:"The way that the user is going. By default it is out if all the door's readers lead out, and in if some lead in and none out. Otherwise the door decides as an entrance, and counts no one."`
}

func openDoor(r *request, in *openRequest) control.Change[access.Operation] {
	return fleet.OpenDoor(r.id("id"), in.UserID, in.Direction)
}

type logLevelRequest struct {
	Level string `json:"level" enum:"debug,info,warn,error"`
}

func setLogLevel(r *request, in *logLevelRequest) control.Change[access.Operation] {
	return fleet.SetLogLevel(r.id("id"), in.Level)
}

type debugRequest struct {
	Enabled         bool `json:"enabled"`
	DurationSeconds int  `json:"durationSeconds,omitzero" minimum:"1" doc:"900 by default. More than 3600 is capped."`
}

func setDebug(r *request, in *debugRequest) control.Change[access.Operation] {
	seconds := 0
	if in.Enabled {
		seconds = cmp.Or(in.DurationSeconds, 900)
	}
	return fleet.SetDebug(r.id("id"), seconds)
}

type otaRequest struct {
	Version string `json:"version" maxLength:"64" example:"1.1.0"`
}

func updateFirmware(r *request, in *otaRequest) control.Change[access.Operation] {
	return fleet.Update(r.id("id"), in.Version)
}
