// Package callers holds the changes to who may call: API keys, accounts, their
// assignments and their tokens.
//
// # Guarantees
//
//   - No key, password or token is stored, or sent to the database, in the clear.
//   - A key gives no more than whoever minted it holds. One that a key or a
//     member minted is revoked when its minter loses what it gives.
//   - The last administrator's account cannot be removed, disabled or demoted.
package callers

import (
	"cmp"
	"context"
	"slices"

	"wardn/access"
	"wardn/actors/control"
	"wardn/persistence"
)

// Minted is a new key and, for the only time, its text.
type Minted struct {
	access.APIKey
	Text string
}

// MintKey makes a key. Zones, permissions and an expiry that it leaves out are
// those of the caller.
func MintKey(hasher *Hasher, wanted access.APIKey) control.Change[Minted] {
	var text string
	return control.On(persistence.Tenants, wanted.Tenant, func(ctx context.Context, tx *control.Tx, _ access.Tenant) (Minted, error) {
		key, err := limitTo(ctx, tx, wanted)
		if err != nil {
			return Minted{}, err
		}
		return Minted{control.Insert(tx, persistence.Keys, key), text}, nil
	}).Before(func(ctx context.Context, env *control.Env, _ access.Scope) (err error) {
		// A prefix has only 36 random bits, so it may be taken.
		for taken := []access.APIKey{{}}; len(taken) > 0; {
			text = access.RandomText("wapi_live_")
			wanted.Prefix = text[:access.KeyPrefixLength]
			if taken, err = persistence.KeysByPrefix(ctx, env.DB, []string{wanted.Prefix}); err != nil {
				return err
			}
		}
		wanted.Hash, err = hasher.Hash(ctx, text)
		return err
	})
}

func limitTo(ctx context.Context, tx *control.Tx, key access.APIKey) (access.APIKey, error) {
	key.CreatedAt = tx.Now
	if key.ExpiresAt != nil && !key.ExpiresAt.After(tx.Now) {
		return key, access.Invalid("expiresAt", "is in the past")
	}
	if err := checkZones(ctx, tx, key.Grant); err != nil || tx.Caller.SeesEverything() {
		return key, err
	}

	own := tx.Caller.Grants[slices.IndexFunc(tx.Caller.Grants, func(g access.Grant) bool { return g.Tenant == key.Tenant })]
	if key.Zones == nil {
		key.Zones = own.Zones
	}
	if key.Permissions == nil {
		key.Permissions = own.Permissions
	}
	switch {
	case !own.Covers(key.Grant):
		return key, access.Forbidden("a key cannot be given scopes that its minter does not hold")
	case key.RateLimit != 0:
		return key, access.Forbidden("only an operator can give a key a rateLimit")
	}

	// The minter is read again under the lock that its revocation takes.
	if tx.Caller.Kind != access.CallerKey {
		key.Member = tx.Caller.ID
		if enabled, err := tx.HoldEnabled(ctx, key.Member); !enabled {
			return key, cmp.Or(err, access.NotFound("tenant", key.Tenant))
		}
		held, err := persistence.Assignments.Find(ctx, tx.Tx, tx.Scope, persistence.OfAccount(key.Member), persistence.InTenant(key.Tenant))
		if held == nil || !held.Covers(key.Grant) {
			return key, cmp.Or(err, access.NotFound("tenant", key.Tenant))
		}
		return key, nil
	}
	parent, err := persistence.Keys.Get(ctx, tx.Tx, tx.Scope, tx.Caller.ID)
	key.Parent = parent.ID
	switch {
	case err != nil:
		return key, err
	case parent.RevokedAt != nil:
		return key, access.NewFault(access.FaultUnauthenticated, "unauthenticated", "the API key has been revoked")
	case key.ExpiresAt == nil:
		key.ExpiresAt = parent.ExpiresAt
	case parent.ExpiresAt != nil && key.ExpiresAt.After(*parent.ExpiresAt):
		return key, access.Forbidden("a key cannot outlive the key that mints it")
	}
	return key, nil
}

// checkZones makes sure that a grant's zones are its tenant's, which scopes rely on.
func checkZones(ctx context.Context, tx *control.Tx, grant access.Grant) error {
	if grant.Zones == nil {
		return nil
	}
	found, err := persistence.Zones.IDs(ctx, tx.Tx, tx.Scope, persistence.WithIDs(grant.Zones), persistence.InTenant(grant.Tenant))
	if zone, absent := control.Absent(grant.Zones, found); err == nil && absent {
		err = access.NotFound("zone", zone)
	}
	return err
}

// revokeMinted ends the keys that a member minted in a tenant, or with none in
// all, but for those within what the member keeps.
func revokeMinted(ctx context.Context, tx *control.Tx, member, tenant access.ID, kept access.Grant) error {
	keys, err := persistence.Keys.All(ctx, tx.Tx, access.Everywhere, persistence.MintedBy(member), persistence.InTenant(tenant))
	for _, key := range keys {
		if !kept.Covers(key.Grant) {
			tx.RevokeKey(key, tx.Now)
		}
	}
	return err
}

// RevokeKey ends a key, and every key that descends from it.
func RevokeKey(tenant, id access.ID) control.Change[control.Nothing] {
	return control.On(persistence.Tenants, tenant, func(ctx context.Context, tx *control.Tx, _ access.Tenant) (none control.Nothing, err error) {
		key, err := persistence.Keys.Get(ctx, tx.Tx, tx.Scope, id, persistence.InTenant(tenant))
		if err != nil {
			return none, err
		}
		if !tx.Caller.Covers(key.Grant) {
			return none, access.Forbidden("the key has scopes or zones that the caller does not hold")
		}
		tx.Subject.ID = id
		tx.RevokeKey(key, tx.Now)
		return none, nil
	})
}
