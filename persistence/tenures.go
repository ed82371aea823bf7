package persistence

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"wardn/access"
)

// tenureColumns are the fields of [access.Tenure], from the table rights.
const tenureColumns = `id, zone_id, user_id, credentials, valid_from,
	least(valid_to, revoked_at, (SELECT later.created_at FROM rights later WHERE later.id = rights.superseded_by)), created_at`

// Tenures returns every revision of a tenant's rights that may name one of some
// credentials, which the caller sifts. It never finds a PIN.
func Tenures(ctx context.Context, src Source, tenant access.ID, credentials ...access.Credential) (access.History, error) {
	return tenures(ctx, src, tenant, Naming(credentials...))
}

// TenuresOfUser returns every revision that a user has held.
func TenuresOfUser(ctx context.Context, src Source, user access.User) (access.History, error) {
	return tenures(ctx, src, user.Tenant, OfUser(user.ID))
}

// TenuresOfPIN is [Tenures] for a PIN. No index has PINs, so it reads all the tenant's rights.
func TenuresOfPIN(ctx context.Context, src Source, tenant access.ID, pin access.Credential) (access.History, error) {
	return tenures(ctx, src, tenant, func(s *selection) {
		s.check("strpos(translate(lower(credentials::text), ' -', ''), translate(?, ' -', '')) > 0", pin.Normal().Value)
	})
}

func tenures(ctx context.Context, src Source, tenant access.ID, filter Filter) (access.History, error) {
	s := Rights.selection(access.KeyScope{Tenant: tenant}, []Filter{filter})
	sql := s.sql(tenureColumns, "rights", "", 0)
	found, err := collect(ctx, src, pgx.RowToStructByPos[access.Tenure], sql, s.args...)
	if err != nil {
		return nil, fmt.Errorf("read who held a credential: %w", err)
	}
	return found, nil
}

// Presented is a credential as a reader of some tenant gave it.
type Presented struct {
	Tenant access.ID
	access.Credential
}

// Recognised is what a tenant's rights say of a presented credential.
type Recognised struct {
	access.History
	// Partial is set if the credential was booked too often for all to be read.
	Partial bool
}

// Recognise returns those of some credentials that a right names or once named.
// It reads at most [searchedRevisions] for each, and uses the connections of
// writes, so that slow reports cannot hold up intake.
func (db *DB) Recognise(ctx context.Context, presented []Presented) (map[Presented]Recognised, error) {
	return recognise(ctx, db.writes, presented, searchedRevisions)
}

// recogniseSQL takes, for each spelling, the index of its credential and its tenant.
const recogniseSQL = `
	SELECT wanted.n, tenure.* FROM unnest($1::int[], $2::uuid[], $3::text[]) AS wanted(n, tenant, spelling), LATERAL (
		SELECT ` + tenureColumns + ` FROM rights
		WHERE ` + searchedValues + ` @> (
				SELECT search_values(json_build_array(json_build_object('type', 'any', 'value', wanted.spelling))))
			AND (tenant_id = wanted.tenant) IS TRUE
		LIMIT $4) tenure`

func recognise(ctx context.Context, pool *pgxpool.Pool, presented []Presented, limit int) (map[Presented]Recognised, error) {
	var indexes []int
	var tenants []access.ID
	var spellings []string
	seen := make(map[Presented]bool, len(presented))
	for i, p := range presented {
		if seen[p] {
			continue
		}
		seen[p] = true
		for _, spelling := range spellingsOf(p.Credential) {
			indexes = append(indexes, i)
			tenants = append(tenants, p.Tenant)
			spellings = append(spellings, spelling)
		}
	}
	if len(spellings) == 0 {
		return nil, nil
	}

	candidates := map[Presented]access.History{}
	var batch pgx.Batch
	// The index is read by a bitmap scan alone. With those off, a scan of the whole table looks as good.
	batch.Queue("SELECT set_config('enable_bitmapscan', 'on', true)")
	batch.Queue(recogniseSQL, indexes, tenants, spellings, limit).Query(func(rows pgx.Rows) error {
		for rows.Next() {
			var i int
			var t access.Tenure
			if err := rows.Scan(&i, &t.Right, &t.Zone, &t.User, &t.Credentials, &t.From, &t.To, &t.BookedAt); err != nil {
				return err
			}
			candidates[presented[i]] = append(candidates[presented[i]], t)
		}
		return rows.Err()
	})
	if err := pool.SendBatch(ctx, &batch).Close(); err != nil {
		return nil, fmt.Errorf("look up presented credentials: %w", explain(err))
	}

	found := map[Presented]Recognised{}
	for p, history := range candidates {
		partial := len(history) >= limit
		history = slices.DeleteFunc(history, func(t access.Tenure) bool { return !t.Names(p.Credential) })
		if len(history) > 0 || partial {
			found[p] = Recognised{History: history, Partial: partial}
		}
	}
	return found, nil
}

// spellingsOf returns the values under which the index may have what a reader gave. For most there is one.
func spellingsOf(presented access.Credential) []string {
	spellings := []string{presented.Value}
	normal := presented.Normal().Value
	if normal != asIndexed(presented.Value) {
		spellings = append(spellings, normal)
	}
	return spellings
}

// asIndexed does to ASCII what search_values does.
func asIndexed(value string) string {
	indexed := make([]byte, 0, len(value))
	for _, c := range []byte(value) {
		switch {
		case c == ' ' || c == '-' || c == '.':
		case 'A' <= c && c <= 'Z':
			indexed = append(indexed, c-'A'+'a')
		default:
			indexed = append(indexed, c)
		}
	}
	return string(indexed)
}

// LiveTenures returns the revisions that a tenant's cabinets hold under a lookup
// key, however many others have named it. rightKind is the kind of the zone
// records that hold rights.
func LiveTenures(ctx context.Context, src Source, tenant, key access.ID, rightKind uint32) (access.History, error) {
	found, err := collect(ctx, src, pgx.RowToStructByPos[access.Tenure], `
		SELECT tenure.* FROM zones, LATERAL (
			SELECT encode(substr(key, 17), 'hex')::uuid AS id FROM zone_records
			WHERE zone_id = zones.id AND kind = $2 AND value IS NOT NULL
				AND key BETWEEN $3 AND $3 || '\xffffffffffffffffffffffffffffffff'::bytea OFFSET 0) record,
		LATERAL (SELECT `+tenureColumns+` FROM rights WHERE id = record.id OFFSET 0) tenure
		WHERE zones.tenant_id = $1`, tenant, rightKind, key[:])
	if err != nil {
		return nil, fmt.Errorf("read who holds a credential: %w", err)
	}
	return found, nil
}
