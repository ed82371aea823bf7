// Package auth turns a credential into a caller.
//
// # Guarantees
//
//   - Whether a key or token is revoked, and what it reaches, is read from
//     PostgreSQL after the request has arrived. Only bcrypt's verdict is cached.
//   - A wrong key costs at most one bcrypt, and none once the key with its prefix
//     has been seen. A key that has been seen never waits for one.
//   - No error holds a credential.
package auth

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/maypok86/otter/v2"
	"golang.org/x/sync/singleflight"

	"wardn/access"
	"wardn/actors/control/callers"
	"wardn/actors/gather"
	"wardn/httpapi/oidc"
	"wardn/persistence"
)

// Scheme is how a credential was presented.
type Scheme int

// The schemes.
const (
	Key Scheme = iota + 1
	Bearer
	Session
)

// Credential is what a request presents. Its zero value is none.
type Credential struct {
	Scheme Scheme
	Text   string
}

// Digest stands for the credential in memory that outlives its request.
func (c Credential) Digest() [sha256.Size]byte { return sha256.Sum256([]byte(c.Text)) }

// Verifier verifies every kind of credential.
type Verifier struct {
	hasher *callers.Hasher
	// realm is nil when no issuer is configured.
	realm   *oidc.Verifier
	keys    *gather.Lookup[string, access.APIKey]
	secrets *gather.Lookup[string, persistence.Bearer]
	// proven has, for each key, the digest of the text that bcrypt accepted.
	proven  *otter.Cache[access.ID, [sha256.Size]byte]
	proving singleflight.Group
}

// New returns a verifier. realm may be nil.
func New(db *persistence.DB, hasher *callers.Hasher, realm *oidc.Verifier) *Verifier {
	return &Verifier{
		hasher: hasher, realm: realm,
		proven: otter.Must(&otter.Options[access.ID, [sha256.Size]byte]{MaximumSize: 100_000}),
		keys: gather.NewLookup(func(ctx context.Context, prefixes []string) ([]access.APIKey, error) {
			return persistence.KeysByPrefix(ctx, db, prefixes)
		}, func(key *access.APIKey) string { return key.Prefix }),
		secrets: gather.NewLookup(func(ctx context.Context, wanted []string) ([]persistence.Bearer, error) {
			hashes := make([][]byte, len(wanted))
			for i, hash := range wanted {
				hashes[i] = []byte(hash)
			}
			return persistence.Bearers(ctx, db, hashes, time.Now())
		}, func(bearer *persistence.Bearer) string { return string(bearer.Hash) }),
	}
}

func refuse(sentence string) error {
	return access.NewFault(access.FaultUnauthenticated, "unauthenticated", "%s", sentence)
}

var (
	errKey   = refuse("the API key is wrong, has expired or has been revoked")
	errToken = refuse("the token is wrong, has expired or has been revoked")
)

// Guard decides whether, and when, a check that costs a bcrypt is run.
type Guard func(check func() error) error

// Verify returns the caller behind a credential.
func (v *Verifier) Verify(ctx context.Context, c Credential, guard Guard) (access.Caller, error) {
	switch {
	case c.Scheme == Key:
		return v.key(ctx, c, guard)
	case c.Scheme == Session:
		return v.account(ctx, access.SecretSession, c.Text)
	case c.Scheme != Bearer:
		return access.Caller{}, refuse("send an API key in X-API-Key, or a token in Authorization: Bearer")
	case strings.HasPrefix(c.Text, "wapi_"):
		return access.Caller{}, refuse("an API key goes in the X-API-Key header")
	case v.realm == nil || strings.HasPrefix(c.Text, string(access.SecretToken)+"_"):
		return v.account(ctx, access.SecretToken, c.Text)
	}
	claims, err := v.realm.Verify(ctx, c.Text)
	if err != nil {
		return access.Caller{}, err
	}
	caller := access.Caller{Kind: access.CallerRealm, ID: realmID(claims.Subject), Name: claims.Name, Role: access.RoleOperator, ExpiresAt: new(claims.Expires.UTC())}
	if claims.Admin {
		caller.Role = access.RoleAdmin
	}
	return caller, nil
}

// realmID gives a person of the realm an id that no local account can have.
func realmID(subject string) access.ID {
	return uuid.NewSHA1(uuid.NameSpaceURL, []byte("wardn:realm:"+subject))
}

func (v *Verifier) key(ctx context.Context, c Credential, guard Guard) (access.Caller, error) {
	if len(c.Text) <= access.KeyPrefixLength || !access.IsText(c.Text[:access.KeyPrefixLength]) {
		return access.Caller{}, errKey
	}
	key, err := v.keys.Find(ctx, c.Text[:access.KeyPrefixLength])
	if key == nil || key.RevokedAt != nil || key.ExpiresAt != nil && !key.ExpiresAt.After(time.Now()) {
		return access.Caller{}, cmp.Or(err, errKey)
	}
	digest := c.Digest()
	proven, seen := v.proven.GetIfPresent(key.ID)
	if !seen {
		// A connector that starts with many connections pays for one bcrypt.
		_, err, _ := v.proving.Do(string(digest[:]), func() (any, error) {
			return nil, guard(func() error {
				if right, err := v.hasher.Matches(ctx, key.Hash, c.Text); !right {
					return cmp.Or(err, errKey)
				}
				v.proven.Set(key.ID, digest)
				return nil
			})
		})
		if err != nil {
			return access.Caller{}, err
		}
	} else if subtle.ConstantTimeCompare(proven[:], digest[:]) != 1 {
		return access.Caller{}, errKey
	}
	return access.Caller{
		Kind: access.CallerKey, ID: key.ID, Name: key.Name, Role: access.RoleKey,
		Grants: []access.Grant{key.Grant}, ExpiresAt: key.ExpiresAt, RateLimit: key.RateLimit,
	}, nil
}

func (v *Verifier) account(ctx context.Context, kind access.SecretKind, text string) (access.Caller, error) {
	bearer, err := v.Secret(ctx, kind, text)
	if err != nil || bearer.Role == "" {
		return access.Caller{}, cmp.Or(err, errToken)
	}
	return access.Caller{
		Kind: access.CallerAccount, ID: bearer.Subject, Name: bearer.Email, Role: bearer.Role,
		Grants: bearer.Grants, Secret: bearer.ID, ExpiresAt: bearer.ExpiresAt,
	}, nil
}

// Secret returns the unexpired secret of a kind that has this text.
func (v *Verifier) Secret(ctx context.Context, kind access.SecretKind, text string) (persistence.Bearer, error) {
	bearer, err := v.secrets.Find(ctx, string(access.HashSecret(text)))
	if bearer == nil || bearer.Kind != kind {
		return persistence.Bearer{}, cmp.Or(err, errToken)
	}
	return *bearer, nil
}
