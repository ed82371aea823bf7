package routes

import (
	"net/url"

	"wardn/bench/rig"
)

func init() {
	const create, batch = "POST /access-rights", "POST /provisioning/batches"
	item := func(d *draft) object { return recipes[create](d).body }
	booked := func(d *draft) order {
		right := d.follow(create)
		return order{query: url.Values{"zoneId": {right.Get("zoneId").Str}, "externalId": {right.Get("externalId").Str}}.Encode()}
	}
	started := func(d *draft) order { return order{ids: ids(d.follow(batch).Get("operationId").Str)} }
	for route, r := range map[string]recipe{
		"GET /provisioning/access-rights":        booked,
		"DELETE /provisioning/access-rights":     booked,
		batch:                                    func(d *draft) order { return order{body: object{"items": []object{item(d)}}} },
		"GET /provisioning/batches/{id}":         started,
		"GET /provisioning/batches/{id}/results": started,
		"POST /provisioning/reconciliations": func(d *draft) order {
			right := item(d)
			return order{body: object{"zoneId": d.Zone, "externalIdPrefix": right["externalId"], "items": []object{right}}}
		},
		"GET /access-rights/{id}/qr-code": func(d *draft) order {
			right := item(d)
			right["credentials"] = []object{{"type": "qrCode", "value": rig.Name()}}
			return order{ids: ids(d.send(create, order{body: right}).Get("id").Str)}
		},
		"DELETE /devices/{id}/board": func(d *draft) order { return order{ids: ids(d.make("POST /devices"))} },
	} {
		recipes[route] = r
	}
}
