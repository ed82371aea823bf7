package persistence

import (
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"wardn/access"
)

// confirmedBy is the one rule for the revision that a cabinet s has confirmed of the zone h. One
// that is held, of another epoch, ahead, or level with another digest has confirmed none.
const confirmedBy = "CASE WHEN s.epoch = h.epoch AND s.held_in <> h.epoch AND (s.number < h.number OR (s.number, s.digest) = (h.number, h.digest)) THEN s.number ELSE -1 END"

var followersSQL = `
	SELECT h.zone_id, h.number, f.* FROM zone_heads h, LATERAL (
		SELECT array_agg(` + confirmedBy + `), array_agg(` + isOnline + ` IS TRUE) FROM cabinet_states s
		WHERE zone_id = h.zone_id AND deleted_at IS NULL AND NOT s.removed) f
	WHERE h.zone_id = ANY($1)`

func readFollowers(into map[access.ID]access.Followers) func(pgx.Rows) error {
	return func(rows pgx.Rows) error {
		var zone access.ID
		var f access.Followers
		_, err := pgx.ForEachRow(rows, []any{&zone, &f.Head, &f.Confirmed, &f.Online}, func() error {
			into[zone], f = f, access.Followers{}
			return nil
		})
		return err
	}
}

// Followers returns how far the cabinets of some zones have come. The zones are
// those of rights that were read in the caller's scope.
func Followers(ctx context.Context, src Source, zones []access.ID) (map[access.ID]access.Followers, error) {
	found := map[access.ID]access.Followers{}
	return found, src.query(ctx, followersSQL, []any{zones}, readFollowers(found))
}

// Missing selects the rows of [Fleet] that have not confirmed a right's last change.
func Missing(right access.Right) Filter {
	return func(s *selection) {
		InZone(right.Zone)(s)
		NotRemoved()(s)
		s.check(confirmedBy+" < ?", right.Revision)
	}
}

// NotRemoved selects the rows of [Fleet] that may have a board.
func NotRemoved() Filter { return func(s *selection) { s.check("NOT s.removed") } }

// MarkRemoved queues that a cabinet has no board, and needs no alert for its absence.
func (tx *Tx) MarkRemoved(cabinet access.ID) {
	tx.ResetCabinetState(cabinet)
	tx.write("UPDATE cabinet_states SET removed = true WHERE cabinet_id = $1", cabinet)
}

// Revisions holds, for some zones, the revision that their cabinets have to confirm.
type Revisions map[access.ID]int64

// RevisionsOf returns when each of a tenant's zones in scope last heard of one of
// some records, which are all of one kind. Given no record, it returns the zones' heads.
func RevisionsOf(ctx context.Context, src Source, scope access.Scope, tenant access.ID, records []access.Record) (Revisions, error) {
	var kind uint32
	var keys [][]byte
	for _, record := range records {
		kind, keys = record.Kind, append(keys, record.Key)
	}
	s := Zones.selection(scope, []Filter{InTenant(tenant)})
	revision := "SELECT number FROM zone_heads WHERE zone_id = zones.id"
	if len(keys) > 0 {
		revision = s.bind("SELECT coalesce(max(revision), 0) FROM (SELECT revision FROM zone_records WHERE zone_id = zones.id AND kind = ? AND key = ANY(?) OFFSET 0) r", kind, keys)
	}
	sql := s.sql("id, ("+revision+")", "zones", "", 0)
	found := Revisions{}
	return found, src.query(ctx, sql, s.args, func(rows pgx.Rows) error {
		var zone access.ID
		var number int64
		_, err := pgx.ForEachRow(rows, []any{&zone, &number}, func() error {
			found[zone] = number
			return nil
		})
		return err
	})
}

// Delivery counts the cabinets of all the zones together.
func (r Revisions) Delivery(ctx context.Context, src Source) (sum access.Delivery, err error) {
	followers, err := Followers(ctx, src, slices.Collect(maps.Keys(r)))
	for zone, revision := range r {
		delivery := followers[zone].Delivery(revision)
		sum.Confirmed += delivery.Confirmed
		sum.Total += delivery.Total
		sum.Offline += delivery.Offline
	}
	return sum, err
}
