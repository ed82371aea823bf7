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
	Blocks = newTable[access.Block](tableSpec{
		name: "blocks", noun: "blocked credential", owner: ofTenant,
		columns: "id, tenant_id, credential_key, shape, credential_type, description, created_at",
	})
	Suspensions = newTable[access.Suspension](tableSpec{
		name: "suspensions", noun: "suspension", owner: ofTenant,
		columns: "id, tenant_id, created_at",
	})
	Occupants = newTable[access.Occupant](tableSpec{
		name: "occupants", noun: "occupant", owner: ofZone, refine: func(s *selection) { s.and("inside") },
		columns: "id, tenant_id, zone_id, door_id, right_id, since",
	})
)

// UnlockedBy selects the doors that a schedule unlocks.
func UnlockedBy(schedule access.ID) Filter { return exactly("unlock_schedule_id", schedule) }

// OfCredential selects the blocks under a lookup key.
func OfCredential(key access.ID) Filter { return exactly("credential_key", key) }

// OfCredentials selects the blocks under some lookup keys.
func OfCredentials(keys []access.ID) Filter {
	return func(s *selection) { s.among("credential_key", keys) }
}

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

// CountOccupants counts all who are inside a zone.
func CountOccupants(ctx context.Context, src Source, scope access.Scope, zone access.ID) (int, error) {
	return Occupants.selection(scope, []Filter{InZone(zone)}).count(ctx, src, Occupants.name, 0)
}

// moveOccupants queues the latest passage of each user among some events, and
// nothing if none has a direction. Events arrive late, so a departure is kept
// too. No passage counts as later than its arrival, or a wrong clock would
// outvote all that follow.
func (tx *Tx) moveOccupants(events []*access.Activity) {
	var users, tenants, zones, doors, rights []access.ID
	var instants []time.Time
	var inside []bool
	for _, e := range events {
		if e.Moves() {
			users, tenants, zones, doors, rights = append(users, e.User), append(tenants, e.Tenant), append(zones, e.Zone), append(doors, e.Door), append(rights, e.Right)
			instants = append(instants, slices.MinFunc([]time.Time{e.OccurredAt, e.ReceivedAt}, time.Time.Compare))
			inside = append(inside, e.Direction == access.DirectionIn)
		}
	}
	if len(users) == 0 {
		return
	}
	tx.write(`
		INSERT INTO occupants (`+Occupants.columns+`, inside)
		SELECT DISTINCT ON (zone_id, id) `+Occupants.columns+`, inside
		FROM unnest($1::uuid[], $2::uuid[], $3::uuid[], $4::uuid[], $5::uuid[], $6::timestamptz[], $7::bool[])
			WITH ORDINALITY AS passage(`+Occupants.columns+`, inside, n)
		ORDER BY zone_id, id, since DESC, n DESC
		ON CONFLICT (zone_id, id) DO UPDATE SET door_id = excluded.door_id, right_id = excluded.right_id, since = excluded.since, inside = excluded.inside
		WHERE occupants.since <= excluded.since`, users, tenants, zones, doors, rights, instants, inside)
}

// eraseRules leaves blocks in force: a lost badge stays lost. The caller holds
// the lock under which intake writes occupants.
func (tx *Tx) eraseRules(user access.User, keys []access.ID) {
	tx.write("UPDATE blocks SET description = '' WHERE credential_key = ANY($2) AND tenant_id = $1", user.Tenant, keys)
	tx.write("DELETE FROM occupants WHERE id = $1", user.ID)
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
