package access

import (
	"slices"
	"time"
)

// Block bars a credential in every zone of a tenant. It holds no value.
type Block struct {
	ID, Tenant        ID
	Type, Description string
	CreatedAt         time.Time
}

// BlockKey is the hash of one form of a blocked credential.
type BlockKey struct {
	Block, Tenant, Key ID
	Shape              []byte
	// Typed marks the credential's [Credential.Literal] form, as it was blocked.
	Typed bool
}

// BlockKeys returns the keys of a new block: one for every reading of its credential.
func (k HashKey) BlockKeys(block Block, c Credential) []BlockKey {
	typed := k.blockKey(block.ID, block.Tenant, c.Literal())
	keys := []BlockKey{}
	for _, form := range c.Forms() {
		key := k.blockKey(block.ID, block.Tenant, form)
		key.Typed = key.Key == typed.Key
		if !slices.ContainsFunc(keys, func(known BlockKey) bool { return known.Key == key.Key }) {
			keys = append(keys, key)
		}
	}
	return keys
}

func (k HashKey) blockKey(block, tenant ID, form Normal) BlockKey {
	return BlockKey{Block: block, Tenant: tenant, Key: ID(k.Lookup(form)), Shape: []byte(form.Shape)}
}

// Blocks holds, under some lookup keys, the keys of the blocks that have them.
type Blocks map[ID][]BlockKey

// under returns the blocks that bar one form of a credential.
func (b Blocks) under(k HashKey, form Normal) []BlockKey {
	var found []BlockKey
	for _, key := range b[ID(k.Lookup(form))] {
		if form.Shape.Fits(Shape(key.Shape)) {
			found = append(found, key)
		}
	}
	return found
}

// Cover reports whether some reading of a credential is blocked.
func (b Blocks) Cover(k HashKey, c Credential) bool {
	return len(b) > 0 && slices.ContainsFunc(c.Forms(), func(form Normal) bool { return len(b.under(k, form)) > 0 })
}

// Extend adds and returns the keys that blocks lack to bar some credentials on
// every cabinet. A block knows only hashes, so it learns spellings from the
// credentials that it meets. One of release 0.1.0 has only its literal form and
// learns the readings; any other learns the literal form, which cabinets of that
// release look up.
func (b Blocks) Extend(k HashKey, credentials []Credential) (added []BlockKey) {
	if len(b) == 0 {
		return nil
	}
	for _, c := range credentials {
		for _, known := range b.under(k, c.Literal()) {
			if known.Typed {
				added = append(added, b.learn(k, known, c.Forms()...)...)
			}
		}
		for _, known := range b.under(k, c.Normal()) {
			added = append(added, b.learn(k, known, c.Literal())...)
		}
	}
	return added
}

// Spread is [Blocks.Extend] for credentials that a block is said to bar. If it
// has one of their readings it gets the others, since the card may be any of them.
func (b Blocks) Spread(k HashKey, credentials []Credential) (added []BlockKey) {
	if len(b) == 0 {
		return nil
	}
	for _, c := range credentials {
		forms := c.Forms()
		var barring []BlockKey
		for _, form := range forms {
			barring = append(barring, b.under(k, form)...)
		}
		for _, known := range barring {
			added = append(added, b.learn(k, known, forms...)...)
		}
	}
	return added
}

// learn gives the block of a key those of some forms that it lacks, and returns their keys.
func (b Blocks) learn(k HashKey, known BlockKey, forms ...Normal) (added []BlockKey) {
	for _, form := range forms {
		key := k.blockKey(known.Block, known.Tenant, form)
		if !slices.ContainsFunc(b[key.Key], func(other BlockKey) bool { return other.Block == known.Block }) {
			b[key.Key] = append(b[key.Key], key)
			added = append(added, key)
		}
	}
	return added
}

// Same returns the block that bars exactly what blocking a credential would, or [None].
func (b Blocks) Same(k HashKey, c Credential) ID {
	var candidates []ID
	for i, reading := range c.Readings() {
		var having []ID
		for _, key := range b[ID(k.Lookup(reading.Normal))] {
			if Shape(key.Shape) == reading.Shape && (i == 0 || slices.Contains(candidates, key.Block)) {
				having = append(having, key.Block)
			}
		}
		candidates = having
	}
	if len(candidates) == 0 {
		return None
	}
	return candidates[0]
}
