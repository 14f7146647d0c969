-- A group's edges now come from one aspect, and all or none of them have a via node. One aspect states an edge once for
-- each via node, so a group with none holds no repeats, and is counted without a sort.

ALTER TABLE edge DROP group_key;
ALTER TABLE past_edge DROP group_key;
DROP FUNCTION group_key;

-- Each group of a node's edges has its own order. Manual edges are apart, so that they are found among any number.
CREATE FUNCTION group_key(
    aspect text, name text, flow smallint, source text, destination text, via text, details text, created_on bigint
) RETURNS bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN hashtextextended(name, hashtextextended(
        aspect,
        flow + 32 * (via IS NULL)::int + 16 * is_from_entity(source, created_on)::int + CASE
            WHEN is_unordered(destination, via) THEN 8 WHEN strpos(details, '"source":"UI"') > 0 THEN 4 ELSE 0
        END
    ));

ALTER TABLE edge ADD group_key bigint
    GENERATED ALWAYS AS (group_key(aspect, name, flow, source, destination, via, details, created_on)) STORED;

CREATE INDEX edge_by_upstream
    ON edge (upstream_key, group_key, sort_key(downstream_end(flow, source, destination), destination, via) COLLATE "C")
    INCLUDE (asserter_id);
CREATE INDEX edge_by_downstream
    ON edge (downstream_key, group_key, sort_key(upstream_end(flow, source, destination), destination, via) COLLATE "C")
    INCLUDE (asserter_id) WHERE NOT is_found_by_owner(flow, created_on, source_as_sent);
