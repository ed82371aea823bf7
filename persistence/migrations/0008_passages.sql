-- +goose Up

-- Which way a remote opening lets its user through. The cabinet's event names only the operation.
ALTER TABLE operations ADD direction text NOT NULL DEFAULT '';

-- The recent passages from which a row of occupants follows, and with which they go.
-- until is when an entry's stay ended, or infinity while it lasts. An exit has its own time there.
CREATE TABLE passages (
    user_id        uuid NOT NULL,
    zone_id        uuid NOT NULL,
    position       int8 NOT NULL,
    tenant_id      uuid NOT NULL,
    door_id        uuid NOT NULL,
    right_id       uuid,
    credential_key uuid,
    direction      text NOT NULL,
    occurred_at    timestamptz NOT NULL,
    until          timestamptz NOT NULL,
    PRIMARY KEY (user_id, zone_id, until, position),
    FOREIGN KEY (user_id, zone_id) REFERENCES occupants (id, zone_id) ON DELETE CASCADE
);
CREATE INDEX ON passages (credential_key, zone_id, until) WHERE credential_key IS NOT NULL;

INSERT INTO passages
SELECT id, zone_id, 0, tenant_id, door_id, right_id, NULL,
    CASE WHEN inside THEN 'in' ELSE 'out' END, since, CASE WHEN inside THEN 'infinity' ELSE since END
FROM occupants;
