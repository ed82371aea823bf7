package checks

import (
	"cmp"
	"context"
	"slices"
	"time"

	"wardn/access"
	"wardn/actors/control"
	"wardn/persistence"
	"wardn/transport/wire"
	"wardn/transport/wire/zonestate"
)

// Opening is a right that opens a door.
type Opening struct {
	Door  access.Door
	Right access.Right
	// Reason is [access.ReasonDoorUnlocked] where no right is needed at the time.
	Reason access.Reason
	// Types are those of the right's credentials that open it.
	Types []string
}

// WhoOpens returns a page of the rights that open a door at an instant, in the order of their ids.
func WhoOpens(ctx context.Context, env *control.Env, scope access.Scope, id access.ID, at time.Time, page persistence.Page) ([]Opening, error) {
	door, err := persistence.Doors.Get(ctx, env.DB, scope, id)
	if err != nil {
		return nil, err
	}
	zone := persistence.ViewZone(ctx, env.DB, door.Zone)
	gate := zonestate.Gate(zone, id, zonestate.Door(zone, id), nil)
	if zone.Err != nil || gate.ModeAt(at, true) == access.ModeLocked {
		return nil, zone.Err
	}
	return fill(page, func(page persistence.Page) (found []Opening, next access.ID, err error) {
		// The filters only spare work: they leave out no right that could open the door.
		rights, err := persistence.Rights.List(ctx, env.DB, scope, page, persistence.InZone(door.Zone), persistence.GrantingAt(at), persistence.Reaching(gate.Groups))
		if len(rights) == 0 {
			return nil, access.None, err
		}
		claims, err := claimsOf(ctx, env, zone, rights)
		for _, c := range claims {
			if opening, opens := c.at(door, gate, at); opens {
				found = append(found, opening)
			}
		}
		return found, rights[len(rights)-1].ID, err
	})
}

// OpenedBy returns a page of the doors that a user opens at an instant, in the
// order of their ids, each with the right that lasts longest.
func OpenedBy(ctx context.Context, env *control.Env, scope access.Scope, user access.ID, at time.Time, page persistence.Page) ([]Opening, error) {
	if _, err := persistence.Users.Get(ctx, env.DB, scope, user); err != nil {
		return nil, err
	}
	rights, err := persistence.Rights.All(ctx, env.DB, scope, persistence.OfUser(user), persistence.GrantingAt(at))
	if len(rights) == 0 {
		return nil, err
	}
	slices.SortStableFunc(rights, func(a, b access.Right) int { return b.To.Compare(a.To) })
	var zones []access.ID
	held := map[access.ID][]access.Right{}
	for _, right := range rights {
		if held[right.Zone] == nil {
			zones = append(zones, right.Zone)
		}
		held[right.Zone] = append(held[right.Zone], right)
	}

	views, claims := map[access.ID]*persistence.ZoneView{}, map[access.ID][]claim{}
	return fill(page, func(page persistence.Page) (found []Opening, next access.ID, err error) {
		doors, err := persistence.Doors.List(ctx, env.DB, scope, page, persistence.InZones(zones))
		for _, door := range doors {
			zone := views[door.Zone]
			if zone == nil {
				zone = persistence.ViewZone(ctx, env.DB, door.Zone)
				views[door.Zone] = zone
				claims[door.Zone], err = claimsOf(ctx, env, zone, held[door.Zone])
			}
			gate := zonestate.Gate(zone, door.ID, zonestate.Door(zone, door.ID), nil)
			if err = cmp.Or(err, zone.Err); err != nil {
				break
			}
			for _, c := range claims[door.Zone] {
				if opening, opens := c.at(door, gate, at); opens {
					found = append(found, opening)
					break
				}
			}
			if next = door.ID; len(found) == page.Limit {
				break
			}
		}
		return found, next, err
	})
}

// fill sifts candidates until it has a page. sift returns the last that it looked at, or none at the end.
func fill(page persistence.Page, sift func(persistence.Page) ([]Opening, access.ID, error)) (all []Opening, err error) {
	const mostCandidates = 1000
	for wanted := page.Limit; ; page.Limit = min(2*page.Limit, mostCandidates) {
		var found []Opening
		if found, page.After, err = sift(page); err != nil {
			return nil, err
		}
		if all = append(all, found...); len(all) >= wanted || page.After == access.None {
			return all[:min(len(all), wanted)], nil
		}
	}
}

// claim is a right, with what a cabinet finds under each of its credentials.
type claim struct {
	right access.Right
	found [][]access.Entry
}

// claimsOf takes rights of one zone.
func claimsOf(ctx context.Context, env *control.Env, zone *persistence.ZoneView, rights []access.Right) ([]claim, error) {
	hashKey := env.HashKey(rights[0].Tenant)
	var keys, users []access.ID
	for _, right := range rights {
		users = append(users, right.User)
		keys = append(keys, hashKey.Keys(right.Credentials...)...)
	}
	view := preloaded{View: zone}
	var errs [2]error
	view.rights, errs[0] = env.DB.RecordsUnder(ctx, rights[0].Zone, wire.KindRight, keys)
	view.suspensions, errs[1] = env.DB.RecordsUnder(ctx, rights[0].Zone, wire.KindSuspension, users)

	claims := make([]claim, len(rights))
	for i, right := range rights {
		claims[i].right = right
		for _, credential := range right.Credentials {
			claims[i].found = append(claims[i].found, zonestate.Entries(view, hashKey, formsIn(view, credential)...))
		}
	}
	return claims, cmp.Or(errs[0], errs[1], zone.Err)
}

// at decides for each credential. It must open by this right alone, and also
// beside the blocks and denials that name it.
func (c claim) at(door access.Door, gate access.Gate, at time.Time) (opening Opening, opens bool) {
	// An unlocked door opens for anyone, which says nothing of this right.
	guarded := gate
	if gate.ModeAt(at, true) == access.ModeUnlocked {
		guarded.Mode, guarded.Unlock = access.ModeNormal, nil
	}
	opening = Opening{Door: door, Right: c.right}
	for i, credential := range c.right.Credentials {
		req, all := access.Request{At: at}, c.found[i]
		own := slices.IndexFunc(all, func(e access.Entry) bool { return e.Right == c.right.ID })
		if own < 0 || !access.Decide(guarded, req, all[own:own+1]).Reason.Opens() || !access.Decide(guarded, req, all).Reason.Opens() {
			continue
		}
		if opening.Reason = access.Decide(gate, req, all).Reason; !slices.Contains(opening.Types, credential.Type) {
			opening.Types = append(opening.Types, credential.Type)
		}
	}
	return opening, len(opening.Types) > 0
}

// preloaded is a view that has what a page of rights needs, so that they cost two round trips in all.
type preloaded struct {
	zonestate.View
	rights, suspensions map[access.ID][]access.Record
}

func (v preloaded) Get(kind uint32, key []byte) []byte {
	switch records, loaded := v.suspensions[wire.ID(key)]; {
	case kind != wire.KindSuspension || !loaded:
		return v.View.Get(kind, key)
	case len(records) == 0:
		return nil
	default:
		return records[0].Value
	}
}

func (v preloaded) Scan(kind uint32, prefix []byte, visit func(key, value []byte)) {
	records, loaded := v.rights[wire.ID(prefix)]
	if kind != wire.KindRight || !loaded {
		v.View.Scan(kind, prefix, visit)
		return
	}
	for _, record := range records {
		visit(record.Key, record.Value)
	}
}
