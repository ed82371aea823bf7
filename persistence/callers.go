package persistence

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"wardn/access"
)

// KeysByPrefix returns the keys that begin so, revoked and expired ones too.
func KeysByPrefix(ctx context.Context, src Source, prefixes []string) ([]access.APIKey, error) {
	return collect(ctx, src, pgx.RowToStructByPos[access.APIKey], "SELECT "+Keys.columns+" FROM api_keys WHERE prefix = ANY($1)", prefixes)
}

// RevokeKey queues the revocation of a key and of all that descend from it.
func (tx *Tx) RevokeKey(key access.APIKey, now time.Time) {
	tx.write(`
		WITH RECURSIVE family(id) AS (
			SELECT $2::uuid UNION SELECT k.id FROM family f JOIN api_keys k ON k.tenant_id = $1 AND k.parent_id = f.id)
		UPDATE api_keys SET revoked_at = $3 WHERE id = ANY(ARRAY(SELECT id FROM family)) AND revoked_at IS NULL`, key.Tenant, key.ID, now)
}

// HoldEnabled reports whether an account exists and is enabled, and keeps it so
// until the transaction ends.
func (tx *Tx) HoldEnabled(ctx context.Context, account access.ID) (bool, error) {
	return single[bool](ctx, tx, "SELECT EXISTS (SELECT FROM accounts WHERE id = $1 AND NOT disabled FOR SHARE)", account)
}

// MintedBy selects the keys that a member minted.
func MintedBy(account access.ID) Filter { return exactly("member_id", account) }

// Bearer is a secret that is still good, with the account that it stands for,
// if it stands for one that may sign in.
type Bearer struct {
	access.Secret
	Email  string
	Role   access.Role
	Grants []access.Grant
}

// Bearers returns the unexpired secrets that have these hashes.
func Bearers(ctx context.Context, src Source, hashes [][]byte, now time.Time) ([]Bearer, error) {
	return collect(ctx, src, pgx.RowToStructByPos[Bearer], `
		SELECT s.id, s.kind, s.hash, s.subject_id, s.name, s.expires_at, s.created_at, coalesce(a.email, ''), coalesce(a.role, ''),
			(SELECT json_agg(json_build_object('Tenant', tenant_id, 'Zones', zone_ids, 'Permissions', permissions) ORDER BY tenant_id)
			FROM assignments WHERE account_id = a.id AND a.role = 'member')
		FROM secrets s LEFT JOIN accounts a ON a.id = s.subject_id AND NOT a.disabled
		WHERE s.hash = ANY($1) AND (s.expires_at IS NULL OR s.expires_at > $2)`, hashes, now)
}

// SecretsOf selects the secrets of some kinds that stand for one subject.
func SecretsOf(subject access.ID, kinds ...access.SecretKind) Filter {
	return func(s *selection) {
		exactly("subject_id", subject)(s)
		s.check("kind = ANY(?)", kinds)
	}
}

// DeleteSecrets queues the removal of the secrets of some kinds that stand for
// a subject, except for one.
func (tx *Tx) DeleteSecrets(subject, except access.ID, kinds ...access.SecretKind) {
	tx.write("DELETE FROM secrets WHERE (subject_id = $1 OR $1 IS NULL AND subject_id IS NULL) AND id IS DISTINCT FROM $2 AND kind = ANY($3)", subject, except, kinds)
}

// WithEmail selects the account that has an email, in any case.
func WithEmail(email string) Filter {
	return func(s *selection) { s.narrow("lower(email)", " = lower(?)", email) }
}

// Administrators selects the accounts that can administer today.
func Administrators() Filter {
	return func(s *selection) { s.check("role = ? AND NOT disabled", access.RoleAdmin) }
}

// FromToken selects the enrolment that a token was spent on.
func FromToken(secret access.ID) Filter { return exactly("token_id", secret) }
