-- A template for Fill. Rows are numbered from 0 in the order of their age, and
-- all that a row holds is computed from its number, so no step needs a join.
-- The two parts after the helpers run at the same time.

-- step: helpers
CREATE FUNCTION pg_temp.millis(n int8, total int8) RETURNS int8 LANGUAGE sql IMMUTABLE
    RETURN {{.From}} + n * {{.Span}} / total;
CREATE FUNCTION pg_temp.at(n int8, total int8) RETURNS timestamptz LANGUAGE sql IMMUTABLE
    RETURN to_timestamp(pg_temp.millis(n, total) / 1000.0::float8);
CREATE FUNCTION pg_temp.id(kind int, n int8, total int8) RETURNS uuid LANGUAGE sql IMMUTABLE
    RETURN (lpad(to_hex(pg_temp.millis(n, total)), 12, '0') || to_hex(28672 + kind) || '8' || lpad(to_hex(n), 15, '0'))::uuid;
-- A number below size that looks random. It is 0 for every tenth row.
CREATE FUNCTION pg_temp.pick(n int8, salt int, size int) RETURNS int LANGUAGE sql IMMUTABLE
    RETURN CASE WHEN n % 10 = 0 THEN 0 ELSE (hashint8extended(n, salt) & 2147483647) % size END;
CREATE FUNCTION pg_temp.percent(n int8) RETURNS int LANGUAGE sql IMMUTABLE
    RETURN (hashint8extended(n, 99) & 2147483647) % 100;

-- The first tenant has the even zones. Cabinets and users go round the zones.
CREATE FUNCTION pg_temp.tenant(zone int8) RETURNS uuid LANGUAGE sql IMMUTABLE
    RETURN pg_temp.id(1, CASE WHEN zone % {{.Zones}} % 2 = 0 THEN 0 ELSE 1 + zone % {{.Zones}} / 2 % ({{.Tenants}} - 1) END, {{.Tenants}});
CREATE FUNCTION pg_temp.zone(n int8) RETURNS uuid LANGUAGE sql IMMUTABLE RETURN pg_temp.id(2, n % {{.Zones}}, {{.Zones}});
CREATE FUNCTION pg_temp.cabinet(n int8) RETURNS uuid LANGUAGE sql IMMUTABLE RETURN pg_temp.id(3, n, {{.Cabinets}});
CREATE FUNCTION pg_temp.door(n int8) RETURNS uuid LANGUAGE sql IMMUTABLE RETURN pg_temp.id(4, n, 2 * {{.Cabinets}});
CREATE FUNCTION pg_temp.reader(n int8) RETURNS uuid LANGUAGE sql IMMUTABLE RETURN pg_temp.id(5, n, 2 * {{.Cabinets}});
CREATE FUNCTION pg_temp.door_group(n int8) RETURNS uuid LANGUAGE sql IMMUTABLE RETURN pg_temp.id(6, n, {{.Cabinets}});
CREATE FUNCTION pg_temp.person(n int8) RETURNS uuid LANGUAGE sql IMMUTABLE RETURN pg_temp.id(7, n, {{.Users}});
CREATE FUNCTION pg_temp.revision(n int8) RETURNS uuid LANGUAGE sql IMMUTABLE RETURN pg_temp.id(8, n, {{.Rights}});
CREATE FUNCTION pg_temp.requester(n int8) RETURNS uuid LANGUAGE sql IMMUTABLE RETURN pg_temp.id(9, n, 10);
-- The user of a booking, whose zone is also the booking's.
CREATE FUNCTION pg_temp.holder(booking int8) RETURNS int LANGUAGE sql IMMUTABLE RETURN pg_temp.pick(booking, 1, {{.Users}});

-- part

