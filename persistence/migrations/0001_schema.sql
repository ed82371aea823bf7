-- +goose Up

-- Ids are UUIDv7, so the order of ids is the order of creation. Every foreign
-- key includes the tenant or the zone, so no row can point into another tenant.
-- Rows that history refers to are marked deleted and stay.

CREATE TABLE installation (
    only_row    bool PRIMARY KEY DEFAULT true CHECK (only_row),
    purpose     text  NOT NULL,
    fingerprint bytea NOT NULL
);

CREATE TABLE tenants (
    id          uuid PRIMARY KEY,
    name        text NOT NULL,
    description text NOT NULL,
    created_at  timestamptz NOT NULL
);

CREATE TABLE zones (
    id               uuid PRIMARY KEY,
    tenant_id        uuid NOT NULL REFERENCES tenants ON DELETE CASCADE,
    name             text NOT NULL,
    description      text NOT NULL,
    external_site_id text NOT NULL,
    timezone         text NOT NULL,
    created_at       timestamptz NOT NULL,
    deleted_at       timestamptz,
    UNIQUE (tenant_id, id)
);
CREATE INDEX ON zones (external_site_id, id);

CREATE TABLE cabinets (
    id          uuid PRIMARY KEY,
    tenant_id   uuid NOT NULL,
    zone_id     uuid NOT NULL,
    name        text NOT NULL,
    description text NOT NULL,
    created_at  timestamptz NOT NULL,
    deleted_at  timestamptz,
    UNIQUE (zone_id, id),
    FOREIGN KEY (tenant_id, zone_id) REFERENCES zones (tenant_id, id) ON DELETE CASCADE
);
CREATE INDEX ON cabinets (tenant_id, id);
CREATE UNIQUE INDEX cabinet_name_taken ON cabinets (name) WHERE deleted_at IS NULL;

CREATE TABLE schedules (
    id          uuid PRIMARY KEY,
    tenant_id   uuid NOT NULL,
    zone_id     uuid NOT NULL,
    name        text NOT NULL,
    description text NOT NULL,
    periods     json NOT NULL,
    holidays    json NOT NULL,
    created_at  timestamptz NOT NULL,
    deleted_at  timestamptz,
    UNIQUE (zone_id, id),
    FOREIGN KEY (tenant_id, zone_id) REFERENCES zones (tenant_id, id) ON DELETE CASCADE
);
CREATE INDEX ON schedules (tenant_id, id);

-- The last start or end of a zone's lockdown, with the revision that carried it.
CREATE TABLE lockdowns (
    id         uuid PRIMARY KEY,
    tenant_id  uuid NOT NULL,
    active     bool NOT NULL,
    epoch      int8 NOT NULL,
    number     int8 NOT NULL,
    changed_at timestamptz NOT NULL,
    FOREIGN KEY (tenant_id, id) REFERENCES zones (tenant_id, id) ON DELETE CASCADE
);

CREATE TABLE doors (
    id             uuid PRIMARY KEY,
    tenant_id      uuid NOT NULL,
    zone_id        uuid NOT NULL,
    cabinet_id     uuid NOT NULL,
    name           text NOT NULL,
    description    text NOT NULL,
    mode           text NOT NULL,
    strike_seconds int  NOT NULL,
    held_seconds   int  NOT NULL,
    unlock_schedule_id uuid,
    created_at     timestamptz NOT NULL,
    deleted_at     timestamptz,
    UNIQUE (zone_id, id),
    FOREIGN KEY (tenant_id, zone_id) REFERENCES zones (tenant_id, id) ON DELETE CASCADE,
    FOREIGN KEY (zone_id, cabinet_id) REFERENCES cabinets (zone_id, id) ON DELETE CASCADE,
    FOREIGN KEY (zone_id, unlock_schedule_id) REFERENCES schedules (zone_id, id) ON DELETE CASCADE
);
CREATE INDEX ON doors (tenant_id, id);
CREATE INDEX ON doors (cabinet_id, id);

