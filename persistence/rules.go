package persistence

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"wardn/access"
)

// The tables of a site's rules.
var (
	Schedules = newTable[access.Schedule](tableSpec{
		name: "schedules", noun: "schedule", owner: ofZone, soft: true,
		columns: "id, tenant_id, zone_id, name, description, periods::json, holidays::json, created_at",
	})
	Lockdowns = newTable[access.Lockdown](tableSpec{
		name: "lockdowns", noun: "lockdown", owner: ownership{tenant: "tenant_id", zone: "id"},
		columns: "id, tenant_id, active, epoch, number, changed_at",
	})
)

// UnlockedBy selects the doors that a schedule unlocks.
func UnlockedBy(schedule access.ID) Filter { return exactly("unlock_schedule_id", schedule) }

// StillHeld selects the rights that cabinets hold, which include those that ended lately.
func StillHeld() Filter { return func(s *selection) { s.check("live") } }

// ZoneLockdown returns a zone's lockdown, which is zero if it never had one.
func ZoneLockdown(ctx context.Context, src Source, zone access.ID) (access.Lockdown, error) {
	found, err := Lockdowns.Find(ctx, src, access.Everywhere, WithID(zone))
	if found == nil {
		return access.Lockdown{Zone: zone}, err
	}
	return *found, nil
}

// SaveLockdown queues a lockdown's start or end, at the revision that its zone has reached.
func (tx *Tx) SaveLockdown(zone access.Zone, active bool, at time.Time) {
	tx.write(`
		INSERT INTO lockdowns (`+Lockdowns.columns+`) SELECT zone_id, $2, $3, epoch, number, $4 FROM zone_heads WHERE zone_id = $1
		ON CONFLICT (id) DO UPDATE SET active = excluded.active, epoch = excluded.epoch, number = excluded.number, changed_at = excluded.changed_at`,
		zone.ID, zone.Tenant, active, at)
}

// ZoneView reads the records of one zone as they are asked for, each once.
type ZoneView struct {
	// Err is the first failure, after which the view is empty.
	Err error

	ctx  context.Context
	src  Source
	zone access.ID
	seen map[recordKey][]byte
}

type recordKey struct {
	kind uint32
	key  string
}

// ViewZone returns a view that lasts as long as ctx.
func ViewZone(ctx context.Context, src Source, zone access.ID) *ZoneView {
	return &ZoneView{ctx: ctx, src: src, zone: zone, seen: map[recordKey][]byte{}}
}

// Get returns a record's value, or nil.
func (v *ZoneView) Get(kind uint32, key []byte) []byte {
	value, seen := v.seen[recordKey{kind, string(key)}]
	if !seen && v.Err == nil {
		value, v.Err = RecordValue(v.ctx, v.src, v.zone, kind, key)
		v.seen[recordKey{kind, string(key)}] = value
	}
	return value
}

// Scan visits the records of a kind whose keys are prefix followed by an id.
func (v *ZoneView) Scan(kind uint32, prefix []byte, visit func(key, value []byte)) {
	if v.Err != nil {
		return
	}
	last := slices.Concat(prefix, bytes.Repeat([]byte{0xff}, len(access.None)))
	var records []struct{ Key, Value []byte }
	records, v.Err = collect(v.ctx, v.src, pgx.RowToStructByPos[struct{ Key, Value []byte }],
		"SELECT key, value FROM zone_records WHERE zone_id = $1 AND kind = $2 AND key BETWEEN $3 AND $4 AND value IS NOT NULL", v.zone, kind, prefix, last)
	for _, record := range records {
		visit(record.Key, record.Value)
	}
}
