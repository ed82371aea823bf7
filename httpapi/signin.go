package httpapi

import (
	"cmp"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"wardn/access"
	"wardn/actors/control"
	"wardn/actors/control/callers"
	"wardn/httpapi/auth"
	"wardn/persistence"
)

// actAs names the caller of a route that is open to anyone, once it has seen proof.
func (r *request) actAs(kind access.CallerKind, id access.ID, name string) {
	r.caller, r.scope = access.Caller{Kind: kind, ID: id, Name: name}, access.Everywhere
}

func (r *request) authenticate(email, password string) (account access.Account, err error) {
	err = r.guess(func() (err error) {
		account, err = callers.Authenticate(r.ctx, r.s.Env, r.s.Hasher, email, password)
		return err
	})
	return account, err
}

// Password is what an account signs in with.
type Password struct {
	Email    string `json:"email" maxLength:"254" example:"operator@wardn.local"`
	Password string `json:"password" example:"wardn-demo-operator"`
}

func (in Password) signIn(r *request, kind access.SecretKind, name string) control.Change[callers.Issued] {
	account, err := r.authenticate(strings.TrimSpace(in.Email), in.Password)
	if err != nil {
		return control.Refuse[callers.Issued](err)
	}
	r.actAs(access.CallerAccount, account.ID, account.Email)
	return callers.SignIn(account, kind, name)
}

type loginRequest struct {
	Password
	DeviceName string `json:"deviceName,omitzero" maxLength:"200" doc:"The token's name in /me/tokens."`
}

type loginView struct {
	Token     string      `json:"token,omitzero" doc:"For Authorization: Bearer. It is shown once, and not in a replay."`
	TokenID   access.ID   `json:"tokenId"`
	ExpiresAt *time.Time  `json:"expiresAt"`
	Account   accountView `json:"account"`
}

func (v loginView) location() string   { return "/accounts/" + v.Account.ID.String() }
func (v loginView) withoutSecret() any { v.Token = ""; return v }

func showLogin(i callers.Issued) loginView {
	return loginView{i.Text, i.ID, i.ExpiresAt, showAccount(i.Account)}
}

func login(r *request, in *loginRequest) control.Change[callers.Issued] {
	return in.signIn(r, access.SecretToken, cmp.Or(in.DeviceName, "login"))
}

type sessionRequest struct{ Password }

type sessionView struct {
	CSRFToken string      `json:"csrfToken,omitzero" doc:"For X-CSRF-Token, on every request that is not a GET."`
	ExpiresAt *time.Time  `json:"expiresAt"`
	Account   accountView `json:"account"`
	cookie    string
}

func (v sessionView) withoutSecret() any    { v.CSRFToken = ""; return v }
func (v sessionView) setHeaders(r *request) { r.setSession(v.cookie, *v.ExpiresAt) }

func (s *Server) showSession(i callers.Issued) sessionView {
	return sessionView{s.csrfToken(i.ID), i.ExpiresAt, showAccount(i.Account), i.Text}
}

func openSession(r *request, in *sessionRequest) control.Change[callers.Issued] {
	if err := r.checkOrigin(); err != nil {
		return control.Refuse[callers.Issued](err)
	}
	return in.signIn(r, access.SecretSession, "")
}

func (r *request) setSession(value string, expires time.Time) {
	var cookie fasthttp.Cookie
	cookie.SetKey(sessionCookie)
	cookie.SetValue(value)
	cookie.SetPath("/")
	cookie.SetExpire(expires)
	cookie.SetHTTPOnly(true)
	cookie.SetSameSite(fasthttp.CookieSameSiteStrictMode)
	cookie.SetSecure(r.http.IsTLS() || strings.HasPrefix(cmp.Or(r.s.PublicURL, r.header("Origin")), "https://"))
	r.http.Response.Header.SetCookie(&cookie)
}

func logout(r *request, _ *none) control.Change[control.Nothing] {
	if r.credential.Scheme == auth.Session {
		r.setSession("", fasthttp.CookieExpireDelete)
	}
	return callers.RevokeToken(r.caller.Secret)
}

type setupRequest struct {
	Token string `json:"token" doc:"From the link that the first start prints."`
	Signup
}