CREATE TABLE readers (
    id         uuid PRIMARY KEY,
    tenant_id  uuid NOT NULL,
    zone_id    uuid NOT NULL,
    door_id    uuid NOT NULL,
    name       text NOT NULL,
    type       text NOT NULL,
    direction  text NOT NULL DEFAULT '',
    overstay   bool NOT NULL DEFAULT false,
    created_at timestamptz NOT NULL,
    FOREIGN KEY (tenant_id, zone_id) REFERENCES zones (tenant_id, id) ON DELETE CASCADE,
    FOREIGN KEY (zone_id, door_id) REFERENCES doors (zone_id, id) ON DELETE CASCADE
);
CREATE INDEX ON readers (tenant_id, id);
CREATE INDEX ON readers (zone_id, id);
CREATE INDEX ON readers (door_id, id);

CREATE TABLE door_groups (
    id          uuid PRIMARY KEY,
    tenant_id   uuid   NOT NULL,
    zone_id     uuid   NOT NULL,
    name        text   NOT NULL,
    description text   NOT NULL,
    door_ids    uuid[] NOT NULL,
    created_at  timestamptz NOT NULL,
    deleted_at  timestamptz,
    UNIQUE (zone_id, id),
    FOREIGN KEY (tenant_id, zone_id) REFERENCES zones (tenant_id, id) ON DELETE CASCADE
);
CREATE INDEX ON door_groups (tenant_id, id);

CREATE TABLE links (
    id         uuid PRIMARY KEY,
    tenant_id  uuid NOT NULL,
    zone_id    uuid NOT NULL,
    cabinet_id uuid NOT NULL,
    label      text NOT NULL,
    url        text NOT NULL,
    created_at timestamptz NOT NULL,
    FOREIGN KEY (tenant_id, zone_id) REFERENCES zones (tenant_id, id) ON DELETE CASCADE,
    FOREIGN KEY (zone_id, cabinet_id) REFERENCES cabinets (zone_id, id) ON DELETE CASCADE
);
CREATE INDEX ON links (cabinet_id, id);

CREATE TABLE documents (
    id         uuid PRIMARY KEY,
    tenant_id  uuid  NOT NULL,
    zone_id    uuid  NOT NULL,
    cabinet_id uuid  NOT NULL,
    title      text  NOT NULL,
    filename   text  NOT NULL,
    size       int8  NOT NULL,
    sha256     bytea NOT NULL,
    created_at timestamptz NOT NULL,
    FOREIGN KEY (tenant_id, zone_id) REFERENCES zones (tenant_id, id) ON DELETE CASCADE,
    FOREIGN KEY (zone_id, cabinet_id) REFERENCES cabinets (zone_id, id) ON DELETE CASCADE
);
CREATE INDEX ON documents (cabinet_id, id);

CREATE TABLE firmware (
    id         uuid PRIMARY KEY,
    version    text  NOT NULL CONSTRAINT version_taken UNIQUE,
    notes      text  NOT NULL,
    size       int8  NOT NULL,
    sha256     bytea NOT NULL,
    signature  bytea,
    created_at timestamptz NOT NULL
);

-- Callers

CREATE TABLE api_keys (
    id          uuid PRIMARY KEY,
    tenant_id   uuid NOT NULL REFERENCES tenants ON DELETE CASCADE,
    zone_ids    uuid[],
    permissions text[],
    name        text  NOT NULL,
    prefix      text  NOT NULL UNIQUE,
    hash        bytea NOT NULL,
    rate_limit  int   NOT NULL,
    parent_id   uuid,
    member_id   uuid,
    expires_at  timestamptz,
    revoked_at  timestamptz,
    created_at  timestamptz NOT NULL,
    UNIQUE (tenant_id, id),
    FOREIGN KEY (tenant_id, parent_id) REFERENCES api_keys (tenant_id, id) ON DELETE CASCADE
);
CREATE INDEX ON api_keys (member_id) WHERE member_id IS NOT NULL;

