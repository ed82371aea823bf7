package persistence

import (
	"context"
	"slices"
	"strconv"
	"testing"

	"github.com/jackc/pgx/v5"
	"pgregory.net/rapid"

	"wardn/access"
	"wardn/persistence/pgtest"
)

const (
	addTenant = "INSERT INTO tenants VALUES ($1, '', '', now())"
	addZone   = "INSERT INTO zones VALUES ($1, $2, '', '', '', 'UTC', now())"
	// addRights gives a right in the zone $1 to the users that a condition selects.
	addRights = `
		INSERT INTO rights (id, tenant_id, zone_id, user_id, granted, valid_from, valid_to, source_timezone, external_id, metadata,
			credentials, status, generation, live, by_person, created_at)
		SELECT new_id(), tenant_id, $1, id, true, now(), now(), '', '', '', '[]', 'revoked', 1, false, false, now() FROM users WHERE `
)

func TestEveryWayToSeeUsersAgrees(t *testing.T) {
	ownerURL, _ := pgtest.Database(t)
	db, owner := openMigrated(t, ownerURL), connectTo(t, ownerURL)
	tenants, callers := []access.ID{access.NewID(), access.NewID()}, []access.ID{access.None, access.NewID(), access.NewID()}
	zones := map[access.ID][]access.ID{}
	type stored struct {
		id, tenant access.ID
		ties       access.Ties
		deleted    bool
	}
	var users []stored
	for _, tenant := range tenants {
		owner.exec(addTenant, tenant)
		for range 3 {
			zone := access.NewID()
			zones[tenant] = append(zones[tenant], zone)
			owner.exec(addZone, zone, tenant)
		}
	}
	for n := range 120 {
		user := stored{id: access.NewID(), tenant: tenants[n%2], ties: access.Ties{CreatedBy: callers[n%3]}, deleted: n%5 == 0}
		owner.exec(`INSERT INTO users (id, tenant_id, email, full_name, description, external_subject_id, created_at, created_by, deleted_at)
			VALUES ($1, $2, '', '', '', '', now(), nullif($3::uuid, $5), CASE WHEN $4 THEN now() END)`,
			user.id, user.tenant, user.ties.CreatedBy, user.deleted, access.None)
		for i, zone := range zones[user.tenant] {
			if n>>(i+1)&1 == 1 {
				user.ties.Zones = append(user.ties.Zones, zone)
				owner.exec(addRights+"id = $2", zone, user.id)
				owner.exec(addRights+"id = $2", zone, user.id)
			}
		}
		users = append(users, user)
	}

	rapid.Check(t, func(rt *rapid.T) {
		scope := access.PersonScope{Caller: rapid.SampledFrom(callers).Draw(rt, "caller")}
		for _, tenant := range tenants {
			if reach := rapid.IntRange(-1, 3).Draw(rt, "zones"); reach > 0 {
				scope.Assignments = append(scope.Assignments, access.Grant{Tenant: tenant, Zones: zones[tenant][:reach]})
			} else if reach == 0 {
				scope.Assignments = append(scope.Assignments, access.Grant{Tenant: tenant})
			}
		}
		only := rapid.SampledFrom([]access.ID{access.None, tenants[0], tenants[1]}).Draw(rt, "tenant")
		var want []access.ID
		for _, user := range users {
			if !user.deleted && (only == access.None || only == user.tenant) && scope.Bounds().Sees(user.tenant, user.ties) {
				want = append(want, user.id)
			}
		}

		confined, err := Users.IDs(t.Context(), db, scope, InTenant(only))
		if err != nil || !slices.Equal(confined, want) {
			rt.Fatalf("the table gives %d users, of %d: %v", len(confined), len(want), err)
		}
		var listed []access.ID
		for page := (Page{Limit: rapid.IntRange(5, 40).Draw(rt, "limit")}); ; page.After = listed[len(listed)-1] {
			found, err := ListUsers(t.Context(), db, scope, page, only, "")
			if err != nil {
				rt.Fatal(err)
			}
			for _, user := range found {
				listed = append(listed, user.ID)
			}
			if len(found) < page.Limit {
				break
			}
		}
		if !slices.Equal(listed, want) {
			rt.Fatalf("the pages hold %d users, of %d", len(listed), len(want))
		}
	})
}

