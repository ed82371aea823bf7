package httpapi

import (
	"cmp"
	"time"

	"wardn/access"
	"wardn/actors/control"
	"wardn/actors/control/callers"
	"wardn/persistence"
)

type accountView struct {
	ID        access.ID   `json:"id"`
	Email     string      `json:"email" example:"operator@wardn.local"`
	Name      *string     `json:"name"`
	Role      access.Role `json:"role" enum:"admin,operator,member"`
	Disabled  bool        `json:"disabled"`
	CreatedAt time.Time   `json:"createdAt"`
}

func (v accountView) location() string { return "/accounts/" + v.ID.String() }

func showAccount(a access.Account) accountView {
	return accountView{a.ID, a.Email, orNull(a.Name), a.Role, a.Disabled, a.CreatedAt}
}

// Signup is what an account is created with.
type Signup struct {
	Email    string `json:"email" maxLength:"254" pattern:"^[^@\\s]+@[^@\\s]+$" patternDescription:"an email address" example:"operator@wardn.local"`
	Password string `json:"password" doc:"From 12 to 72 bytes."`
	Name     string `json:"name,omitzero" maxLength:"200"`
}

func (in Signup) account(r *request, role access.Role) (access.Account, error) {
	r.leaveLine()
	hash, err := r.s.Hasher.HashPassword(r.ctx, "password", in.Password)
	return access.Account{ID: access.NewID(), Email: in.Email, Name: in.Name, Role: role, PasswordHash: hash}, err
}

type newAccount struct {
	Signup
	Role access.Role `json:"role,omitzero" enum:"admin,operator,member" doc:"By default a member, who reaches nothing until assigned to a tenant."`
}

func createAccount(r *request, in *newAccount) control.Change[access.Account] {
	account, err := in.account(r, cmp.Or(in.Role, access.RoleMember))
	if err != nil {
		return control.Refuse[access.Account](err)
	}
	return callers.CreateAccount(account)
}

type accountPatch struct {
	Email    *string      `json:"email,omitzero" maxLength:"254" pattern:"^[^@\\s]+@[^@\\s]+$" patternDescription:"an email address"`
	Name     *string      `json:"name,omitzero" maxLength:"200"`
	Role     *access.Role `json:"role,omitzero" enum:"admin,operator,member"`
	Disabled *bool        `json:"disabled,omitzero" doc:"Disabling ends the account's sessions and tokens."`
	Password *string      `json:"password,omitzero" doc:"A new password ends the account's sessions and tokens."`
}

func patchAccount(r *request, in *accountPatch) control.Change[access.Account] {
	var newHash *[]byte
	if in.Password != nil {
		r.leaveLine()
		hash, err := r.s.Hasher.HashPassword(r.ctx, "password", *in.Password)
		if newHash = &hash; err != nil {
			return control.Refuse[access.Account](err)
		}
	}
	return callers.EditAccount(r.id("id"), func(a *access.Account) {
		set(&a.Email, in.Email)
		set(&a.Name, in.Name)
		set(&a.Role, in.Role)
		set(&a.Disabled, in.Disabled)
		set(&a.PasswordHash, newHash)
	})
}

type assignmentView struct {
	AccountID access.ID `json:"accountId"`
	GrantView
	CreatedAt time.Time `json:"createdAt"`
}

func showAssignment(a access.Assignment) assignmentView {
	return assignmentView{a.Account, showGrant(a.Grant), a.CreatedAt}
}

type newAssignment struct{ Reach }

func assign(r *request, in *newAssignment) control.Change[access.Assignment] {
	return callers.Assign(r.id("id"), in.grant(r.id("tenantId")))
}

var listAssignments = listUnder(persistence.Accounts, persistence.Assignments, persistence.OfAccount, showAssignment)
