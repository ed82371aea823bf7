-- +goose Up

-- A text is searched by the beginnings of its words, without case or accents.
-- It is cut so that no word can be too long for an index.
CREATE FUNCTION search_words(text) RETURNS tsvector LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN array_to_tsvector(array_remove(regexp_split_to_array(
    left(regexp_replace(normalize(lower($1), NFD), '[\u0300-\u036f]', '', 'g'), 500), '[\s[:punct:]]+'), ''));

CREATE FUNCTION search_prefixes(text) RETURNS tsquery LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (SELECT string_agg(quote_literal(word) || ':*', ' & ')::tsquery FROM unnest(tsvector_to_array(search_words($1))) AS word);

-- A credential is searched by its whole value, without case or separators.
-- PINs are left out, so that a search can never confirm one.
CREATE FUNCTION search_values(json) RETURNS jsonb LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN jsonb_path_query_array(lower(translate($1::text, ' -.', ''))::jsonb, '$[*] ? (!(@.type like_regex "^\\s*pin\\s*$")).value');

-- With a pending list, one change in many would pay for all the others.
CREATE INDEX ON rights USING gin (search_values(credentials) jsonb_path_ops) WITH (fastupdate = off);
CREATE INDEX ON users USING gin (search_words(full_name || ' ' || email || ' ' || external_subject_id)) WITH (fastupdate = off);
CREATE INDEX ON zones USING gin (search_words(name)) WITH (fastupdate = off);
CREATE INDEX ON cabinets USING gin (search_words(name)) WITH (fastupdate = off);
CREATE INDEX ON doors USING gin (search_words(name)) WITH (fastupdate = off);
