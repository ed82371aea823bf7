// Package oidc verifies the access tokens of a Keycloak realm.
//
// # Guarantees
//
//   - A token passes only if one of the issuer's published keys signed it, and
//     it is an unexpired access token from exactly that issuer, for one of the
//     allowed audiences. Clocks may differ by ten seconds.
//   - A new key works without a restart, and a withdrawn one stops working
//     within two minutes. While the issuer is down the last keys stay in use.
//   - Tokens cannot make the verifier ask the issuer more than once in two
//     seconds, and never choose the address that it asks.
//   - Every error is an [access.Fault] that repeats nothing from the token.
//
// The deprecated jwx/v2 appears nowhere in this package's API.
package oidc

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/lestrrat-go/jwx/v2/jws"
	"github.com/lestrrat-go/jwx/v2/jwt"

	"wardn/access"
)

const (
	adminRole = "wardn-admin"
	clockSkew = 10 * time.Second
	// maxTokenBytes is as much as the HTTP server takes in all its headers.
	maxTokenBytes = 16 << 10
)

// Config says whose tokens to accept.
type Config struct {
	// Issuer is the realm's URL, exactly as the iss claim gives it.
	Issuer string
	// Audiences are matched against aud and azp. With none, no token passes.
	Audiences []string
	Log       *slog.Logger
}

// Claims is what a verified token says about its bearer.
type Claims struct {
	Subject string
	// Name is the login, or else the full name, or else the subject.
	Name string
	// Admin is set by the realm role wardn-admin.
	Admin   bool
	Expires time.Time
}

// Verifier checks tokens. It is safe for concurrent use, and needs no closing.
type Verifier struct {
	issuer    string
	audiences []string
	keys      *keyring
	now       func() time.Time
}

// New returns a verifier. It first contacts the issuer when a token arrives.
func New(config Config) *Verifier {
	v := &Verifier{issuer: config.Issuer, audiences: slices.Clone(config.Audiences), now: time.Now}
	v.keys = &keyring{
		issuer: config.Issuer,
		log:    cmp.Or(config.Log, slog.Default()).With("issuer", config.Issuer),
		now:    func() time.Time { return v.now() },
	}
	return v
}

// keycloakClaims are the claims that Keycloak adds to the registered ones.
type keycloakClaims struct {
	Type        string `json:"typ"`
	Client      string `json:"azp"`
	Login       string `json:"preferred_username"`
	Name        string `json:"name"`
	RealmAccess struct {
		Roles []string `json:"roles"`
	} `json:"realm_access"`
}

// Verify returns the claims of a good token. It fails with
// [access.FaultUnavailable] if it has never been able to fetch the issuer's
// keys, and otherwise with [access.FaultUnauthenticated].
func (v *Verifier) Verify(ctx context.Context, token string) (Claims, error) {
	// jwx would also take the JSON form, which can carry many signatures.
	if len(token) > maxTokenBytes || strings.Count(token, ".") != 2 || strings.Contains(token, "{") {
		return Claims{}, refuse("is not a signed JWT")
	}
	message, err := jws.ParseString(token)
	if err != nil {
		return Claims{}, refuse("is not a signed JWT")
	}
	header := message.Signatures()[0].ProtectedHeaders()
	if !slices.Contains(algorithms, header.Algorithm()) {
		return Claims{}, refuse("is signed with an algorithm that is not accepted")
	}
	var extra keycloakClaims
	registered := jwt.New()
	if json.Unmarshal(message.Payload(), registered) != nil || json.Unmarshal(message.Payload(), &extra) != nil {
		return Claims{}, refuse("has malformed claims")
	}
	// Claims come first, so that a token which would fail anyway costs no fetch.
	if err := v.checkClaims(registered, extra); err != nil {
		return Claims{}, err
	}

	keys, err := v.keys.holding(ctx, header.KeyID())
	if err != nil {
		return Claims{}, err
	}
	if _, err := jws.Verify([]byte(token), jws.WithKeySet(keys, jws.WithMultipleKeysPerKeyID(true))); err != nil {
		return Claims{}, refuse("has a wrong signature")
	}
	return Claims{
		Subject: registered.Subject(),
		Name:    cmp.Or(extra.Login, extra.Name, registered.Subject()),
		Admin:   slices.Contains(extra.RealmAccess.Roles, adminRole),
		Expires: registered.Expiration(),
	}, nil
}

func (v *Verifier) checkClaims(token jwt.Token, extra keycloakClaims) error {
	allowed := func(audience string) bool { return audience != "" && slices.Contains(v.audiences, audience) }
	switch {
	case token.Issuer() != v.issuer:
		return refuse("comes from another issuer")
	case extra.Type != "Bearer": // Keycloak signs ID tokens with the same keys.
		return refuse("is not an access token")
	case !allowed(extra.Client) && !slices.ContainsFunc(token.Audience(), allowed):
		return refuse("is meant for another audience")
	case token.Subject() == "":
		return refuse("has no subject")
	case token.Expiration().Unix() <= 0: // jwx would let such a token live for ever.
		return refuse("has no expiry")
	}
	switch err := jwt.Validate(token, jwt.WithClock(jwt.ClockFunc(v.now)), jwt.WithAcceptableSkew(clockSkew)); {
	case errors.Is(err, jwt.ErrTokenExpired()):
		return refuse("has expired")
	case err != nil:
		return refuse("is not valid yet")
	}
	return nil
}

func refuse(cause string) error {
	return access.NewFault(access.FaultUnauthenticated, "invalid_token", "the token %s", cause)
}
