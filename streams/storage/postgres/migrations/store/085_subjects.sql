-- The hashes of the URNs that an entity may be about, list or lie under. Readers check each against the value.
-- With an array, unlike jsonb, a match in the index is not checked by parsing the value again.
-- jsonb cannot hold \u0000.
create function subject_hash(urn text) returns bigint language sql immutable as $$
    select hashtextextended(replace(urn, '\u0000', '\u0001') collate "C", 0)
$$;

create function subjects_of(value text) returns bigint[] language sql immutable cost 1000 as $$
    select array(
        select hashtextextended((jsonb_path_query(parsed, path) #>> '{}') collate "C", 0)
        from (select replace(value, '\u0000', '\u0001')::jsonb offset 0) once (parsed), unnest(array[
            '$.entities[*]', '$.entity', '$.entityUrn', '$.*.entity', '$.datasetAssertion.dataset',
            '$.assets[*].destinationUrn', '$.versionSet',
            '$.parentDocument.document', '$.parentDomain', '$.parentNode'
        ]::jsonpath[]) path
    )
$$;

create index aspect_by_subject on aspect using gin (subjects_of(value)) with (fastupdate = off)
    where name in (
        'assertionInfo', 'incidentInfo', 'dataContractProperties', 'dataProductProperties', 'versionProperties',
        'documentInfo', 'domainProperties', 'glossaryNodeInfo', 'glossaryTermInfo'
    );
