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
	Total     int    `json:"total" doc:"The cabinets of the zone."`
}

func showDelivery(d access.Delivery) *deliveryView {
	return &deliveryView{d.State(), d.Confirmed, d.Total}
}

// Waiting is the query of a change to a right.
type Waiting struct {
	Wait string `json:"wait,omitzero" pattern:"^[0-9]{1,5}(ms|s)$" patternDescription:"a duration such as 5s or 500ms" doc:"Answer once every cabinet has confirmed, or after this long: at most 20s."`
}

func (r *request) wait() (time.Duration, error) {
	text := r.http.QueryArgs().Peek("wait")
	if !r.route.waits || len(text) == 0 {
		return 0, nil
	}
	wait, err := time.ParseDuration(string(text))
	if err != nil || wait > maxWait {
		return 0, access.Invalid("wait", "is longer than the limit of %s", maxWait)
	}
	return wait, nil
}

// awaitDelivery returns the answer to a change of a right as it is after the
// wait. The change is committed, so a wait that fails leaves the answer as it was.
func (r *request) awaitDelivery(answer []byte, wait time.Duration) []byte {
	var right struct {
		ID access.ID `json:"id"`
	}
	if json.Unmarshal(answer, &right) != nil {
		return answer
	}
	fate, err := rights.AwaitDelivery(r.ctx, r.s.Env, r.scope, right.ID, wait)
	if err != nil {
		return answer
	}
	return encode(showFate(fate))
}

func listMissingDevices(r *request, p *Paging) (pageView[DeviceView], error) {
	right, err := persistence.Rights.Get(r.ctx, r.s.Env.DB, r.scope, r.id("id"))
	if err != nil {
		return pageView[DeviceView]{}, err
	}
	return pageOfFleet(r, *p, showDevice, []persistence.Filter{persistence.Missing(right)})
}
