-- Counts of the current aspects and points of each run, so that listing runs reads none of them.
-- Each count is kept twice: `with_soft` includes the rows of soft-deleted entities.
create table run_count (
    with_soft boolean not null,
    run_id text not null,
    count bigint not null,
    newest bigint not null,  -- a revision
    primary key (with_soft, run_id)
);
create index on run_count (newest desc, run_id) where with_soft;
create index on run_count (newest desc, run_id) where not with_soft;

-- The same for each millisecond. It says which row is a run's newest, once newer ones have been replaced.
create table run_count_by_time (
    with_soft boolean not null,
    run_id text not null,
    time bigint not null,
    count bigint not null,
    newest bigint not null,
    primary key (with_soft, run_id, time)
);

-- What has yet to be added to those two. Writers append here, so that none waits for another's count.
create table run_count_change (
    id bigint generated always as identity,
    run_id text not null,
    newest bigint not null,
    count bigint not null,
    count_with_soft bigint not null
);

create view run_count_change_by_time as
select with_soft, run_id, newest / 1000 as time, sum(change)::bigint as count, max(newest) as newest
from run_count_change, lateral (values (false, count), (true, count_with_soft)) each (with_soft, change)
where change <> 0 group by 1, 2, 3;

-- What `run_count` will hold for the runs that have changes. `newest` is null where nothing is left.
create view changed_run_count as
with changed as (
    select with_soft, run_id, sum(count)::bigint as count, count(*) as times
    from run_count_change_by_time group by 1, 2
), newest_times as (
    -- With one more than have changed, at least one still has its rows.
    select kept.* from changed c, lateral (
        select * from run_count_by_time where with_soft = c.with_soft and run_id = c.run_id
        order by time desc limit c.times + 1
    ) kept
    union all table run_count_change_by_time
)
select with_soft, run_id,
    sum(count)::bigint + coalesce(
        (select count from run_count where with_soft = parts.with_soft and run_id = parts.run_id), 0
    ) as count,
    max(newest) as newest
from (
    select with_soft, run_id, count, null::bigint as newest from changed
    union all
    select with_soft, run_id, 0, max(newest) from newest_times group by with_soft, run_id, time having sum(count) > 0
) parts group by 1, 2;

-- One statement, so that it removes exactly the changes that it has added. One transaction at a time may call it.
create function add_run_count_changes() returns void language plpgsql
set enable_seqscan = off set enable_hashjoin = off set enable_mergejoin = off as $$
begin
    with runs as (
        table changed_run_count
    ), times as (
        select with_soft, run_id, time, c.count + coalesce(kept.count, 0) as count,
            greatest(c.newest, kept.newest) as newest, kept.place
        from run_count_change_by_time c left join lateral (
            select count, newest, ctid as place from run_count_by_time
            where with_soft = c.with_soft and run_id = c.run_id and time = c.time offset 0
        ) kept on true
    ), emptied_times as (
        delete from run_count_by_time where ctid = any(array(select place from times where count = 0))
    ), other_times as (
        insert into run_count_by_time select with_soft, run_id, time, count, newest from times where count > 0
        on conflict (with_soft, run_id, time) do update set count = excluded.count, newest = excluded.newest
    ), emptied_runs as (
        delete from run_count kept using runs
        where (kept.with_soft, kept.run_id) = (runs.with_soft, runs.run_id) and runs.count = 0
    ), other_runs as (
        insert into run_count select * from runs where count > 0
        on conflict (with_soft, run_id) do update set count = excluded.count, newest = excluded.newest
    )
    delete from run_count_change;
end $$;

create function is_soft_delete(name text, value text) returns boolean language sql immutable
    as $$ select name = 'status' and value like '%"removed":true%' $$;

create view run_row as
select entity_id, run_id, revision from aspect union all select entity_id, run_id, revision from timeseries_point;

-- `moved` holds the rows that a statement has inserted or deleted. Their entities are locked.
-- Its plans are kept from when the tables were small, and setting up a hash table would double a small write's cost.
create function count_run_rows() returns trigger language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_hashagg = off as $$
declare
    sign constant integer := case tg_op when 'INSERT' then 1 else -1 end;
    appended bigint;
    more bigint := 0;
begin
    insert into run_count_change (run_id, newest, count, count_with_soft)
    select run_id, max(newest), sign * coalesce(sum(count) filter (where (
        select is_soft_delete(name, value) from aspect where entity_id = m.entity_id and name = 'status'
    ) is not true), 0), sign * sum(count)
    from (
        select entity_id, run_id, max(revision) as newest, count(*) from moved group by 1, 2, revision / 1000
    ) m group by run_id, newest / 1000;
    get diagnostics appended = row_count;

    if exists (select from moved where is_soft_delete(name, value)) then
        -- The other rows of these entities are hidden, or shown again. The moved ones have never been shown.
        insert into run_count_change (run_id, newest, count, count_with_soft)
        select run_id, max(revision), sum(change), 0 from (
            select run_id, revision, 1 as change from moved
            where (entity_id in (select entity_id from moved where is_soft_delete(name, value))) is true
            union all
            select held.run_id, held.revision, -sign
            from moved m, lateral (select * from run_row where entity_id = m.entity_id offset 0) held
            where is_soft_delete(name, value)
        ) parts group by run_id, revision / 1000;
        get diagnostics more = row_count;
    end if;

    -- Once in 64 changes, unless another transaction is at it.
    if appended > 0 and currval('run_count_change_id_seq') % 64 < appended + more then
        if pg_try_advisory_xact_lock(x'53540004'::bigint) then
            perform add_run_count_changes();
        end if;
    end if;
    return null;
end $$;

-- Nothing updates a row's run, revision or value: it is deleted and inserted again.
create trigger count_inserted after insert on aspect
    referencing new table as moved execute function count_run_rows();
create trigger count_deleted after delete on aspect
    referencing old table as moved execute function count_run_rows();
create trigger count_inserted after insert on timeseries_point
    referencing new table as moved execute function count_run_rows();
create trigger count_deleted after delete on timeseries_point
    referencing old table as moved execute function count_run_rows();

insert into run_count_change (run_id, newest, count, count_with_soft)
select run_id, max(revision), count(*) filter (where hidden.entity_id is null), count(*)
from run_row left join (select entity_id from aspect where is_soft_delete(name, value)) hidden using (entity_id)
group by run_id, revision / 1000;
select add_run_count_changes();
truncate run_count_change;  -- gives back the space
