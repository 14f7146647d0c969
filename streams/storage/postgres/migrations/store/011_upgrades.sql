-- How far each upgrade of stored data has come.
create table upgrade (
    name text primary key,
    last_entity_id bigint not null default 0,
    finished boolean not null default false
);
