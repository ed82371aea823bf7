-- +goose Up

-- The last change to each subject, such as a booking or a zone's lockdown, so that
-- a node can refuse one that arrived before it. Only the nodes of a cluster write
-- here. subject and request are keyed hashes, arrived_at is by the database's
-- clock, and as_of is in the year 1 unless the sender dated the change.
CREATE TABLE last_changes (
    subject    uuid PRIMARY KEY,
    arrived_at timestamptz NOT NULL,
    request    bytea,
    as_of      timestamptz NOT NULL,
    by_person  bool NOT NULL
);
