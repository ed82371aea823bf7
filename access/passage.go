package access

import (
	"cmp"
	"slices"
	"time"
)

// Passage is a user's going into or out of a zone.
type Passage struct {
	// User is the holder of the right that decided. With a credential that
	// several users share, it can be another on the way out than on the way in.
	User, Tenant, Zone, Door, Right ID
	// Credential is the [LookupKey] of what was presented, or [None] if that is not known.
	Credential ID
	Direction  Direction
	At         time.Time
	// Position orders the passages of one instant.
	Position int64
	// Until is when the stay that an entry began ended, and zero while it lasts.
	// For an exit it is At.
	Until time.Time
}

// Inside reports whether the passage is an entry whose user has not left.
func (p *Passage) Inside() bool { return p.Until.IsZero() }

// EndStays puts some passages in the order in which they happened, and sets the Until of each.
//
// An exit ends the stay of everyone who came in by its credential. If no one
// did, it ends its own user's. An entry ends its user's earlier stay.
func EndStays(passages []*Passage) {
	slices.SortFunc(passages, func(a, b *Passage) int {
		return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Position, b.Position))
	})
	type inZone struct{ zone, id ID }
	byUser := map[inZone]*Passage{}
	byCredential := map[inZone][]*Passage{}
	for _, p := range passages {
		user, credential := inZone{p.Zone, p.User}, inZone{p.Zone, p.Credential}
		if p.Direction == DirectionIn {
			byUser[user].end(p.At)
			p.Until = time.Time{}
			byUser[user] = p
			if p.Credential != None {
				byCredential[credential] = append(byCredential[credential], p)
			}
			continue
		}
		p.Until = p.At
		entries := byCredential[credential]
		if !slices.ContainsFunc(entries, (*Passage).Inside) {
			byUser[user].end(p.At)
		}
		for _, entry := range entries {
			entry.end(p.At)
		}
		delete(byCredential, credential)
	}
}

// end ends the stay that an entry began, if there is one and it still lasts.
func (p *Passage) end(at time.Time) {
	if p != nil && p.Inside() {
		p.Until = at
	}
}

// SoleCredential returns the lookup key of the terms' one credential of a type,
// or [None] if they have none or several.
func (k HashKey) SoleCredential(terms Terms, credentialType string) ID {
	wanted, sole := canonicalType(credentialType), None
	for _, credential := range terms.Credentials {
		normal := credential.Normal()
		if normal.Type != wanted {
			continue
		}
		key := ID(k.Lookup(normal))
		if sole != None && sole != key {
			return None
		}
		sole = key
	}
	return sole
}

// DirectionOf returns which way a door with these readers leads, or nothing if
// they leave it open. A door is an exit only if every reader says so, because
// an exit opens for people whom an entrance refuses.
func DirectionOf(readers []Reader) Direction {
	has := map[Direction]bool{}
	for _, reader := range readers {
		has[reader.Direction] = true
	}
	switch {
	case has[DirectionIn] && !has[DirectionOut]:
		return DirectionIn
	case has[DirectionOut] && len(has) == 1:
		return DirectionOut
	}
	return ""
}
