-- How far a partition had been read when it was rewound. A record below that offset is a repeat.
create table rewound_partition (
    topic_id text not null,
    partition integer not null,
    repeats_until bigint not null,
    primary key (topic_id, partition)
);

-- When `topics grow` added partitions: an entity's records before and after may lie in different ones.
create table topic_growth (
    topic_id text not null,
    grown_at bigint not null,  -- ms since 1970
    primary key (topic_id, grown_at)
);

create index on failure (topic, partition, source_offset);
