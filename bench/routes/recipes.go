package routes

import (
	"net/http"
	"path"
	"time"

	"wardn/bench/rig"
)

type object = rig.Object

// recipes has an entry for each route that is not a plain read. It is filled in
// init, since recipes follow one another.
var recipes = map[string]recipe{}

// anyone is the credential of a route that takes none.
var anyone = &rig.Caller{}

func ids(ids ...any) []any { return ids }

// resource adds the recipes that create, change and delete one kind of thing.
// The change gives a field a new text.
func resource(collection, field string, create func(*draft) object) {
	post := "POST " + collection
	recipes[post] = func(d *draft) order { return order{body: create(d)} }
	recipes["PATCH "+collection+"/{id}"] = func(d *draft) order { return order{ids: ids(d.make(post)), body: object{field: rig.Name()}} }
	recipes["DELETE "+collection+"/{id}"] = func(d *draft) order { return order{ids: ids(d.make(post))} }
}

// attachment is [resource] for what belongs to a cabinet.
func attachment(name, placeholder, field string, create func() order) {
	post := "POST /devices/{id}/" + name
	item := " /devices/{id}/" + name + "/" + placeholder
	recipes[post] = func(d *draft) order {
		o := create()
		o.ids = ids(d.Cabinet)
		return o
	}
	recipes["PATCH"+item] = func(d *draft) order { return order{ids: ids(d.Cabinet, d.make(post)), body: object{field: rig.Name()}} }
	recipes["DELETE"+item] = func(d *draft) order { return order{ids: ids(d.Cabinet, d.make(post))} }
}

func init() {
	estateRecipes()
	callerRecipes()
	fleetRecipes()
	rightRecipes()
}

func estateRecipes() {
	resource("/tenants", "description", func(*draft) object { return object{"name": rig.Name()} })
	resource("/zones", "name", func(d *draft) object { return object{"tenantId": d.Tenant, "name": rig.Name()} })
	resource("/devices", "name", func(d *draft) object { return object{"zoneId": d.Zone, "name": rig.Name()} })
	resource("/doors", "name", func(d *draft) object { return object{"controllerId": d.Cabinet, "name": rig.Name()} })
	resource("/identification-devices", "name", func(d *draft) object { return object{"doorId": d.Door, "name": rig.Name()} })
	resource("/door-groups", "name", func(d *draft) object { return object{"zoneId": d.Zone, "name": rig.Name(), "doorIds": ids(d.Door)} })
	attachment("links", "{linkId}", "label", func() order { return order{body: object{"label": rig.Name(), "url": "https://router.example"}} })
	attachment("documentation", "{documentId}", "title", func() order { return order{query: "title=" + rig.Name(), file: true} })

	recipes["PATCH /tenants/{id}"] = func(d *draft) order { return order{ids: ids(d.Tenant), body: object{"description": rig.Name()}} }
	recipes["DELETE /tenants/{id}"] = func(d *draft) order {
		tenant := d.follow("POST /tenants")
		return order{ids: ids(tenant.ID()), query: "confirm=" + tenant.Get("name").Str}
	}
	recipes["POST /maintenance/retention"] = func(*draft) order { return order{} }
}

func callerRecipes() {
	const assignment = " /accounts/{id}/tenants/{tenantId}"
	resource("/accounts", "name", func(d *draft) object { return object{"email": rig.Name() + "@bench.example", "password": d.Password} })
	for route, r := range map[string]recipe{
		"PUT" + assignment: func(d *draft) order { return order{ids: ids(d.make("POST /accounts"), d.Tenant), body: object{}} },
		"DELETE" + assignment: func(d *draft) order {
			return order{ids: ids(d.follow("PUT"+assignment).Get("accountId").Str, d.Tenant)}
		},
		"POST /tenants/{id}/api-keys": func(d *draft) order { return order{ids: ids(d.Tenant), body: object{"name": rig.Name()}} },
		"DELETE /tenants/{id}/api-keys/{keyId}": func(d *draft) order {
			return order{ids: ids(d.Tenant, d.make("POST /tenants/{id}/api-keys"))}
		},
		"POST /auth/setup": func(d *draft) order {
			return order{as: anyone, refusal: http.StatusUnauthorized, body: object{"token": "wset_spent", "email": rig.AdminEmail, "password": d.Password}}
		},
		"POST /auth/login": func(d *draft) order {
			d.revokeSpareTokens()
			return order{as: anyone, body: object{"email": d.operatorEmail, "password": d.Password, "deviceName": spareToken}}
		},
		"POST /auth/session": func(d *draft) order {
			return order{as: anyone, body: object{"email": d.operatorEmail, "password": d.Password}}
		},
		"POST /auth/logout": func(d *draft) order { return order{as: new(rig.Bearer(d.follow("POST /me/tokens").Get("token").Str))} },
		"POST /me/password": func(d *draft) order {
			_, token := d.signUp()
			return order{as: &token, body: object{"currentPassword": d.Password, "newPassword": rig.Name()}}
		},
		"POST /me/tokens": func(d *draft) order {
			d.revokeSpareTokens()
			return order{as: d.operator(), body: object{"name": spareToken}}
		},
		"DELETE /me/tokens/{id}": func(d *draft) order { return order{as: d.operator(), ids: ids(d.make("POST /me/tokens"))} },
	} {
		recipes[route] = r
	}
}

