-- Marks as derived the `siblings` that the dbt rule made before it marked them itself.
-- The rule wrote a pair right after the lineage or subtype of one side, in the same transaction: a few revisions
-- later on that side, and within a millisecond of that on the other.
create temporary table listed on commit drop as
select a.entity_id, s.id as sibling_id, s.revision > 0 and not s.present as is_erased,
    min(a.revision) as added, bool_or(a.is_current) as is_current,
    bool_and(
        (j.value -> 'primary') = to_jsonb(e.urn like 'urn:li:dataset:(urn:li:dataPlatform:dbt,%')
        and (e.urn like 'urn:li:dataset:(urn:li:dataPlatform:dbt,%')
            <> (s.urn like 'urn:li:dataset:(urn:li:dataPlatform:dbt,%')
    ) as has_rules_form
from (
    select entity_id, revision, value, true as is_current from aspect where name = 'siblings'
    union all
    select entity_id, revision, value, false from aspect_version where name = 'siblings'
) a
join entity e on e.id = a.entity_id
cross join lateral (select replace(a.value, '\u0000', '\u0001')::jsonb as value) j
cross join lateral jsonb_array_elements_text(j.value -> 'siblings') as named (urn)
left join entity s on s.urn = named.urn collate "C"
group by a.entity_id, s.id;

create temporary table made on commit drop as
select entity_id, sibling_id, added from listed l
where exists (
    select from (
        select entity_id, name, revision from aspect union all select entity_id, name, revision from aspect_version
    ) cause
    where cause.entity_id = l.entity_id and name in ('upstreamLineage', 'subTypes')
      and l.added - cause.revision between 1 and 5
);
insert into made select sibling_id, entity_id, added from made;
create index on made (entity_id, sibling_id);
analyze listed, made;

create temporary table derived on commit drop as
select entity_id from listed l where is_current
group by entity_id having bool_and(coalesce(
    has_rules_form and (is_erased or exists (
        select from made m
        where (m.entity_id, m.sibling_id) = (l.entity_id, l.sibling_id) and abs(m.added - l.added) < 1000
    )),
    false
));

update aspect set is_default = true where name = 'siblings' and entity_id in (select entity_id from derived);
update aspect_version set is_default = true where name = 'siblings' and entity_id in (select entity_id from derived);
