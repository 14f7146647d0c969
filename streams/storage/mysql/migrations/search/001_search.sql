-- The indexes that every change is written to: the one that serves, and one that is being built.
create table search_index (
    name varchar(255) primary key,
    alias varchar(255) not null,
    complete bool not null default false,
    -- The digest of what its documents and mapping were made by. An index with another than today's is rebuilt.
    format text not null,
    -- A build has written the document of every entity with a lower id, and resumes here.
    next_id bigint not null default 0
) collate utf8mb4_0900_bin;

-- The latest revision of an entity that could not be made into a document that the engine takes.
create table refused_document (
    urn varbinary(3072) primary key,
    revision bigint not null,
    reason longtext not null
) collate utf8mb4_0900_bin;
