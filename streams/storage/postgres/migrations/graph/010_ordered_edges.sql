-- The edges at a node are indexed in the order of their other ends, so that a first page reads no further.
-- These functions have parsed bodies, because an index is built with no search path on which to find the others.
-- Each edge that is written passes several tests of a prefix. LIKE compares bytes, where `starts_with` counts characters.

CREATE OR REPLACE FUNCTION uses_columns(name text, source text, destination text) RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (destination LIKE 'urn:li:schemaField:(%' OR source LIKE 'urn:li:schemaField:(%')
        AND name IN ('DownstreamOf', 'Consumes');

-- Column edges are the most numerous and have the longest URNs, so ordering them would cost every load. An edge through
-- a job reaches that job too, whose place in the order is not that of either end.
CREATE FUNCTION is_unordered(destination text, via text) RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN destination LIKE 'urn:li:schemaField:(%' OR via IS NOT NULL AND via NOT LIKE 'urn:li:query:%';

-- Whether an edge starts at its owner, and that is no column. The owner's id then stands for the source, and a hard
-- delete of the source has ended the edge. Only an edge that starts at its owner has a `created_on`.
CREATE FUNCTION is_from_entity(source text, created_on bigint) RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN created_on IS NOT NULL AND source NOT LIKE 'urn:li:schemaField:(%';

-- An edge that is not lineage and starts at its owner is found by that owner, which saves an index entry.
CREATE FUNCTION is_found_by_owner(flow smallint, created_on bigint, source_as_sent text) RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN flow = 0 AND created_on IS NOT NULL AND source_as_sent IS NULL;

-- Each group of a node's edges has its own order. Manual edges are apart, so that they are found among any number.
-- A group's edges come from one aspect, and all or none of them have a via node. One aspect states an edge once for
-- each via node, so a group with none holds no repeats, and is counted without a sort.
CREATE FUNCTION group_key(
    aspect text, name text, flow smallint, source text, destination text, via text, details text, created_on bigint
) RETURNS bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN hashtextextended(name, hashtextextended(
        aspect,
        flow + 32 * (via IS NULL)::int + 16 * is_from_entity(source, created_on)::int + CASE
            WHEN is_unordered(destination, via) THEN 8 WHEN strpos(details, '"source":"UI"') > 0 THEN 4 ELSE 0
        END
    ));

-- As much of a URN as always fits an index entry. Counting characters is slow, and seldom needed.
CREATE FUNCTION sort_key(urn text, destination text, via text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN is_unordered(destination, via) THEN '' WHEN octet_length(urn) <= 500 THEN urn ELSE left(urn, 500) END;

-- One key for an entity and all its columns. For a dataset's column it is a third of the cost of `entity_of`.
CREATE FUNCTION entity_key(urn text) RETURNS bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN hashtextextended(split_part(
        CASE WHEN urn LIKE 'urn:li:schemaField:(urn:li:dataset:(%' THEN urn
            ELSE 'urn:li:schemaField:(' || entity_of(urn) END,
        ')', 1
    ), 0);

DROP INDEX edge_by_asserter, edge_by_upstream, edge_by_downstream, edge_by_table_read,
    past_edge_by_upstream, past_edge_by_downstream, past_edge_by_table_read;

-- The keys are columns, because only then can a node's edges be counted from an index alone.
ALTER TABLE edge
    ADD upstream_key bigint GENERATED ALWAYS AS (node_key(upstream_end(flow, source, destination), flow <> 0)) STORED,
    ADD downstream_key bigint GENERATED ALWAYS AS (node_key(downstream_end(flow, source, destination), flow <> 0)) STORED,
    ADD group_key bigint
        GENERATED ALWAYS AS (group_key(aspect, name, flow, source, destination, via, details, created_on)) STORED;
ALTER TABLE past_edge
    ADD upstream_key bigint GENERATED ALWAYS AS (node_key(upstream_end(flow, source, destination), flow <> 0)) STORED,
    ADD downstream_key bigint GENERATED ALWAYS AS (node_key(downstream_end(flow, source, destination), flow <> 0)) STORED;

CREATE INDEX edge_by_asserter ON edge (asserter_id, is_found_by_owner(flow, created_on, source_as_sent));
CREATE INDEX edge_by_upstream
    ON edge (upstream_key, group_key, sort_key(downstream_end(flow, source, destination), destination, via) COLLATE "C")
    INCLUDE (asserter_id);
CREATE INDEX edge_by_downstream
    ON edge (downstream_key, group_key, sort_key(upstream_end(flow, source, destination), destination, via) COLLATE "C")
    INCLUDE (asserter_id) WHERE NOT is_found_by_owner(flow, created_on, source_as_sent);
CREATE INDEX edge_by_table_read ON edge (entity_key(destination)) WHERE uses_columns(name, source, destination);
CREATE INDEX past_edge_by_upstream ON past_edge (upstream_key);
CREATE INDEX past_edge_by_downstream ON past_edge (downstream_key);
CREATE INDEX past_edge_by_table_read ON past_edge (entity_key(destination)) WHERE uses_columns(name, source, destination);
