package oidc

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"wardn/access"
	"wardn/httpapi/oidc/oidctest"
)

var (
	encode   = base64.RawURLEncoding.EncodeToString
	otherKey = sync.OnceValue(oidctest.NewKey)
)

// rig is a verifier whose clock moves only when the test says so.
type rig struct {
	*Verifier
	t       testing.TB
	elapsed atomic.Int64
}

func newRig(t testing.TB, issuer string) *rig {
	r := &rig{t: t, Verifier: New(Config{Issuer: issuer, Audiences: []string{oidctest.Client, "wardn-api"}, Log: slog.New(slog.DiscardHandler)})}
	start := time.Now()
	r.now = func() time.Time { return start.Add(time.Duration(r.elapsed.Load())) }
	return r
}

func (r *rig) advance(d time.Duration) { r.elapsed.Add(int64(d)) }

func (r *rig) accepts(token string) Claims {
	r.t.Helper()
	claims, err := r.Verify(r.t.Context(), token)
	if err != nil {
		r.t.Errorf("refused: %v", err)
	}
	return claims
}

func (r *rig) fails(token string, kind access.FaultKind, cause string) {
	r.t.Helper()
	claims, err := r.Verify(r.t.Context(), token)
	if !access.IsFault(err, kind) || !strings.Contains(err.Error(), cause) || claims != (Claims{}) {
		r.t.Errorf("got %+v, %v; want a fault of kind %d with %q", claims, err, kind, cause)
	}
}

func (r *rig) refuses(token, cause string) {
	r.t.Helper()
	r.fails(token, access.FaultUnauthenticated, cause)
}

func TestClaims(t *testing.T) {
	issuer := oidctest.Start(t)
	type changes = oidctest.Object
	now := time.Now().Unix()
	expiry := now + 300
	operator := Claims{Subject: "f3a1", Name: "operator"}
	adminRoles := changes{"roles": []string{"offline_access", "wardn-admin"}}
	for _, c := range []struct {
		name    string
		changes changes // Nil removes a claim.
		want    Claims
		cause   string
	}{
		{name: "operator", want: operator},
		{name: "administrator", changes: changes{"realm_access": adminRoles}, want: Claims{Subject: "f3a1", Name: "operator", Admin: true}},
		{name: "a client's role is not the realm's", changes: changes{"resource_access": changes{"wardn-spa": adminRoles}}, want: operator},
		{name: "no roles and no audience", changes: changes{"realm_access": nil, "aud": nil}, want: operator},
		{name: "audience in a list", changes: changes{"azp": "other", "aud": []string{"account", "wardn-api"}}, want: operator},
		{name: "audience alone", changes: changes{"azp": nil, "aud": "wardn-api"}, want: operator},
		{name: "no login", changes: changes{"preferred_username": nil, "name": "Night Desk"}, want: Claims{Subject: "f3a1", Name: "Night Desk"}},
		{name: "no name at all", changes: changes{"preferred_username": nil}, want: Claims{Subject: "f3a1", Name: "f3a1"}},
		{name: "the issuer's clock is a little ahead", changes: changes{"iat": now + 8, "nbf": now + 8}, want: operator},
		{name: "old Keycloak's zero nbf", changes: changes{"nbf": 0}, want: operator},

		{name: "another client", changes: changes{"azp": "other"}, cause: "another audience"},
		{name: "another realm", changes: changes{"iss": issuer.URL + "2"}, cause: "another issuer"},
		{name: "no issuer", changes: changes{"iss": nil}, cause: "another issuer"},
		{name: "ID token", changes: changes{"typ": "ID", "aud": oidctest.Client}, cause: "not an access token"},
		{name: "token bound to a proof", changes: changes{"typ": "DPoP"}, cause: "not an access token"},
		{name: "no type", changes: changes{"typ": nil}, cause: "not an access token"},
		{name: "no subject", changes: changes{"sub": nil}, cause: "no subject"},
		{name: "expired", changes: changes{"exp": now - 11}, cause: "expired"},
		{name: "no expiry", changes: changes{"exp": nil}, cause: "no expiry"},
		{name: "zero expiry", changes: changes{"exp": 0}, cause: "no expiry"},
		{name: "not before tomorrow", changes: changes{"nbf": now + 86400}, cause: "not valid yet"},
		{name: "issued tomorrow", changes: changes{"iat": now + 86400}, cause: "not valid yet"},
		{name: "roles of the wrong type", changes: changes{"realm_access": changes{"roles": "wardn-admin"}}, cause: "malformed"},
	} {
		t.Run(c.name, func(t *testing.T) {
			claims := issuer.Claims("f3a1", false, 0)
			claims["exp"], claims["preferred_username"] = expiry, "operator"
			maps.Copy(claims, c.changes)
			maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
			r, token := newRig(t, issuer.URL), issuer.Key.Sign(claims)
			if c.cause != "" {
				r.refuses(token, c.cause)
				return
			}
			c.want.Expires = time.Unix(expiry, 0).UTC()
			if got := r.accepts(token); got != c.want {
				t.Errorf("claims = %+v, want %+v", got, c.want)
			}
		})
	}
}

