-- A program that may call the API. Its key is shown once and never stored.
CREATE TABLE api_client (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name         text NOT NULL,
    key_sha256   bytea NOT NULL UNIQUE,
    -- The key's last characters, by which a person tells two keys apart.
    key_hint     text NOT NULL,
    created_at   timestamptz NOT NULL,
    created_by   text NOT NULL,
    last_used_at timestamptz,
    revoked_at   timestamptz
);
CREATE UNIQUE INDEX api_client_named_once ON api_client (name) WHERE revoked_at IS NULL;
