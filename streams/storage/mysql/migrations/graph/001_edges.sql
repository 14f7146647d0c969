-- Intervals are in revisions (µs): `since` is included and `until` is not.

-- An entity whose changes the graph has read. Its row is the lock on its edges and deletions.
create table asserter (
    urn varbinary(3072) primary key,
    id bigint not null auto_increment,
    -- JSON: the last revision read of each aspect, and of the hard delete under "".
    revisions mediumtext not null,
    -- A random number, by which an upsert learns which rows it inserted.
    inserted_by bigint not null default 0,
    unique key by_id (id)
) collate utf8mb4_0900_bin;

-- The edges that hold now. graph/keys.py computes the columns from `source_parent` on.
create table edge (
    id bigint auto_increment primary key,
    asserter_id bigint not null,
    aspect varchar(255) not null,
    since bigint not null,
    -- The ends are a column's identity, so that one probe finds its edges under every spelling.
    source mediumtext not null,
    name text not null,
    destination mediumtext not null,
    source_as_sent mediumtext,
    destination_as_sent mediumtext,
    -- 0: not lineage. 1: the destination is upstream. 2: the source is.
    flow smallint not null,
    via mediumtext,
    details longtext,
    created_on bigint,
    created_actor mediumtext,
    updated_on bigint,
    updated_actor mediumtext,
    -- For an end that is a column, the length of its parent's URN.
    source_parent int,
    destination_parent int,
    -- The key of the table whose column is read.
    read_key bigint,
    upstream_key bigint not null,
    downstream_key bigint not null,
    -- A node's edges are in groups, and each group is in the order of the other ends.
    edge_group varbinary(1000) not null,
    upstream_order varbinary(2000) not null,
    downstream_order varbinary(2000) not null,
    key by_asserter (asserter_id, aspect),
    key by_upstream (upstream_key, edge_group, downstream_order, asserter_id),
    key by_downstream (downstream_key, edge_group, upstream_order, asserter_id),
    key by_table_read (read_key)
) collate utf8mb4_0900_bin;

-- The edges that once held. Nothing can rebuild these.
create table past_edge (
    id bigint auto_increment primary key,
    asserter_id bigint not null,
    aspect varchar(255) not null,
    since bigint not null,
    until bigint not null,
    source mediumtext not null,
    name text not null,
    destination mediumtext not null,
    source_as_sent mediumtext,
    destination_as_sent mediumtext,
    flow smallint not null,
    via mediumtext,
    details longtext,
    created_on bigint,
    created_actor mediumtext,
    updated_on bigint,
    updated_actor mediumtext,
    source_parent int,
    destination_parent int,
    read_key bigint,
    upstream_key bigint not null,
    downstream_key bigint not null,
    key by_asserter (asserter_id),
    key by_upstream (upstream_key),
    key by_downstream (downstream_key),
    key by_table_read (read_key),
    key by_age (until)
) collate utf8mb4_0900_bin;

create table deletion (
    id bigint auto_increment primary key,
    urn varbinary(3072) not null,
    hard bool not null,
    since bigint not null,
    until bigint,
    key by_urn (urn),
    key by_age (until)
);
