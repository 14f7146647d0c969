-- What Kafka refuses: the messages of one key, or of a whole topic. Later ones wait behind them.
create table outbox_hold (
    topic text not null,
    key bytea,
    is_topic_wide boolean not null,
    first_row bigint not null,
    cause text not null,
    cure text not null
);

-- Such a row has only held messages left, and the relay passes over it.
alter table outbox add is_held boolean not null default false;
create index on outbox (id) where not is_held;
