package persistence

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"wardn/access"
)

// wanted is what some wishes refer to.
type wanted struct {
	tenants, zones, users, groups, schedules []access.ID
	// credentials has the lookup keys under which a block would be.
	credentials []access.ID
	pins        []access.ZoneKey
	// wholeZones are those whose doors, groups and schedules an override may need.
	wholeZones []access.ID
}

func (w *wanted) addCredentials(key access.HashKey, zone access.ID, credentials []access.Credential) {
	w.credentials = append(w.credentials, key.Keys(credentials...)...)
	w.pins = append(w.pins, key.PINs(zone, credentials)...)
}

// Existing reads all that [access.Plan] needs for some wishes: in one round trip,
// and a second where a booking keeps something that its wish does not name.
// rightKind is the kind of the zone records that hold rights.
func (tx *Tx) Existing(ctx context.Context, wishes []access.Wish, rightKind uint32) (access.Existing, error) {
	existing := access.Existing{
		Zones:       map[access.Reference]bool{},
		Users:       map[access.Reference]bool{},
		DoorGroups:  map[access.Reference]bool{},
		Schedules:   map[access.Reference]bool{},
		Doors:       map[access.Reference][]access.ID{},
		Heads:       map[access.Booking]*access.Right{},
		PINs:        map[access.ZoneKey][]access.Entry{},
		Cancelled:   map[access.Booking]time.Time{},
		OldestBatch: map[access.ID]time.Time{},
		Followers:   map[access.ID]access.Followers{},
		Blocks:      access.Blocks{},
		Suspended:   map[access.ID]bool{},
	}
	var named wanted
	var bookingZones []access.ID
	var externalIDs []string
	hashKeys := map[access.ID]access.HashKey{}
	for _, wish := range wishes {
		terms := wish.Terms
		if wish.Target != nil {
			terms = wish.Target.Terms
			terms.Credentials = slices.Concat(terms.Credentials, wish.Terms.Credentials)
		}
		if hashKeys[wish.Tenant] == nil {
			hashKeys[wish.Tenant] = wish.HashKey
			named.tenants = append(named.tenants, wish.Tenant)
		}
		named.zones = append(named.zones, terms.Zone)
		named.users = append(named.users, terms.User)
		named.schedules = append(named.schedules, terms.Schedules()...)
		if terms.DoorGroup != access.None {
			named.groups = append(named.groups, terms.DoorGroup)
		}
		if terms.ExternalID != "" {
			bookingZones = append(bookingZones, terms.Zone)
			externalIDs = append(externalIDs, terms.ExternalID)
		}
		if wish.ByPerson && wish.Verb == access.Provision && terms.ExternalID != "" {
			named.wholeZones = append(named.wholeZones, terms.Zone)
		}
		if wish.Target == nil && wish.Keys != nil {
			named.credentials = append(named.credentials, wish.Keys...)
			named.pins = append(named.pins, wish.HashKey.PINs(terms.Zone, terms.Credentials)...)
		} else {
			named.addCredentials(wish.HashKey, terms.Zone, terms.Credentials)
		}
		named.pins = append(named.pins, wish.HashKey.PINs(terms.Zone, wish.SparePINs)...)
	}
	tx.expectWanted(existing, named, rightKind)
	tx.queued.Queue(followersSQL, named.zones).Query(readFollowers(existing.Followers))
	if len(externalIDs) == 0 {
		return existing, tx.Flush(ctx)
	}

	lookUpOldestBatch(tx, existing.OldestBatch, named.tenants)
	if slices.ContainsFunc(wishes, func(w access.Wish) bool { return !w.AsOf.IsZero() }) {
		tx.expectCancelled(existing.Cancelled, bookingZones, externalIDs)
	}
	heads, err := latestRevisions(ctx, tx, bookingZones, externalIDs)
	if err != nil {
		return existing, err
	}
	// A resend can keep what a person gave its booking, and credentials that were generated.
	var kept wanted
	for _, head := range heads {
		booking, _ := head.Booking()
		existing.Heads[booking] = head
		if head.Override != nil || head.Sender == access.SenderPerson {
			kept.users = append(kept.users, head.User)
			kept.wholeZones = append(kept.wholeZones, head.Zone)
		}
		// A wish may name another tenant's zone, which the plan then refuses.
		if key := hashKeys[head.Tenant]; key != nil && (head.Override != nil || head.Generated != 0) {
			kept.addCredentials(key, head.Zone, head.Credentials)
		}
	}
	tx.expectWanted(existing, kept, rightKind)
	return existing, tx.Flush(ctx)
}

