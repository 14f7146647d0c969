-- `source` and `destination` now hold a column's identity (`node_id` in model/columns.py), so that one probe
-- finds its edges under every spelling. These hold the URN as it was sent, where that differs.
ALTER TABLE edge ADD source_as_sent text, ADD destination_as_sent text;
ALTER TABLE past_edge ADD source_as_sent text, ADD destination_as_sent text;

CREATE FUNCTION pg_temp.node_id(urn text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
    SELECT coalesce(
        part[1] || regexp_replace(
            regexp_replace(part[2], '\.\[type=(?:[^\[\]]|\[[^\[\]]*\])*\](?=\.|$)', '', 'g'),
            '^\[version=2\.0\]\.', ''
        ) || ')',
        urn
    )
    FROM regexp_match(urn, '^(urn:li:schemaField:\(.*,)(\[version=2\.0\]\..*)\)$') part
$$;

UPDATE edge SET
    source = pg_temp.node_id(source), source_as_sent = nullif(source, pg_temp.node_id(source)),
    destination = pg_temp.node_id(destination), destination_as_sent = nullif(destination, pg_temp.node_id(destination))
WHERE strpos(source || destination, ',[version=2.0].') > 0;
UPDATE past_edge SET
    source = pg_temp.node_id(source), source_as_sent = nullif(source, pg_temp.node_id(source)),
    destination = pg_temp.node_id(destination), destination_as_sent = nullif(destination, pg_temp.node_id(destination))
WHERE strpos(source || destination, ',[version=2.0].') > 0;

DROP FUNCTION pg_temp.node_id;

-- An edge of column lineage, or a job's input column. Its destination is what is read.
CREATE FUNCTION uses_columns(name text, source text, destination text) RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT (starts_with(destination, 'urn:li:schemaField:(') OR starts_with(source, 'urn:li:schemaField:('))
        AND name IN ('DownstreamOf', 'Consumes')
$$;

-- Impact asks who reads any column of a table, and which tables a job's column lineage describes.
CREATE INDEX edge_by_table_read ON edge (node_key(entity_of(destination), true))
    WHERE uses_columns(name, source, destination);
CREATE INDEX past_edge_by_table_read ON past_edge (node_key(entity_of(destination), true))
    WHERE uses_columns(name, source, destination);
CREATE INDEX past_edge_by_asserter ON past_edge (asserter_id);
