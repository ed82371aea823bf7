package httpapi

import (
	"time"

	"wardn/access"
	"wardn/actors/control"
	"wardn/actors/control/users"
	"wardn/persistence"
)

type userView struct {
	ID                access.ID `json:"id"`
	TenantID          access.ID `json:"tenantId"`
	Email             *string   `json:"email"`
	FullName          *string   `json:"fullName"`
	Description       *string   `json:"description"`
	ExternalSubjectID *string   `json:"externalSubjectId"`
	CreatedAt         time.Time `json:"createdAt"`
	existed, hidden   bool
}

func (v userView) location() string     { return "/users/" + v.ID.String() }
func (v userView) alreadyExisted() bool { return v.existed }

// withoutSecret keeps the subject id of a hidden user out of a receipt that erasure would not find.
func (v userView) withoutSecret() any {
	if v.hidden {
		v.ExternalSubjectID = nil
	}
	return v
}

func showUser(u access.User) userView {
	return userView{
		ID: u.ID, TenantID: u.Tenant, Email: orNull(u.Email), FullName: orNull(u.FullName), Description: orNull(u.Description),
		ExternalSubjectID: orNull(u.ExternalSubjectID), CreatedAt: u.CreatedAt,
	}
}

func showEnrolled(u users.Enrolled) userView {
	view := showUser(u.User)
	view.existed, view.hidden = !u.Created, u.Hidden
	return view
}

type userQuery struct {
	TenantID          access.ID `json:"tenantId,omitzero"`
	ExternalSubjectID string    `json:"externalSubjectId,omitzero" minLength:"1"`
	Paging
}

func listUsers(r *request, q *userQuery) (pageView[userView], error) {
	return paged(r, q.Paging, func(after [16]byte, limit int) ([]access.User, error) {
		page := persistence.Page{After: after, Limit: limit}
		return persistence.ListUsers(r.ctx, r.s.Env.DB, r.scope, page, q.TenantID, q.ExternalSubjectID)
	}, func(u *access.User) [16]byte { return u.ID }, showUser)
}

// UserDetails are all optional: a visitor may be known only by a QR code. In a
// PATCH an empty text removes one.
type UserDetails struct {
	Email             *string `json:"email,omitzero" maxLength:"254" pattern:"^([^@\\s]+@[^@\\s]+)?$" patternDescription:"an email address" example:"visitor@acme.example"`
	FullName          *string `json:"fullName,omitzero" maxLength:"200"`
	Description       *string `json:"description,omitzero" maxLength:"2000"`
	ExternalSubjectID *string `json:"externalSubjectId,omitzero" maxLength:"255" doc:"Your own id for the person, unique in the tenant."`
}

func (in UserDetails) applyTo(u *access.User) {
	set(&u.Email, in.Email)
	set(&u.FullName, in.FullName)
	set(&u.Description, in.Description)
	set(&u.ExternalSubjectID, in.ExternalSubjectID)
}

type newUser struct {
	TenantID access.ID `json:"tenantId"`
	UserDetails
}

func createUser(_ *request, in *newUser) control.Change[users.Enrolled] {
	user := access.User{ID: access.NewID(), Tenant: in.TenantID}
	in.applyTo(&user)
	return users.Create(user)
}

func patchUser(r *request, in *UserDetails) control.Change[access.User] {
	return users.Edit(r.id("id"), in.applyTo)
}

type personalDataView struct {
	User               userView                `json:"user"`
	AccessRights       []accessRightView       `json:"accessRights" doc:"Every revision, with its credentials."`
	ActivityLogs       []activityView          `json:"activityLogs" doc:"Their passages, and the refusals of their credentials while those were theirs. Newest first."`
	SuspendedSince     *time.Time              `json:"suspendedSince"`
	Suspensions        []suspensionSourceView  `json:"suspensions"`
	BlockedCredentials []blockedCredentialView `json:"blockedCredentials"`
}

func exportUser(r *request, _ *none) (personalDataView, error) {
	d, err := users.Export(r.ctx, r.s.Env, r.scope, r.id("id"))
	view := personalDataView{showUser(d.User), each(d.Rights, showRight), each(d.Activity, showActivity), nil, each(d.Suspensions, showSuspensionSource), each(d.Blocks, showBlock)}
	for _, suspension := range d.Suspensions {
		if view.SuspendedSince == nil || suspension.CreatedAt.Before(*view.SuspendedSince) {
			view.SuspendedSince = &suspension.CreatedAt
		}
	}
	return view, err
}
