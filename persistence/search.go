package persistence

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"wardn/access"
)

// Name is what a row is called, and where it belongs.
type Name struct {
	// Kind is the API's word for what the row is.
	Kind             string
	ID, Tenant, Zone access.ID
	Name             string
}

// namedTable says how the rows of a table are called and found.
type namedTable struct {
	kind string
	*tableSpec
	// called gives the name. searched is the text that an index has the words of, if any.
	called, searched string
}

var namedTables = []namedTable{
	{"user", &Users.tableSpec, "coalesce(nullif(full_name, ''), nullif(email, ''), external_subject_id)", "full_name || ' ' || email || ' ' || external_subject_id"},
	{"door", &Doors.tableSpec, "name", "name"},
	{"device", &Cabinets.tableSpec, "name", "name"},
	{"zone", &Zones.tableSpec, "name", "name"},
	{"tenant", &Tenants.tableSpec, "name", "name"},
	{"identificationDevice", &Readers.tableSpec, "name", ""},
	{"doorGroup", &DoorGroups.tableSpec, "name", ""},
	{"schedule", &Schedules.tableSpec, "name", ""},
}

// names runs one selection on each named table, in one statement. A limit is for each table.
func names(ctx context.Context, src Source, scope access.Scope, limit int, choose func(namedTable, *selection) bool) ([]Name, error) {
	var parts []string
	var args []any
	for _, t := range namedTables {
		s := selection{args: args}
		if !choose(t, &s) {
			continue
		}
		s.confine(t.owner, scope)
		columns := "'" + t.kind + "', id, " + t.owner.tenant + ", " + cmp.Or(t.owner.zone, "NULL::uuid") + ", " + t.called
		parts, args = append(parts, "("+s.firstFound(columns, t.name, limit)+")"), s.args
	}
	return collect(ctx, src, pgx.RowToStructByPos[Name], strings.Join(parts, " UNION ALL "), args...)
}

// firstFound returns a statement for any few of the rows. The limit is hidden from
// the planner, which would read the table in the hope of meeting them soon.
func (s *selection) firstFound(columns, from string, limit int) string {
	return "WITH matches AS MATERIALIZED (" + s.sql(columns, from, "", 0) + ") SELECT * FROM matches" + s.bind(" LIMIT ?", limit)
}

// Names returns the names of those of the ids that are in scope, deleted rows too.
func Names(ctx context.Context, src Source, scope access.Scope, ids []access.ID) ([]Name, error) {
	return names(ctx, src, scope, len(ids), func(_ namedTable, s *selection) bool {
		s.narrow("id", " = ANY(?)", ids)
		return true
	})
}

// SearchNames returns up to limit rows of each kind in which every word of a text begins a word.
func SearchNames(ctx context.Context, src Source, scope access.Scope, tenant access.ID, text string, limit int) ([]Name, error) {
	return names(ctx, src, scope, limit, func(t namedTable, s *selection) bool {
		s.narrow("search_words("+t.searched+")", " @@ (SELECT search_prefixes(?))", text)
		equal(t.owner.tenant, tenant)(s)
		if t.soft {
			s.check("deleted_at IS NULL")
		}
		return t.searched != ""
	})
}

// searchedValues is the expression behind the index of rights by their credentials.
const searchedValues = `(CASE respelled::text WHEN '[]' THEN search_values(credentials)
	ELSE search_values(credentials) || search_values(respelled) END)`

// Naming selects the revisions that may name one of some credentials, in any
// spelling. It ignores types and separators, so a caller who needs an exact
// answer sifts them with [access.Credential.Overlaps]. It never finds a PIN.
func Naming(credentials ...access.Credential) Filter {
	var values []string
	for _, c := range slices.Concat(credentials, access.Respelled(credentials)) {
		values = append(values, c.Value)
	}
	return func(s *selection) {
		s.narrow(searchedValues, ` @> ANY(ARRAY(
			SELECT DISTINCT search_values(json_build_array(json_build_object('type', 'any', 'value', value)))
			FROM unnest(?::text[]) AS value))`, values)
	}
}

// searchedRevisions bounds the work for a credential that was booked very often.
const searchedRevisions = 1000

// SearchRights returns up to limit rights that name a credential other than a
// PIN, live and recent ones first, and then bookings whose ids begin with the text.
func SearchRights(ctx context.Context, src Source, scope access.Scope, tenant access.ID, text string, limit int) ([]access.Right, error) {
	s := Rights.selection(scope, []Filter{Naming(access.SearchedAs(text)...), InTenant(tenant)})
	sql := "SELECT * FROM (" + s.firstFound(Rights.columns, "rights", searchedRevisions) + ") revisions ORDER BY live DESC, id DESC" + s.bind(" LIMIT ?", limit)
	found, err := collect(ctx, src, pgx.RowToStructByPos[access.Right], sql, s.args...)
	if err != nil {
		return nil, err
	}

	s = Rights.selection(scope, []Filter{func(s *selection) {
		s.narrow("external_id", " BETWEEN ? AND ? AND external_id <> ''", text, text+"\U0010FFFF")
		s.check("superseded_by IS NULL")
	}, InTenant(tenant)})
	sql = s.sql(Rights.columns, "rights", "external_id", limit)
	booked, err := collect(ctx, src, pgx.RowToStructByPos[access.Right], sql, s.args...)
	for _, right := range booked {
		if len(found) < limit && !slices.ContainsFunc(found, func(r access.Right) bool { return r.ID == right.ID }) {
			found = append(found, right)
		}
	}
	return found, err
}
