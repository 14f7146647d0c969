-- Intervals are in revisions (µs): `since` is included and `until` is not.

-- An entity whose changes the graph has read. Its row is the lock on its edges and deletions.
CREATE TABLE asserter (
    id        bigint GENERATED ALWAYS AS IDENTITY (CACHE 100) PRIMARY KEY,
    urn       text COLLATE "C" NOT NULL UNIQUE,
    -- JSON: the last revision read of each aspect, and of the hard delete under "".
    revisions text NOT NULL
) WITH (fillfactor = 80);

-- The edges that hold now.
CREATE TABLE edge (
    asserter_id   bigint NOT NULL,
    since         bigint NOT NULL,
    created_on    bigint,
    updated_on    bigint,
    -- 0: not lineage. 1: the destination is upstream. 2: the source is.
    flow          smallint NOT NULL,
    source        text NOT NULL,
    destination   text NOT NULL,
    via           text,
    name          text NOT NULL,
    aspect        text NOT NULL,
    details       text,
    created_actor text,
    updated_actor text
);

-- The edges that once held. Nothing can rebuild these.
CREATE TABLE past_edge (LIKE edge, until bigint NOT NULL);

CREATE TABLE deletion (
    urn   text NOT NULL,
    hard  boolean NOT NULL,
    since bigint NOT NULL,
    until bigint
);
CREATE INDEX deletion_by_urn ON deletion (urn);

-- A mentioned URN can be too long for an index entry, so ends are indexed by hash. Queries compare the text too.
-- Lineage has keys of its own, so a hop passes over other edges with one equality, the cheapest kind of probe.
CREATE FUNCTION node_key(urn text, is_lineage boolean) RETURNS bigint LANGUAGE sql IMMUTABLE PARALLEL SAFE
    AS 'SELECT hashtextextended(urn, is_lineage::int)';

-- Ends are indexed by the way data flows, so a hop is one probe for each node.
CREATE FUNCTION upstream_end(flow smallint, source text, destination text) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE AS 'SELECT CASE WHEN flow = 2 THEN source ELSE destination END';
CREATE FUNCTION downstream_end(flow smallint, source text, destination text) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE AS 'SELECT CASE WHEN flow = 2 THEN destination ELSE source END';

CREATE INDEX edge_by_asserter ON edge (asserter_id);
CREATE INDEX edge_by_upstream ON edge (node_key(upstream_end(flow, source, destination), flow <> 0), flow);
CREATE INDEX edge_by_downstream ON edge (node_key(downstream_end(flow, source, destination), flow <> 0), flow);
CREATE INDEX past_edge_by_upstream ON past_edge (node_key(upstream_end(flow, source, destination), flow <> 0), flow);
CREATE INDEX past_edge_by_downstream ON past_edge (node_key(downstream_end(flow, source, destination), flow <> 0), flow);

-- A column's parent, and any other URN as it is. The slow pattern is for a path with parentheses of its own.
CREATE FUNCTION entity_of(urn text) RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE
        WHEN urn NOT LIKE 'urn:li:schemaField:(%' THEN urn
        WHEN strpos(split_part(urn, ',', -1), ')') = length(split_part(urn, ',', -1))
            THEN left(substr(urn, 21), -1 - length(split_part(urn, ',', -1)))
        ELSE regexp_replace(substr(urn, 21), ',(?:[^(),]|\((?:[^()]|\([^()]*\))*\))*\)$', '')
    END
$$;
