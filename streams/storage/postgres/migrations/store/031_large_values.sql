-- The values of messages that went to Kafka by reference. They come compressed.
create table large_value (
    digest text primary key,
    packed bytea not null,
    kept_at timestamptz not null default now()
);
alter table large_value alter packed set storage external;
