-- A row is made by the first write that names the URN, is the lock on the entity, and outlives a hard delete.
create table entity (
    id bigint generated always as identity primary key,
    urn text collate "C" not null unique,
    type text not null generated always as (split_part(urn, ':', 3)) stored,
    revision bigint not null default 0,
    present boolean not null default false
) with (fillfactor = 70);

-- Values are text and not jsonb, which cannot hold \u0000 and would be parsed on every write.
create table aspect (
    entity_id bigint not null,
    version bigint not null,
    revision bigint not null,
    last_seen bigint not null,
    is_default boolean not null,
    name text collate "C" not null,
    actor text not null,
    run_id text not null,
    submission text,
    system_metadata text not null,
    value text not null,
    primary key (entity_id, name)
) with (fillfactor = 90);

create table aspect_version (
    like aspect,
    primary key (entity_id, name, version)
);

create table timeseries_point (
    like aspect,
    time bigint not null,
    point_id text collate "C" not null,
    primary key (entity_id, name, time, point_id)
);

-- Which entities each run changed: a row for each batch, where an index would cost an entry for each aspect.
create table run_entity (
    run_id text not null,
    submission text,
    entity_ids bigint[] not null,
    changes integer not null,
    written_at timestamptz not null default now()
);
create index on run_entity (run_id);
create index on run_entity (submission) where submission is not null;

do $$
begin
    alter table aspect alter value set compression lz4;
    alter table aspect_version alter value set compression lz4;
    alter table timeseries_point alter value set compression lz4;
exception when feature_not_supported then
    null;  -- this server was built without it, and uses its slower default
end $$;
