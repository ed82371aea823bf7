package access

import "slices"

// Scope is what a query may see: a [KeyScope] or a [PersonScope].
type Scope interface {
	Bounds() Bounds
}

// KeyScope is one tenant, and by its type never more. Nil Zones means all of them.
type KeyScope struct {
	Tenant ID
	Zones  []ID
	// Caller is whose scope it is, or [None].
	Caller ID
}

// PersonScope is every tenant, or those that a member is assigned to.
type PersonScope struct {
	Everything  bool
	Assignments []Grant
	// Caller is whose scope it is, or [None].
	Caller ID
}

// Everywhere is the scope of an operator, and of the server's own work.
var Everywhere Scope = PersonScope{Everything: true}

// Bounds is a scope in the form that a query filters by.
type Bounds struct {
	Everything bool
	// Tenants are reached at least in part, and WholeTenants in every zone.
	Tenants, WholeTenants []ID
	// Zones are those reached in the other tenants.
	Zones []ID
	// Caller sees the users that it created there, as well as those of its zones.
	Caller ID
}

// Bounds implements [Scope].
func (s KeyScope) Bounds() Bounds { return boundsOf(s.Caller, Grant{Tenant: s.Tenant, Zones: s.Zones}) }

// Bounds implements [Scope].
func (s PersonScope) Bounds() Bounds {
	if s.Everything {
		return Bounds{Everything: true}
	}
	return boundsOf(s.Caller, s.Assignments...)
}

func boundsOf(caller ID, grants ...Grant) Bounds {
	b := Bounds{Caller: caller}
	for _, g := range grants {
		if g.Tenant == None {
			continue
		}
		b.Tenants = append(b.Tenants, g.Tenant)
		if g.Zones == nil {
			b.WholeTenants = append(b.WholeTenants, g.Tenant)
		}
		b.Zones = append(b.Zones, g.Zones...)
	}
	return b
}

// Place is where something belongs. What belongs to a tenant as a whole has no
// zone, and what belongs to the installation has neither.
type Place struct {
	Tenant, Zone ID
}

// Reaches reports whether what belongs to a place can be seen.
func (b Bounds) Reaches(p Place) bool {
	if p.Zone == None {
		return b.Everything || slices.Contains(b.Tenants, p.Tenant)
	}
	return b.Spans(p.Tenant) || slices.Contains(b.Zones, p.Zone)
}

// Spans reports whether every zone of a tenant is reached.
func (b Bounds) Spans(tenant ID) bool { return b.Everything || slices.Contains(b.WholeTenants, tenant) }

// Limited reports whether some tenant is reached only in part.
func (b Bounds) Limited() bool { return len(b.WholeTenants) < len(b.Tenants) }

// Ties are what shows a user to a caller that is limited to some zones.
type Ties struct {
	CreatedBy ID
	// Zones are those in which the user has a right, or has had one.
	Zones []ID
}

// Sees reports whether a user of a tenant can be seen. Queries apply the same
// rule themselves; this is for events on their way to a socket.
func (b Bounds) Sees(tenant ID, user Ties) bool {
	switch {
	case b.Spans(tenant):
		return true
	case !b.Reaches(Place{Tenant: tenant}):
		return false
	case b.Caller != None && b.Caller == user.CreatedBy:
		return true
	}
	return slices.ContainsFunc(user.Zones, func(zone ID) bool { return slices.Contains(b.Zones, zone) })
}

// Equal reports whether both reach the same.
func (b Bounds) Equal(other Bounds) bool {
	return b.Everything == other.Everything && slices.Equal(b.WholeTenants, other.WholeTenants) && slices.Equal(b.Zones, other.Zones)
}
