create table api_token (
    -- SHA-256 of the secret. The secret is random and long, so a slow hash would add nothing.
    digest     bytea primary key,
    name       text not null,
    actor      text not null,
    grants     jsonb not null,
    created_at timestamptz not null default now(),
    revoked_at timestamptz
);

create unique index api_token_live_name on api_token (name) where revoked_at is null;
