package callers

import (
	"bytes"
	"cmp"
	"context"
	"time"

	"wardn/access"
	"wardn/actors/control"
	"wardn/persistence"
)

// Limits on signing in.
const (
	MaxTokens       = 50
	LoginLifetime   = 30 * 24 * time.Hour
	SessionLifetime = 12 * time.Hour
	setupLifetime   = 24 * time.Hour
)

// Issued is a new token or session of an account and, for the only time, its text.
type Issued struct {
	access.Secret
	Text    string
	Account access.Account
}

// Authenticate returns the account that has an email and a password.
func Authenticate(ctx context.Context, env *control.Env, hasher *Hasher, email, password string) (access.Account, error) {
	found, err := persistence.Accounts.Find(ctx, env.DB, access.Everywhere, persistence.WithEmail(email))
	if err != nil {
		return access.Account{}, err
	}
	account := *cmp.Or(found, &access.Account{})
	if matches, err := hasher.Matches(ctx, account.PasswordHash, password); !matches || account.Disabled {
		return access.Account{}, cmp.Or(err, errWrongPassword)
	}
	return account, nil
}

var errWrongPassword = access.NewFault(access.FaultUnauthenticated, "unauthenticated", "the email or the password is wrong")

// SignIn gives an account that [Authenticate] returned a token or a session.
func SignIn(verified access.Account, kind access.SecretKind, name string) control.Change[Issued] {
	return control.On(persistence.Accounts, verified.ID, func(ctx context.Context, tx *control.Tx, account access.Account) (Issued, error) {
		if account.Disabled || !bytes.Equal(account.PasswordHash, verified.PasswordHash) {
			return Issued{}, errWrongPassword
		}
		lifetime := LoginLifetime
		if kind == access.SecretSession {
			lifetime = SessionLifetime
		}
		return issue(ctx, tx, account, kind, name, new(tx.Now.Add(lifetime)))
	})
}

// IssueToken gives the caller's account a personal token.
func IssueToken(name string, expiresAt *time.Time) control.Change[Issued] {
	return control.Change[Issued]{Apply: func(ctx context.Context, tx *control.Tx) (Issued, error) {
		if expiresAt != nil && !expiresAt.After(tx.Now) {
			return Issued{}, access.Invalid("expiresAt", "is in the past")
		}
		// A token that is being revoked, as by a new password, makes no other.
		_, err := persistence.Secrets.Get(ctx, tx.Tx, access.Everywhere, tx.Caller.Secret)
		if err != nil {
			return Issued{}, err
		}
		account, err := persistence.Accounts.Get(ctx, tx.Tx, access.Everywhere, tx.Caller.ID)
		if err != nil {
			return Issued{}, err
		}
		return issue(ctx, tx, account, access.SecretToken, name, expiresAt)
	}}
}

func issue(ctx context.Context, tx *control.Tx, account access.Account, kind access.SecretKind, name string, expiresAt *time.Time) (Issued, error) {
	if kind == access.SecretToken {
		held, err := persistence.Secrets.Count(ctx, tx.Tx, access.Everywhere, persistence.SecretsOf(account.ID, kind), persistence.Unexpired(tx.Now))
		if err != nil || held >= MaxTokens {
			return Issued{}, cmp.Or(err, access.Conflict("token_limit", "the account has %d active tokens, which is the limit; revoke one first", MaxTokens))
		}
	}
	secret, text := access.NewSecret(kind, account.ID, tx.Now, expiresAt)
	secret.Name = name
	return Issued{control.Insert(tx, persistence.Secrets, secret), text, account}, nil
}

// RevokeToken ends a token or a session of the caller's account.
func RevokeToken(id access.ID) control.Change[control.Nothing] {
	return control.Change[control.Nothing]{Apply: func(ctx context.Context, tx *control.Tx) (none control.Nothing, err error) {
		if _, err := persistence.Secrets.Get(ctx, tx.Tx, access.Everywhere, id, persistence.SecretsOf(tx.Caller.ID, signIns...)); err != nil {
			return none, err
		}
		tx.Subject.ID = id
		persistence.Secrets.Delete(tx.Tx, id)
		return none, nil
	}}
}

// OfferSetup returns the token of a new set-up link, in place of any earlier
// one, or "" if there is an administrator.
func OfferSetup(ctx context.Context, env *control.Env) (string, error) {
	if admin, err := persistence.Accounts.Find(ctx, env.DB, access.Everywhere, persistence.Administrators()); admin != nil || err != nil {
		return "", err
	}
	return control.Do(ctx, env, "offer set-up", control.Change[string]{Apply: func(_ context.Context, tx *control.Tx) (string, error) {
		secret, text := access.NewSecret(access.SecretSetup, access.None, tx.Now, new(tx.Now.Add(setupLifetime)))
		tx.DeleteSecrets(access.None, access.None, access.SecretSetup)
		control.Insert(tx, persistence.Secrets, secret)
		return text, nil
	}})
}

// SetUp spends a set-up link on the first administrator, and signs them in.
func SetUp(link access.Secret, admin access.Account) control.Change[Issued] {
	return control.Change[Issued]{Apply: func(ctx context.Context, tx *control.Tx) (Issued, error) {
		unspent, err := persistence.Secrets.Find(ctx, tx.Tx, access.Everywhere, persistence.WithID(link.ID))
		if err != nil {
			return Issued{}, err
		}
		first, err := persistence.Accounts.Find(ctx, tx.Tx, access.Everywhere, persistence.Administrators())
		if err != nil || unspent == nil || first != nil {
			return Issued{}, cmp.Or(err, access.NewFault(access.FaultUnauthenticated, "token_spent", "wardn has been set up already"))
		}
		admin.Role, admin.CreatedAt = access.RoleAdmin, tx.Now
		persistence.Accounts.Insert(tx.Tx, admin)
		persistence.Secrets.Delete(tx.Tx, link.ID)
		return issue(ctx, tx, admin, access.SecretToken, "set-up", new(tx.Now.Add(LoginLifetime)))
	}}
}