CREATE TABLE accounts (
    id            uuid PRIMARY KEY,
    email         text  NOT NULL,
    name          text  NOT NULL,
    role          text  NOT NULL,
    password_hash bytea NOT NULL,
    disabled      bool  NOT NULL,
    created_at    timestamptz NOT NULL
);
CREATE UNIQUE INDEX email_taken ON accounts (lower(email));

CREATE TABLE assignments (
    id          uuid PRIMARY KEY,
    account_id  uuid NOT NULL REFERENCES accounts ON DELETE CASCADE,
    tenant_id   uuid NOT NULL REFERENCES tenants ON DELETE CASCADE,
    zone_ids    uuid[],
    permissions text[],
    created_at  timestamptz NOT NULL,
    UNIQUE (account_id, tenant_id)
);

CREATE TABLE secrets (
    id         uuid PRIMARY KEY,
    kind       text  NOT NULL,
    hash       bytea NOT NULL UNIQUE,
    subject_id uuid,
    name       text  NOT NULL,
    expires_at timestamptz,
    created_at timestamptz NOT NULL
);
CREATE INDEX ON secrets (subject_id, id);

CREATE TABLE enrolments (
    id         uuid PRIMARY KEY,
    tenant_id  uuid  NOT NULL,
    zone_id    uuid  NOT NULL,
    cabinet_id uuid  NOT NULL,
    public_key bytea NOT NULL,
    token_id   uuid  NOT NULL UNIQUE,
    revoked_at timestamptz,
    created_at timestamptz NOT NULL,
    FOREIGN KEY (tenant_id, zone_id) REFERENCES zones (tenant_id, id) ON DELETE CASCADE,
    FOREIGN KEY (zone_id, cabinet_id) REFERENCES cabinets (zone_id, id) ON DELETE CASCADE
);
CREATE INDEX ON enrolments (cabinet_id, id);
CREATE UNIQUE INDEX ON enrolments (cabinet_id) WHERE revoked_at IS NULL;

-- Users and rights

CREATE TABLE users (
    id                  uuid PRIMARY KEY,
    tenant_id           uuid NOT NULL REFERENCES tenants ON DELETE CASCADE,
    email               text NOT NULL,
    full_name           text NOT NULL,
    description         text NOT NULL,
    external_subject_id text NOT NULL,
    created_at          timestamptz NOT NULL,
    deleted_at          timestamptz,
    UNIQUE (tenant_id, id)
);
CREATE UNIQUE INDEX subject_id_taken ON users (external_subject_id, tenant_id) WHERE external_subject_id <> '';

CREATE TABLE suspensions (
    id         uuid PRIMARY KEY,
    tenant_id  uuid NOT NULL,
    created_at timestamptz NOT NULL,
    FOREIGN KEY (tenant_id, id) REFERENCES users (tenant_id, id) ON DELETE CASCADE
);
CREATE INDEX ON suspensions (tenant_id, id);

CREATE TABLE blocks (
    id              uuid PRIMARY KEY,
    tenant_id       uuid NOT NULL REFERENCES tenants ON DELETE CASCADE,
    credential_key  uuid NOT NULL,
    shape           bytea,
    credential_type text NOT NULL,
    description     text NOT NULL,
    created_at      timestamptz NOT NULL
);
CREATE INDEX ON blocks (tenant_id, id);
CREATE INDEX ON blocks (credential_key, id);

-- The ids of erased users and the lookup keys of their credentials, so that
-- events that were still in an outbox are stored without them.
CREATE TABLE erased (id uuid PRIMARY KEY, erased_at timestamptz NOT NULL);

