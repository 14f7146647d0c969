-- The rows are locked in place of PostgreSQL's advisory locks, and never change.
create table advisory_lock (
    name varchar(32) not null,
    part int not null,
    primary key (name, part)
) collate utf8mb4_0900_bin;
insert ignore into advisory_lock (name, part)
values ('RELAY', 0), ('REGISTRY', 0), ('DATAFLOWS', 0), ('INDEX_BUILD', 0), ('RUN_COUNTS', 0);
insert ignore into advisory_lock (name, part)
with recursive parts (part) as (select 0 union all select part + 1 from parts where part < 255)
select 'SUBMISSION', part from parts;

create table consumed_offset (
    consumer_group varbinary(2700) not null,
    topic_id varchar(64) not null,
    "partition" int not null,
    topic varchar(255) not null,
    next_offset bigint not null,
    -- That of the last record read. A record below the offset with a higher one has taken a lost one's place.
    leader_epoch int,
    -- Set in all of a group's rows while it reads its partitions merged by time, up to these offsets.
    merge_until bigint,
    primary key (consumer_group, topic_id, "partition")
) collate utf8mb4_0900_bin;

-- Offsets that Kafka removed before a group had read them.
create table lost_range (
    consumer_group varbinary(2700) not null,
    topic varchar(255) not null,
    topic_id varchar(64) not null,
    "partition" int not null,
    first_offset bigint not null,
    last_offset bigint not null,
    noticed_at datetime(6) not null default current_timestamp(6),
    primary key (consumer_group, topic_id, "partition", first_offset)
) collate utf8mb4_0900_bin;

-- How far a partition had been read when it was rewound. A record below that offset is a repeat.
create table rewound_partition (
    topic_id varchar(64) not null,
    "partition" int not null,
    repeats_until bigint not null,
    primary key (topic_id, "partition")
) collate utf8mb4_0900_bin;

-- Every id that each of our topics has had. One that is not today's shows that the topic was deleted.
create table known_topic (
    topic varchar(255) not null,
    topic_id varchar(64) not null,
    primary key (topic, topic_id)
) collate utf8mb4_0900_bin;

-- A row holds a batch of messages, encoded and compressed. It is deleted once Kafka has them.
create table outbox (
    id bigint auto_increment primary key,
    message_count int not null,
    size bigint not null,
    created_at datetime(6) not null default current_timestamp(6),
    -- Such a row has only held messages left, and the relay passes over it.
    is_held bool not null default false,
    entry_id varbinary(64),
    entry_time bigint,
    messages longblob not null,
    -- Null where the journal needs no entry, or has it already.
    redo longblob,
    key by_entry (entry_id)
);

-- The messages and the journal entry of a row that would not fit one packet.
create table outbox_part (
    outbox_id bigint not null,
    number int not null,
    bytes longblob not null,
    primary key (outbox_id, number)
);

-- What Kafka refuses: the messages of one key, or of a whole topic. Later ones wait behind them.
create table outbox_hold (
    id bigint auto_increment primary key,
    topic varchar(255) not null,
    "key" longblob,
    is_topic_wide bool not null,
    first_row bigint not null,
    cause mediumtext not null,
    cure mediumtext not null
) collate utf8mb4_0900_bin;

-- The values of messages that went to Kafka by reference. They come compressed.
create table large_value (
    digest varchar(255) primary key,
    kept_at datetime(6) not null default current_timestamp(6),
    packed longblob not null
) collate utf8mb4_0900_bin;

-- How far this database has come in the journal topic. It has one row. ports/journal.py explains the columns.
create table journal_state (
    -- The same in every backup of one catalogue.
    store_id bigint primary key,
    -- The server on which the database was last compared with the journal. Writes wait on any other.
    checked_on text,
    topic_id text,
    position bigint not null default 0,
    term bigint not null default 0,
    -- Entries from before this time, in µs, are in the database though their ids have expired.
    forgotten_before bigint not null default 0,
    next_term bigint,
    until bigint,
    skips_proposals bool not null default false,
    is_restored bool not null default false,
    is_incomplete bool not null default false,
    gap mediumtext,
    state_topic_id text,
    search_term bigint not null default 0
) collate utf8mb4_0900_bin;
insert into journal_state (store_id)
select unix_timestamp(now(6)) * 1000000 where not exists (select 1 from journal_state);

-- The entries that this database holds. The relay may publish one twice.
create table journal_entry (
    id varbinary(64) primary key,
    time bigint not null,
    key by_age (time)
);

create table failure (
    id bigint auto_increment primary key,
    -- The role that could not handle the record.
    role varchar(64) not null,
    topic varchar(255) not null,
    "partition" int not null,
    source_offset bigint not null,
    cause varchar(64) not null,
    reason longtext not null,
    urn longtext,
    aspect longtext,
    run_id longtext,
    position mediumtext,
    submission text,
    actor mediumtext not null,
    -- Comparable with the revision of an aspect that was written before or after the failure.
    revision bigint not null,
    failed_at datetime(6) not null,
    replayed_at datetime(6),
    -- Whether key and value hold only the first bytes of the record's.
    is_cut bool not null,
    "key" longblob,
    value longblob,
    proposal longblob,  -- MessagePack
    grants longblob,  -- the limit of the sender's token, as JSON, which holds for a replay too
    headers longblob,  -- MessagePack: those of a record of the change log, which its replay needs
    key by_role (replayed_at, role, cause, failed_at),
    key by_source (topic, "partition", source_offset),
    key by_submission (submission(255)),
    key by_urn (urn(255))
) collate utf8mb4_0900_bin;

create table receipt (
    id bigint auto_increment primary key,
    submission text not null,
    applied int not null,
    unchanged int not null,
    failed int not null,
    unresolved int not null,
    details longtext,  -- JSON, for a traced submission
    created_at datetime(6) not null,
    key by_submission (submission(255)),
    key by_age (created_at)
) collate utf8mb4_0900_bin;

create table avro_schema (
    id int primary key,
    fingerprint varbinary(64) not null unique,
    definition longtext not null
) collate utf8mb4_0900_bin;

create table subject_version (
    subject varbinary(3000) not null,
    version int not null,
    schema_id int not null,
    -- The state topic has the row as it is now.
    is_published bool not null default false,
    primary key (subject, version),
    unique key by_schema (subject, schema_id)
);

create table worker (
    host varchar(255) not null,
    pid int not null,
    role varchar(64) not null,
    health_port int not null,
    partitions int not null,
    records bigint not null,
    problem mediumtext,
    started_at datetime(6) not null,
    seen_at datetime(6) not null,
    primary key (host, pid, role)
) collate utf8mb4_0900_bin;

-- The workers and API processes that are running, and what each one's release and schemas know.
create table process (
    host varchar(255) not null,
    pid int not null,
    kind text not null,
    migrations json not null,
    upgrades json not null,
    search_format text,
    seen_at datetime(6) not null,
    primary key (host, pid)
) collate utf8mb4_0900_bin;

-- When each job of expiry is next due. The worker that moves this on does the job.
create table expiry_turn (
    job varchar(255) primary key,
    due_at datetime(6) not null
) collate utf8mb4_0900_bin;

-- One row: what the last whole `streams verify` found. Until there is one, its time is this migration's.
create table verification (
    is_only_row bool primary key,
    verified_at datetime(6) not null default current_timestamp(6),
    drift_counts json
);
insert ignore into verification (is_only_row) values (true);