func TestNoAudiencesAdmitNoOne(t *testing.T) {
	issuer := oidctest.Start(t)
	claims := issuer.Claims("a", false, time.Hour)
	delete(claims, "azp")
	for _, audiences := range [][]string{nil, {""}} {
		r := &rig{t: t, Verifier: New(Config{Issuer: issuer.URL, Audiences: audiences})}
		r.refuses(issuer.Key.Sign(claims), "another audience")
	}
}

func TestForgeries(t *testing.T) {
	issuer := oidctest.Start(t)
	r := newRig(t, issuer.URL)
	good := strings.Split(issuer.Token("a", false, time.Hour), ".")
	promoted := strings.Split(issuer.Token("a", true, time.Hour), ".")[1]
	unsigned := func(algorithm string) string {
		return encode(fmt.Appendf(nil, `{"alg":%q,"kid":%q}`, algorithm, issuer.Key.ID)) + "." + promoted
	}
	mac := hmac.New(sha256.New, []byte(issuer.Key.Public()["n"].(string)))
	mac.Write([]byte(unsigned("HS256")))
	impostor := *otherKey()
	impostor.ID = issuer.Key.ID

	r.accepts(strings.Join(good, "."))
	r.refuses(good[0]+"."+promoted+"."+good[2], "wrong signature")
	r.refuses(unsigned("RS256")+".", "wrong signature")
	r.refuses(impostor.Sign(issuer.Claims("a", true, time.Hour)), "wrong signature")
	r.refuses(otherKey().Sign(issuer.Claims("a", true, time.Hour)), "does not publish")
	r.refuses(unsigned("none")+".", "algorithm")
	r.refuses(unsigned("HS256")+"."+encode(mac.Sum(nil)), "algorithm")
	r.refuses(fmt.Sprintf(`{"protected":%q,"payload":%q,"signature":%q,"dots":".."}`, good[0], good[1], good[2]), "not a signed JWT")
	r.refuses(issuer.Token(strings.Repeat("a", maxTokenBytes), false, time.Hour), "not a signed JWT")
	for _, junk := range []string{"", "..", "a.b.c", good[1]} {
		r.refuses(junk, "not a signed JWT")
	}
}

func FuzzVerify(f *testing.F) {
	issuer := oidctest.Start(f)
	r := newRig(f, issuer.URL)
	parts := strings.Split(issuer.Token("a", false, time.Hour), ".")
	header, _ := base64.RawURLEncoding.DecodeString(parts[0])
	claims, _ := base64.RawURLEncoding.DecodeString(parts[1])
	f.Add(header, claims, "AAAA")
	f.Add([]byte(`{"alg":"RS256","b64":false,"crit":["b64"]}`), []byte("null"), "")
	f.Fuzz(func(t *testing.T, header, claims []byte, signature string) {
		for _, token := range []string{encode(header) + "." + encode(claims) + "." + signature, signature} {
			if _, err := r.Verify(t.Context(), token); !access.IsFault(err, access.FaultUnauthenticated) {
				t.Errorf("%q: err = %v", token, err)
			}
		}
	})
}

func BenchmarkVerify(b *testing.B) {
	issuer := oidctest.Start(b)
	r, token := newRig(b, issuer.URL), issuer.Token("a", true, time.Hour)
	for b.Loop() {
		r.accepts(token)
	}
}
