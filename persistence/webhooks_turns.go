package persistence

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"wardn/access"
)

const (
	// zonesOfWebhook gives the zones that the webhook w is told about.
	zonesOfWebhook = `
		SELECT id FROM zones WHERE tenant_id = w.tenant_id AND deleted_at IS NULL AND (w.zone_ids IS NULL OR id = ANY(w.zone_ids))
		UNION ALL SELECT id FROM zones WHERE w.tenant_id IS NULL AND deleted_at IS NULL`

	// confirmedAhead gives those of them whose cabinets have all confirmed more
	// than w has followed. A zone with no cabinet has confirmed nothing.
	confirmedAhead = `
		SELECT z.id, followed.revision AS followed, confirmed.revision AS confirmed FROM (` + zonesOfWebhook + `) z,
		LATERAL (SELECT coalesce((SELECT revision FROM webhook_zones WHERE webhook_id = w.id AND zone_id = z.id), 0) AS revision OFFSET 0) followed,
		LATERAL (SELECT epoch, number, digest FROM zone_heads WHERE zone_id = z.id AND number > followed.revision OFFSET 0) h,
		LATERAL (
			SELECT min(` + confirmedBy + `) AS revision
			FROM cabinet_states s WHERE s.zone_id = z.id AND s.deleted_at IS NULL AND NOT s.removed) confirmed
		WHERE confirmed.revision > followed.revision`

	onlyForward = " ON CONFLICT (webhook_id, zone_id) DO UPDATE SET revision = greatest(webhook_zones.revision, excluded.revision)"

	// hasRoom is whether the webhook w has fewer than $1 messages pending.
	hasRoom = "(SELECT count(*) < $1 FROM (SELECT FROM webhook_messages WHERE webhook_id = w.id AND status = 'pending' LIMIT $1) pending)"
)

// Turn is the right to send one webhook's messages, for a while.
type Turn struct {
	Webhook access.ID
	// Until also tells this turn from a later one.
	Until time.Time
	// Failures counts the turns in a row in which the receiver was away.
	Failures int
}

// TakeTurns starts a turn for at most limit webhooks that have messages due or,
// with fewer than backlog pending, news to collect. It writes nothing when none has.
func (db *DB) TakeTurns(ctx context.Context, length time.Duration, backlog, limit int) ([]Turn, error) {
	waiting, err := collect(ctx, db, pgx.RowTo[access.ID], `
		SELECT w.id FROM webhooks w, LATERAL (SELECT * FROM webhook_turns WHERE webhook_id = w.id OFFSET 0) t
		WHERE CASE
			WHEN w.state <> 'active' OR greatest(t.leased_until, t.paused_until) > now() THEN false
			WHEN (SELECT min(due_at) FROM webhook_messages WHERE webhook_id = w.id AND status = 'pending') <= $3 THEN true
			WHEN NOT `+hasRoom+` THEN false
			WHEN 'activity' = ANY(w.events) AND t.feed_position < CASE WHEN w.tenant_id IS NULL THEN (SELECT position FROM feed_head)
				ELSE (SELECT last_position FROM feed_spans WHERE tenant_id = w.tenant_id ORDER BY last_position DESC LIMIT 1) END THEN true
			ELSE 'delivery.confirmed' = ANY(w.events) AND EXISTS (`+confirmedAhead+`) END
		ORDER BY t.failures, t.leased_until LIMIT $2`, backlog, limit, time.Now())
	if len(waiting) == 0 {
		return nil, err
	}
	var turns []Turn
	_, err = db.Transact(ctx, nil, func(tx *Tx) (err error) {
		turns, err = collect(ctx, tx, pgx.RowToStructByPos[Turn], `
			UPDATE webhook_turns SET leased_until = now() + $2 WHERE webhook_id = ANY(ARRAY(
				SELECT webhook_id FROM webhook_turns WHERE webhook_id = ANY($1) AND greatest(leased_until, paused_until) <= now() FOR UPDATE SKIP LOCKED))
			RETURNING webhook_id, leased_until, failures`, waiting, length)
		return err
	})
	if err != nil {
		return nil, err
	}
	return turns, nil
}

