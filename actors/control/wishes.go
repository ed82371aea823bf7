package control

import (
	"context"
	"slices"

	"wardn/access"
	"wardn/transport/wire"
)

// Fulfil plans some wishes and queues the result, for the rights and for their
// zones' state. It is the only writer of rights.
func (tx *Tx) Fulfil(ctx context.Context, wishes []access.Wish) ([]access.Fate, error) {
	for i := range wishes {
		wishes[i].HashKey = tx.Env.HashKey(wishes[i].Tenant)
		if wishes[i].ID == access.None {
			wishes[i].ID = access.NewID()
		}
	}
	existing, err := tx.Existing(ctx, wishes, wire.KindRight)
	if err != nil {
		return nil, err
	}
	plan := access.Plan(existing, wishes, tx.Now)
	tx.Store(plan)
	return plan.Fates, nil
}

// Store queues what a plan found must be written.
func (tx *Tx) Store(plan access.Outcome) {
	var records []access.Record
	for _, right := range plan.Withdrawn {
		records = appendRightRecords(records, tx.Env.HashKey(right.Tenant), right)
	}
	for _, right := range plan.Added {
		if right.Live {
			records = appendRightRecords(records, tx.Env.HashKey(right.Tenant), right)
		}
	}
	tx.SaveRights(plan.Added, plan.Altered)
	tx.PutRecords(records)
}

// RightSubject returns a right as the subject of a change.
func RightSubject(right access.Right) Subject {
	return Subject{right.ID, access.Place{Tenant: right.Tenant, Zone: right.Zone}, right.User}
}

// appendRightRecords appends a record for each of a right's lookup keys, which
// is a removal unless the right is live.
func appendRightRecords(records []access.Record, hashKey access.HashKey, right *access.Right) []access.Record {
	var keys []access.LookupKey
	var shapes [][][]byte
	for _, credential := range right.Credentials {
		normal := credential.Normal()
		key := hashKey.Lookup(normal)
		i := slices.Index(keys, key)
		if i < 0 {
			i, keys, shapes = len(keys), append(keys, key), append(shapes, nil)
		}
		if normal.Shape != "" {
			shapes[i] = append(shapes[i], []byte(normal.Shape))
		}
	}
	for i, key := range keys {
		var value []byte
		if right.Live {
			value = wire.Encode(&wire.Right{
				User: right.User[:], Granted: right.Granted, ValidFrom: right.From.UnixMicro(), ValidTo: right.To.UnixMicro(),
				DoorGroup: wire.IDBytes(right.DoorGroup), Shapes: shapes[i],
			})
		}
		records = append(records, NewRecord(right.Zone, wire.KindRight, slices.Concat(key[:], right.ID[:]), value))
	}
	return records
}

// NewRecord returns an entry of a zone's state. A nil value removes the entry.
func NewRecord(zone access.ID, kind uint32, key, value []byte) access.Record {
	hash := (&wire.Record{Kind: kind, Key: key, Value: value}).Hash()
	return access.Record{Zone: zone, Kind: kind, Key: key, Value: value, Hash: hash}
}
