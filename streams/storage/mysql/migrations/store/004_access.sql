create table api_token (
    -- SHA-256 of the secret. The secret is random and long, so a slow hash would add nothing.
    digest varbinary(64) primary key,
    name mediumtext not null,
    actor mediumtext not null,
    grants json not null,
    created_at datetime(6) not null,
    revoked_at datetime(6),
    last_used_at datetime(6),
    -- The state topic has the row as it is now.
    is_published bool not null default false,
    is_suspended bool not null default false,
    -- The rest are null for a token from `streams token create` that never expires.
    owner mediumtext,
    label mediumtext,
    description longtext,
    expires_at datetime(6),
    -- The digest of the token that made this one, and whose revocation revokes it.
    parent varbinary(64),
    -- A personal token can do no more than its actor's row in `person` allows.
    is_personal bool,
    live_name binary(32) as (case when revoked_at is null then unhex(sha2(name, 256)) end) unique
) collate utf8mb4_0900_bin;

create table person (
    actor varbinary(3072) primary key,
    provider text not null,
    -- Null once the person has been removed. The row stays, so that a restore learns of that.
    subject mediumtext,
    "groups" json not null,
    signed_in_at datetime(6) not null,
    changed_at datetime(6) not null,
    is_published bool not null default false
) collate utf8mb4_0900_bin;

create table web_session (
    -- SHA-256 of the cookie's value.
    digest varbinary(64) primary key,
    actor varbinary(3072) not null,
    expires_at datetime(6) not null,
    key by_actor (actor)
);