// latestRevisions returns the head of each booking that has one.
func latestRevisions(ctx context.Context, src Source, zones []access.ID, externalIDs []string) ([]*access.Right, error) {
	return collect(ctx, src, pgx.RowToAddrOfStructByPos[access.Right], `
		SELECT head.* FROM unnest($1::uuid[], $2::text[]) AS booking(zone, name), LATERAL (
			SELECT `+Rights.columns+` FROM rights WHERE external_id = booking.name AND external_id <> '' AND zone_id = booking.zone
			ORDER BY generation DESC LIMIT 1) head`, zones, externalIDs)
}

func (tx *Tx) expectWanted(existing access.Existing, w wanted, rightKind uint32) {
	tx.expectReferences(existing.Zones, "zones", "tenant_id", "id", w.zones)
	tx.expectReferences(existing.DoorGroups, "door_groups", "zone_id", "id", w.groups)
	tx.expectReferences(existing.Schedules, "schedules", "zone_id", "id", w.schedules)
	tx.expectReferences(existing.Schedules, "schedules", "zone_id", "zone_id", w.wholeZones)
	tx.expectUsers(existing, w.users)
	tx.expectDoors(existing, w.wholeZones)
	tx.expectPINs(existing.PINs, rightKind, w.pins)
	tx.expectBlocks(existing.Blocks, w.credentials)
}

func (tx *Tx) expectReferences(found map[access.Reference]bool, table, owner, column string, ids []access.ID) {
	if len(ids) == 0 {
		return
	}
	var ref access.Reference
	tx.expect("SELECT "+owner+", id FROM "+table+" WHERE "+column+" = ANY($1) AND deleted_at IS NULL",
		[]any{ids}, []any{&ref.Owner, &ref.ID}, func() { found[ref] = true })
}

func (tx *Tx) expectUsers(existing access.Existing, ids []access.ID) {
	if len(ids) == 0 {
		return
	}
	var ref access.Reference
	var suspended bool
	tx.expect(`
		SELECT tenant_id, id, (SELECT true FROM suspensions s WHERE s.id = u.id LIMIT 1) IS TRUE
		FROM users u WHERE id = ANY($1) AND deleted_at IS NULL`,
		[]any{ids}, []any{&ref.Owner, &ref.ID, &suspended}, func() {
			existing.Users[ref] = true
			if suspended {
				existing.Suspended[ref.ID] = true
			}
		})
}

// expectDoors reads the doors of some zones, and of their groups.
func (tx *Tx) expectDoors(existing access.Existing, zones []access.ID) {
	if len(zones) == 0 {
		return
	}
	var ref access.Reference
	var doors []access.ID
	tx.expect(`
		SELECT zone_id, id, door_ids FROM door_groups WHERE zone_id = ANY($1) AND deleted_at IS NULL
		UNION ALL
		SELECT zone_id, NULL, array_agg(id ORDER BY id) FROM doors WHERE zone_id = ANY($1) AND deleted_at IS NULL GROUP BY zone_id`,
		[]any{zones}, []any{&ref.Owner, &ref.ID, &doors}, func() {
			existing.Doors[ref] = slices.Clone(doors)
			if ref.ID != access.None {
				existing.DoorGroups[ref] = true
			}
		})
}

// recordsUnderKeys finds rights as a cabinet does: under a record key that is the
// credential's lookup key followed by the right's id. It takes [zoneKeyArgs].
const recordsUnderKeys = `
	(SELECT DISTINCT * FROM unnest($1::uuid[], $2::bytea[])) AS wanted(zone, key),
	LATERAL (
		SELECT encode(substr(z.key, 17), 'hex')::uuid AS id, z.value FROM zone_records z
		WHERE z.zone_id = wanted.zone AND z.kind = $3 AND z.key > wanted.key
			AND z.key <= wanted.key || '\xffffffffffffffffffffffffffffffff'::bytea AND z.value IS NOT NULL OFFSET 0) record`

func zoneKeyArgs(keys []access.ZoneKey, rightKind uint32) []any {
	zones, lookups := make([]access.ID, len(keys)), make([][]byte, len(keys))
	for i := range keys {
		zones[i], lookups[i] = keys[i].Zone, keys[i].Key[:]
	}
	return []any{zones, lookups, rightKind}
}

