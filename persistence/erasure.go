package persistence

import (
	"context"
	"fmt"

	"wardn/access"
)

const erasedSQL = "SELECT id, erased_at FROM erased WHERE id = ANY($1)"

// ActivityUnder returns, newest first, the events after a position that name a
// user, and those that name no one and have one of some credential keys.
func ActivityUnder(ctx context.Context, src Source, tenant access.ID, subjects []access.ID, after int64) ([]access.Activity, error) {
	sql := "SELECT " + activityColumns + " FROM activity WHERE " + subject + " = ANY($2) AND (tenant_id = $1 AND position > $3) IS TRUE"
	events, err := collect(ctx, src, scanActivity, withTimezone(sql, newestFirst), tenant, subjects, after)
	if err != nil {
		return nil, fmt.Errorf("read the activity of a user: %w", err)
	}
	return events, nil
}

// Erasure says what there is of a user apart from the rows that have their id.
type Erasure struct {
	User access.User
	// Keys are the lookup keys of every credential that their rights named, and of their subject id.
	Keys []access.ID
	// Blocks are those whose notes are theirs. The blocks stay in force: a lost badge stays lost.
	Blocks []access.ID
	// Sift returns those of the events under the keys that are theirs.
	Sift func([]access.Activity) ([]access.Activity, error)
}

// Erase removes everything that ties a stored row to a user, whose rights have been revoked.
func (tx *Tx) Erase(ctx context.Context, e Erasure) error {
	user, subjects := e.User, append([]access.ID{e.User.ID}, e.Keys...)
	reached, err := tx.anonymise(ctx, e, 0)
	if err != nil {
		return err
	}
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
	if _, err := tx.anonymise(ctx, e, reached); err != nil {
		return err
	}
	tx.write("UPDATE blocks SET description = '' WHERE id = ANY($1)", e.Blocks)
	tx.write("DELETE FROM occupants WHERE id = $1", user.ID)
	return nil
}

// anonymise queues the removal of a user from their events. Of those that name no
// one, it sifts the ones after a position, and returns the last position that it saw.
func (tx *Tx) anonymise(ctx context.Context, e Erasure, after int64) (int64, error) {
	unnamed, err := ActivityUnder(ctx, tx, e.User.Tenant, e.Keys, after)
	if err != nil {
		return after, err
	}
	for _, event := range unnamed {
		after = max(after, event.Position)
	}
	theirs, err := e.Sift(unnamed)
	if err != nil {
		return after, err
	}
	positions := make([]int64, len(theirs))
	for i, event := range theirs {
		positions[i] = event.Position
	}

	const blank = "UPDATE activity SET user_id = NULL, right_id = NULL, credential_key = NULL, named_by = NULL, credential_value = ''"
	tx.write(blank+" WHERE "+subject+" = $2 AND (tenant_id = $1) IS TRUE", e.User.Tenant, e.User.ID)
	tx.write(blank+" WHERE "+subject+" = ANY($1) AND (position IN (SELECT unnest($2::int8[]))) IS TRUE", e.Keys, positions)
	// An event of another holder may point at one of the user's rights.
	tx.write("UPDATE activity SET named_by = NULL WHERE "+subject+` = ANY($1)
		AND (named_by IN (SELECT id FROM rights WHERE user_id = $2)) IS TRUE`, e.Keys, e.User.ID)
	return after, nil
}