-- step: hardware
INSERT INTO tenants SELECT pg_temp.id(1, n, {{.Tenants}}), 'Tenant ' || n, '', pg_temp.at(n, {{.Tenants}}) FROM generate_series(0, {{.Tenants}} - 1) n;
INSERT INTO zones (id, tenant_id, name, description, external_site_id, timezone, created_at)
SELECT pg_temp.zone(n), pg_temp.tenant(n), 'Zone ' || n, '', 'site-' || n, 'Europe/Brussels', pg_temp.at(n, {{.Zones}})
FROM generate_series(0, {{.Zones}} - 1) n;
INSERT INTO cabinets (id, tenant_id, zone_id, name, description, created_at)
SELECT pg_temp.cabinet(n), pg_temp.tenant(n), pg_temp.zone(n), 'cabinet-' || n, '', pg_temp.at(n, {{.Cabinets}})
FROM generate_series(0, {{.Cabinets}} - 1) n;
INSERT INTO doors (id, tenant_id, zone_id, cabinet_id, name, description, mode, strike_seconds, held_seconds, created_at)
SELECT pg_temp.door(n), pg_temp.tenant(n / 2), pg_temp.zone(n / 2), pg_temp.cabinet(n / 2), 'Door ' || n, '', 'normal', 5, 30, pg_temp.at(n, 2 * {{.Cabinets}})
FROM generate_series(0, 2 * {{.Cabinets}} - 1) n;
INSERT INTO readers (id, tenant_id, zone_id, door_id, name, type, created_at)
SELECT pg_temp.reader(n), pg_temp.tenant(n / 2), pg_temp.zone(n / 2), pg_temp.door(n), 'Reader ' || n, 'badge', pg_temp.at(n, 2 * {{.Cabinets}})
FROM generate_series(0, 2 * {{.Cabinets}} - 1) n;
INSERT INTO door_groups (id, tenant_id, zone_id, name, description, door_ids, created_at)
SELECT pg_temp.door_group(n), pg_temp.tenant(n), pg_temp.zone(n), 'Group ' || n, '', ARRAY[pg_temp.door(2 * n), pg_temp.door(2 * n + 1)], pg_temp.at(n, {{.Cabinets}})
FROM generate_series(0, {{.Cabinets}} - 1) n;
INSERT INTO links (id, tenant_id, zone_id, cabinet_id, label, url, created_at)
SELECT pg_temp.id(10, n, {{.Cabinets}}), pg_temp.tenant(n), pg_temp.zone(n), pg_temp.cabinet(n), 'Router', 'https://router.example/' || n, pg_temp.at(n, {{.Cabinets}})
FROM generate_series(0, {{.Cabinets}} - 1) n;
INSERT INTO enrolments (id, tenant_id, zone_id, cabinet_id, public_key, token_id, created_at)
SELECT pg_temp.id(11, n, {{.Cabinets}}), pg_temp.tenant(n), pg_temp.zone(n), pg_temp.cabinet(n), sha256(int8send(n)), pg_temp.id(12, n, {{.Cabinets}}), pg_temp.at(n, {{.Cabinets}})
FROM generate_series(0, {{.Cabinets}} - 1) n;

-- step: users
INSERT INTO users (id, tenant_id, email, full_name, description, external_subject_id, created_at)
SELECT pg_temp.person(n), pg_temp.tenant(n), 'user-' || n || '@example.com', 'User ' || n, '', 'subject-' || n, pg_temp.at(n, {{.Users}})
FROM generate_series(0, {{.Users}} - 1) n;

-- step: rights
-- Of each seven revisions the second is replaced by the third, the fourth is
-- revoked, and the fifth and sixth have ended.
INSERT INTO rights (id, tenant_id, zone_id, user_id, granted, valid_from, valid_to, source_timezone, external_id, metadata, credentials,
    status, supersedes, superseded_by, generation, live, by_person, revoked_at, created_at)
SELECT pg_temp.revision(n), pg_temp.tenant(holder), pg_temp.zone(holder), pg_temp.person(holder), n % 31 <> 30,
    at - interval '60 days', at + CASE WHEN fate IN (4, 5) THEN interval '-30 days' ELSE interval '1 year' END,
    '', 'booking-' || booking, '', ('[{"type":"badge","value":"' || 10000000 + n || '"}]')::json,
    CASE fate WHEN 1 THEN 'superseded' WHEN 3 THEN 'revoked' ELSE 'active' END,
    CASE fate WHEN 2 THEN pg_temp.revision(n - 1) END, CASE fate WHEN 1 THEN pg_temp.revision(n + 1) END,
    1 + n - booking, fate IN (0, 2, 6), false, CASE fate WHEN 3 THEN at END, at
FROM (
    SELECT n, n % 7 AS fate, n - (n % 7 = 2)::int AS booking, pg_temp.holder(n - (n % 7 = 2)::int) AS holder, pg_temp.at(n, {{.Rights}}) AS at
    FROM generate_series(0, {{.Rights}} - 1 + ({{.Rights}} % 7 = 2)::int) n OFFSET 0) r;

-- step: zone state
INSERT INTO zone_records (zone_id, revision, hash, kind, key, value)
SELECT zone_id, row_number() OVER (PARTITION BY zone_id ORDER BY id),
    ('x' || encode(substr(sha256('\x0000000100000020'::bytea || key || value), 1, 8), 'hex'))::bit(64)::int8, 1, key, value
FROM (
    SELECT id, zone_id, substr(sha256(uuid_send(id)), 1, 16) || uuid_send(id) AS key,
        '\x0a10'::bytea || uuid_send(user_id) || '\x1001188080808080808003208080808080808003'::bytea AS value
    FROM rights WHERE live) r;
