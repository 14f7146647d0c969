alter table failure
    -- The role that could not handle the record.
    add role text not null default 'writer',
    -- MessagePack: the Kafka headers of a record of the change log, which its replay needs.
    add headers bytea;

update failure set role = 'openlineage'
where topic in (select topic from consumed_offset where consumer_group like '%openlineage');

create index on failure using hash (urn) where role = 'search' and replayed_at is null;
