package httpapi

import (
	"fmt"
	"time"

	"wardn/access"
	"wardn/actors/control/users"
)

// eventReference names an event. The log has no index of ids, so it takes the instant too.
type eventReference struct {
	ID         access.ID `json:"id"`
	OccurredAt time.Time `json:"occurredAt"`
}

// resolveEvents gives each credential that names an event the value that was shown in it.
func (r *request) resolveEvents(set *CredentialSet) error {
	for i := range set.Credentials {
		c := &set.Credentials[i]
		if c.FromEvent == nil {
			continue
		}
		if c.Value != nil || c.Generate {
			return access.Invalid(fmt.Sprintf("credentials[%d].fromEvent", i), "may not be given beside value or generate")
		}
		shown, err := users.CredentialShown(r.ctx, r.s.Env, r.scope, c.FromEvent.ID, c.FromEvent.OccurredAt)
		if err != nil {
			return err
		}
		given := access.Credential{Type: c.Type, Value: shown.Value}
		if !given.Overlaps(shown) {
			return access.Invalid(fmt.Sprintf("credentials[%d].type", i), "is not the type of the event's credential")
		}
		c.Value, c.FromEvent = &shown.Value, nil
	}
	return nil
}