// metered counts the blocks that the queries of a transaction read.
type metered struct {
	*Tx
	blocks int
}

func (m *metered) query(ctx context.Context, sql string, args []any, read func(pgx.Rows) error) error {
	const fetched = "SELECT sum(pg_stat_get_xact_blocks_fetched(oid))::int FROM pg_class WHERE relnamespace = 'public'::regnamespace"
	before, err := single[int](ctx, m.Tx, fetched)
	if err != nil {
		return err
	}
	if err := m.Tx.query(ctx, sql, args, read); err != nil {
		return err
	}
	after, err := single[int](ctx, m.Tx, fetched)
	m.blocks += after - before
	return err
}

func TestAPageOfOneZonesUsersCostsTheSameInALargeTenant(t *testing.T) {
	ownerURL, _ := pgtest.Database(t)
	db, owner := openMigrated(t, ownerURL), connectTo(t, ownerURL)
	tenant, large, small := access.NewID(), access.NewID(), access.NewID()
	owner.exec(addTenant, tenant)
	owner.exec(addZone, large, tenant)
	owner.exec(addZone, small, tenant)
	list := func(zone access.ID) (users, blocks int) {
		_, err := db.Transact(t.Context(), nil, func(tx *Tx) error {
			src, scope := &metered{Tx: tx}, access.KeyScope{Tenant: tenant, Zones: []access.ID{zone}, Caller: access.NewID()}
			found, err := ListUsers(t.Context(), src, scope, Page{Limit: 10}, access.None, "")
			users, blocks = len(found), src.blocks
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
		return users, blocks
	}
	list(small) // The plans are made while the tables are empty.

	const size = 5000
	owner.exec("INSERT INTO users SELECT new_id(), $1, '', '', n, '', now() FROM generate_series(1, $2::int) n", tenant, size)
	owner.exec(addRights+"true", large)
	owner.exec(addRights+"description::int > "+strconv.Itoa(size-10), small)
	for _, zone := range []access.ID{small, large} {
		if users, blocks := list(zone); users != 10 || blocks == 0 || blocks > 200 {
			t.Errorf("%d users, of 10, were found in %d blocks", users, blocks)
		}
	}
}

func TestStoredUsersGetTheirCreatorFromTheAuditTrail(t *testing.T) {
	ownerURL, _ := pgtest.Database(t)
	if err := migrateTo(t.Context(), ownerURL, firstRelease, noLog); err != nil {
		t.Fatal(err)
	}
	owner := connectTo(t, ownerURL)
	tenant, user, creator, finder := access.NewID(), access.NewID(), access.NewID(), access.NewID()
	owner.exec(addTenant, tenant)
	owner.exec("INSERT INTO users VALUES ($1, $2, '', '', '', '', now())", user, tenant)
	for caller, status := range map[access.ID]int{creator: 201, finder: 200} {
		owner.exec(`INSERT INTO control_plane_audit_logs VALUES (new_id(), $1, NULL, 'apiKey', $2, '', 'POST /users', '', $3, NULL, $4, '', '', now())`,
			tenant, caller, user, status)
	}
	db := openMigrated(t, ownerURL)
	for _, caller := range []access.ID{creator, finder} {
		scope := access.KeyScope{Tenant: tenant, Zones: []access.ID{access.NewID()}, Caller: caller}
		if seen, err := SeesUser(t.Context(), db, scope, user); err != nil || seen != (caller == creator) {
			t.Errorf("the creator (%t) sees the user: %t, %v", caller == creator, seen, err)
		}
	}
}