CREATE TABLE rights (
    id              uuid PRIMARY KEY,
    tenant_id       uuid NOT NULL,
    zone_id         uuid NOT NULL,
    user_id         uuid,
    door_group_id   uuid,
    schedule_id     uuid,
    granted         bool NOT NULL,
    emergency       bool NOT NULL DEFAULT false,
    valid_from      timestamptz NOT NULL,
    valid_to        timestamptz NOT NULL,
    source_timezone text NOT NULL,
    external_id     text COLLATE "C" NOT NULL,
    metadata        text NOT NULL,
    credentials     json NOT NULL,
    generated       int8 NOT NULL DEFAULT 0,
    status          text NOT NULL,
    supersedes      uuid,
    superseded_by   uuid,
    generation      int  NOT NULL,
    live            bool NOT NULL,
    by_person       bool NOT NULL,
    hold            json,
    revision        int8 NOT NULL DEFAULT 0,
    changed_at      timestamptz NOT NULL DEFAULT now(),
    revoked_at      timestamptz,
    created_at      timestamptz NOT NULL,
    FOREIGN KEY (tenant_id, zone_id) REFERENCES zones (tenant_id, id) ON DELETE CASCADE,
    FOREIGN KEY (tenant_id, user_id) REFERENCES users (tenant_id, id) ON DELETE CASCADE,
    FOREIGN KEY (zone_id, schedule_id) REFERENCES schedules (zone_id, id) ON DELETE CASCADE,
    FOREIGN KEY (zone_id, door_group_id) REFERENCES door_groups (zone_id, id) ON DELETE CASCADE
);
CREATE INDEX ON rights (tenant_id, live, id);
CREATE INDEX ON rights (zone_id, live, id);
CREATE INDEX ON rights (user_id, id);
CREATE INDEX ON rights (id) WHERE live;
CREATE UNIQUE INDEX ON rights (external_id, zone_id, generation) WHERE external_id <> '';

-- Zone state is a compacted log: each key keeps its latest value, or NULL for a
-- removal, with the revision that wrote it. Removals up to floor are forgotten.

CREATE TABLE zone_heads (
    zone_id       uuid PRIMARY KEY REFERENCES zones ON DELETE CASCADE,
    epoch         int8 NOT NULL DEFAULT 1,
    number        int8 NOT NULL DEFAULT 0,
    digest        int8 NOT NULL DEFAULT 0,
    stamp         int8 NOT NULL DEFAULT 0,
    parent_stamp  int8 NOT NULL DEFAULT 0,
    floor         int8 NOT NULL DEFAULT 0,
    next_floor    int8 NOT NULL DEFAULT 0,
    next_floor_at timestamptz NOT NULL DEFAULT now()
) WITH (fillfactor = 20);

-- The stamp of every commit that moved a zone. A cabinet whose stamp is not here
-- has followed a history that a restore has lost.
CREATE TABLE stamps (stamp int8 NOT NULL);
CREATE INDEX ON stamps (stamp);
INSERT INTO stamps VALUES (0);

-- The epochs in which such a cabinet was met. A release begins the next epoch.
-- wardn restore holds every zone, and notes the number at which it found it.
CREATE TABLE zone_holds (zone_id uuid, epoch int8, restored int8, PRIMARY KEY (zone_id, epoch));

CREATE TABLE zone_records (
    zone_id  uuid  NOT NULL,
    revision int8  NOT NULL,
    hash     int8  NOT NULL,
    kind     int8  NOT NULL,
    key      bytea NOT NULL,
    value    bytea,
    PRIMARY KEY (zone_id, kind, key)
);
CREATE INDEX ON zone_records (zone_id, revision, kind, key);

-- The fleet

-- A state repeats its cabinet's place and deletion, so that a zone's states are found with no join.
CREATE TABLE cabinet_states (
    cabinet_id       uuid PRIMARY KEY REFERENCES cabinets ON DELETE CASCADE,
    tenant_id        uuid NOT NULL,
    zone_id          uuid NOT NULL,
    deleted_at       timestamptz,
    -- A person has said that the cabinet has no board, so that no right waits for it.
    removed          bool NOT NULL DEFAULT false,
    online           bool NOT NULL DEFAULT false,
    last_seen_at     timestamptz,
    epoch            int8 NOT NULL DEFAULT 0,
    number           int8 NOT NULL DEFAULT 0,
    digest           int8 NOT NULL DEFAULT 0,
    -- The epoch of its zone in which the cabinet was held at its last report, or 0.
    held_in          int8 NOT NULL DEFAULT 0,
    firmware_version text NOT NULL DEFAULT '',
    events_lost      int8 NOT NULL DEFAULT 0,
    telemetry        json,
    -- The alert that already tells of this cabinet's absence.
    outage_id        uuid
) WITH (fillfactor = 50);
CREATE INDEX ON cabinet_states (outage_id) WHERE outage_id IS NOT NULL;
-- No index has a column that a heartbeat changes, so that a heartbeat writes to none.
CREATE INDEX ON cabinet_states (zone_id, cabinet_id);
CREATE INDEX ON cabinet_states (tenant_id, cabinet_id);
CREATE INDEX ON cabinet_states (firmware_version, cabinet_id);
CREATE INDEX ON cabinet_states (tenant_id, firmware_version, cabinet_id);

