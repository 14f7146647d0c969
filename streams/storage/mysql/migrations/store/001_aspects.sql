-- A URN, or another name that is a key, is `varbinary`: an index holds 3,072 bytes of it, and compares them exactly.
-- Bytes are `longblob`, or no wider than 64. values.py tells the two apart by that.
-- Values are text and not `json`, which would rewrite them.

-- A row is made by the first write that names the URN, is the lock on the entity, and outlives a hard delete.
-- The URN is the primary key, because an insert that meets any other unique key locks the gap beside it too.
create table entity (
    urn varbinary(3072) primary key,
    id bigint not null auto_increment,
    revision bigint not null default 0,
    present bool not null default false,
    -- While the entity is not present: a restore's `--until` undid its creation, and nobody deleted it.
    is_undone bool not null default false,
    type varbinary(3072) as (substring_index(substring_index(urn, ':', 3), ':', -1)),
    caseless_key int unsigned as (crc32(lower(convert(urn using utf8mb4)))),
    unique key by_id (id),
    key by_caseless_key (caseless_key)
) collate utf8mb4_0900_bin;

create table aspect (
    entity_id bigint not null,
    name varchar(255) not null,
    version bigint not null,
    revision bigint not null,
    last_seen bigint not null,
    is_default bool not null,
    actor mediumtext not null,
    run_id text not null,
    submission text,
    -- Set on a value that a rollback put in place. `written_revision` is when that value was first written.
    written_revision bigint,
    rolled_back_by text,
    system_metadata longtext not null,
    value longtext not null,
    primary key (entity_id, name)
) collate utf8mb4_0900_bin;

create table aspect_version like aspect;
alter table aspect_version drop primary key, add primary key (entity_id, name, version);

create table timeseries_point like aspect;
alter table timeseries_point
    add time bigint not null,
    add point_id varchar(255) not null,
    -- See projections/timeseries/terms.py.
    add terms json not null,
    drop primary key,
    add primary key (entity_id, name, time, point_id);
create index by_term on timeseries_point (entity_id, name, (cast(terms as signed array)));

-- Each series that has had a point since its entity was last erased. An index cannot be stepped through in a join.
create table series (
    entity_id bigint not null,
    name varchar(255) not null,
    primary key (entity_id, name)
) collate utf8mb4_0900_bin;

-- What current aspects name, and which are rare in some way. It stands in for indexes on a part of `aspect`.
create table aspect_mark (
    kind varchar(16) not null,
    target varbinary(16) not null,  -- see marks.py
    revision bigint not null,
    entity_id bigint not null,
    name varchar(255) not null,
    primary key (kind, target, revision, entity_id, name),
    key by_aspect (entity_id, name)
) collate utf8mb4_0900_bin;

-- An erased dataset, and a dataset to pair it with if it is created again.
create table awaited_sibling (
    entity_id bigint not null,
    sibling_id bigint not null,
    primary key (entity_id, sibling_id),
    key by_sibling (sibling_id)
);

create table outdated_path (
    id bigint auto_increment primary key,
    -- The time of the change that began the work, in µs. The entries of descendants inherit it.
    cause bigint not null default (unix_timestamp(now(6)) * 1000000),
    entity_id bigint not null,
    -- The entry stands for all that lies below the entity too.
    is_container bool not null,
    key by_cause (cause, id),
    key by_entity (entity_id),
    key by_kind (is_container, id)
);

-- Work on many entities that a write has caused, with how far it has got. A row goes when that is done.
create table hook (
    caused_at bigint not null,
    place int not null,
    urn varbinary(3000) not null,
    kind varchar(64) not null,
    packed longblob not null,
    primary key (caused_at, place, urn)
) collate utf8mb4_0900_bin;

-- How far each upgrade of stored data has come.
create table upgrade (
    name varchar(255) primary key,
    last_entity_id bigint not null default 0,
    finished bool not null default false
) collate utf8mb4_0900_bin;

-- The newest revision among the rows of a kind that have been removed. What is older may be incomplete.
create table removed_through (
    kind varchar(64) primary key,
    revision bigint not null
) collate utf8mb4_0900_bin;
