-- How far this database has come in the journal topic. It has one row.
create table journal_state (
    -- The same in every backup of one catalogue, even one made before this table.
    store_id bigint primary key,
    -- The server on which the database was last compared with the journal. Writes wait on any other.
    checked_on text,
    topic_id text,
    -- Every entry before this offset is in the database.
    position bigint not null default 0,
    term bigint not null default 0,
    -- Entries from before this time, in microseconds, are in the database though their ids have expired.
    forgotten_before bigint not null default 0,
    -- These five describe a roll-forward that is under way.
    next_term bigint,
    until bigint,
    skips_proposals boolean not null default false,
    is_restored boolean not null default false,
    is_incomplete boolean not null default false,
    -- Why some commits could not be brought back, until someone acknowledges it.
    gap text,
    state_topic_id text,
    -- The last term in which the search index was checked for documents of lost commits.
    search_term bigint not null default 0
) with (fillfactor = 10);
insert into journal_state (store_id) select (extract(epoch from min(at)) * 1e6)::bigint from migration;

-- The entries that this database holds. The relay may publish one twice.
create table journal_entry (
    id bytea primary key,
    time bigint not null
);
create index on journal_entry (time);

-- `redo` is null where the journal needs no entry, or has it already.
alter table outbox add entry_id bytea, add entry_time bigint, add redo bytea;
alter table outbox alter redo set storage external;
create index on outbox (entry_id);

-- A transaction that is redone keeps its time.
create function write_time() returns timestamptz language sql stable as $$
    select coalesce(nullif(current_setting('streams.write_time', true), '')::timestamptz, now())
$$;
alter table run_entity alter written_at set default write_time();
alter table failure alter failed_at set default write_time();
alter table receipt alter created_at set default write_time();
alter table alation_job alter finished_at set default write_time();

-- `is_published`: the state topic has the row as it is now.
alter table api_token add is_published boolean not null default false,
    add is_suspended boolean not null default false;
alter table subject_version add is_published boolean not null default false;
