package httpapi

import (
	"time"

	"github.com/go-json-experiment/json"

	"wardn/access"
	"wardn/actors/control/rights"
	"wardn/persistence"
)

// maxWait leaves a request time to commit before it waits.
const maxWait = 20 * time.Second

type deliveryView struct {
	State     string `json:"state" enum:"delivered,pending,offline,no_devices" doc:"offline means that a cabinet that has not confirmed is away, and decides as it did before."`
	Confirmed int    `json:"confirmed"`
	Total     int    `json:"total" doc:"The cabinets of the zone, or for a block or a suspension those of the tenant."`
}

func showDelivery(d access.Delivery) *deliveryView {
	return &deliveryView{d.State(), d.Confirmed, d.Total}
}

// Waiting is the query of a change that cabinets have to confirm.
type Waiting struct {
	Wait string `json:"wait,omitzero" pattern:"^[0-9]{1,5}(ms|s)$" patternDescription:"a duration such as 5s or 500ms" doc:"Answer once every cabinet has confirmed, or after this long: at most 20s."`
}

func (r *request) wait() (time.Duration, error) {
	text := r.http.QueryArgs().Peek("wait")
	if r.route.await == nil || len(text) == 0 {
		return 0, nil
	}
	wait, err := time.ParseDuration(string(text))
	if err != nil || wait > maxWait {
		return 0, access.Invalid("wait", "is longer than the limit of %s", maxWait)
	}
	return wait, nil
}

// awaiter returns the answer to a change as it is after a wait for its delivery.
type awaiter func(r *request, answer []byte, wait time.Duration) []byte

// awaiting makes an [awaiter] for answers of one type. follow returns a function
// that reads the delivery, and brings the view up to date. The change is
// committed, so a wait that fails leaves the answer as it was.
func awaiting[View any](follow func(*request, *View) func() (access.Delivery, error)) awaiter {
	return func(r *request, answer []byte, wait time.Duration) []byte {
		var view View
		if json.Unmarshal(answer, &view) != nil || rights.AwaitDelivery(wait, follow(r, &view)) != nil {
			return answer
		}
		return encode(view)
	}
}

func (r *request) awaitDelivery(answer []byte, wait time.Duration) []byte {
	return r.route.await(r, answer, wait)
}

func listMissingDevices(r *request, p *Paging) (pageView[DeviceView], error) {
	right, err := persistence.Rights.Get(r.ctx, r.s.Env.DB, r.scope, r.id("id"))
	if err != nil {
		return pageView[DeviceView]{}, err
	}
	return pageOfFleet(r, *p, showDevice, []persistence.Filter{persistence.Missing(right)})
}
