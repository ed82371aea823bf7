package checks

import (
	"context"
	"time"

	"wardn/access"
	"wardn/persistence"
	"wardn/transport/wire"
	"wardn/transport/wire/zonestate"
)

// User decides from the live rights that one user has in a door's zone,
// whatever credentials they name. The door is met at reader, which may be nil.
func User(
	ctx context.Context, src persistence.Source, door access.Door, reader *wire.Reader, rights []access.Right, at time.Time,
) (access.Decision, error) {
	zone := persistence.ViewZone(ctx, src, door.Zone)
	found := make([]access.Entry, len(rights))
	for i := range rights {
		found[i] = zonestate.Entry(zone, rights[i].ID, zonestate.RightValue(&rights[i], nil))
	}
	gate := zonestate.Gate(zone, door.ID, zonestate.Door(zone, door.ID), reader)
	return access.Decide(gate, access.Request{At: at}, found), zone.Err
}
