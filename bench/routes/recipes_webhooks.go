package routes

// receiver is a loopback name, which the server refuses to dial.
const receiver = "http://localhost:9/"

func init() {
	const (
		create = "POST /webhooks"
		ping   = "POST /webhooks/{id}/deliveries"
	)
	// first is the webhook that the reads are timed on.
	first := func(d *draft) order {
		id := d.send("GET /webhooks", order{query: "limit=1&tenantId=" + d.Tenant.String()}).Get("items.0.id").Str
		if id == "" {
			id = d.make(create)
		}
		return order{ids: ids(id)}
	}
	for route, r := range map[string]recipe{
		create: func(d *draft) order {
			// A tenant can have only a few.
			for i, spare := range d.send("GET /webhooks", order{query: "tenantId=" + d.Tenant.String()}).Get("items").Array() {
				if i > 0 {
					d.send("DELETE /webhooks/{id}", order{ids: ids(spare.Get("id").Str)})
				}
			}
			return order{body: object{"tenantId": d.Tenant, "url": receiver, "events": []string{"alert.raised"}}}
		},
		"PATCH /webhooks/{id}":              func(d *draft) order { return order{ids: first(d).ids, body: object{"enabled": true}} },
		"DELETE /webhooks/{id}":             func(d *draft) order { return order{ids: ids(d.make(create))} },
		"POST /webhooks/{id}/rotate-secret": first,
		"POST /webhooks/{id}/replay":        first,
		ping:                                first,
		ping + "/{deliveryId}/replay": func(d *draft) order {
			sent := d.follow(ping)
			return order{ids: ids(sent.Get("webhookId").Str, sent.ID())}
		},
	} {
		recipes[route] = r
	}
}
