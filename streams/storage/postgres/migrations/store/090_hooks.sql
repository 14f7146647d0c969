-- Work on many entities that a write has caused, with how far it has got. A row goes when that is done.
create table hook (
    caused_at bigint not null,
    place integer not null,
    urn text collate "C" not null,
    kind text not null,
    packed bytea not null,
    primary key (caused_at, place, urn)
);
