package persistence

import (
	"context"
	"slices"
	"time"

	"wardn/access"
)

// Occupants holds who is inside each zone.
var Occupants = newTable[access.Occupant](tableSpec{
	name: "occupants", noun: "occupant", owner: ofZone, refine: func(s *selection) { s.and("inside") },
	columns: "id, tenant_id, zone_id, door_id, right_id, since",
})

// CountOccupants counts all who are inside a zone.
func CountOccupants(ctx context.Context, src Source, scope access.Scope, zone access.ID) (int, error) {
	return Occupants.selection(scope, []Filter{InZone(zone)}).count(ctx, src, Occupants.name, 0)
}

// moveOccupants queues the latest passage of each user among some events, and
// nothing if none has a direction. Events arrive late, so a departure is kept
// too. No passage counts as later than its arrival, or a wrong clock would
// outvote all that follow.
func (tx *Tx) moveOccupants(events []*access.Activity) {
	var users, tenants, zones, doors, rights []access.ID
	var instants []time.Time
	var inside []bool
	for _, e := range events {
		if e.Moves() {
			users, tenants, zones, doors, rights = append(users, e.User), append(tenants, e.Tenant), append(zones, e.Zone), append(doors, e.Door), append(rights, e.Right)
			instants = append(instants, slices.MinFunc([]time.Time{e.OccurredAt, e.ReceivedAt}, time.Time.Compare))
			inside = append(inside, e.Direction == access.DirectionIn)
		}
	}
	if len(users) == 0 {
		return
	}
	tx.write(`
		INSERT INTO occupants (`+Occupants.columns+`, inside)
		SELECT DISTINCT ON (zone_id, id) `+Occupants.columns+`, inside
		FROM unnest($1::uuid[], $2::uuid[], $3::uuid[], $4::uuid[], $5::uuid[], $6::timestamptz[], $7::bool[])
			WITH ORDINALITY AS passage(`+Occupants.columns+`, inside, n)
		ORDER BY zone_id, id, since DESC, n DESC
		ON CONFLICT (zone_id, id) DO UPDATE SET door_id = excluded.door_id, right_id = excluded.right_id, since = excluded.since, inside = excluded.inside
		WHERE occupants.since <= excluded.since`, users, tenants, zones, doors, rights, instants, inside)
}
