package estate

import (
	"context"
	"fmt"
	"slices"

	"wardn/access"
	"wardn/actors/control"
	"wardn/persistence"
	"wardn/transport/wire"
)

// Blocked is a block, with how far it has reached its tenant's cabinets.
type Blocked struct {
	access.Block
	Delivery access.Delivery
	// Created is false for a credential that was blocked already.
	Created bool
	// Rights are the active rights that name the credential, and Holders their users.
	Rights  []access.Right
	Holders []access.User
}

// BlockCredential bars every reading of a credential, in every zone that a tenant has or will have.
func BlockCredential(tenant access.ID, credential access.Credential, description string) control.Change[Blocked] {
	if faults := access.FieldsOf("credential.", credential.Check()); len(faults) > 0 {
		return control.Refuse[Blocked](access.InvalidFields(faults))
	}
	id := access.NewID()
	return control.On(persistence.Tenants, tenant, func(ctx context.Context, tx *control.Tx, _ access.Tenant) (Blocked, error) {
		if err := control.RequireWholeTenant(tx.Scope, tenant); err != nil {
			return Blocked{}, err
		}
		blocked := Blocked{Block: access.Block{ID: id, Tenant: tenant, Type: credential.Type, Description: description, CreatedAt: tx.Now}}
		if err := blocked.findHolders(ctx, tx, credential); err != nil {
			return Blocked{}, fmt.Errorf("find who holds the credential: %w", err)
		}
		if err := blocked.store(ctx, tx, credential); err != nil {
			return Blocked{}, fmt.Errorf("store the block: %w", err)
		}
		tx.Subject = control.Subject{ID: blocked.ID, Place: access.Place{Tenant: tenant}}
		var err error
		blocked.Delivery, err = BlockDelivery(ctx, tx.Tx, tx.Scope, blocked.Block)
		return blocked, err
	}).About(control.NewBlock(credential))
}

func (b *Blocked) findHolders(ctx context.Context, tx *control.Tx, credential access.Credential) error {
	own := access.KeyScope{Tenant: b.Tenant}
	zones, err := persistence.Zones.IDs(ctx, tx.Tx, own)
	if err != nil {
		return err
	}
	var keys []access.ZoneKey
	for _, key := range tx.Env.HashKey(b.Tenant).Keys(credential) {
		for _, zone := range zones {
			keys = append(keys, access.ZoneKey{Zone: zone, Key: access.LookupKey(key)})
		}
	}
	records, err := persistence.RightRecords(ctx, tx.Tx, wire.KindRight, keys)
	if err != nil {
		return err
	}
	var ids, users []access.ID
	for _, under := range records {
		for _, record := range under {
			ids = append(ids, record.Right)
		}
	}
	rights, err := persistence.Rights.All(ctx, tx.Tx, own, persistence.WithIDs(ids), persistence.ActiveAt(tx.Now))
	if err != nil {
		return err
	}
	for _, right := range rights {
		if slices.ContainsFunc(right.Credentials, credential.Overlaps) {
			b.Rights = append(b.Rights, right)
			users = append(users, right.User)
		}
	}
	b.Holders, err = persistence.Users.All(ctx, tx.Tx, own, persistence.WithIDs(users))
	return err
}

// store adds the block, or finds the one that bars the same. Either learns how its holders' rights spell it.
func (b *Blocked) store(ctx context.Context, tx *control.Tx, credential access.Credential) error {
	hashKey := tx.Env.HashKey(b.Tenant)
	var spellings []access.Credential
	for _, right := range b.Rights {
		for _, held := range right.Credentials {
			if held.Overlaps(credential) && !slices.Contains(spellings, held) {
				spellings = append(spellings, held)
			}
		}
	}
	known, err := tx.BlocksUnder(ctx, hashKey.Keys(append(spellings, credential)...))
	if err != nil {
		return err
	}
	keys := known.Extend(hashKey, []access.Credential{credential})
	if same := known.Same(hashKey, credential); same != access.None {
		b.Block, err = persistence.Blocks.Get(ctx, tx.Tx, tx.Scope, same)
		if err != nil {
			return err
		}
	} else {
		b.Created = true
		persistence.Blocks.Insert(tx.Tx, b.Block)
		for _, key := range hashKey.BlockKeys(b.Block, credential) {
			known[key.Key] = append(known[key.Key], key)
			keys = append(keys, key)
		}
	}
	return tx.StoreBlockKeys(ctx, append(keys, known.Spread(hashKey, spellings)...))
}

