package httpapi

import (
	"crypto/hmac"
	"encoding/base64"
	"net/url"
	"strings"

	"github.com/valyala/fasthttp"

	"wardn/access"
	"wardn/httpapi/auth"
)

const sessionCookie = "wardn_session"

// audience is who may call a route. Its zero value is the usual one.
type audience int

const (
	// verified callers: a key or a person.
	verified audience = iota
	// anyone may call, and the route checks a proof of its own if it needs one.
	anyone
	persons
	localAccounts
	operators
	administrators
)

// refusal returns why a verified caller is not of the audience, or "".
func (a audience) refusal(c access.Caller) string {
	switch {
	case a == persons && !c.IsPerson():
		return "this is for a person, not for an API key"
	case a == localAccounts && c.Kind != access.CallerAccount:
		return "this is for a local account"
	case a == operators && !c.SeesEverything():
		return "this reaches across tenants, so it is for an operator"
	case a == administrators && c.Role != access.RoleAdmin:
		return "this is for an administrator: wardn-admin is required"
	}
	return ""
}

// admit limits, verifies and authorises a request, and reads the ids in its path.
func (r *request) admit() (err error) {
	if err := r.s.limiters.beforeVerifying(r); err != nil {
		return err
	}
	if r.route.who != anyone {
		r.caller, err = r.s.verifier.Verify(r.ctx, r.credential, r.guessKey)
		if err := r.s.limiters.afterVerifying(r, err); err != nil {
			return err
		}
		if err := r.authorise(); err != nil {
			return err
		}
	}
	for _, name := range r.route.parameters {
		text, _ := r.http.UserValue(name).(string)
		id, ok := parseID(text)
		if !ok {
			return access.Invalid(name, "in the path is not a UUID")
		}
		if r.ids == nil {
			r.ids = make(map[string]access.ID, len(r.route.parameters))
		}
		r.ids[name] = id
	}
	return nil
}

func (r *request) presented() auth.Credential {
	if key := r.header("X-API-Key"); key != "" {
		return auth.Credential{Scheme: auth.Key, Text: key}
	}
	if token := r.bearer(); token != "" {
		return auth.Credential{Scheme: auth.Bearer, Text: token}
	}
	// A browser cannot set headers on a handshake.
	if r.route.socket() {
		if key := r.http.QueryArgs().Peek("apiKey"); len(key) > 0 {
			return auth.Credential{Scheme: auth.Key, Text: string(key)}
		}
		if token := r.http.QueryArgs().Peek("token"); len(token) > 0 {
			return auth.Credential{Scheme: auth.Bearer, Text: string(token)}
		}
	}
	if session := r.http.Request.Header.Cookie(sessionCookie); len(session) > 0 {
		return auth.Credential{Scheme: auth.Session, Text: string(session)}
	}
	return auth.Credential{}
}

func (r *request) bearer() string {
	scheme, token, _ := strings.Cut(r.header("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

func (r *request) authorise() error {
	if r.credential.Scheme == auth.Session {
		if err := r.checkOrigin(); err != nil {
			return err
		}
		if r.route.method != fasthttp.MethodGet && !hmac.Equal([]byte(r.header("X-CSRF-Token")), []byte(r.s.csrfToken(r.caller.Secret))) {
			return access.NewFault(access.FaultForbidden, "csrf_failed", "a change by a cookie session needs its token in X-CSRF-Token")
		}
	}
	if refusal := r.route.who.refusal(r.caller); refusal != "" {
		return access.Forbidden("%s", refusal)
	}
	var holds bool
	if r.scope, holds = r.caller.Scope(r.route.permission); !holds {
		return lacks(r.route.permission)
	}
	return nil
}

func lacks(permission access.Permission) error {
	return access.Forbidden("this needs the scope %q", permission)
}

// checkOrigin refuses a page of another site, to which a browser may lend its cookie.
func (r *request) checkOrigin() error {
	origin := r.header("Origin")
	if page, err := url.Parse(origin); origin == "" || origin == r.s.PublicURL || err == nil && r.s.PublicURL == "" && page.Host == string(r.http.Host()) {
		return nil
	}
	return access.NewFault(access.FaultForbidden, "csrf_failed", "a cookie session is accepted only from wardn's own pages")
}

func (s *Server) csrfToken(session access.ID) string {
	return base64.RawURLEncoding.EncodeToString(s.Env.Master.Derive("csrf", session[:]))
}
