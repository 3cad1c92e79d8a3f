CREATE TABLE app_user (
    id            integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    email         text NOT NULL UNIQUE,
    role          text NOT NULL CHECK (role IN ('admin', 'finance', 'support', 'ops', 'auditor')),
    -- An Argon2id hash.
    password      text NOT NULL,
    active        boolean NOT NULL DEFAULT true,
    -- What a session's cookie names its user by. A new value ends all of that user's sessions.
    fs_uniquifier text NOT NULL UNIQUE DEFAULT gen_random_uuid(),
    created_at    timestamptz NOT NULL,
    signed_in_at  timestamptz
);

-- Passwords tried in the last few minutes and not found right.
CREATE TABLE password_attempt (
    at      timestamptz NOT NULL,
    email   text NOT NULL,
    address text NOT NULL
);

-- Signs session cookies, unless TRUEUP_SECRET_KEY is set. At most one row.
CREATE TABLE session_secret (
    secret    text NOT NULL,
    singleton boolean PRIMARY KEY DEFAULT true CHECK (singleton)
);

-- Forms that have acted. A row commits with the change, so that the same form sent again changes nothing.
CREATE TABLE form_submission (
    digest  identifier PRIMARY KEY,
    at      timestamptz NOT NULL,
    message text NOT NULL,
    url     text NOT NULL
);
CREATE INDEX form_submission_by_time ON form_submission (at);
