package estate

import (
	"bytes"
	"context"
	"slices"

	"wardn/access"
	"wardn/actors/control"
	"wardn/persistence"
	"wardn/transport/wire"
	"wardn/transport/wire/zonestate"
)

// bar is a record that every zone of a tenant holds.
type bar struct {
	kind       uint32
	key, value []byte
}

func blockBar(block access.Block) bar {
	return bar{wire.KindRight, slices.Concat(block.Key[:], block.ID[:]), zonestate.BlockValue(access.Shape(block.Shape))}
}

func suspensionBar(user access.ID) bar { return bar{wire.KindSuspension, user[:], []byte{1}} }

func (b bar) lifted() bar { return bar{b.kind, b.key, nil} }

func (b bar) in(zone access.ID) access.Record { return control.NewRecord(zone, b.kind, b.key, b.value) }

func publishBar(ctx context.Context, tx *control.Tx, tenant access.ID, b bar) error {
	zones, err := persistence.Zones.IDs(ctx, tx.Tx, access.KeyScope{Tenant: tenant})
	records := make([]access.Record, len(zones))
	for i, zone := range zones {
		records[i] = b.in(zone)
	}
	tx.PutRecords(records)
	return err
}

// inheritBars gives a new zone the blocks and suspensions of its tenant.
func inheritBars(ctx context.Context, tx *control.Tx, zone access.Zone) error {
	own := access.KeyScope{Tenant: zone.Tenant}
	blocks, err := persistence.Blocks.All(ctx, tx.Tx, own)
	if err != nil {
		return err
	}
	suspended, err := persistence.Suspensions.IDs(ctx, tx.Tx, own)
	var records []access.Record
	for _, block := range blocks {
		records = append(records, blockBar(block).in(zone.ID))
	}
	for _, user := range suspended {
		records = append(records, suspensionBar(user).in(zone.ID))
	}
	tx.PutRecords(records)
	return err
}

// Blocked is the result of [BlockCredential].
type Blocked struct {
	access.Block
	// Created is false for a credential that was blocked already.
	Created bool
}

// BlockCredential bars a credential in every zone that a tenant has or will have.
func BlockCredential(tenant access.ID, credential access.Credential, description string) control.Change[Blocked] {
	if faults := access.FieldsOf("credential.", credential.Check()); len(faults) > 0 {
		return control.Refuse[Blocked](access.InvalidFields(faults))
	}
	id, normal := access.NewID(), credential.Normal()
	return control.On(persistence.Tenants, tenant, func(ctx context.Context, tx *control.Tx, _ access.Tenant) (Blocked, error) {
		if err := control.RequireWholeTenant(tx.Scope, tenant); err != nil {
			return Blocked{}, err
		}
		block := access.Block{
			ID: id, Tenant: tenant, Key: access.ID(tx.Env.HashKey(tenant).Lookup(normal)), Shape: []byte(normal.Shape),
			Type: credential.Type, Description: description, CreatedAt: tx.Now,
		}
		known, err := persistence.Blocks.All(ctx, tx.Tx, access.KeyScope{Tenant: tenant}, persistence.OfCredential(block.Key))
		if err != nil {
			return Blocked{}, err
		}
		if i := slices.IndexFunc(known, func(b access.Block) bool { return bytes.Equal(b.Shape, block.Shape) }); i >= 0 {
			tx.Subject = control.Subject{ID: known[i].ID, Place: access.Place{Tenant: tenant}}
			return Blocked{Block: known[i]}, nil
		}
		return Blocked{control.Insert(tx, persistence.Blocks, block), true}, publishBar(ctx, tx, tenant, blockBar(block))
	})
}

// UnblockCredential lets a credential's rights count again.
func UnblockCredential(id access.ID) control.Change[control.Nothing] {
	return control.On(persistence.Blocks, id, func(ctx context.Context, tx *control.Tx, block access.Block) (none control.Nothing, err error) {
		if err := control.RequireWholeTenant(tx.Scope, block.Tenant); err != nil {
			return none, err
		}
		persistence.Blocks.Delete(tx.Tx, id)
		return none, publishBar(ctx, tx, block.Tenant, blockBar(block).lifted())
	})
}

// SuspendUser keeps a user's grants from opening anything, in every zone that
// their tenant has or will have. Repeating it changes nothing.
func SuspendUser(id access.ID) control.Change[access.Suspension] {
	return control.On(persistence.Users, id, func(ctx context.Context, tx *control.Tx, user access.User) (access.Suspension, error) {
		suspension := access.Suspension{User: id, Tenant: user.Tenant, CreatedAt: tx.Now}
		known, err := suspensionOf(ctx, tx, user)
		switch tx.Subject.User = id; {
		case err != nil:
			return suspension, err
		case known != nil:
			return *known, nil
		}
		persistence.Suspensions.Insert(tx.Tx, suspension)
		return suspension, publishBar(ctx, tx, user.Tenant, suspensionBar(id))
	})
}

// ResumeUser lets a user's grants count again.
func ResumeUser(id access.ID) control.Change[control.Nothing] {
	return control.On(persistence.Users, id, func(ctx context.Context, tx *control.Tx, user access.User) (control.Nothing, error) {
		return control.Nothing{}, EndSuspension(ctx, tx, user)
	})
}

// EndSuspension removes a user's suspension, if they have one.
func EndSuspension(ctx context.Context, tx *control.Tx, user access.User) error {
	if known, err := suspensionOf(ctx, tx, user); known == nil {
		return err
	}
	persistence.Suspensions.Delete(tx.Tx, user.ID)
	return publishBar(ctx, tx, user.Tenant, suspensionBar(user.ID).lifted())
}

// suspensionOf refuses a caller who does not reach every zone.
func suspensionOf(ctx context.Context, tx *control.Tx, user access.User) (*access.Suspension, error) {
	if err := control.RequireWholeTenant(tx.Scope, user.Tenant); err != nil {
		return nil, err
	}
	return persistence.Suspensions.Find(ctx, tx.Tx, tx.Scope, persistence.WithID(user.ID))
}