// EndTurn stores a new count of failures and a pause before the next turn,
// unless a caller has ended the back-off meanwhile.
func (db *DB) EndTurn(ctx context.Context, turn Turn, failures int, pause time.Duration) error {
	_, err := db.exec(ctx, `
		UPDATE webhook_turns SET leased_until = now(),
			paused_until = CASE WHEN failures = $3 THEN now() + $5 ELSE paused_until END, failures = CASE WHEN failures = $3 THEN $4 ELSE failures END
		WHERE webhook_id = $1 AND leased_until = $2`, turn.Webhook, turn.Until, turn.Failures, failures, pause)
	return err
}

// StopWebhook gives an active webhook another state, unless it has had a new owner or address since it was read.
func (db *DB) StopWebhook(ctx context.Context, w access.Webhook, state access.WebhookState) error {
	_, err := db.exec(ctx, "UPDATE webhooks SET state = $4 WHERE id = $1 AND owner_id = $2 AND url = $3 AND state = 'active'", w.ID, w.Owner, w.URL, state)
	return err
}

// news is what a webhook has not been queued yet, and how far reading it came.
type news struct {
	messages []*access.WebhookMessage
	position int64
	zones    []access.ID
	reached  []int64
}

func (n *news) add(m access.WebhookMessage) {
	m.ID, m.Status, m.DueAt = access.NewID(), access.MessagePending, time.Now()
	n.messages = append(n.messages, &m)
}

// CollectNews queues about a page each of the activity and the confirmed rights
// that a webhook follows, unless backlog messages are pending, and counts them.
// Its cursors move in the same transaction, so each is queued once. rightKind is
// the kind of the zone records that hold rights.
func (db *DB) CollectNews(ctx context.Context, turn Turn, w access.Webhook, rightKind uint32, backlog, page int) (int, error) {
	positions, err := collect(ctx, db, pgx.RowTo[int64], "SELECT feed_position FROM webhooks w, webhook_turns WHERE w.id = $2 AND webhook_id = $2 AND "+hasRoom, backlog, w.ID)
	if len(positions) == 0 {
		return 0, err
	}
	n := news{position: positions[0]}
	if w.Follows(access.EventActivity) {
		err = db.collectActivity(ctx, w, page, &n)
	}
	if err == nil && w.Follows(access.EventRightConfirmed) {
		err = db.collectRights(ctx, w, rightKind, len(n.messages)+page, &n)
	}
	if err != nil || n.position == positions[0] && len(n.zones) == 0 {
		return 0, err
	}
	_, err = db.Transact(ctx, nil, func(tx *Tx) error {
		// Deleting the webhook takes its locks in this order too.
		tx.write("SELECT FROM webhooks WHERE id = $1 FOR KEY SHARE", w.ID)
		held, err := collect(ctx, tx, pgx.RowTo[bool],
			"UPDATE webhook_turns SET feed_position = greatest(feed_position, $3) WHERE webhook_id = $1 AND leased_until = $2 RETURNING true", w.ID, turn.Until, n.position)
		if len(held) == 0 {
			n.messages = nil
			return err
		}
		if len(n.zones) > 0 {
			tx.write("INSERT INTO webhook_zones SELECT $1, * FROM unnest($2::uuid[], $3::int8[])"+onlyForward, w.ID, n.zones, n.reached)
		}
		WebhookMessages.InsertAll(tx, n.messages)
		return nil
	})
	return len(n.messages), err
}

func (db *DB) collectActivity(ctx context.Context, w access.Webhook, limit int, n *news) error {
	head, err := db.FeedHead(ctx)
	if err != nil {
		return err
	}
	// The position is stored beside the feed, so a restore puts both back.
	events, err := db.feedBetween(ctx, w.Scope(), max(n.position, head.Floor), head.Position, limit)
	for _, a := range events {
		n.add(access.WebhookMessage{Webhook: w.ID, Tenant: a.Tenant, Type: access.EventActivity, Subject: a.ID, Position: a.Position, OccurredAt: a.OccurredAt})
	}
	if n.position = head.Position; len(events) == limit {
		n.position = events[limit-1].Position
	}
	return err
}

