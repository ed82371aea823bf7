-- +goose Up

-- respelled has what readers give for a right's credentials, where that differs from what was typed.
ALTER TABLE rights RENAME hold TO override;
ALTER TABLE rights ADD limits json, ADD respelled json NOT NULL DEFAULT '[]', ADD sender text NOT NULL DEFAULT 'key';
DROP INDEX rights_search_values_idx;
UPDATE rights SET sender = 'file' WHERE external_id ~ '^import-[0-9a-f]{32}$' AND external_id <> '';
UPDATE rights r SET sender = 'person' WHERE by_person AND status = 'active' AND override IS NULL AND external_id <> '' AND sender = 'key'
    AND NOT EXISTS (SELECT FROM rights sent WHERE sent.external_id = r.external_id AND sent.external_id <> '' AND sent.zone_id = r.zone_id AND NOT sent.by_person);
CREATE INDEX rights_by_credential ON rights
    USING gin ((CASE respelled::text WHEN '[]' THEN search_values(credentials)
        ELSE search_values(credentials) || search_values(respelled) END) jsonb_path_ops) WITH (fastupdate = off);

ALTER TABLE users ADD created_by uuid;
CREATE INDEX users_by_email ON users (lower(email), tenant_id) WHERE email <> '';
CREATE INDEX users_by_similar_subject ON users (ltrim(lower(external_subject_id), '0')) WHERE external_subject_id <> '';

CREATE INDEX unfinished_batches ON batches (tenant_id, as_of) WHERE finished_at IS NULL AND NOT dry_run;

-- A block has a key for each reading of its credential. typed marks the spelling that was blocked.
ALTER TABLE blocks ADD UNIQUE (tenant_id, id);
CREATE TABLE block_keys (
    block_id  uuid NOT NULL,
    tenant_id uuid NOT NULL,
    key       uuid NOT NULL,
    shape     bytea,
    typed     bool NOT NULL,
    PRIMARY KEY (block_id, key),
    FOREIGN KEY (tenant_id, block_id) REFERENCES blocks (tenant_id, id) ON DELETE CASCADE
);
CREATE INDEX ON block_keys (key);
INSERT INTO block_keys SELECT id, tenant_id, credential_key, shape, true FROM blocks;
ALTER TABLE blocks DROP credential_key, DROP shape;
DROP INDEX blocks_tenant_id_id_idx;

-- A stored suspension gets a row for each source that asked for it since it began.
-- One that the audit trail does not explain is a person's.
ALTER TABLE suspensions DROP CONSTRAINT suspensions_pkey,
    ADD source text NOT NULL DEFAULT 'people', ADD reason text NOT NULL DEFAULT '', ADD PRIMARY KEY (id, source);
WITH asked AS (
    SELECT s.id, s.tenant_id, CASE a.caller_kind WHEN 'apiKey' THEN 'keys' ELSE 'people' END AS source,
        min(a.created_at) AS since, min(min(a.created_at)) OVER (PARTITION BY s.id) = s.created_at AS explained
    FROM suspensions s JOIN control_plane_audit_logs a
        ON a.target_id = s.id AND a.tenant_id = s.tenant_id AND a.action = 'PUT /users/{id}/suspension' AND a.created_at >= s.created_at
    GROUP BY s.id, s.tenant_id, s.created_at, 3),
by_keys AS (
    INSERT INTO suspensions (id, tenant_id, source, created_at) SELECT id, tenant_id, source, since FROM asked WHERE source = 'keys')
DELETE FROM suspensions s WHERE id IN (SELECT id FROM asked WHERE explained EXCEPT SELECT id FROM asked WHERE source = 'people');

-- Hashes need the master key, so the server finishes this upgrade when it
-- starts. upgraded_to is the last right of the tenant that it has been through.
CREATE TABLE respelling (
    tenant_id   uuid PRIMARY KEY REFERENCES tenants ON DELETE CASCADE,
    upgraded_to uuid
);
INSERT INTO respelling SELECT id FROM tenants;

-- What an operator should look at after an upgrade.
CREATE TABLE upgrade_findings (
    id        uuid PRIMARY KEY,
    tenant_id uuid NOT NULL,
    zone_id   uuid NOT NULL,
    right_id  uuid NOT NULL,
    kind      text NOT NULL,
    FOREIGN KEY (tenant_id, zone_id) REFERENCES zones (tenant_id, id) ON DELETE CASCADE
);
CREATE INDEX ON upgrade_findings (tenant_id, id);
CREATE INDEX ON upgrade_findings (zone_id, id);