func setUp(r *request, in *setupRequest) control.Change[callers.Issued] {
	link, err := r.s.verifier.Secret(r.ctx, access.SecretSetup, in.Token)
	if err != nil {
		return control.Refuse[callers.Issued](err)
	}
	admin, err := in.account(r, access.RoleAdmin)
	if err != nil {
		return control.Refuse[callers.Issued](err)
	}
	r.actAs(access.CallerAccount, admin.ID, admin.Email)
	return callers.SetUp(link.Secret, admin)
}

type callerView struct {
	Kind      access.CallerKind `json:"kind" enum:"apiKey,account,realm"`
	ID        access.ID         `json:"id"`
	Name      string            `json:"name" doc:"A key's name, an account's email, or the realm's user name."`
	Email     *string           `json:"email" doc:"Of a local account."`
	Role      access.Role       `json:"role" enum:"key,member,operator,admin"`
	Tenants   []GrantView       `json:"tenants" doc:"What a key or a member reaches. Operators and administrators reach everything."`
	ExpiresAt *time.Time        `json:"expiresAt" doc:"When the credential that was presented ends."`
	CSRFToken string            `json:"csrfToken,omitzero" doc:"For a cookie session."`
}

func getMe(r *request, _ *none) (callerView, error) {
	c := r.caller
	view := callerView{Kind: c.Kind, ID: c.ID, Name: c.Name, Role: c.Role, Tenants: each(c.Grants, showGrant), ExpiresAt: c.ExpiresAt}
	if c.Kind == access.CallerAccount {
		view.Email = &c.Name
	}
	if r.credential.Scheme == auth.Session {
		view.CSRFToken = r.s.csrfToken(c.Secret)
	}
	return view, nil
}

type passwordChange struct {
	CurrentPassword string `json:"currentPassword"`
	NewPassword     string `json:"newPassword" doc:"From 12 to 72 bytes."`
}

func changePassword(r *request, in *passwordChange) control.Change[access.Account] {
	r.leaveLine()
	_, err := r.authenticate(r.caller.Name, in.CurrentPassword)
	if access.IsFault(err, access.FaultUnauthenticated) {
		err = access.Invalid("currentPassword", "is wrong")
	}
	var hash []byte
	if err == nil {
		hash, err = r.s.Hasher.HashPassword(r.ctx, "newPassword", in.NewPassword)
	}
	if err != nil {
		return control.Refuse[access.Account](err)
	}
	r.scope = access.Everywhere // An account belongs to no tenant, and this one is the caller's own.
	return callers.EditAccount(r.caller.ID, func(a *access.Account) { a.PasswordHash = hash })
}

type tokenView struct {
	ID        access.ID  `json:"id"`
	Name      string     `json:"name" example:"automation"`
	Token     string     `json:"token,omitzero" doc:"Only in the answer that creates the token, and not in a replay of it."`
	ExpiresAt *time.Time `json:"expiresAt"`
	CreatedAt time.Time  `json:"createdAt"`
}

func (v tokenView) location() string   { return "/me/tokens/" + v.ID.String() }
func (v tokenView) withoutSecret() any { v.Token = ""; return v }

func showToken(s access.Secret) tokenView { return showIssuedToken(callers.Issued{Secret: s}) }

func showIssuedToken(i callers.Issued) tokenView {
	return tokenView{i.ID, i.Name, i.Text, i.ExpiresAt, i.CreatedAt}
}

// ownTokens turns a request's reach from its tenants to its account's tokens.
func (r *request) ownTokens() []persistence.Filter {
	r.scope = access.Everywhere
	return []persistence.Filter{persistence.SecretsOf(r.caller.ID, access.SecretToken), persistence.Unexpired(time.Now())}
}

func listTokens(r *request, p *Paging) (pageView[tokenView], error) {
	return list(r, persistence.Secrets, *p, showToken, r.ownTokens()...)
}

func getToken(r *request, _ *none) (tokenView, error) {
	own := r.ownTokens()
	token, err := persistence.Secrets.Get(r.ctx, r.s.Env.DB, r.scope, r.id("id"), own...)
	return showToken(token), err
}

type newToken struct {
	Name      string     `json:"name" maxLength:"200" pattern:"\\S" patternDescription:"more than spaces" example:"automation"`
	ExpiresAt *time.Time `json:"expiresAt,omitzero" doc:"Left out, the token lasts until it is revoked."`
}

func createToken(_ *request, in *newToken) control.Change[callers.Issued] {
	return callers.IssueToken(in.Name, in.ExpiresAt)
}
