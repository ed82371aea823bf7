package access

import "testing"

func TestAScopeReachesOnlyWhatItsCallerHolds(t *testing.T) {
	a, b, site, other := id(1), id(2), id(3), id(4)
	member := Caller{Role: RoleMember, Grants: []Grant{{Tenant: a, Permissions: []Permission{MayRead}}, {Tenant: b, Zones: []ID{site}}}}
	for _, c := range []struct {
		caller     Caller
		permission Permission
		place      Place
		want       bool
	}{
		{Caller{}, MayRead, Place{}, false},
		{Caller{Role: RoleKey, Grants: []Grant{{}}}, MayRead, Place{}, false},
		{Caller{Role: RoleKey, Grants: []Grant{{Tenant: a}}}, MayManage, Place{a, other}, true},
		{Caller{Role: RoleKey, Grants: []Grant{{Tenant: a}}}, MayRead, Place{b, site}, false},
		{member, MayRead, Place{a, other}, true},
		{member, MayProvision, Place{a, other}, false},
		{member, MayProvision, Place{b, site}, true},
		{member, MayRead, Place{b, other}, false},
		{member, MayRead, Place{Tenant: b}, true},
		{Caller{Role: RoleOperator}, MayManage, Place{}, true},
	} {
		if scope, _ := c.caller.Scope(c.permission); scope.Bounds().Reaches(c.place) != c.want {
			t.Errorf("%+v, to %s at %v: want %t", c.caller, c.permission, c.place, c.want)
		}
	}
}
