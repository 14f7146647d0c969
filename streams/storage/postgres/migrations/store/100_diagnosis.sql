-- A hash, because a mentioned URN can be too long for an index entry. The json type cannot read \u0000.
create function template_key(value text) returns bigint language sql immutable as $$
    select hashtextextended(replace(value, '\u0000', '\u0001')::json ->> 'parentTemplate', 0)
$$;

-- The last runs of a job are found without reading the others.
create index aspect_by_template on aspect (template_key(value), revision)
    where name = 'dataProcessInstanceRelationships';

-- An incident may be about any column of a table, and few entities have one.
create index aspect_with_active_incidents on aspect (entity_id)
    where name = 'incidentsSummary' and strpos(value, '"activeIncidentDetails"') > 0;