INSERT INTO zone_heads (zone_id, number, digest)
SELECT z.id, coalesce(max(revision), 0), coalesce(bit_xor(hash), 0) FROM zones z LEFT JOIN zone_records ON zone_id = z.id
GROUP BY z.id ON CONFLICT DO NOTHING;

-- step: audit entries
INSERT INTO control_plane_audit_logs (id, tenant_id, zone_id, caller_kind, caller_id, caller_name, action, path, target_id, payload, status, address, trace_id, created_at)
SELECT pg_temp.id(13, n, {{.Audit}}), pg_temp.tenant(pg_temp.holder(n)), pg_temp.zone(pg_temp.holder(n)), 'key', pg_temp.requester(pg_temp.pick(n, 2, 10)), 'connector',
    'POST /provisioning/access-rights', '/api/v1/provisioning/access-rights', pg_temp.revision(n % {{.Rights}}),
    json_build_object('zoneId', pg_temp.zone(pg_temp.holder(n)), 'userId', pg_temp.person(pg_temp.holder(n)), 'externalId', 'booking-' || n, 'credentials', '[redacted]'),
    201, '192.0.2.1', md5(n::text), pg_temp.at(n, {{.Audit}})
FROM generate_series(0, {{.Audit}} - 1) n;

-- step: the fleet's records
INSERT INTO operations (id, tenant_id, zone_id, cabinet_id, target_id, action, requested_by, status, reason, detail, finished_at, created_at)
SELECT pg_temp.id(14, n, {{.Operations}}), pg_temp.tenant(c), pg_temp.zone(c), pg_temp.cabinet(c), pg_temp.door(2 * c), 'open', pg_temp.requester(pg_temp.pick(n, 2, 10)),
    CASE WHEN pg_temp.percent(n) < 5 THEN 'failed' ELSE 'succeeded' END, CASE WHEN pg_temp.percent(n) < 5 THEN 'unconfirmed' ELSE '' END, '',
    pg_temp.at(n, {{.Operations}}), pg_temp.at(n, {{.Operations}})
FROM generate_series(0, {{.Operations}} - 1) n, pg_temp.pick(n, 3, {{.Cabinets}}) c;
INSERT INTO journal (id, tenant_id, zone_id, cabinet_id, level, kind, message, occurred_at)
SELECT pg_temp.id(15, n, {{.Journal}}), pg_temp.tenant(c), pg_temp.zone(c), pg_temp.cabinet(c),
    CASE WHEN pg_temp.percent(n) < 2 THEN 'error' WHEN pg_temp.percent(n) < 12 THEN 'warning' ELSE 'info' END, 'note', 'The cabinet has started.', pg_temp.at(n, {{.Journal}})
FROM generate_series(0, {{.Journal}} - 1) n, pg_temp.pick(n, 3, {{.Cabinets}}) c;
INSERT INTO alerts (id, tenant_id, zone_id, cabinet_id, kind, subject_id, message, cabinets, raised_at, cleared_at, acknowledged_by, firmware)
SELECT pg_temp.id(16, n, {{.Alerts}}), pg_temp.tenant(c), pg_temp.zone(c), pg_temp.cabinet(c),
    (ARRAY['offline', 'offline', 'door_held', 'door_held', 'door_forced', 'clock', 'silent_reader'])[1 + n % 7], pg_temp.cabinet(c), 'Something was wrong.', 1,
    pg_temp.at(n, {{.Alerts}}), pg_temp.at(n + 1, {{.Alerts}}), '', concat('1.', c % 5, '.0')
FROM generate_series(0, {{.Alerts}} - 1) n, pg_temp.pick(n, 3, {{.Cabinets}}) c;
-- One cabinet in 13 is away, with an open alert, and one in 17 is behind. The
-- rest were last seen tomorrow, so that they stay online without heartbeats.
INSERT INTO alerts (id, tenant_id, zone_id, cabinet_id, kind, subject_id, message, cabinets, raised_at, acknowledged_at, acknowledged_by, firmware)
SELECT pg_temp.id(17, n, {{.Cabinets}}), pg_temp.tenant(n), pg_temp.zone(n), pg_temp.cabinet(n), 'offline', pg_temp.cabinet(n), 'A cabinet is offline.', 1,
    pg_temp.at(n, {{.Cabinets}}), CASE WHEN n % 3 = 0 THEN now() END, CASE WHEN n % 3 = 0 THEN 'operator' ELSE '' END, concat('1.', n % 5, '.0')
