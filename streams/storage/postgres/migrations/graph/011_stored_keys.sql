-- The keys of an edge's ends become columns, because only then can a node's edges be counted from an index alone.

DROP INDEX edge_by_upstream, edge_by_downstream, past_edge_by_upstream, past_edge_by_downstream;
DROP FUNCTION edge_group;

-- Whether an edge starts at its owner, and that is no column. The owner's id then stands for the source, and a hard
-- delete of the source has ended the edge.
CREATE FUNCTION is_from_entity(source text, created_on bigint) RETURNS boolean LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN created_on IS NOT NULL AND NOT starts_with(source, 'urn:li:schemaField:(');

-- Each group of a node's edges has its own order. Manual edges are apart, so that they are found among any number.
CREATE FUNCTION group_key(
    name text, flow smallint, source text, destination text, via text, details text, created_on bigint
) RETURNS bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN hashtextextended(name, flow + 16 * is_from_entity(source, created_on)::int + CASE
        WHEN is_unordered(destination, via) THEN 8 WHEN strpos(details, '"source":"UI"') > 0 THEN 4 ELSE 0
    END);

ALTER TABLE edge
    ADD upstream_key bigint GENERATED ALWAYS AS (node_key(upstream_end(flow, source, destination), flow <> 0)) STORED,
    ADD downstream_key bigint GENERATED ALWAYS AS (node_key(downstream_end(flow, source, destination), flow <> 0)) STORED,
    ADD group_key bigint GENERATED ALWAYS AS (group_key(name, flow, source, destination, via, details, created_on)) STORED;
ALTER TABLE past_edge
    ADD upstream_key bigint GENERATED ALWAYS AS (node_key(upstream_end(flow, source, destination), flow <> 0)) STORED,
    ADD downstream_key bigint GENERATED ALWAYS AS (node_key(downstream_end(flow, source, destination), flow <> 0)) STORED,
    ADD group_key bigint GENERATED ALWAYS AS (group_key(name, flow, source, destination, via, details, created_on)) STORED;

CREATE INDEX edge_by_upstream
    ON edge (upstream_key, group_key, sort_key(downstream_end(flow, source, destination), destination, via) COLLATE "C")
    INCLUDE (asserter_id);
CREATE INDEX edge_by_downstream
    ON edge (downstream_key, group_key, sort_key(upstream_end(flow, source, destination), destination, via) COLLATE "C")
    INCLUDE (asserter_id) WHERE NOT is_found_by_owner(flow, created_on, source_as_sent);
CREATE INDEX past_edge_by_upstream ON past_edge (upstream_key);
CREATE INDEX past_edge_by_downstream ON past_edge (downstream_key);
