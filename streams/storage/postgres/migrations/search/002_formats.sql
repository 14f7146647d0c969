alter table search_index
    -- The digest of what its documents and mapping were made by. An index with another than today's is rebuilt.
    add column format text not null default '',
    -- A build has written the document of every entity with a lower id, and resumes here.
    add column next_id bigint not null default 0;