func (tx *Tx) expectPINs(found map[access.ZoneKey][]access.Entry, rightKind uint32, pins []access.ZoneKey) {
	if len(pins) == 0 {
		return
	}
	var pin access.ZoneKey
	var key []byte
	var entry access.Entry
	tx.expect(`
		SELECT wanted.zone, wanted.key, holder.id, holder.user_id, coalesce(holder.valid_from, 'epoch'), coalesce(holder.valid_to, 'epoch')
		FROM `+recordsUnderKeys+`
		LEFT JOIN LATERAL (SELECT id, user_id, valid_from, valid_to FROM rights WHERE id = record.id AND granted OFFSET 0) holder ON true`,
		zoneKeyArgs(pins, rightKind), []any{&pin.Zone, &key, &entry.Right, &entry.User, &entry.Window.From, &entry.Window.To},
		func() {
			pin.Key = access.LookupKey(key)
			found[pin] = append(found[pin], entry)
		})
}

func (tx *Tx) expectCancelled(found map[access.Booking]time.Time, zones []access.ID, externalIDs []string) {
	var booking access.Booking
	var at time.Time
	tx.expect(`
		SELECT c.* FROM unnest($1::uuid[], $2::text[]) AS booking(zone, name),
		LATERAL (SELECT * FROM early_cancellations WHERE zone_id = booking.zone AND external_id = booking.name LIMIT 1) c`,
		[]any{zones, externalIDs}, []any{&booking.Zone, &booking.ExternalID, &at}, func() { found[booking] = at })
}

func lookUpOldestBatch(tx *Tx, found map[access.ID]time.Time, tenants []access.ID) {
	var tenant access.ID
	var asOf time.Time
	tx.expect("SELECT tenant_id, min(as_of) FROM batches WHERE tenant_id = ANY($1) AND finished_at IS NULL AND NOT dry_run GROUP BY tenant_id",
		[]any{tenants}, []any{&tenant, &asOf}, func() { found[tenant] = asOf })
}

// KeyedRecord is the record of a right, or of a block, under a credential's key.
type KeyedRecord struct {
	Right access.ID
	Value []byte
}

// RightRecords returns the records under some keys, which were made for zones in the caller's scope.
func RightRecords(ctx context.Context, src Source, rightKind uint32, keys []access.ZoneKey) (map[access.ZoneKey][]KeyedRecord, error) {
	found := map[access.ZoneKey][]KeyedRecord{}
	if len(keys) == 0 {
		return found, nil
	}
	sql := "SELECT wanted.zone, wanted.key, record.id, record.value FROM " + recordsUnderKeys
	return found, src.query(ctx, sql, zoneKeyArgs(keys, rightKind), func(rows pgx.Rows) error {
		var zone access.ID
		var lookup []byte
		var record KeyedRecord
		_, err := pgx.ForEachRow(rows, []any{&zone, &lookup, &record.Right, &record.Value}, func() error {
			key := access.ZoneKey{Zone: zone, Key: access.LookupKey(lookup)}
			found[key] = append(found[key], record)
			return nil
		})
		return err
	})
}

// PINHolder is a booking whose live grant has a PIN.
type PINHolder struct {
	ExternalID string
	User       access.ID
	// Subject is the user's external subject id.
	Subject string
	access.Window
}

// PINHolders returns the bookings that hold some PINs, which were made for zones in the caller's scope.
func PINHolders(ctx context.Context, src Source, rightKind uint32, pins []access.ZoneKey) (map[access.ZoneKey][]PINHolder, error) {
	found := map[access.ZoneKey][]PINHolder{}
	sql := `
		SELECT wanted.zone, wanted.key, holder.* FROM ` + recordsUnderKeys + `, LATERAL (
			SELECT external_id, user_id, coalesce((SELECT external_subject_id FROM users WHERE id = user_id), ''), valid_from, valid_to
			FROM rights WHERE id = record.id AND (granted AND external_id <> '') IS TRUE OFFSET 0) holder`
	return found, src.query(ctx, sql, zoneKeyArgs(pins, rightKind), func(rows pgx.Rows) error {
		var zone access.ID
		var lookup []byte
		var h PINHolder
		_, err := pgx.ForEachRow(rows, []any{&zone, &lookup, &h.ExternalID, &h.User, &h.Subject, &h.From, &h.To}, func() error {
			key := access.ZoneKey{Zone: zone, Key: access.LookupKey(lookup)}
			found[key] = append(found[key], h)
			return nil
		})
		return err
	})
}
