package access

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"time"
)

// KeyPrefixLength is how much of an API key is stored in the clear, to find it by.
const KeyPrefixLength = 16

// APIKey is a program's credential for one tenant.
type APIKey struct {
	ID ID
	Grant
	Name, Prefix string
	// Hash is the bcrypt hash of the whole key.
	Hash      []byte
	RateLimit int
	// Parent is the key that minted this one, and Member the member who did, if either did.
	Parent, Member       ID
	ExpiresAt, RevokedAt *time.Time
	CreatedAt            time.Time
}

// Account is someone who signs in with a password.
type Account struct {
	ID          ID
	Email, Name string
	Role        Role
	// PasswordHash is a bcrypt hash.
	PasswordHash []byte
	Disabled     bool
	CreatedAt    time.Time
}

// Assignment gives a member's account a part in a tenant.
type Assignment struct {
	ID, Account ID
	Grant
	CreatedAt time.Time
}

// SecretKind is what a [Secret] is good for. It begins the secret's text.
type SecretKind string

// The kinds of secret.
const (
	SecretToken     SecretKind = "wtok"
	SecretSession   SecretKind = "wses"
	SecretSetup     SecretKind = "wset"
	SecretEnrolment SecretKind = "wenr"
	SecretDownload  SecretKind = "wdln"
)

// Secret is what is kept of a random token: enough to recognise it.
type Secret struct {
	ID   ID
	Kind SecretKind
	Hash []byte
	// Subject is the account, cabinet or firmware that the secret stands for.
	Subject   ID
	Name      string
	ExpiresAt *time.Time
	CreatedAt time.Time
}

// NewSecret returns a secret and, for the only time, its text.
func NewSecret(kind SecretKind, subject ID, now time.Time, expiresAt *time.Time) (Secret, string) {
	text := RandomText(string(kind) + "_")
	return Secret{ID: NewID(), Kind: kind, Hash: HashSecret(text), Subject: subject, ExpiresAt: expiresAt, CreatedAt: now}, text
}

// HashSecret is a fast hash, which is enough for a text that cannot be guessed.
func HashSecret(text string) []byte {
	sum := sha256.Sum256([]byte(text))
	return sum[:]
}

// RandomText returns the prefix followed by 24 random bytes in base64url.
func RandomText(prefix string) string {
	var random [24]byte
	rand.Read(random[:])
	return prefix + base64.RawURLEncoding.EncodeToString(random[:])
}

// Enrolment ties one board's key to a cabinet. A cabinet has at most one that
// is not revoked.
type Enrolment struct {
	ID, Tenant, Zone, Cabinet ID
	PublicKey                 []byte
	// Token is the secret that was spent on it.
	Token     ID
	RevokedAt *time.Time
	CreatedAt time.Time
}

// AuditEntry records one change. It can never be altered, so it holds nothing
// about a user that erasure would have to remove.
type AuditEntry struct {
	ID ID
	Place
	CallerKind CallerKind
	Caller     ID
	CallerName string
	// Action is the method and the route, such as "PATCH /doors/{id}".
	Action, Path string
	Target       ID
	// Payload is the redacted input, as JSON.
	Payload          []byte
	Status           int
	Address, TraceID string
	CreatedAt        time.Time
}

// ReceiptLifetime is how long a retry gets the recorded answer.
const ReceiptLifetime = 24 * time.Hour

// Receipt is the recorded answer to a change that carried an idempotency key.
type Receipt struct {
	Caller, Key ID
	// Fingerprint is a keyed hash of the request.
	Fingerprint []byte
	Place
	// User is whom the answer is about, so that erasure can find it.
	User ID
	Answer
	CreatedAt time.Time
}

// Erased reports whether the answer has been removed with its user.
func (r Receipt) Erased() bool { return r.Status == 0 }

// Answer is what the caller of a change is told.
type Answer struct {
	Status   int
	Location string
	Body     []byte
}
