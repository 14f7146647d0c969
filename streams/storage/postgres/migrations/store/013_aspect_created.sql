-- A first version's row says when the aspect was created. Later versions carry that in their system metadata.
create temporary table created on commit drop as
select entity_id, name,
    ',"aspectCreated":{"time":' || revision / 1000 || ',"actor":' || to_json(actor) || '}}' as ending
from aspect_version where version = 1;

update aspect a set system_metadata = left(system_metadata, -1) || ending
from created c
where (a.entity_id, a.name) = (c.entity_id, c.name) and strpos(system_metadata, '"aspectCreated":{') = 0;

update aspect_version a set system_metadata = left(system_metadata, -1) || ending
from created c
where (a.entity_id, a.name) = (c.entity_id, c.name) and strpos(system_metadata, '"aspectCreated":{') = 0
  and version > 1;
