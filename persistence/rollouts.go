package persistence

import (
	"context"

	"github.com/jackc/pgx/v5"

	"wardn/access"
)

// OfRollout selects the cabinets of one rollout.
func OfRollout(id access.ID) Filter { return exactly("rollout_id", id) }

// InTargetStatus selects those of them that have a status.
func InTargetStatus(status access.TargetStatus) Filter {
	return func(s *selection) {
		if status != "" {
			s.and("status = ?", status)
		}
	}
}

// AddTargets queues the cabinets that match some filters of the fleet as a
// rollout's, in a statement whose size does not depend on theirs.
func (tx *Tx) AddTargets(rollout access.ID, scope access.Scope, filters ...Filter) {
	s := Cabinets.selection(scope, filters)
	chosen := s.sql("id", fleetTables, "", 0)
	sql := s.bind("INSERT INTO rollout_targets SELECT id, ?, 'waiting', NULL, '' FROM ("+chosen+") chosen", rollout)
	tx.write(sql, s.args...)
}

// LockRollout queues the lock under which a rollout's status and its targets change.
func (tx *Tx) LockRollout(id access.ID) {
	tx.write("SELECT FROM rollouts WHERE id = $1 FOR NO KEY UPDATE", id)
}

// SettleTargets queues what has become of a rollout's cabinets: the end of their
// updates, and the skipping of those that need none any more.
func (tx *Tx) SettleTargets(rollout access.Rollout) {
	// A command that was never sent is not a failure of the version.
	tx.write(`
		UPDATE rollout_targets t SET (status, reason) = (
			SELECT CASE WHEN o.reason = 'cabinet_offline' THEN 'waiting' ELSE o.status END, o.reason FROM operations o WHERE o.id = t.operation_id)
		WHERE rollout_id = $1 AND status = 'updating' AND (SELECT finished_at IS NOT NULL FROM operations WHERE id = t.operation_id)`, rollout.ID)
	tx.write(`
		UPDATE rollout_targets t SET status = 'skipped', reason = ''
		WHERE rollout_id = $1 AND status = 'waiting'
			AND ($3 OR (SELECT deleted_at IS NOT NULL OR s.firmware_version = $2 FROM `+fleetTables+` WHERE id = t.id))`,
		rollout.ID, rollout.Version, rollout.Status == access.RolloutCancelled)
}

// Tallies counts the cabinets of some rollouts.
func Tallies(ctx context.Context, src Source, rollouts []access.ID) (map[access.ID]access.Tally, error) {
	tallies := map[access.ID]access.Tally{}
	for _, id := range rollouts {
		tallies[id] = access.Tally{}
	}
	return tallies, src.query(ctx, "SELECT rollout_id, status, count(*) FROM rollout_targets WHERE rollout_id = ANY($1) GROUP BY 1, 2",
		[]any{rollouts}, func(rows pgx.Rows) error {
			var rollout access.ID
			var status access.TargetStatus
			var n int
			_, err := pgx.ForEachRow(rows, []any{&rollout, &status, &n}, func() error { tallies[rollout][status] = n; return nil })
			return err
		})
}

// ReadyTargets returns up to n of a rollout's cabinets that wait and are online.
// They are drawn by lot, so that a first stage is not one customer's site.
func ReadyTargets(ctx context.Context, src Source, rollout access.ID, n int) ([]access.ID, error) {
	return collect(ctx, src, pgx.RowTo[access.ID], `
		SELECT id FROM rollout_targets t WHERE rollout_id = $1 AND status = 'waiting'
			AND (SELECT `+isOnline+` FROM cabinet_states s WHERE cabinet_id = t.id)
		ORDER BY random() LIMIT $2`, rollout, n)
}

// StartTarget queues that an operation updates one of a rollout's cabinets.
func (tx *Tx) StartTarget(rollout access.ID, operation access.Operation) {
	tx.write("UPDATE rollout_targets SET status = 'updating', operation_id = $3, reason = '' WHERE rollout_id = $1 AND id = $2",
		rollout, operation.Cabinet, operation.ID)
}