CREATE TABLE operations (
    id           uuid PRIMARY KEY,
    tenant_id    uuid NOT NULL,
    zone_id      uuid NOT NULL,
    cabinet_id   uuid,
    target_id    uuid NOT NULL,
    action       text NOT NULL,
    requested_by uuid NOT NULL,
    status       text NOT NULL,
    reason       text NOT NULL,
    detail       text NOT NULL,
    finished_at  timestamptz,
    created_at   timestamptz NOT NULL,
    FOREIGN KEY (tenant_id, zone_id) REFERENCES zones (tenant_id, id) ON DELETE CASCADE
);
CREATE INDEX ON operations (tenant_id, id);
CREATE INDEX ON operations (zone_id, id);
CREATE INDEX ON operations (cabinet_id, id);
CREATE INDEX ON operations (requested_by, id);

CREATE TABLE rollouts (
    id                  uuid PRIMARY KEY,
    version             text  NOT NULL REFERENCES firmware (version),
    status              text  NOT NULL,
    stages              int[] NOT NULL,
    stage               int   NOT NULL,
    max_failure_percent int   NOT NULL,
    concurrency         int   NOT NULL,
    forgiven            int   NOT NULL,
    finished_at         timestamptz,
    created_at          timestamptz NOT NULL
);

CREATE TABLE rollout_targets (
    id           uuid NOT NULL REFERENCES cabinets ON DELETE CASCADE,
    rollout_id   uuid NOT NULL REFERENCES rollouts,
    status       text NOT NULL,
    operation_id uuid,
    reason       text NOT NULL,
    PRIMARY KEY (rollout_id, id)
);
CREATE INDEX ON rollout_targets (id);
CREATE INDEX ON rollout_targets (rollout_id, status, id);
CREATE UNIQUE INDEX in_another_rollout ON rollout_targets (id) WHERE status IN ('waiting', 'updating');

-- The journal, alerts, marks and activity have no foreign keys: one write holds
-- rows of many tenants, and must not fail because one of them has just gone.

CREATE TABLE journal (
    id           uuid PRIMARY KEY,
    tenant_id    uuid NOT NULL,
    zone_id      uuid NOT NULL,
    cabinet_id   uuid NOT NULL,
    level        text NOT NULL,
    kind         text NOT NULL,
    message      text NOT NULL,
    operation_id uuid,
    occurred_at  timestamptz NOT NULL
);
CREATE INDEX ON journal (cabinet_id, id);

