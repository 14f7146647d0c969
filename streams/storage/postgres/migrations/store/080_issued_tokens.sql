-- These are null for a token from `streams token create`.
alter table api_token add owner text, add label text, add description text, add expires_at timestamptz,
    -- The digest of the token that made this one, and whose revocation revokes it.
    add parent bytea;
