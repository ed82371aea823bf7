-- +goose Up

CREATE TABLE batches (
    id           uuid PRIMARY KEY REFERENCES operations ON DELETE CASCADE,
    tenant_id    uuid NOT NULL,
    zone_id      uuid NOT NULL,
    requested_by uuid NOT NULL,
    by_person    bool NOT NULL,
    dry_run      bool NOT NULL,
    as_of        timestamptz NOT NULL,
    needs_force  bool NOT NULL,
    total        int  NOT NULL,
    counts       json NOT NULL,
    finished_at  timestamptz,
    created_at   timestamptz NOT NULL
);

-- Items wait here, and leave in the transaction that fulfils them. They are
-- stored before their batch is, outside the tenant's lock, so they have no foreign key.
CREATE TABLE batch_chunks (
    batch_id uuid  NOT NULL,
    first    int   NOT NULL,
    items    bytea NOT NULL,
    PRIMARY KEY (batch_id, first)
);
ALTER TABLE batch_chunks ALTER items SET STORAGE EXTERNAL;

CREATE TABLE batch_results (
    batch_id uuid   NOT NULL REFERENCES batches ON DELETE CASCADE,
    last     int    NOT NULL,
    outcomes text[] NOT NULL,
    results  json   NOT NULL,
    PRIMARY KEY (batch_id, last)
);

-- A cancellation can overtake the batch that brings its booking.
CREATE TABLE early_cancellations (
    zone_id      uuid NOT NULL REFERENCES zones ON DELETE CASCADE,
    external_id  text NOT NULL,
    cancelled_at timestamptz NOT NULL,
    PRIMARY KEY (zone_id, external_id)
);
