-- Which entities each run changed: a row for each batch, where an index would cost an entry for each aspect.
create table run_entity (
    id bigint auto_increment primary key,
    run_id varchar(512) not null,
    submission varchar(512),
    entity_ids json not null,  -- sorted
    changes int not null,
    written_at datetime(6) not null,
    first_id bigint as (entity_ids -> '$[0]'),
    key by_run (run_id, first_id),
    key by_submission (submission, first_id),
    key by_age (written_at)
) collate utf8mb4_0900_bin;

-- Counts of the current aspects and points of each run, so that listing runs reads none of them.
-- Each count is kept twice: `with_soft` includes the rows of soft-deleted entities.
create table run_count (
    with_soft bool not null,
    run_id varchar(512) not null,
    count bigint not null,
    newest bigint not null,  -- a revision
    primary key (with_soft, run_id),
    key by_age (with_soft, newest desc, run_id)
) collate utf8mb4_0900_bin;

-- The same for each millisecond. It says which row is a run's newest, once newer ones have been replaced.
create table run_count_by_time (
    with_soft bool not null,
    run_id varchar(512) not null,
    time bigint not null,
    count bigint not null,
    newest bigint not null,
    primary key (with_soft, run_id, time)
) collate utf8mb4_0900_bin;

-- What has yet to be added to those two. Writers append here, so that none waits for another's count.
create table run_count_change (
    id bigint auto_increment primary key,
    with_soft bool not null,
    run_id varchar(512) not null,
    time bigint not null,
    count bigint not null,
    newest bigint not null
) collate utf8mb4_0900_bin;