// collectRights reads whole revisions, because a right has a record for each of its credentials.
func (db *DB) collectRights(ctx context.Context, w access.Webhook, rightKind uint32, limit int, n *news) error {
	type ahead struct {
		Zone                access.ID
		Followed, Confirmed int64
	}
	zones, err := collect(ctx, db, pgx.RowToStructByPos[ahead],
		"SELECT ahead.* FROM webhooks w, LATERAL ("+confirmedAhead+") ahead WHERE w.id = $1 ORDER BY random() LIMIT $2", w.ID, limit)
	for _, z := range zones {
		if err != nil || len(n.messages) >= limit {
			break
		}
		var reached int64
		if reached, err = single[int64](ctx, db, `
			SELECT coalesce((SELECT revision FROM zone_records WHERE zone_id = $1 AND revision > $2 AND revision <= $3 ORDER BY revision OFFSET $4 LIMIT 1), $3)`,
			z.Zone, z.Followed, z.Confirmed, limit-len(n.messages)); err != nil {
			break
		}
		n.zones, n.reached = append(n.zones, z.Zone), append(n.reached, reached)
		// A right also leaves the cabinets when it is superseded or long over, which is no news.
		err = db.query(ctx, `
			SELECT r.tenant_id, written.id, written.removed FROM (
				SELECT DISTINCT revision, encode(substr(key, 17), 'hex')::uuid AS id, value IS NULL AS removed FROM zone_records
				WHERE zone_id = $1 AND revision > $2 AND revision <= $3 AND (kind = $4) IS TRUE) written,
			LATERAL (SELECT tenant_id, status FROM rights WHERE id = written.id OFFSET 0) r
			WHERE NOT written.removed OR r.status = 'revoked' ORDER BY written.revision, written.id`,
			[]any{z.Zone, z.Followed, reached, rightKind}, func(rows pgx.Rows) error {
				m := access.WebhookMessage{Webhook: w.ID, Type: access.EventRightConfirmed, OccurredAt: time.Now()}
				_, err := pgx.ForEachRow(rows, []any{&m.Tenant, &m.Subject, &m.Revocation}, func() error { n.add(m); return nil })
				return err
			})
	}
	return err
}

// DueMessages returns the pending messages of a webhook that have been due the longest.
func (db *DB) DueMessages(ctx context.Context, webhook access.ID, now time.Time, limit int) ([]access.WebhookMessage, error) {
	return collect(ctx, db, pgx.RowToStructByPos[access.WebhookMessage], "SELECT "+WebhookMessages.columns+
		" FROM webhook_messages WHERE webhook_id = $1 AND status = 'pending' AND due_at <= $2 ORDER BY due_at, id LIMIT $3", webhook, now, limit)
}

// ActivityOf returns the rows in scope that some messages of the type activity are about.
func (db *DB) ActivityOf(ctx context.Context, scope access.Scope, messages []access.WebhookMessage) ([]access.Activity, error) {
	instants, positions := make([]time.Time, len(messages)), make([]int64, len(messages))
	for i, m := range messages {
		instants[i], positions[i] = m.OccurredAt, m.Position
	}
	s := selection{args: []any{instants, positions, access.Classes("", false)}, driver: "class"}
	s.and("(class, occurred_at, position) = (c.v, m.instant, m.place)")
	s.confine(ofZone, scope)
	sql := "SELECT a.* FROM unnest($1::timestamptz[], $2::int8[]) m(instant, place), unnest($3::int2[]) c(v), LATERAL (" +
		s.sql(activityColumns, "activity", "", 0) + " LIMIT 1) a"
	return db.readActivity(ctx, scope, withTimezone(sql, "position"), s.args...)
}

// SaveAttempts stores what became of some messages, which were read as before.
// One that has been replayed meanwhile stays as the replay left it.
func (db *DB) SaveAttempts(ctx context.Context, before, after []access.WebhookMessage) error {
	_, err := db.Transact(ctx, nil, func(tx *Tx) error {
		for i, m := range after {
			tx.write(`
				UPDATE webhook_messages SET (status, attempts, due_at, attempted_at, response, failure) = ($3, $4, $5, $6, $7, $8)
				WHERE id = $1 AND (due_at = $2) IS TRUE`, m.ID, before[i].DueAt, m.Status, m.Attempts, m.DueAt, m.AttemptedAt, m.Response, m.Failure)
		}
		return nil
	})
	return err
}
