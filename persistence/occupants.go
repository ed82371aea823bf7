package persistence

import (
	"context"
	"fmt"
	"maps"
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

// moveOccupants brings the occupants up to date with some events, and does
// nothing if none has a direction. Events arrive late, so the new passages are
// gone through together with the stored ones that they can bear on. The caller
// holds the lock that orders intake.
func (tx *Tx) moveOccupants(ctx context.Context, events []*access.Activity, hashKey func(tenant access.ID) access.HashKey) error {
	added, err := tx.passagesOf(ctx, events, hashKey)
	if err != nil || len(added) == 0 {
		return err
	}
	stored, err := tx.relatedPassages(ctx, added)
	if err != nil {
		return fmt.Errorf("read earlier passages: %w", err)
	}
	before := map[*access.Passage]time.Time{}
	for _, p := range stored {
		before[p] = p.Until
	}
	all := slices.Concat(stored, added)
	access.EndStays(all)

	var outdated []*access.Passage
	for p, until := range before {
		if !p.Until.Equal(until) {
			old := *p
			old.Until = until
			outdated = append(outdated, &old)
			added = append(added, p)
		}
	}
	tx.putOccupants(all)
	tx.replacePassages(outdated, added)
	return nil
}

// passagesOf returns the passages among some events. No passage counts as later
// than its arrival, or a wrong clock would outvote all that follow.
func (tx *Tx) passagesOf(
	ctx context.Context, events []*access.Activity, hashKey func(tenant access.ID) access.HashKey,
) ([]*access.Passage, error) {
	var moving []*access.Activity
	var unkeyed []access.ID
	for _, e := range events {
		if !e.Moves() {
			continue
		}
		moving = append(moving, e)
		if e.PassageKey == access.None && e.Credential.Type != "" && e.Right != access.None {
			unkeyed = append(unkeyed, e.Right)
		}
	}
	// A cabinet of 0.1.0 gives only the credential's type, so its right has to tell the rest.
	terms := map[access.ID]access.Terms{}
	if len(unkeyed) > 0 {
		rights, err := Rights.All(ctx, tx, access.Everywhere, WithIDs(unkeyed))
		if err != nil {
			return nil, fmt.Errorf("read the rights of passages: %w", err)
		}
		for _, right := range rights {
			terms[right.ID] = right.Terms
		}
	}

	var passages []*access.Passage
	for _, e := range moving {
		p := &access.Passage{
			User: e.User, Tenant: e.Tenant, Zone: e.Zone, Door: e.Door, Right: e.Right,
			Credential: e.PassageKey, Direction: e.Direction, Position: e.Position,
			At: slices.MinFunc([]time.Time{e.OccurredAt, e.ReceivedAt}, time.Time.Compare),
		}
		if right := terms[e.Right]; p.Credential == access.None && right.Zone == e.Zone {
			p.Credential = hashKey(e.Tenant).SoleCredential(right, e.Credential.Type)
		}
		passages = append(passages, p)
	}
	return passages, nil
}

// putOccupants queues the row of each user among some passages, which are in
// order: the entry by which they are inside, or else their last passage. It also
// drops the passages that ended a week before that one.
func (tx *Tx) putOccupants(passages []*access.Passage) {
	type occupant struct{ user, zone access.ID }
	latest := map[occupant]*access.Passage{}
	for _, p := range passages {
		who := occupant{p.User, p.Zone}
		if latest[who] == nil || !latest[who].Inside() {
			latest[who] = p
		}
	}
	tx.write(`
		WITH latest AS (SELECT * FROM `+passageArrays+`),
		put AS (
			INSERT INTO occupants (`+Occupants.columns+`, inside)
			SELECT user_id, tenant_id, zone_id, door_id, right_id, occurred_at, until = 'infinity' FROM latest
			ON CONFLICT (zone_id, id) DO UPDATE
			SET door_id = excluded.door_id, right_id = excluded.right_id, since = excluded.since, inside = excluded.inside)
		DELETE FROM passages WHERE ctid = ANY(ARRAY(
			SELECT old.ctid FROM latest l, LATERAL (
				SELECT ctid FROM passages
				WHERE user_id = l.user_id AND zone_id = l.zone_id AND until < l.occurred_at - interval '7 days' OFFSET 0) old))`,
		passageArguments(slices.Collect(maps.Values(latest)))...)
}