FROM generate_series(12, {{.Cabinets}} - 1, 13) n;
INSERT INTO cabinet_states (cabinet_id, tenant_id, zone_id, online, last_seen_at, epoch, number, digest, firmware_version, telemetry, outage_id)
SELECT pg_temp.cabinet(n), pg_temp.tenant(n), pg_temp.zone(n), n % 13 <> 12, CASE WHEN n % 13 = 12 THEN pg_temp.at(n, {{.Cabinets}}) ELSE now() + interval '1 day' END,
    h.epoch, greatest(h.number - (n % 17 = 16)::int, 0), h.digest, version,
    json_build_object('reportedAt', now(), 'firmwareVersion', version, 'uptimeSeconds', n, 'clockTrusted', true, 'logLevel', 'info', 'records', h.number,
        'doors', json_build_array(json_build_object('id', pg_temp.door(2 * n), 'mode', 'normal'), json_build_object('id', pg_temp.door(2 * n + 1), 'mode', 'normal')),
        'readers', json_build_array(json_build_object('id', pg_temp.reader(2 * n), 'responding', true), json_build_object('id', pg_temp.reader(2 * n + 1), 'responding', true))),
    CASE WHEN n % 13 = 12 THEN pg_temp.id(17, n, {{.Cabinets}}) END
FROM generate_series(0, {{.Cabinets}} - 1) n JOIN zone_heads h ON h.zone_id = pg_temp.zone(n), concat('1.', n % 5, '.0') version;

-- part

-- step: events
-- Events arrive in commits of 20, each of one tenant and so one span of the feed.
-- A passage is made by the holder of a booking, at a cabinet of its zone.
SELECT add_activity_partition(pg_temp.at(n, 1)) FROM generate_series(0, 1) n;
INSERT INTO activity (position, occurred_at, received_at, id, tenant_id, zone_id, cabinet_id, door_id, reader_id, right_id, user_id,
    credential_key, class, clock_trusted, kind, reason, credential_type, credential_value)
SELECT 1000000001 - {{.Events}} + n, pg_temp.at(n, {{.Events}}), pg_temp.at(least(n / 20 * 20 + 20, {{.Events}}), {{.Events}}), pg_temp.id(18, n, {{.Events}}),
    pg_temp.tenant(c), pg_temp.zone(c), pg_temp.cabinet(c), pg_temp.door(2 * c + n % 2), CASE WHEN p >= 10 THEN pg_temp.reader(2 * c + n % 2) END,
    CASE WHEN p >= 14 THEN pg_temp.revision(booking) END, CASE WHEN p >= 14 THEN pg_temp.person(holder) END,
    CASE WHEN p BETWEEN 10 AND 13 THEN md5(n::text)::uuid END,
    CASE WHEN p < 1 THEN 3 WHEN p < 2 THEN 2 WHEN p BETWEEN 10 AND 17 THEN 1 ELSE 0 END, true,
    CASE WHEN p < 1 THEN 'door_forced' WHEN p < 2 THEN 'door_held' WHEN p < 10 THEN 'exit_button' ELSE 'access' END,
    CASE WHEN p < 10 THEN '' WHEN p < 14 THEN 'unknown_credential' WHEN p < 18 THEN 'expired' ELSE 'granted' END,
    CASE WHEN p < 10 THEN '' ELSE 'badge' END, CASE WHEN p BETWEEN 10 AND 13 THEN n::text ELSE '' END
FROM (
    SELECT *, holder % {{.Zones}} + {{.Zones}} * pg_temp.pick(n / 20, 5, {{.Cabinets}} / {{.Zones}}) AS c FROM (
        SELECT n, pg_temp.percent(n) AS p, booking, pg_temp.holder(booking) AS holder FROM (
            SELECT n, 7 * pg_temp.pick(n / 20, 4, {{.Rights}} / 7) AS booking FROM generate_series(0, {{.Events}} - 1) n OFFSET 0) b OFFSET 0) h OFFSET 0) e;

-- step: the feed
INSERT INTO feed_spans (last_position, received_at, tenant_id, classes, instants)
SELECT max(position), received_at, tenant_id, array_agg(class ORDER BY position), array_agg(occurred_at ORDER BY position)
FROM activity GROUP BY received_at, tenant_id ORDER BY 1;
UPDATE feed_head SET position = 1000000000, floor = 1000000000 - {{.Events}}, stored = {{.Events}}, received_at = pg_temp.at(1, 1);
CREATE TEMPORARY TABLE sample AS SELECT pg_temp.tenant(0), pg_temp.zone(0), pg_temp.cabinet(0), pg_temp.door(0), pg_temp.person(0),
    coalesce((SELECT user_id FROM activity WHERE tenant_id = pg_temp.tenant(0) AND user_id <> pg_temp.person(0) LIMIT 1), pg_temp.person(0)) AS ordinary,
    'site-0' AS site, 'subject-0' AS subject, 'booking-0' AS booking, '1.0.0' AS firmware;

