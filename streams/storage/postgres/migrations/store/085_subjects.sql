-- The URNs that an assertion, an incident or a contract may be about. Readers check each against the value.
-- jsonb cannot hold \u0000.
create function subjects_of(value text) returns jsonb language sql immutable as $$
    select jsonb_path_query_array(parsed, '$.entities[*]')
        || jsonb_path_query_array(parsed, '$.entity')
        || jsonb_path_query_array(parsed, '$.entityUrn')
        || jsonb_path_query_array(parsed, '$.*.entity')
        || jsonb_path_query_array(parsed, '$.datasetAssertion.dataset')
    from (select replace(value, '\u0000', '\u0001')::jsonb offset 0) once (parsed)
$$;

create index aspect_by_subject on aspect using gin (subjects_of(value) jsonb_path_ops) with (fastupdate = off)
    where name in ('assertionInfo', 'incidentInfo', 'dataContractProperties');
