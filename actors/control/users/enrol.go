package users

import (
	"context"
	"fmt"
	"slices"
	"time"

	"wardn/access"
	"wardn/actors/control"
	"wardn/persistence"
)

var errNothingToEnrol = access.Conflict("nothing_to_enrol",
	"the event has no credential to enrol: it was a PIN, the door knew it, or its holder has been erased")

// CredentialShown returns the credential that a door did not know in an event,
// so that a right can be given for it. at is when the event occurred.
//
// That right will show the value. So a caller that is limited to some zones is
// refused a credential that only other zones name, until their rights have ended.
func CredentialShown(ctx context.Context, env *control.Env, scope access.Scope, id access.ID, at time.Time) (access.Credential, error) {
	event, err := env.DB.StoredEvent(ctx, scope, id, at)
	if err != nil {
		return access.Credential{}, err
	}
	credential, err := credentialOf(ctx, env, event)
	if err != nil {
		return access.Credential{}, err
	}
	bounds := scope.Bounds()
	if bounds.Spans(event.Tenant) {
		return credential, nil
	}

	history, err := persistence.Tenures(ctx, env.DB, event.Tenant, credential)
	if err != nil {
		return access.Credential{}, err
	}
	history = naming(history, credential)
	now := time.Now()
	readable := slices.ContainsFunc(history, func(t access.Tenure) bool { return slices.Contains(bounds.Zones, t.Zone) })
	inUse := slices.ContainsFunc(history, func(t access.Tenure) bool { return t.To.After(now) })
	if inUse && !readable {
		return access.Credential{}, access.Forbidden(
			"this credential is in use in a zone that the caller does not reach; give its value, or ask someone who reaches that zone to enrol it")
	}
	return credential, nil
}

// credentialOf takes the value from the event, or else from the right that names it.
func credentialOf(ctx context.Context, env *control.Env, event access.Activity) (access.Credential, error) {
	if event.Credential.Value != "" {
		return event.Credential, nil
	}
	right, err := persistence.Rights.Find(ctx, env.DB, access.KeyScope{Tenant: event.Tenant}, persistence.WithID(event.NamedBy))
	if err != nil {
		return access.Credential{}, fmt.Errorf("read the right that names an event's credential: %w", err)
	}
	if right == nil {
		return access.Credential{}, errNothingToEnrol
	}
	for _, credential := range right.Credentials {
		if slices.Contains(env.HashKey(event.Tenant).Keys(credential), event.CredentialKey) {
			return credential, nil
		}
	}
	return access.Credential{}, errNothingToEnrol
}
