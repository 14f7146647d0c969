-- The newest revision among the rows of a kind that have been removed. What is older may be incomplete.
create table removed_through (
    kind text primary key,
    revision bigint not null
);

-- An old row is written again, with only the entities that still hold something of its run.
create index run_entity_by_age on run_entity (written_at);
