package persistence

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"wardn/access"
)

const (
	passageColumns = "user_id, zone_id, position, tenant_id, door_id, right_id, credential_key, direction, occurred_at, until"
	// passageArrays is a table made of what [passageArguments] returns.
	passageArrays = `unnest($1::uuid[], $2::uuid[], $3::int8[], $4::uuid[], $5::uuid[], $6::uuid[], $7::uuid[],
		$8::text[], $9::timestamptz[], $10::timestamptz[]) AS given(` + passageColumns + `)`
)

func passageArguments(passages []*access.Passage) []any {
	var users, zones, tenants, doors, rights, credentials []access.ID
	var positions []int64
	var directions []string
	var instants []time.Time
	var ends []pgtype.Timestamptz
	for _, p := range passages {
		users, zones, tenants = append(users, p.User), append(zones, p.Zone), append(tenants, p.Tenant)
		doors, rights, credentials = append(doors, p.Door), append(rights, p.Right), append(credentials, p.Credential)
		positions, directions = append(positions, p.Position), append(directions, string(p.Direction))
		end := pgtype.Timestamptz{Time: p.Until, Valid: true}
		if p.Inside() {
			end.InfinityModifier = pgtype.Infinity
		}
		instants, ends = append(instants, p.At), append(ends, end)
	}
	return []any{users, zones, positions, tenants, doors, rights, credentials, directions, instants, ends}
}

func scanPassage(row pgx.CollectableRow) (*access.Passage, error) {
	var p access.Passage
	var until pgtype.Timestamptz
	err := row.Scan(&p.User, &p.Zone, &p.Position, &p.Tenant, &p.Door, &p.Right, &p.Credential, (*string)(&p.Direction), &p.At, &until)
	p.Until = until.Time // It is zero for infinity.
	return &p, err
}

// relatedPassages returns the stored passages that new ones can bear on. Those
// were not over before the zone's first new one, and are tied to a new one by a
// user or a credential, or through other such passages.
func (tx *Tx) relatedPassages(ctx context.Context, added []*access.Passage) ([]*access.Passage, error) {
	return collect(ctx, tx, scanPassage, `
		WITH RECURSIVE added AS (
			SELECT zone_id, user_id, credential_key, min(occurred_at) OVER (PARTITION BY zone_id) AS since FROM `+passageArrays+`),
		related(zone_id, since, id, is_user) AS (
			SELECT zone_id, since, tie.* FROM added, LATERAL (VALUES (user_id, true), (credential_key, false)) tie
			UNION
			SELECT r.zone_id, r.since, tie.id, NOT r.is_user FROM related r, LATERAL (
				SELECT credential_key FROM passages WHERE r.is_user AND user_id = r.id AND zone_id = r.zone_id AND until >= r.since
				UNION ALL
				SELECT user_id FROM passages WHERE NOT r.is_user AND credential_key = r.id AND zone_id = r.zone_id AND until >= r.since
			) tie(id))
		SELECT found.* FROM related r, LATERAL (
			SELECT `+passageColumns+` FROM passages WHERE user_id = r.id AND zone_id = r.zone_id AND until >= r.since OFFSET 0) found
		WHERE r.is_user`, passageArguments(added)...)
}

// replacePassages queues the removal of some stored passages, and the addition of others.
func (tx *Tx) replacePassages(removed, added []*access.Passage) {
	if len(removed) > 0 {
		tx.write(`
			DELETE FROM passages WHERE ctid = ANY(ARRAY(
				SELECT old.ctid FROM `+passageArrays+`, LATERAL (
					SELECT ctid FROM passages
					WHERE (user_id, zone_id, until, position) = (given.user_id, given.zone_id, given.until, given.position) OFFSET 0) old))`,
			passageArguments(removed)...)
	}
	tx.write("INSERT INTO passages ("+passageColumns+") SELECT * FROM "+passageArrays, passageArguments(added)...)
}

// SetDirection queues which way the remote opening of an operation lets its user through.
func (tx *Tx) SetDirection(operation access.ID, direction access.Direction) {
	tx.write("UPDATE operations SET direction = $2 WHERE id = $1", operation, string(direction))
}
