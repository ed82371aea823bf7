package persistence

import (
	"strconv"
	"strings"
	"time"

	"wardn/access"
)

// Filter narrows a read. One that is made from a zero value narrows nothing.
//
// The first filter that applies chooses the index, so filters are given from
// the most selective to the least. The scope comes last.
type Filter func(*selection)

// selection gathers the conditions of one SELECT.
type selection struct {
	// fans are sets that the query is run for each member of, to be merged.
	fans, conditions []string
	args             []any
	// driver is the column whose index has been chosen.
	driver string
	// comparesHeads is set by a filter that looks at the head of each row's zone.
	comparesHeads bool
}

// bind replaces each ? in sql with a parameter.
func (s *selection) bind(sql string, args ...any) string {
	for _, arg := range args {
		s.args = append(s.args, arg)
		sql = strings.Replace(sql, "?", "$"+strconv.Itoa(len(s.args)), 1)
	}
	return sql
}

func (s *selection) and(sql string, args ...any) {
	s.conditions = append(s.conditions, s.bind(sql, args...))
}

// check adds a condition in a form that no index can serve.
func (s *selection) check(sql string, args ...any) { s.and("("+sql+") IS TRUE", args...) }

// narrow adds a condition on a column, which chooses the index if none is chosen.
func (s *selection) narrow(column, test string, args ...any) {
	if s.driver != "" {
		s.check(column+test, args...)
		return
	}
	s.driver = column
	s.and(column+test, args...)
}

// fan runs the query once for each value of a set. PostgreSQL reads an index in
// order for one value, but not for a list of them.
func (s *selection) fan(column, set string, args ...any) {
	name := "fan" + strconv.Itoa(len(s.fans))
	s.fans = append(s.fans, s.bind(set, args...)+" AS "+name+"(v)")
	s.and(column + " = " + name + ".v")
}

// among narrows a column to some ids.
func (s *selection) among(column string, ids []access.ID) {
	switch {
	case len(ids) == 1:
		s.narrow(column, " = ?", ids[0])
	case s.driver != "":
		s.check(column+" = ANY(?)", ids)
	default:
		s.driver = column
		s.fan(column, "(SELECT DISTINCT unnest(?::uuid[]))", ids)
	}
}

// ownership names the columns that say whose a row is.
type ownership struct {
	// tenant is empty for rows of the installation, and zone for rows of a whole tenant.
	tenant, zone string
	// users is set for the table of users, which belong to a tenant and are seen through their rights.
	users bool
}

// confine is the one place where a scope becomes SQL.
func (s *selection) confine(owner ownership, scope access.Scope) {
	switch bounds := scope.Bounds(); {
	case bounds.Everything:
	case owner.tenant == "":
		s.and("false")
	case owner.users:
		s.confineUsers(bounds)
	case owner.zone == "":
		s.among(owner.tenant, bounds.Tenants)
	case len(bounds.Zones) == 0:
		s.among(owner.tenant, bounds.WholeTenants)
	case len(bounds.WholeTenants) == 0:
		s.among(owner.zone, bounds.Zones)
	default:
		s.check(owner.tenant+" = ANY(?) OR "+owner.zone+" = ANY(?)", bounds.WholeTenants, bounds.Zones)
	}
}

// sql returns the statement. The order is over columns that it selects.
func (s *selection) sql(columns, from, order string, limit int) string {
	sql := "SELECT " + columns + " FROM " + from
	if len(s.conditions) > 0 {
		sql += " WHERE " + strings.Join(s.conditions, " AND ")
	}
	tail := ""
	if order != "" {
		tail = " ORDER BY " + order
	}
	if limit > 0 {
		tail += s.bind(" LIMIT ?", limit)
	}
	if len(s.fans) == 0 {
		return sql + tail
	}
	return "SELECT found.* FROM " + strings.Join(s.fans, ", ") + ", LATERAL (" + sql + tail + ") found" + tail
}

func equal[T comparable](column string, value T) Filter {
	return func(s *selection) {
		if zero := *new(T); value != zero {
			s.narrow(column, " = ?", value)
		}
	}
}

// beside is [equal] for a column that the index of each place has a twin with, so that the place still chooses.
func beside[T comparable](column string, value T) Filter {
	return func(s *selection) {
		if zero := *new(T); value != zero {
			s.and(column+" = ?", value)
		}
	}
}

// exactly is a filter that matches nothing for a zero value, instead of everything.
func exactly(column string, value any) Filter {
	return func(s *selection) { s.narrow(column, " = ?", value) }
}

// named filters by a text that is indexed only where it is not empty.
func named(column, text string) Filter {
	return func(s *selection) {
		if text != "" {
			s.narrow(column, " = ? AND "+column+" <> ''", text)
		}
	}
}

// InTenant selects the rows of one tenant.
func InTenant(id access.ID) Filter { return equal("tenant_id", id) }

// InTenants selects the rows of some tenants.
func InTenants(ids []access.ID) Filter { return func(s *selection) { s.among("tenant_id", ids) } }

// InZone selects the rows of one zone.
func InZone(id access.ID) Filter { return equal("zone_id", id) }

// OfCabinet selects the rows of one cabinet.
func OfCabinet(id access.ID) Filter { return equal("cabinet_id", id) }

// OfDoor selects the readers of one door.
func OfDoor(id access.ID) Filter { return equal("door_id", id) }

// OfDoors selects the readers of some doors.
func OfDoors(ids []access.ID) Filter { return func(s *selection) { s.among("door_id", ids) } }

// OfUser selects the rights of one user.
func OfUser(id access.ID) Filter { return equal("user_id", id) }

// OfAccount selects the assignments of one account.
func OfAccount(id access.ID) Filter { return exactly("account_id", id) }

// RequestedBy selects the operations that one caller asked for.
func RequestedBy(id access.ID) Filter { return equal("requested_by", id) }

// WithID selects one row.
func WithID(id access.ID) Filter { return exactly("id", id) }

// WithName selects the cabinet, or the tokens, of that name.
func WithName(name string) Filter { return exactly("name", name) }

// WithVersion selects the firmware of that version.
func WithVersion(version string) Filter { return exactly("version", version) }

// WithSiteID selects the zones that have an external site id.
func WithSiteID(id string) Filter { return equal("external_site_id", id) }

// WithSubjectID selects the users that have an external subject id.
func WithSubjectID(id string) Filter { return named("external_subject_id", id) }

// WithExternalID selects the revisions of the bookings of that name.
func WithExternalID(id string) Filter { return named("external_id", id) }

// CreatedIn selects by the instant in a row's id. Either end may be zero.
func CreatedIn(window access.Window) Filter {
	return func(s *selection) {
		if !window.From.IsZero() {
			s.and("id >= ?", firstIDAt(window.From))
		}
		if !window.To.IsZero() {
			s.and("id < ?", firstIDAt(window.To))
		}
	}
}

// Unexpired selects the secrets that are still good.
func Unexpired(now time.Time) Filter {
	return func(s *selection) { s.check("expires_at IS NULL OR expires_at > ?", now) }
}

// Unrevoked selects the enrolments that are in force.
func Unrevoked() Filter { return func(s *selection) { s.and("revoked_at IS NULL") } }
