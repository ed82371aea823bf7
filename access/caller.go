package access

import (
	"slices"
	"time"
)

// Permission is a kind of thing that a key or an assignment may do.
type Permission string

// The permissions. [MayAnything] is no permission itself: it asks for the reach
// of all that a caller holds.
const (
	MayAnything  Permission = ""
	MayRead      Permission = "read"
	MayProvision Permission = "provision"
	MayOperate   Permission = "doors"
	MayInstall   Permission = "install"
	MayManage    Permission = "manage"
)

// Grant is what a key or an assignment gives within one tenant. Nil Zones and
// nil Permissions each mean all of them.
type Grant struct {
	Tenant      ID
	Zones       []ID
	Permissions []Permission
}

// Allows reports whether the grant includes a permission.
func (g Grant) Allows(p Permission) bool {
	return p == MayAnything || g.Permissions == nil || slices.Contains(g.Permissions, p)
}

// Covers reports whether g gives everything that other does.
func (g Grant) Covers(other Grant) bool {
	return g.Tenant == other.Tenant && covers(g.Zones, other.Zones) && covers(g.Permissions, other.Permissions)
}

func covers[T comparable](wide, narrow []T) bool {
	if wide == nil || narrow == nil {
		return wide == nil
	}
	return !slices.ContainsFunc(narrow, func(v T) bool { return !slices.Contains(wide, v) })
}

// Role is how far a caller reaches.
type Role string

// The roles.
const (
	RoleKey      Role = "key"
	RoleMember   Role = "member"
	RoleOperator Role = "operator"
	RoleAdmin    Role = "admin"
)

// CallerKind is how a caller proved who it is.
type CallerKind string

// The kinds of caller.
const (
	CallerKey     CallerKind = "apiKey"
	CallerAccount CallerKind = "account"
	CallerRealm   CallerKind = "realm"
	CallerCabinet CallerKind = "cabinet"
	CallerSystem  CallerKind = "system"
)

// Caller is someone whose credential has been verified.
type Caller struct {
	Kind CallerKind
	ID   ID
	Name string
	Role Role
	// Grants holds the one grant of a key, or the assignments of a member.
	Grants []Grant
	// Secret is the session or personal token that an account presented.
	Secret    ID
	ExpiresAt *time.Time
	// RateLimit replaces the limit of the caller's address, unless it is 0.
	RateLimit int
}

// IsPerson reports whether a human being, not a program's key, is calling.
func (c Caller) IsPerson() bool { return c.Kind == CallerAccount || c.Kind == CallerRealm }

// SeesEverything reports whether the caller supervises every tenant.
func (c Caller) SeesEverything() bool { return c.Role == RoleOperator || c.Role == RoleAdmin }

// Scope returns where the caller holds a permission, and whether that is anywhere.
func (c Caller) Scope(p Permission) (Scope, bool) {
	if c.SeesEverything() {
		return Everywhere, true
	}
	held := slices.DeleteFunc(slices.Clone(c.Grants), func(g Grant) bool { return !g.Allows(p) })
	if c.Role == RoleKey && len(held) == 1 {
		return KeyScope{Tenant: held[0].Tenant, Zones: held[0].Zones, Caller: c.ID}, true
	}
	// A member with no assignment is refused nothing: there is nothing to see.
	return PersonScope{Assignments: held, Caller: c.ID}, len(held) > 0 || len(c.Grants) == 0
}

// Covers reports whether the caller holds everything that a grant gives.
func (c Caller) Covers(grant Grant) bool {
	return c.SeesEverything() || slices.ContainsFunc(c.Grants, func(g Grant) bool { return g.Covers(grant) })
}
