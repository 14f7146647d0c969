-- What OpenLineage's events have said so far of each run, job, flow and dataset.
create table openlineage_state (
    "key" varbinary(3072) primary key,  -- the URN, and for a run also a digest of its job
    state longblob not null default ('{}'),
    touched_at datetime(6) not null default current_timestamp(6),
    key by_age (touched_at)
);

-- DataHub's edges cannot hold the order of segments or the spelling of keys, so submissions are kept as well.
create table alation_dataflow (
    id bigint auto_increment primary key,
    "key" varbinary(3072) not null unique,  -- the external id in lower case
    submitted longblob  -- JSON, or null once deleted, so that the key keeps its id
);

create table alation_path (
    id bigint auto_increment primary key,
    digest varbinary(64) not null unique,
    submitted longblob not null
);

-- The keys of a path's dataflows, and the URNs of the datasets that it feeds with no dataflow between.
create table alation_touch (
    path_id bigint not null,
    touched varbinary(3000) not null,
    primary key (path_id, touched),
    key by_touched (touched)
);

create table alation_job (
    id bigint auto_increment primary key,
    report longblob not null,
    finished_at datetime(6) not null,
    key by_age (finished_at)
);
