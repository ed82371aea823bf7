package access

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// ZoneKey names one credential in one zone.
type ZoneKey struct {
	Zone ID
	Key  LookupKey
}

// PINs returns the keys of the PINs among some credentials.
func (k HashKey) PINs(zone ID, credentials []Credential) (keys []ZoneKey) {
	for _, c := range credentials {
		if c.IsPIN() {
			keys = append(keys, ZoneKey{zone, k.Lookup(c.Normal())})
		}
	}
	return keys
}

// claimPINs returns the PINs of a grant, if a keypad can produce them and no one else has them.
func (p *planner) claimPINs(key HashKey, terms Terms, replaced *Right) ([]ZoneKey, error) {
	if !terms.Granted {
		return nil, nil
	}
	if err := checkNewPINs(terms.Credentials, replaced); err != nil {
		return nil, err
	}
	pins := key.PINs(terms.Zone, terms.Credentials)
	for _, pin := range pins {
		if p.taken(pin, terms, replaced) && !p.sharedAlready(key, pin, terms, replaced) {
			return nil, Conflict("credential_in_use", "another user holds this PIN in this zone at an overlapping time")
		}
	}
	return pins, nil
}

// sharedAlready reports whether a booking had a PIN beside all the others who have it. Release 0.1.0
// took 5151 and "51 51" for two PINs, and their bookings can still be changed.
func (p *planner) sharedAlready(key HashKey, pin ZoneKey, terms Terms, replaced *Right) bool {
	if replaced == nil || !replaced.Live || !replaced.Granted || replaced.User != terms.User {
		return false
	}
	newClash := func(holder Entry) bool {
		clashes := holder.User != terms.User && holder.Window.Overlaps(terms.Window)
		return clashes && (p.added[holder.Right] || !holder.Window.Overlaps(replaced.Window))
	}
	return slices.Contains(key.PINs(replaced.Zone, replaced.Credentials), pin) && !slices.ContainsFunc(p.PINs[pin], newClash)
}

// checkNewPINs passes over the PINs that the booking has already, which may be older than the rule.
func checkNewPINs(credentials []Credential, replaced *Right) error {
	var faults []FieldFault
	for i, c := range credentials {
		if !c.IsPIN() || replaced != nil && replaced.Granted && slices.ContainsFunc(replaced.Credentials, c.Overlaps) {
			continue
		}
		if err := c.CheckNewPIN(); err != nil {
			faults = append(faults, FieldsOf(fmt.Sprintf("credentials[%d].", i), err)...)
		}
	}
	return InvalidFields(faults)
}

func (p *planner) taken(pin ZoneKey, terms Terms, replaced *Right) bool {
	replacedID := None
	if replaced != nil {
		replacedID = replaced.ID
	}
	var leavers []ID
	for _, holder := range p.PINs[pin] {
		if holder.Right == replacedID || holder.User == terms.User || !holder.Window.Overlaps(terms.Window) {
			continue
		}
		if now := p.touched[holder.Right]; now != nil && !now.Live {
			continue
		}
		if !p.leaving[holder.Right] {
			return true
		}
		leavers = append(leavers, holder.Right)
	}
	for _, leaver := range leavers {
		p.reliedOn[leaver] = append(p.reliedOn[leaver], replacedID)
	}
	return false
}

// PlanSet is [Plan] for the items of one set, each about another booking. A PIN
// is free if the set as a whole frees it, so two guests can swap theirs. It
// leaves the heads and the PINs of existing as they are.
//
// It first assumes that every booking of the set gives up its present right.
// If a wish counted on one that then stayed, it plans again without that hope.
func PlanSet(existing Existing, wishes []Wish, now time.Time) Outcome {
	leaving := map[ID]bool{}
	for _, head := range existing.Heads {
		leaving[head.ID] = true
	}
	for {
		p := newPlanner(existing.clone(), now)
		p.leaving, p.reliedOn = leaving, map[ID][]ID{}
		outcome := p.run(wishes)
		var staying []ID
		for id := range p.reliedOn {
			if now := p.touched[id]; now == nil || now.Live {
				staying = append(staying, id)
			}
		}
		if len(staying) == 0 {
			return outcome
		}
		// Whoever counted on a right that stays will fail, and so stays too.
		for i := 0; i < len(staying); i++ {
			if id := staying[i]; leaving[id] {
				delete(leaving, id)
				staying = append(staying, p.reliedOn[id]...)
			}
		}
	}
}

// clone copies what a plan changes.
func (e Existing) clone() Existing {
	heads := make(map[Booking]*Right, len(e.Heads))
	for booking, head := range e.Heads {
		heads[booking] = new(*head)
	}
	e.Heads = heads
	e.PINs = cloneLists(e.PINs)
	e.Blocks = cloneLists(e.Blocks)
	e.Cancelled = maps.Clone(e.Cancelled)
	return e
}

// cloneLists copies a map of lists that are only ever appended to.
func cloneLists[M ~map[K][]V, K comparable, V any](lists M) M {
	cloned := make(M, len(lists))
	for key, list := range lists {
		cloned[key] = slices.Clip(list)
	}
	return cloned
}
