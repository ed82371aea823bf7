-- +goose Up

-- Who may see a user

UPDATE users SET created_by = entry.caller_id
FROM control_plane_audit_logs entry
WHERE entry.action = 'POST /users' AND entry.status = 201 AND entry.target_id = users.id AND users.created_by IS NULL;

CREATE INDEX users_by_creator ON users (created_by, id) WHERE created_by IS NOT NULL;
-- Only the list of a zone's users spells this condition, so no other query is planned on the index.
CREATE INDEX rights_by_zone_and_user ON rights (zone_id, user_id) WHERE num_nonnulls(user_id) = 1;

-- A right that names a credential which the cabinet did not know. The event then has no value.
ALTER TABLE activity ADD named_by uuid;

-- Search

DROP INDEX users_search_words_idx, zones_search_words_idx, cabinets_search_words_idx, doors_search_words_idx;

-- lower() knows only the capitals of the database's locale, which may be just A to Z. These are
-- the Latin, Greek, Cyrillic, Armenian and Georgian ones that are left when accents are taken off.
CREATE FUNCTION search_lower(text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN translate(lower($1),
    'ÆÐØÞĐĦŁŊŒŦƁƂƄƆƇƉƊƋƎƏƐƑƓƔƖƗƘƜƝƟƢƤƦƧƩƬƮƱƲƳƵƷƸƼǤǶǷȜȠȢȤȺȻȽȾɁɃɄɅɆɈɊɌɎͰͲͶͿΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡΣΤΥΦΧ'
    'ΨΩϏϘϚϜϞϠϷϺϽϾϿЂЄЅІЈЉЊЋЏАБВГДЕЖЗИКЛМНОПРСТУФХЦЧШЩЪЫЬЭЮЯѠѢѤѦѨѪѬѮѰѲѴѸѺѼѾҀҊҌҎҐҒҔҖҘҚҜҞҠҢҤҦҨҪҬҮҰҲ'
    'ҴҶҸҺҼҾӀӃӅӇӉӋӍӔӘӠӨӶӺӼӾԀԂԄԆԈԊԌԎԐԒԔԖԘԚԜԞԠԢԤԦԨԪԬԮԱԲԳԴԵԶԷԸԹԺԻԼԽԾԿՀՁՂՃՄՅՆՇՈՉՊՋՌՍՎՏՐՑՒՓՔՕՖႠႡႢႣႤႥႦ'
    'ႧႨႩႪႫႬႭႮႯႰႱႲႳႴႵႶႷႸႹႺႻႼႽႾႿჀჁჂჃჄჅჇჍᲐᲑᲒᲓᲔᲕᲖᲗᲘᲙᲚᲛᲜᲝᲞᲟᲠᲡᲢᲣᲤᲥᲦᲧᲨᲩᲪᲫᲬᲭᲮᲯᲰᲱᲲᲳᲴᲵᲶᲷᲸᲹᲺᲽᲾᲿẞỺỼỾⱠⱢⱣⱤⱧⱩⱫ'
    'ⱭⱮⱯⱰⱲⱵⱾⱿꙀꙂꙄꙆꙈꙊꙌꙎꙐꙒꙔꙖꙘꙚꙜꙞꙠꙢꙤꙦꙨꙪꙬꚀꚂꚄꚆꚈꚊꚌꚎꚐꚒꚔꚖꚘꚚꜢꜤꜦꜨꜪꜬꜮꜲꜴꜶꜸꜺꜼꜾꝀꝂꝄꝆꝈꝊꝌꝎꝐꝒꝔꝖꝘꝚꝜꝞꝠꝢꝤꝦꝨꝪꝬꝮꝹꝻꝽꝾꞀꞂꞄ'
    'ꞆꞋꞍꞐꞒꞖꞘꞚꞜꞞꞠꞢꞤꞦꞨꞪꞫꞬꞭꞮꞰꞱꞲꞳꞴꞶꞸꞺꞼꞾꟀꟂꟄꟅꟆꟇꟉꟐꟖꟘꟵℲↃ',
    'æðøþđħłŋœŧɓƃƅɔƈɖɗƌǝəɛƒɠɣɩɨƙɯɲɵƣƥʀƨʃƭʈʊʋƴƶʒƹƽǥƕƿȝƞȣȥⱥȼƚⱦɂƀʉʌɇɉɋɍɏͱͳͷϳαβγδεζηθικλμνξοπρστυφχ'
    'ψωϗϙϛϝϟϡϸϻͻͼͽђєѕіјљњћџабвгдежзиклмнопрстуфхцчшщъыьэюяѡѣѥѧѩѫѭѯѱѳѵѹѻѽѿҁҋҍҏґғҕҗҙқҝҟҡңҥҧҩҫҭүұҳ'
    'ҵҷҹһҽҿӏӄӆӈӊӌӎӕәӡөӷӻӽӿԁԃԅԇԉԋԍԏԑԓԕԗԙԛԝԟԡԣԥԧԩԫԭԯաբգդեզէըթժիլխծկհձղճմյնշոչպջռսվտրցւփքօֆⴀⴁⴂⴃⴄⴅⴆ'
    'ⴇⴈⴉⴊⴋⴌⴍⴎⴏⴐⴑⴒⴓⴔⴕⴖⴗⴘⴙⴚⴛⴜⴝⴞⴟⴠⴡⴢⴣⴤⴥⴧⴭაბგდევზთიკლმნოპჟრსტუფქღყშჩცძწჭხჯჰჱჲჳჴჵჶჷჸჹჺჽჾჿßỻỽỿⱡɫᵽɽⱨⱪⱬ'
    'ɑɱɐɒⱳⱶȿɀꙁꙃꙅꙇꙉꙋꙍꙏꙑꙓꙕꙗꙙꙛꙝꙟꙡꙣꙥꙧꙩꙫꙭꚁꚃꚅꚇꚉꚋꚍꚏꚑꚓꚕꚗꚙꚛꜣꜥꜧꜩꜫꜭꜯꜳꜵꜷꜹꜻꜽꜿꝁꝃꝅꝇꝉꝋꝍꝏꝑꝓꝕꝗꝙꝛꝝꝟꝡꝣꝥꝧꝩꝫꝭꝯꝺꝼᵹꝿꞁꞃꞅ'
    'ꞇꞌɥꞑꞓꞗꞙꞛꞝꞟꞡꞣꞥꞧꞩɦɜɡɬɪʞʇʝꭓꞵꞷꞹꞻꞽꞿꟁꟃꞔʂᶎꟈꟊꟑꟗꟙꟶⅎↄ');

-- Some letters are not a plain letter with an accent, and have a customary spelling in plain ones.
CREATE FUNCTION search_plain_letters(text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN replace(replace(replace(replace(
    translate($1, 'øłđðıħŧŋĸəǝɛɔɓɗɖƙƴƒǥɨʉƶς', 'olddihtnkeeeobddkyfgiuzσ'),
    'ß', 'ss'), 'æ', 'ae'), 'œ', 'oe'), 'þ', 'th');

-- The pattern is accents and invisible marks.
CREATE FUNCTION search_fold(text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE
    WHEN octet_length($1) = length($1) THEN lower($1 COLLATE "C") COLLATE "default"
    ELSE search_plain_letters(search_lower(
        regexp_replace(normalize($1, NFKD), '[\u0300-\u036f\u00ad\u200b-\u200f\ufeff]', '', 'g')))
    END;

-- The ranges are the apostrophes, dashes and quotation marks that not every locale counts as punctuation.
CREATE OR REPLACE FUNCTION search_words(text) RETURNS tsvector LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN array_to_tsvector(array_remove(regexp_split_to_array(
    left(search_fold($1), 500), '[\s[:punct:]\u00a1-\u00bf\u02b9-\u02bf\u2010-\u205e\u3001-\u3003\u30fb]+'), ''));

CREATE INDEX ON users USING gin (search_words(full_name || ' ' || email || ' ' || external_subject_id))
    WITH (fastupdate = off);
CREATE INDEX ON zones USING gin (search_words(name)) WITH (fastupdate = off);
CREATE INDEX ON cabinets USING gin (search_words(name)) WITH (fastupdate = off);
CREATE INDEX ON doors USING gin (search_words(name)) WITH (fastupdate = off);

-- Functions that run as the owner

-- They look names up in the catalogue alone, and spell out the schema of every table. So
-- nothing that their caller can create, in pg_temp or elsewhere, stands in for what they mean.

-- +goose StatementBegin
DO $migration$ BEGIN EXECUTE replace($functions$

CREATE OR REPLACE FUNCTION add_activity_partition(instant timestamptz) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET timezone = 'UTC' SET lock_timeout = '5s' AS $$
DECLARE
    month timestamptz := date_trunc('month', instant);
    name  text := :schema || '.activity_' || to_char(month, 'YYYY_MM');
BEGIN
    PERFORM pg_advisory_xact_lock(1, 1);
    IF to_regclass(name) IS NULL THEN
        EXECUTE format('CREATE TABLE %s (LIKE %s.activity)', name, :schema);
        EXECUTE format('ALTER TABLE %s.activity ATTACH PARTITION %s FOR VALUES FROM (%L) TO (%L)',
            :schema, name, month, month + interval '1 month');
    END IF;
END $$;

CREATE OR REPLACE FUNCTION drop_activity_partitions(before timestamptz) RETURNS int
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET timezone = 'UTC' SET lock_timeout = '2s' AS $$
DECLARE
    name    text;
    dropped int := 0;
BEGIN
    PERFORM pg_advisory_xact_lock(1, 1);
    FOR name IN
        SELECT c.relname FROM pg_catalog.pg_inherits i JOIN pg_catalog.pg_class c ON c.oid = i.inhrelid
        WHERE i.inhparent = (:schema || '.activity')::regclass
    LOOP
        IF to_date(right(name, 7), 'YYYY_MM') + interval '1 month' <= least(before, now()) THEN
            EXECUTE format('DROP TABLE %s.%I', :schema, name);
            dropped := dropped + 1;
        END IF;
    END LOOP;
    RETURN dropped;
END $$;

CREATE OR REPLACE FUNCTION end_frozen_sessions(patience interval) RETURNS bigint
LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    SELECT count(pg_terminate_backend(pid)) FROM pg_catalog.pg_stat_activity
    WHERE datname = current_database() AND application_name = 'wardn'
        AND state = 'active' AND wait_event IN ('ClientRead', 'ClientWrite') AND query_start < now() - patience
        AND pid IN (SELECT unnest(pg_blocking_pids(pid)) FROM pg_catalog.pg_stat_activity WHERE wait_event_type = 'Lock')
$$;

$functions$, ':schema', quote_literal(quote_ident(current_schema()))); END $migration$;
-- +goose StatementEnd
