-- +goose Up

CREATE TABLE webhooks (
    id            uuid PRIMARY KEY,
    tenant_id     uuid REFERENCES tenants ON DELETE CASCADE,
    zone_ids      uuid[],
    url           text   NOT NULL,
    events        text[] NOT NULL,
    state         text   NOT NULL,
    owner_kind    text   NOT NULL,
    owner_id      uuid,
    seed          uuid   NOT NULL,
    old_seed      uuid,
    old_seed_ends timestamptz,
    created_at    timestamptz NOT NULL
);
CREATE INDEX ON webhooks (tenant_id, id);

-- What sending changes is kept apart from what callers change.
CREATE TABLE webhook_turns (
    webhook_id    uuid PRIMARY KEY REFERENCES webhooks ON DELETE CASCADE,
    feed_position int8 NOT NULL DEFAULT 0,
    leased_until  timestamptz NOT NULL DEFAULT '1970-01-01T00:00:00Z',
    paused_until  timestamptz NOT NULL DEFAULT '1970-01-01T00:00:00Z',
    failures      int NOT NULL DEFAULT 0
) WITH (fillfactor = 50);

-- How far a webhook has followed a zone's log. A zone with no row is at 0.
-- A foreign key to the zone could deadlock sending with the deletion of a tenant.
CREATE TABLE webhook_zones (
    webhook_id uuid NOT NULL REFERENCES webhooks ON DELETE CASCADE,
    zone_id    uuid NOT NULL,
    revision   int8 NOT NULL,
    PRIMARY KEY (webhook_id, zone_id)
) WITH (fillfactor = 50);
CREATE INDEX ON webhook_zones (zone_id);

-- The queue and the log. It has no foreign keys, so that deleting a webhook
-- neither waits for a long log nor fails the transaction that raises an alert.
CREATE TABLE webhook_messages (
    id           uuid PRIMARY KEY,
    webhook_id   uuid NOT NULL,
    tenant_id    uuid,
    type         text NOT NULL,
    subject_id   uuid NOT NULL,
    position     int8 NOT NULL DEFAULT 0,
    revocation   bool NOT NULL DEFAULT false,
    occurred_at  timestamptz NOT NULL,
    status       text NOT NULL DEFAULT 'pending',
    attempts     int  NOT NULL DEFAULT 0,
    due_at       timestamptz NOT NULL DEFAULT now(),
    attempted_at timestamptz,
    response     int  NOT NULL DEFAULT 0,
    failure      text NOT NULL DEFAULT ''
);
CREATE INDEX ON webhook_messages (webhook_id, status, id);
CREATE INDEX ON webhook_messages (webhook_id, due_at, id) WHERE status = 'pending';

-- Alerts and operations are written from many places, so triggers queue their
-- messages, in the same transaction.

-- +goose StatementBegin
-- A UUIDv7: the milliseconds, the version, a fraction of a millisecond, and the rest of a random UUID.
CREATE FUNCTION new_id() RETURNS uuid LANGUAGE sql AS $$
    SELECT (lpad(to_hex(micros / 1000), 12, '0') || '7' || lpad(to_hex(micros % 1000 * 4), 3, '0') || right(gen_random_uuid()::text, 17))::uuid
    FROM (SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::int8) clock(micros)
$$;

CREATE FUNCTION webhooks_following(event text, tenant uuid, zone uuid) RETURNS SETOF webhooks LANGUAGE sql STABLE AS $$
    SELECT * FROM (SELECT * FROM webhooks WHERE tenant_id = tenant UNION ALL SELECT * FROM webhooks WHERE tenant_id IS NULL) w
    WHERE state = 'active' AND event = ANY(events) AND (zone_ids IS NULL OR zone = ANY(zone_ids))
$$;

CREATE FUNCTION queue_alert_messages() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO webhook_messages (id, webhook_id, tenant_id, type, subject_id, occurred_at)
    SELECT new_id(), w.id, a.tenant_id, TG_ARGV[0], a.id, CASE TG_OP WHEN 'INSERT' THEN NEW.raised_at ELSE NEW.cleared_at END
    FROM alerts a, webhooks_following(TG_ARGV[0], a.tenant_id, a.zone_id) w
    -- The fleet hears of an outage once, and not of each tenant's share.
    WHERE a.id = NEW.id AND (w.tenant_id IS NOT NULL OR a.part_of IS NULL);
    RETURN NULL;
END $$;

CREATE FUNCTION queue_operation_messages() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO webhook_messages (id, webhook_id, tenant_id, type, subject_id, occurred_at)
    SELECT new_id(), w.id, NEW.tenant_id, 'operation.ended', NEW.id, NEW.finished_at
    FROM webhooks_following('operation.ended', NEW.tenant_id, NEW.zone_id) w
    -- A member sees only the operations that they asked for.
    WHERE w.owner_id = NEW.requested_by OR (SELECT role FROM accounts WHERE id = w.owner_id) IS DISTINCT FROM 'member';
    RETURN NULL;
END $$;
-- +goose StatementEnd

-- An outage learns its zone and its whole after it is inserted, so this one waits for the commit.
CREATE CONSTRAINT TRIGGER raised AFTER INSERT ON alerts DEFERRABLE INITIALLY DEFERRED
    FOR EACH ROW EXECUTE FUNCTION queue_alert_messages('alert.raised');
CREATE CONSTRAINT TRIGGER cleared AFTER UPDATE ON alerts DEFERRABLE INITIALLY DEFERRED
    FOR EACH ROW WHEN (OLD.cleared_at IS NULL AND NEW.cleared_at IS NOT NULL) EXECUTE FUNCTION queue_alert_messages('alert.cleared');
CREATE TRIGGER ended_at_once AFTER INSERT ON operations
    FOR EACH ROW WHEN (NEW.finished_at IS NOT NULL) EXECUTE FUNCTION queue_operation_messages();
CREATE TRIGGER ended AFTER UPDATE ON operations
    FOR EACH ROW WHEN (OLD.finished_at IS NULL AND NEW.finished_at IS NOT NULL) EXECUTE FUNCTION queue_operation_messages();
