package checks

import (
	"context"
	"time"

	"wardn/access"
	"wardn/persistence"
	"wardn/transport/wire/zonestate"
)

// User decides from the live rights that one user has in a door's zone,
// whatever credentials they name.
func User(ctx context.Context, src persistence.Source, door access.Door, rights []access.Right, at time.Time) (access.Decision, error) {
	zone := persistence.ViewZone(ctx, src, door.Zone)
	found := make([]access.Entry, len(rights))
	for i := range rights {
		found[i] = zonestate.Entry(zone, rights[i].ID, zonestate.RightValue(&rights[i], nil))
	}
	decision := access.Decide(zonestate.Gate(zone, door.ID, zonestate.Door(zone, door.ID), nil), access.Request{At: at}, found)
	return decision, zone.Err
}
