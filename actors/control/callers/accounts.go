package callers

import (
	"cmp"
	"context"

	"wardn/access"
	"wardn/actors/control"
	"wardn/persistence"
)

// signIns are the secrets by which an account calls.
var signIns = []access.SecretKind{access.SecretToken, access.SecretSession}

// CreateAccount adds an account, whose password has been hashed.
func CreateAccount(account access.Account) control.Change[access.Account] {
	return control.Change[access.Account]{Apply: func(_ context.Context, tx *control.Tx) (access.Account, error) {
		account.CreatedAt = tx.Now
		return control.Insert(tx, persistence.Accounts, account), nil
	}}
}

// EditAccount changes an account. A new password, or disabling it, ends its
// sessions and tokens, except for the one that asks for a new password.
func EditAccount(id access.ID, edit func(*access.Account)) control.Change[access.Account] {
	return control.On(persistence.Accounts, id, func(ctx context.Context, tx *control.Tx, before access.Account) (access.Account, error) {
		account := before
		edit(&account)
		if account.Role != access.RoleAdmin || account.Disabled {
			if err := keepAnAdministrator(ctx, tx, before); err != nil {
				return account, err
			}
		}
		if account.Disabled {
			tx.DeleteSecrets(id, access.None, signIns...)
		} else if string(account.PasswordHash) != string(before.PasswordHash) {
			tx.DeleteSecrets(id, tx.Caller.Secret, signIns...)
		}
		persistence.Accounts.Update(tx.Tx, account)
		if account.Disabled {
			return account, revokeMinted(ctx, tx, id, access.None, access.Grant{})
		}
		return account, nil
	})
}

// DeleteAccount removes an account with its assignments, sessions and tokens.
func DeleteAccount(id access.ID) control.Change[control.Nothing] {
	return control.On(persistence.Accounts, id, func(ctx context.Context, tx *control.Tx, account access.Account) (none control.Nothing, err error) {
		if err := keepAnAdministrator(ctx, tx, account); err != nil {
			return none, err
		}
		tx.DeleteSecrets(id, access.None, signIns...)
		persistence.Accounts.Delete(tx.Tx, id)
		return none, revokeMinted(ctx, tx, id, access.None, access.Grant{})
	})
}

func keepAnAdministrator(ctx context.Context, tx *control.Tx, leaving access.Account) error {
	admins, err := persistence.Accounts.IDs(ctx, tx.Tx, access.Everywhere, persistence.Administrators())
	if len(admins) == 1 && admins[0] == leaving.ID {
		return access.Conflict("last_administrator", "this is the last administrator's account; make another one first")
	}
	return err
}

// Assign gives a member's account a part in a tenant, in place of any that it had there.
func Assign(account access.ID, grant access.Grant) control.Change[access.Assignment] {
	return control.On(persistence.Tenants, grant.Tenant, func(ctx context.Context, tx *control.Tx, _ access.Tenant) (a access.Assignment, err error) {
		holder, err := persistence.Accounts.Get(ctx, tx.Tx, tx.Scope, account)
		if err == nil && holder.Role != access.RoleMember {
			err = access.Conflict("not_a_member", "an account with the role %s reaches every tenant already", holder.Role)
		}
		if err = cmp.Or(err, checkZones(ctx, tx, grant)); err != nil {
			return a, err
		}
		if _, err := unassign(ctx, tx, account, grant.Tenant); err != nil {
			return a, err
		}
		a = control.Insert(tx, persistence.Assignments, access.Assignment{ID: access.NewID(), Account: account, Grant: grant, CreatedAt: tx.Now})
		tx.Subject.ID = account
		return a, revokeMinted(ctx, tx, account, grant.Tenant, grant)
	}).About(control.Membership(account, grant.Tenant))
}

// Unassign takes a tenant from a member's account.
func Unassign(account, tenant access.ID) control.Change[control.Nothing] {
	return control.On(persistence.Tenants, tenant, func(ctx context.Context, tx *control.Tx, _ access.Tenant) (control.Nothing, error) {
		tx.Subject.ID = account
		had, err := unassign(ctx, tx, account, tenant)
		if err == nil && !had {
			err = access.NotFound("assignment of account", account)
		}
		if err == nil {
			err = revokeMinted(ctx, tx, account, tenant, access.Grant{})
		}
		return control.Nothing{}, err
	}).About(control.Membership(account, tenant))
}

func unassign(ctx context.Context, tx *control.Tx, account, tenant access.ID) (bool, error) {
	found, err := persistence.Assignments.Find(ctx, tx.Tx, tx.Scope, persistence.OfAccount(account), persistence.InTenant(tenant))
	if found != nil {
		persistence.Assignments.Delete(tx.Tx, found.ID)
	}
	return found != nil, err
}