func fleetRecipes() {
	steer := func(d *draft) order { return order{ids: ids(d.make("POST /rollouts"))} }
	for action, body := range map[string]object{"log-level": {"level": "info"}, "debug": {"enabled": false}, "full-resync": nil, "restart": nil, "reboot": nil} {
		recipes["POST /devices/{id}/actions/"+action] = func(d *draft) order { return order{ids: ids(d.online.ID), body: body} }
	}
	for route, r := range map[string]recipe{
		"POST /doors/{id}/actions/open": func(d *draft) order { return order{ids: ids(d.online.Doors[0].ID)} },
		"POST /firmware":                func(*draft) order { return order{query: "version=" + rig.Name(), file: true} },
		"POST /devices/{id}/actions/ota": func(d *draft) order {
			return order{ids: ids(d.online.ID), body: object{"version": d.follow("POST /firmware").Get("version").Str}}
		},
		"GET /updates/{id}": func(d *draft) order {
			update := d.update()
			return order{as: new(rig.Bearer(update.Token)), ids: ids(path.Base(update.Path))}
		},
		"POST /alerts/{id}/acknowledge": func(d *draft) order {
			return order{ids: ids(d.send("GET /alerts", order{query: "limit=1&controllerId=" + d.Cabinet.String()}).Get("items.0.id").Str)}
		},
		"POST /devices/{id}/enrolment-tokens": func(d *draft) order { return order{ids: ids(d.make("POST /devices"))} },
		"POST /enrolments": func(d *draft) order {
			return order{as: anyone, body: object{"token": d.follow("POST /devices/{id}/enrolment-tokens").Get("token").Str, "csr": d.signingRequest()}}
		},
		"POST /enrolments/{id}/certificates": func(d *draft) order {
			enrolment, request := d.enrol()
			return order{as: anyone, ids: ids(enrolment.Get("enrolmentId").Str), body: object{"csr": request}}
		},
		"DELETE /devices/{id}/enrolments/{enrolmentId}": func(d *draft) order {
			enrolment, _ := d.enrol()
			return order{ids: ids(enrolment.Get("controllerId").Str, enrolment.Get("enrolmentId").Str)}
		},
		"PUT /devices/{id}/wiring": func(d *draft) order {
			return order{ids: ids(d.Cabinet), body: object{"doors": []object{{"doorId": d.Door}}}}
		},
		"POST /rollouts": func(d *draft) order {
			return order{body: object{"version": d.follow("POST /firmware").Get("version").Str, "controllerIds": ids(d.make("POST /devices"))}}
		},
		"POST /rollouts/{id}/pause":  steer,
		"POST /rollouts/{id}/resume": steer,
		"POST /rollouts/{id}/cancel": steer,
		"GET /ws/cabinet":            func(*draft) order { return order{as: anyone, socket: true} },
		"GET /ws/activity":           func(*draft) order { return order{socket: true} },
		"GET /ws/debug":              func(d *draft) order { return order{socket: true, query: "device=" + d.online.ID.String()} },
	} {
		recipes[route] = r
	}
}

func rightRecipes() {
	const create = "POST /access-rights"
	credentials := func() []object { return []object{{"type": "badge", "value": rig.Name()}} }
	right := func(d *draft) order {
		return order{body: object{
			"zoneId": d.Zone, "userId": d.make("POST /users"), "externalId": rig.Name(), "credentials": credentials(),
			"validFrom": d.until.Format(time.RFC3339), "validTo": d.until.AddDate(1, 0, 0).Format(time.RFC3339),
		}}
	}
	holder := func(d *draft) order { return order{ids: ids(d.follow(create).Get("userId").Str)} }
	resource("/users", "fullName", func(d *draft) object { return object{"tenantId": d.Tenant, "externalSubjectId": rig.Name()} })
	for route, r := range map[string]recipe{
		create:                             right,
		"POST /provisioning/access-rights": right,
		"DELETE /users/{id}":               holder,
		"DELETE /users/{id}/personal-data": holder,
		"DELETE /access-rights/{id}":       func(d *draft) order { return order{ids: ids(d.make(create))} },
		"POST /access-rights/{id}/credentials": func(d *draft) order {
			return order{ids: ids(d.make(create)), body: object{"credentials": credentials()}}
		},
		"POST /access-rights/{id}/actions/reinstate": func(d *draft) order {
			revoked := order{ids: ids(d.make(create))}
			d.send("DELETE /access-rights/{id}", revoked)
			return revoked
		},
	} {
		recipes[route] = r
	}
}
