package control

import (
	"slices"

	"wardn/access"
	"wardn/transport/wire"
	"wardn/transport/wire/zonestate"
)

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
			value = zonestate.RightValue(right, shapes[i])
		}
		record := NewRecord(right.Zone, wire.KindRight, slices.Concat(key[:], right.ID[:]), value)
		record.Fresh = right.Live // A right enters its zone's state once, and its id is in the key.
		records = append(records, record)
	}
	return records
}

// NewRecord returns an entry of a zone's state. A nil value removes the entry.
func NewRecord(zone access.ID, kind uint32, key, value []byte) access.Record {
	hash := (&wire.Record{Kind: kind, Key: key, Value: value}).Hash()
	return access.Record{Zone: zone, Kind: kind, Key: key, Value: value, Hash: hash}
}
