package persistence

import (
	"context"

	"wardn/access"
)

const erasedSQL = "SELECT id, erased_at FROM erased WHERE id = ANY($1)"

// ActivityAbout returns, newest first, the activity that [Tx.Erase] would anonymise.
func (db *DB) ActivityAbout(ctx context.Context, user access.User, keys []access.ID) ([]access.Activity, error) {
	sql := "SELECT " + activityColumns + " FROM activity WHERE " + subject + " = ANY($2) AND (tenant_id = $1) IS TRUE"
	return collect(ctx, db, scanActivity, withTimezone(sql, newestFirst), user.Tenant, append(keys, user.ID))
}

// Erase queues the removal of everything that ties a stored row to a user. The
// user's rights have been revoked, and keys are the lookup keys of every
// credential that they named.
func (tx *Tx) Erase(user access.User, keys []access.ID) {
	subjects := append([]access.ID{user.ID}, keys...)
	const anonymise = `UPDATE activity SET user_id = NULL, right_id = NULL, credential_key = NULL, credential_value = ''
		WHERE ` + subject + ` = ANY($2) AND (tenant_id = $1) IS TRUE`
	tx.write(anonymise, user.Tenant, subjects)
	tx.write("INSERT INTO erased SELECT unnest($1::uuid[]), clock_timestamp() ON CONFLICT (id) DO UPDATE SET erased_at = excluded.erased_at", subjects)
	tx.write(`UPDATE rights SET user_id = NULL, credentials = '[]', respelled = '[]', generated = 0, metadata = '',
			override = CASE WHEN external_id <> '' AND NOT EXISTS (
				SELECT FROM rights later WHERE later.external_id = rights.external_id AND later.external_id <> ''
					AND later.zone_id = rights.zone_id AND later.generation > rights.generation) THEN $2::json END
		WHERE user_id = $1`, user.ID, encodeJSON(access.Override{Erased: true}))
	tx.write("UPDATE receipts SET user_id = NULL, status = 0, location = '', body = NULL WHERE user_id = $1", user.ID)
	tx.write("DELETE FROM users WHERE id = $1", user.ID)
	// Intake looks for what is erased under this lock, so no event slips between.
	// All ingest waits for it, which is why the bulk was done before.
	tx.write("UPDATE feed_head SET position = position")
	tx.write(anonymise, user.Tenant, subjects)
	tx.eraseRules(user, keys)
}

// eraseRules leaves blocks in force: a lost badge stays lost. The caller holds
// the lock under which intake writes occupants.
func (tx *Tx) eraseRules(user access.User, keys []access.ID) {
	tx.write("UPDATE blocks SET description = '' WHERE id IN (SELECT block_id FROM block_keys WHERE key = ANY($2)) AND tenant_id = $1", user.Tenant, keys)
	tx.write("DELETE FROM occupants WHERE id = $1", user.ID)
}
