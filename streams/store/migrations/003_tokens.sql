CREATE TABLE api_token (
    -- SHA-256 of the secret. The secret is random and long, so a slow hash would add nothing.
    digest     bytea PRIMARY KEY,
    name       text NOT NULL,
    actor      text NOT NULL,
    grants     jsonb NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    revoked_at timestamptz
);

CREATE UNIQUE INDEX api_token_live_name ON api_token (name) WHERE revoked_at IS NULL;
