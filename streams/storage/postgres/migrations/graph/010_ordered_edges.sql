-- The edges at a node are indexed in the order of their other ends, so that a first page reads no further.
-- These functions have parsed bodies, because an index is built with no search path on which to find the others.

-- Column edges are the most numerous and have the longest URNs, so ordering them would cost every load. An edge through
-- a job reaches that job too, whose place in the order is not that of either end.
CREATE FUNCTION is_unordered(destination text, via text) RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN starts_with(destination, 'urn:li:schemaField:(') OR via IS NOT NULL AND NOT starts_with(via, 'urn:li:query:');

-- Each group of a node's edges has its own order. Manual edges are apart, so that they are found among any number.
CREATE FUNCTION edge_group(name text, flow smallint, destination text, via text, details text) RETURNS bigint
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN hashtextextended(name, flow + CASE
        WHEN is_unordered(destination, via) THEN 8 WHEN strpos(details, '"source":"UI"') > 0 THEN 4 ELSE 0
    END);

-- As much of a URN as always fits an index entry. Counting characters is slow, and seldom needed.
CREATE FUNCTION sort_key(urn text, destination text, via text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN is_unordered(destination, via) THEN '' WHEN octet_length(urn) <= 500 THEN urn ELSE left(urn, 500) END;

-- An edge that is not lineage and starts at its owner is found by that owner, which saves an index entry.
-- Exactly the edges that start at their owner have a `created_on`.
CREATE FUNCTION is_found_by_owner(flow smallint, created_on bigint, source_as_sent text) RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN flow = 0 AND created_on IS NOT NULL AND source_as_sent IS NULL;

-- One key for an entity and all its columns. For a dataset's column it is a third of the cost of `entity_of`.
CREATE FUNCTION entity_key(urn text) RETURNS bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN hashtextextended(split_part(
        CASE WHEN starts_with(urn, 'urn:li:schemaField:(urn:li:dataset:(') THEN urn
            ELSE 'urn:li:schemaField:(' || entity_of(urn) END,
        ')', 1
    ), 0);

DROP INDEX edge_by_asserter, edge_by_upstream, edge_by_downstream, edge_by_table_read, past_edge_by_table_read;

CREATE INDEX edge_by_asserter ON edge (asserter_id, is_found_by_owner(flow, created_on, source_as_sent));
CREATE INDEX edge_by_upstream ON edge (
    node_key(upstream_end(flow, source, destination), flow <> 0),
    edge_group(name, flow, destination, via, details),
    sort_key(downstream_end(flow, source, destination), destination, via) COLLATE "C"
);
CREATE INDEX edge_by_downstream ON edge (
    node_key(downstream_end(flow, source, destination), flow <> 0),
    edge_group(name, flow, destination, via, details),
    sort_key(upstream_end(flow, source, destination), destination, via) COLLATE "C"
) WHERE NOT is_found_by_owner(flow, created_on, source_as_sent);
CREATE INDEX edge_by_table_read ON edge (entity_key(destination)) WHERE uses_columns(name, source, destination);
CREATE INDEX past_edge_by_table_read ON past_edge (entity_key(destination)) WHERE uses_columns(name, source, destination);
