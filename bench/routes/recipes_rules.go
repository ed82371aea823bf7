package routes

import "wardn/bench/rig"

func init() {
	const (
		block  = "POST /blocked-credentials"
		unlock = " /doors/{id}/unlock-schedule"
	)
	badge := func() object { return object{"type": "badge", "value": rig.Name()} }
	resource("/schedules", "name", func(d *draft) object {
		return object{"zoneId": d.Zone, "name": rig.Name(), "periods": []object{{"days": []string{"mon"}, "from": "09:00", "to": "17:00"}}}
	})
	// switched adds the recipes of a state that PUT sets and DELETE clears.
	switched := func(path, idField string, put recipe) {
		recipes["PUT"+path] = put
		recipes["DELETE"+path] = func(d *draft) order { return order{ids: ids(d.follow("PUT" + path).Get(idField).Str)} }
	}
	switched(unlock, "id", func(d *draft) order {
		return order{ids: ids(d.make("POST /doors")), body: object{"scheduleId": d.make("POST /schedules")}}
	})
	switched(" /users/{id}/suspension", "userId", func(d *draft) order { return order{ids: ids(d.make("POST /users"))} })
	// In a zone of its own, a lockdown refuses no other recipe's open.
	switched(" /zones/{id}/lockdown", "zoneId", func(d *draft) order {
		zone := d.make("POST /zones")
		cabinet := d.send("POST /devices", order{body: object{"zoneId": zone, "name": rig.Name()}}).ID()
		d.send("POST /doors", order{body: object{"controllerId": cabinet, "name": rig.Name()}})
		return order{ids: ids(zone)}
	})
	recipes["POST /zones/{id}/release"] = func(d *draft) order { return order{ids: ids(d.make("POST /zones"))} }
	recipes[block] = func(d *draft) order { return order{body: object{"tenantId": d.Tenant, "credential": badge()}} }
	recipes["DELETE /blocked-credentials/{id}"] = func(d *draft) order { return order{ids: ids(d.make(block))} }
	recipes["POST /access-checks"] = func(d *draft) order {
		right := d.follow("POST /access-rights")
		credential := object{"type": "badge", "value": right.Get("credentials.0.value").Str}
		return order{body: object{"doorId": d.make("POST /doors"), "credential": credential}}
	}
}