CREATE TABLE alerts (
    id              uuid PRIMARY KEY,
    tenant_id       uuid,
    zone_id         uuid,
    cabinet_id      uuid,
    kind            text NOT NULL,
    subject_id      uuid NOT NULL,
    message         text NOT NULL,
    cabinets        int  NOT NULL,
    part_of         uuid,
    raised_at       timestamptz NOT NULL,
    cleared_at      timestamptz,
    acknowledged_at timestamptz,
    acknowledged_by text NOT NULL,
    firmware        text NOT NULL DEFAULT '',
    stage           int  NOT NULL GENERATED ALWAYS AS (CASE WHEN cleared_at IS NOT NULL THEN 2 WHEN acknowledged_at IS NOT NULL THEN 1 ELSE 0 END) STORED
);
CREATE UNIQUE INDEX ON alerts (cabinet_id, kind, subject_id) WHERE cleared_at IS NULL;
-- Alerts are few beside events and are read often, so each place has an index for each filter,
-- which also holds what confines a reader. Counting then reads no row.
CREATE INDEX ON alerts (stage, id) INCLUDE (part_of);
CREATE INDEX ON alerts (stage, kind, id) INCLUDE (part_of);
CREATE INDEX ON alerts (stage, firmware, id) INCLUDE (part_of);
CREATE INDEX ON alerts (stage, kind, firmware, id) INCLUDE (part_of);
CREATE INDEX ON alerts (tenant_id, stage, id);
CREATE INDEX ON alerts (tenant_id, stage, kind, id);
CREATE INDEX ON alerts (tenant_id, stage, firmware, id);
CREATE INDEX ON alerts (tenant_id, stage, kind, firmware, id);
CREATE INDEX ON alerts (zone_id, stage, id) INCLUDE (tenant_id);
CREATE INDEX ON alerts (zone_id, stage, kind, id) INCLUDE (tenant_id);
CREATE INDEX ON alerts (zone_id, stage, firmware, id) INCLUDE (tenant_id);
CREATE INDEX ON alerts (cabinet_id, stage, id) INCLUDE (tenant_id, zone_id, part_of);
CREATE INDEX ON alerts (cabinet_id, stage, kind, id) INCLUDE (tenant_id, part_of);
CREATE INDEX ON alerts (cabinet_id, stage, firmware, id) INCLUDE (tenant_id, part_of);

-- Activity

CREATE TABLE stream_marks (
    cabinet_id uuid NOT NULL,
    stream_id  uuid NOT NULL,
    mark       int8 NOT NULL,
    PRIMARY KEY (cabinet_id, stream_id)
) WITH (fillfactor = 50);

CREATE TABLE activity (
    position         int8 NOT NULL,
    occurred_at      timestamptz NOT NULL,
    received_at      timestamptz NOT NULL,
    id               uuid NOT NULL,
    tenant_id        uuid NOT NULL,
    zone_id          uuid NOT NULL,
    cabinet_id       uuid NOT NULL,
    door_id          uuid NOT NULL,
    reader_id        uuid,
    right_id         uuid,
    user_id          uuid,
    credential_key   uuid,
    operation_id     uuid,
    class            int2 NOT NULL,
    clock_trusted    bool NOT NULL,
    kind             text NOT NULL,
    reason           text NOT NULL,
    credential_type  text NOT NULL,
    credential_value text NOT NULL,
    direction        text NOT NULL DEFAULT ''
) PARTITION BY RANGE (received_at);
-- Each index costs ingest, so every filter is a merge over ranges of these four.
CREATE INDEX ON activity (class, occurred_at, position);
CREATE INDEX ON activity (zone_id, class, occurred_at, position);
CREATE INDEX ON activity (door_id, class, occurred_at, position);
CREATE INDEX ON activity (coalesce(user_id, credential_key), class, occurred_at, position)
    WHERE coalesce(user_id, credential_key) IS NOT NULL;

-- Each user's last passage into or out of a zone. Only passages with a direction
-- write here, where an index on activity would cost every row.
CREATE TABLE occupants (
    id        uuid NOT NULL,
    tenant_id uuid NOT NULL,
    zone_id   uuid NOT NULL,
    door_id   uuid NOT NULL,
    right_id  uuid,
    since     timestamptz NOT NULL,
    inside    bool NOT NULL,
    PRIMARY KEY (id, zone_id)
);
CREATE INDEX ON occupants (zone_id, inside, id);

-- Positions are handed out under this row's lock, so they commit in order.
CREATE TABLE feed_head (
    only_row    bool PRIMARY KEY DEFAULT true CHECK (only_row),
    position    int8 NOT NULL DEFAULT 0,
    floor       int8 NOT NULL DEFAULT 0,
    stored      int8 NOT NULL DEFAULT 0,
    received_at timestamptz NOT NULL DEFAULT '2000-01-01T00:00:00Z'
) WITH (fillfactor = 10);
INSERT INTO feed_head DEFAULT VALUES;

