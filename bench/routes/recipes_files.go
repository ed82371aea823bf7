package routes

import (
	"fmt"
	"net/url"
	"time"

	"wardn/bench/rig"
)

// An export and a count cost what they read, so each is asked for something
// that is of one size in both estates: one user's rows, or a day with none.
func init() {
	ofOneUser := func(d *draft) order { return order{query: "userId=" + d.OrdinaryUser.String()} }
	beforeHistory := func(d *draft) string {
		to := d.until.AddDate(-1, 0, 0).UTC()
		return url.Values{"from": {to.AddDate(0, 0, -1).Format(time.RFC3339)}, "to": {to.Format(time.RFC3339)}}.Encode()
	}
	for route, r := range map[string]recipe{
		"POST /imports": func(d *draft) order {
			return order{query: "zoneId=" + d.Zone.String(), content: fmt.Sprintf("externalSubjectId,badge,validTo\n%s,%s,2099-12-31\n", rig.Name(), rig.Name())}
		},
		"GET /exports/activity-logs": ofOneUser,
		"GET /exports/access-rights": ofOneUser,
		"GET /exports/audit-logs":    func(d *draft) order { return order{query: beforeHistory(d)} },
		"GET /zones/{id}/passages":   func(d *draft) order { return order{ids: ids(d.Zone), query: beforeHistory(d)} },
		"GET /doors/{id}/openers": func(d *draft) order {
			// The filled rights have made-up records, so they open nothing.
			door, right := d.online.Doors[0].ID, recipes["POST /access-rights"](d)
			right.body["zoneId"] = d.send("GET /doors/{id}", order{ids: ids(door)}).Get("zoneId").Str
			d.send("POST /access-rights", right)
			return order{ids: ids(door), query: "limit=1"}
		},
		"GET /users/{id}/doors": func(d *draft) order {
			return order{ids: ids(d.follow("POST /access-rights").Get("userId").Str), query: "limit=1"}
		},
	} {
		recipes[route] = r
	}
}