// UnblockCredential lets a credential's rights count again.
func UnblockCredential(id access.ID) control.Change[Blocked] {
	return control.On(persistence.Blocks, id, func(ctx context.Context, tx *control.Tx, block access.Block) (Blocked, error) {
		if err := control.RequireWholeTenant(tx.Scope, block.Tenant); err != nil {
			return Blocked{}, err
		}
		removals, err := blockRecords(ctx, tx.Tx, id)
		if err != nil {
			return Blocked{}, err
		}
		for i, record := range removals {
			removals[i] = control.NewRecord(access.None, record.Kind, record.Key, nil)
		}
		persistence.Blocks.Delete(tx.Tx, id)
		if err := tx.PutInEveryZone(ctx, block.Tenant, removals...); err != nil {
			return Blocked{}, err
		}
		delivery, err := deliveryOf(ctx, tx.Tx, tx.Scope, block.Tenant, removals)
		return Blocked{Block: block, Delivery: delivery}, err
	}).About(control.StoredBlock(id))
}

// blockRecords returns the records of some blocks, with no zone yet.
func blockRecords(ctx context.Context, src persistence.Source, blocks ...access.ID) ([]access.Record, error) {
	keys, err := persistence.KeysOfBlocks(ctx, src, blocks)
	if err != nil {
		return nil, fmt.Errorf("read the keys of blocks: %w", err)
	}
	records := make([]access.Record, len(keys))
	for i, key := range keys {
		records[i] = control.BlockRecord(key)
	}
	return records, nil
}

// BlockDelivery says how far a block has reached the cabinets in scope.
func BlockDelivery(ctx context.Context, src persistence.Source, scope access.Scope, block access.Block) (access.Delivery, error) {
	revisions, err := BlockRevisions(ctx, src, scope, block)
	if err != nil {
		return access.Delivery{}, err
	}
	return revisions.Delivery(ctx, src)
}

// BlockRevisions returns what cabinets have to confirm to know of a block. For
// one that has been lifted, whose keys are gone, that is their zones as they are now.
func BlockRevisions(ctx context.Context, src persistence.Source, scope access.Scope, block access.Block) (persistence.Revisions, error) {
	records, err := blockRecords(ctx, src, block.ID)
	if err != nil {
		return nil, err
	}
	return persistence.RevisionsOf(ctx, src, scope, block.Tenant, records)
}

func deliveryOf(ctx context.Context, src persistence.Source, scope access.Scope, tenant access.ID, records []access.Record) (access.Delivery, error) {
	revisions, err := persistence.RevisionsOf(ctx, src, scope, tenant, records)
	if err != nil {
		return access.Delivery{}, fmt.Errorf("read the zones' revisions: %w", err)
	}
	return revisions.Delivery(ctx, src)
}

// inheritBars gives a new zone the blocks and suspensions of its tenant.
func inheritBars(ctx context.Context, tx *control.Tx, zone access.Zone) error {
	own := access.KeyScope{Tenant: zone.Tenant}
	blocks, err := persistence.Blocks.IDs(ctx, tx.Tx, own)
	if err != nil {
		return err
	}
	records, err := blockRecords(ctx, tx.Tx, blocks...)
	if err != nil {
		return err
	}
	suspended, err := persistence.Suspensions.IDs(ctx, tx.Tx, own)
	if err != nil {
		return err
	}
	for _, user := range slices.Compact(suspended) {
		records = append(records, suspensionRecord(user, true))
	}
	for i := range records {
		records[i].Zone = zone.ID
	}
	tx.PutRecords(records)
	return nil
}
