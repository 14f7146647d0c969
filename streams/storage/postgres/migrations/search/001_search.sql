-- The indexes that every change is written to: the one that serves, and one that is being built.
create table search_index (
    name     text primary key,
    alias    text not null,
    complete boolean not null default false
);

-- The latest revision of an entity that could not be made into a document that the engine takes.
create table refused_document (
    urn      text collate "C" primary key,
    revision bigint not null,
    reason   text not null
);
