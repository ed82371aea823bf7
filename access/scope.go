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
}

// PersonScope is every tenant, or those that a member is assigned to.
type PersonScope struct {
	Everything  bool
	Assignments []Grant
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
}

// Bounds implements [Scope].
func (s KeyScope) Bounds() Bounds { return boundsOf(Grant{Tenant: s.Tenant, Zones: s.Zones}) }

// Bounds implements [Scope].
func (s PersonScope) Bounds() Bounds {
	if s.Everything {
		return Bounds{Everything: true}
	}
	return boundsOf(s.Assignments...)
}

func boundsOf(grants ...Grant) (b Bounds) {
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

// Equal reports whether both reach the same.
func (b Bounds) Equal(other Bounds) bool {
	return b.Everything == other.Everything && slices.Equal(b.WholeTenants, other.WholeTenants) && slices.Equal(b.Zones, other.Zones)
}
