-- +goose Up

-- respelled has what readers give for a right's credentials, where that differs from what was typed.
ALTER TABLE rights ADD limits json, ADD respelled json NOT NULL DEFAULT '[]', ADD imported bool NOT NULL DEFAULT false;
DROP INDEX rights_search_values_idx;
UPDATE rights SET imported = true WHERE external_id ~ '^import-[0-9a-f]{32}$' AND external_id <> '';
CREATE INDEX rights_by_credential ON rights
    USING gin ((search_values(credentials) || search_values(respelled)) jsonb_path_ops) WITH (fastupdate = off);

ALTER TABLE users ADD created_by uuid;
