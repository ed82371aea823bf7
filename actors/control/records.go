package control

import (
	"context"
	"fmt"
	"slices"

	"wardn/access"
	"wardn/persistence"
	"wardn/transport/wire"
	"wardn/transport/wire/zonestate"
)

// RightRecords returns a record for each key under which cabinets are to find a right.
func RightRecords(hashKey access.HashKey, right *access.Right) (records []access.Record) {
	var keys []access.LookupKey
	var readings [][]access.Reading
	for _, credential := range right.Credentials {
		for _, reading := range credential.AsPublished() {
			key := hashKey.Lookup(reading.Normal)
			i := slices.Index(keys, key)
			if i < 0 {
				i = len(keys)
				keys = append(keys, key)
				readings = append(readings, nil)
			}
			readings[i] = append(readings[i], reading)
		}
	}
	for i, key := range keys {
		record := NewRecord(right.Zone, wire.KindRight, slices.Concat(key[:], right.ID[:]), zonestate.RightValue(right, readings[i]))
		record.Fresh = true // A right enters its zone's state once, and its id is in the key.
		records = append(records, record)
	}
	return records
}

// appendRightRemovals appends a removal for each key that a right may be under.
func appendRightRemovals(records []access.Record, hashKey access.HashKey, right *access.Right) []access.Record {
	for _, key := range hashKey.Keys(right.Credentials...) {
		records = append(records, NewRecord(right.Zone, wire.KindRight, slices.Concat(key[:], right.ID[:]), nil))
	}
	return records
}

// BlockRecord returns the record, with no zone yet, of one key of a block.
func BlockRecord(key access.BlockKey) access.Record {
	return NewRecord(access.None, wire.KindRight, slices.Concat(key.Key[:], key.Block[:]), zonestate.BlockValue(access.Shape(key.Shape)))
}

// PutInEveryZone queues some records for each zone of a tenant.
func (tx *Tx) PutInEveryZone(ctx context.Context, tenant access.ID, records ...access.Record) error {
	zones, err := persistence.Zones.IDs(ctx, tx.Tx, access.KeyScope{Tenant: tenant})
	if err != nil {
		return fmt.Errorf("list the tenant's zones: %w", err)
	}
	all := make([]access.Record, 0, len(zones)*len(records))
	for _, zone := range zones {
		for _, record := range records {
			record.Zone = zone
			all = append(all, record)
		}
	}
	tx.PutRecords(all)
	return nil
}

// NewRecord returns an entry of a zone's state. A nil value removes the entry.
func NewRecord(zone access.ID, kind uint32, key, value []byte) access.Record {
	hash := (&wire.Record{Kind: kind, Key: key, Value: value}).Hash()
	return access.Record{Zone: zone, Kind: kind, Key: key, Value: value, Hash: hash}
}