-- A span is a run of one tenant's events from one commit, with what finds each
-- of them in the first index above. It replaces two more indexes on activity.
CREATE TABLE feed_spans (
    last_position int8 PRIMARY KEY,
    received_at   timestamptz NOT NULL,
    tenant_id     uuid NOT NULL,
    classes       int2[] NOT NULL,
    instants      timestamptz[] NOT NULL
);
CREATE INDEX ON feed_spans (tenant_id, last_position);

-- Changes

CREATE TABLE control_plane_audit_logs (
    id          uuid PRIMARY KEY,
    tenant_id   uuid,
    zone_id     uuid,
    caller_kind text NOT NULL,
    caller_id   uuid,
    caller_name text NOT NULL,
    action      text NOT NULL,
    path        text NOT NULL,
    target_id   uuid,
    payload     json,
    status      int  NOT NULL,
    address     text NOT NULL,
    trace_id    text NOT NULL,
    created_at  timestamptz NOT NULL
);
CREATE INDEX ON control_plane_audit_logs (tenant_id, id);

CREATE TABLE receipts (
    caller_id   uuid  NOT NULL,
    key         uuid  NOT NULL,
    fingerprint bytea NOT NULL,
    tenant_id   uuid,
    zone_id     uuid,
    user_id     uuid,
    status      int   NOT NULL,
    location    text  NOT NULL,
    body        bytea,
    created_at  timestamptz NOT NULL,
    CONSTRAINT idempotency_busy PRIMARY KEY (caller_id, key)
);
CREATE INDEX ON receipts (user_id) WHERE user_id IS NOT NULL;

-- Partitions hold one month of arrivals, in UTC. The application's role owns no
-- table, so it creates and drops them through these two functions.

-- +goose StatementBegin
CREATE FUNCTION add_activity_partition(instant timestamptz) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET timezone = 'UTC' SET lock_timeout = '5s' AS $$
DECLARE
    month timestamptz := date_trunc('month', instant);
    name  text := 'activity_' || to_char(month, 'YYYY_MM');
BEGIN
    PERFORM pg_advisory_xact_lock(1, 1);
    IF to_regclass(name) IS NULL THEN
        EXECUTE format('CREATE TABLE %I (LIKE activity)', name);
        EXECUTE format('ALTER TABLE activity ATTACH PARTITION %I FOR VALUES FROM (%L) TO (%L)', name, month, month + interval '1 month');
    END IF;
END $$;

CREATE FUNCTION drop_activity_partitions(before timestamptz) RETURNS int
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT SET timezone = 'UTC' SET lock_timeout = '2s' AS $$
DECLARE
    name    text;
    dropped int := 0;
BEGIN
    PERFORM pg_advisory_xact_lock(1, 1);
    FOR name IN SELECT c.relname FROM pg_inherits i JOIN pg_class c ON c.oid = i.inhrelid WHERE i.inhparent = 'activity'::regclass LOOP
        IF to_date(right(name, 7), 'YYYY_MM') + interval '1 month' <= least(before, now()) THEN
            EXECUTE format('DROP TABLE %I', name);
            dropped := dropped + 1;
        END IF;
    END LOOP;
    RETURN dropped;
END $$;

CREATE FUNCTION end_frozen_sessions(patience interval) RETURNS bigint
LANGUAGE sql SECURITY DEFINER SET search_path FROM CURRENT AS $$
    SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity
    WHERE datname = current_database() AND application_name = 'wardn'
        AND state = 'active' AND wait_event IN ('ClientRead', 'ClientWrite') AND query_start < now() - patience
        AND pid IN (SELECT unnest(pg_blocking_pids(pid)) FROM pg_stat_activity WHERE wait_event_type = 'Lock')
$$;
-- +goose StatementEnd

REVOKE ALL ON FUNCTION add_activity_partition, drop_activity_partitions, end_frozen_sessions FROM PUBLIC;
