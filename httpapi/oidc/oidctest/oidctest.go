// Package oidctest runs an issuer on loopback whose documents and tokens have
// Keycloak's shape. It signs with the standard library, so that it shares no
// mistake with the verifier.
package oidctest

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"
)

// Client is the azp of the issuer's tokens, which a verifier must allow.
const Client = "wardn-spa"

const (
	realmPath = "/realms/wardn"
	keysPath  = realmPath + "/protocol/openid-connect/certs"
)

// Object is a JSON object: a header, a set of claims or a key.
type Object = map[string]any

var encode = base64.RawURLEncoding.EncodeToString

// Key is an RS256 signing key.
type Key struct {
	ID      string
	private *rsa.PrivateKey
}

// NewKey makes a key.
func NewKey() *Key {
	return &Key{rand.Text(), must(rsa.GenerateKey(rand.Reader, 2048))}
}

// Public returns the key as a realm publishes it.
func (k *Key) Public() Object {
	return Object{"kid": k.ID, "kty": "RSA", "alg": "RS256", "use": "sig", "n": encode(k.private.N.Bytes()), "e": "AQAB"}
}

// Sign returns a token with exactly these claims.
func (k *Key) Sign(claims Object) string {
	header := Object{"alg": "RS256", "typ": "JWT", "kid": k.ID}
	signed := encode(must(json.Marshal(header))) + "." + encode(must(json.Marshal(claims)))
	digest := sha256.Sum256([]byte(signed))
	return signed + "." + encode(must(rsa.SignPKCS1v15(nil, k.private, crypto.SHA256, digest[:])))
}

// firstKey is shared by all issuers, because making one is slow.
var firstKey = sync.OnceValue(NewKey)

// Issuer is a running realm.
type Issuer struct {
	URL string
	// Key signs what Token returns.
	Key *Key

	mu   sync.Mutex
	keys http.HandlerFunc
}

// Start runs an issuer until the test ends.
func Start(t testing.TB) *Issuer {
	t.Helper()
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	i := &Issuer{URL: server.URL + realmPath, Key: firstKey()}
	i.Publish(i.Key.Public())
	mux.Handle(realmPath+"/.well-known/openid-configuration", Document(Object{"issuer": i.URL, "jwks_uri": server.URL + keysPath}))
	mux.HandleFunc(keysPath, func(w http.ResponseWriter, r *http.Request) {
		i.mu.Lock()
		keys := i.keys
		i.mu.Unlock()
		keys(w, r)
	})
	return i
}

// Token returns an access token. Its subject is also its login.
func (i *Issuer) Token(subject string, admin bool, lifetime time.Duration) string {
	return i.Key.Sign(i.Claims(subject, admin, lifetime))
}

// Claims returns what Token would sign.
func (i *Issuer) Claims(subject string, admin bool, lifetime time.Duration) Object {
	roles := []string{"default-roles-wardn", "offline_access", "uma_authorization"}
	if admin {
		roles = append(roles, "wardn-admin")
	}
	now := time.Now()
	return Object{
		"exp": now.Add(lifetime).Unix(), "iat": now.Unix(), "jti": rand.Text(), "sid": rand.Text(),
		"iss": i.URL, "aud": "account", "azp": Client, "typ": "Bearer", "acr": "1", "scope": "openid profile email",
		"sub": subject, "preferred_username": subject, "email_verified": false,
		"realm_access":    Object{"roles": roles},
		"resource_access": Object{"account": Object{"roles": []string{"manage-account", "view-profile"}}},
	}
}

// Publish replaces the realm's key set.
func (i *Issuer) Publish(keys ...Object) {
	i.ServeKeys(Document(Object{"keys": append([]Object{}, keys...)}))
}

// ServeKeys replaces the handler of the realm's key set.
func (i *Issuer) ServeKeys(handler http.HandlerFunc) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.keys = handler
}

// Document answers every request with one JSON object.
func Document(object Object) http.HandlerFunc {
	text := must(json.Marshal(object))
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(text)
	}
}

// must is for steps that fail only when the test itself is wrong.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
