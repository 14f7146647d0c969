-- See projections/timeseries/terms.py. The default stands for any value: the json type cannot read \u0000.
alter table timeseries_point add terms integer[] not null default '{0}';

update timeseries_point p set terms = array(
    with recursive field (path, value) as (
        select key, value from json_each(p.value::json) where key not in ('urn', 'timestampMillis', 'runId')
        union all
        select path || '.' || child.key, child.value from field f, json_each(f.value) child
        where json_typeof(f.value) = 'object'
    )
    select ('x' || left(encode(sha256(convert_to(term, 'UTF8')), 'hex'), 8))::bit(32)::integer from (
        select case json_typeof(value) when 'array' then path else path || '=' || (value #>> '{}') end
        from field where json_typeof(value) not in ('object', 'null')
        union all
        select 'runId=' || p.run_id
    ) texts (term)
) where strpos(value, '\u0000') = 0;

create function series_term(entity_id bigint, name text) returns integer language sql immutable
    as 'select hashtextextended(name, entity_id)::bit(32)::integer';

-- Each search reads the whole of the pending list, so that is kept short.
create index timeseries_point_by_term on timeseries_point
    using gin (array_append(terms, series_term(entity_id, name))) with (gin_pending_list_limit = 256);
