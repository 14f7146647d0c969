-- Each edge that is written passes several of these tests. `starts_with` counts characters, and LIKE compares bytes.
-- The results are the same, so the indexes stay valid.

CREATE OR REPLACE FUNCTION uses_columns(name text, source text, destination text) RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (destination LIKE 'urn:li:schemaField:(%' OR source LIKE 'urn:li:schemaField:(%')
        AND name IN ('DownstreamOf', 'Consumes');

CREATE OR REPLACE FUNCTION is_unordered(destination text, via text) RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN destination LIKE 'urn:li:schemaField:(%' OR via IS NOT NULL AND via NOT LIKE 'urn:li:query:%';

CREATE OR REPLACE FUNCTION is_from_entity(source text, created_on bigint) RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN created_on IS NOT NULL AND source NOT LIKE 'urn:li:schemaField:(%';

CREATE OR REPLACE FUNCTION entity_key(urn text) RETURNS bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN hashtextextended(split_part(
        CASE WHEN urn LIKE 'urn:li:schemaField:(urn:li:dataset:(%' THEN urn
            ELSE 'urn:li:schemaField:(' || entity_of(urn) END,
        ')', 1
    ), 0);
