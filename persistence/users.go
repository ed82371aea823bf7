package persistence

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"wardn/access"
)

// confineUsers is the rule of [access.Bounds.Sees], for rows of the table users.
func (s *selection) confineUsers(bounds access.Bounds) {
	s.among("tenant_id", bounds.Tenants)
	if bounds.Limited() {
		s.check(`tenant_id = ANY(?) OR created_by = ?
			OR EXISTS (SELECT FROM rights WHERE user_id = users.id AND (zone_id = ANY(?)) IS TRUE OFFSET 0)`,
			bounds.WholeTenants, bounds.Caller, bounds.Zones)
	}
}

// ListUsers returns a page of the users in scope. The tenant and the subject id
// may be zero. Its cost does not depend on how many users the scope hides.
func ListUsers(ctx context.Context, src Source, scope access.Scope, page Page, tenant access.ID, subject string) ([]access.User, error) {
	bounds := scope.Bounds()
	if subject != "" || !bounds.Limited() {
		return Users.List(ctx, src, scope, page, WithSubjectID(subject), InTenant(tenant))
	}

	// A page of each way to see a user holds the page of all.
	var s selection
	listed := "deleted_at IS NULL AND " + s.bind("(tenant_id = ANY(?)) IS TRUE", tenantsListed(bounds, tenant))
	after := s.bind("coalesce(?::uuid, '00000000-0000-0000-0000-000000000000')", page.After)
	limit := s.bind("LIMIT nullif(?::int, 0)", page.Limit)
	ways := []string{
		s.bind(`SELECT found.id FROM unnest(?::uuid[]) AS whole(tenant), LATERAL (
			SELECT id FROM users WHERE tenant_id = whole.tenant AND id > `+after+` AND `+listed+`
			ORDER BY id `+limit+`) found`, wholeTenantsListed(bounds, tenant)),
		s.bind(`SELECT id FROM users WHERE created_by = ? AND id > `+after+` AND `+listed+` ORDER BY id `+limit, bounds.Caller),
		s.bind(`SELECT found.id FROM zones, LATERAL (
			SELECT id FROM (
				SELECT DISTINCT user_id AS id FROM rights
				WHERE zone_id = zones.id AND num_nonnulls(user_id) = 1 AND user_id > `+after+` ORDER BY 1 OFFSET 0) holder
			WHERE (SELECT deleted_at IS NULL FROM users WHERE id = holder.id) `+limit+`) found
			WHERE zones.id = ANY(?) AND (zones.tenant_id = ANY($1)) IS TRUE`, bounds.Zones),
	}
	sql := "(" + strings.Join(ways, ") UNION (") + ") ORDER BY id " + limit
	ids, err := collect(ctx, src, pgx.RowTo[access.ID], sql, s.args...)
	if err != nil {
		return nil, fmt.Errorf("find the users of some zones: %w", err)
	}
	return Users.All(ctx, src, scope, WithIDs(ids))
}

func tenantsListed(bounds access.Bounds, only access.ID) []access.ID {
	switch {
	case only == access.None:
		return bounds.Tenants
	case bounds.Reaches(access.Place{Tenant: only}):
		return []access.ID{only}
	}
	return nil
}

func wholeTenantsListed(bounds access.Bounds, only access.ID) []access.ID {
	switch {
	case only == access.None:
		return bounds.WholeTenants
	case bounds.Spans(only):
		return []access.ID{only}
	}
	return nil
}

// SeesUser reports whether a user, who may be deleted, is in a scope.
func SeesUser(ctx context.Context, src Source, scope access.Scope, id access.ID) (bool, error) {
	found, err := Users.WithDeleted().IDs(ctx, src, scope, WithID(id))
	if err != nil {
		return false, fmt.Errorf("look for user %s: %w", id, err)
	}
	return len(found) > 0, nil
}

// LoadHolderTies sets [access.Activity.HolderTies] in the events whose holder the server named.
func (db *DB) LoadHolderTies(ctx context.Context, events []*access.Activity) error {
	var holders []access.ID
	for _, event := range events {
		if event.NamesHolder() {
			holders = append(holders, event.User)
		}
	}
	if len(holders) == 0 {
		return nil
	}
	type row struct {
		User access.ID
		access.Ties
	}
	rows, _ := db.writes.Query(ctx, `
		SELECT id, created_by, ARRAY(SELECT DISTINCT zone_id FROM (SELECT zone_id FROM rights WHERE user_id = users.id OFFSET 0) held)
		FROM users WHERE id = ANY($1)`, holders)
	found, err := pgx.CollectRows(rows, pgx.RowToStructByPos[row])
	if err != nil {
		return fmt.Errorf("read who may see some users: %w", explain(err))
	}
	ties := map[access.ID]*access.Ties{}
	for i := range found {
		ties[found[i].User] = &found[i].Ties
	}
	for _, event := range events {
		if event.NamesHolder() {
			event.HolderTies = ties[event.User]
		}
	}
	return nil
}
