-- A month was closed. With it go any earlier days that were still open.
CREATE TABLE period_close (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    last_day    date NOT NULL,
    -- The close that stood before it. NULL for the first.
    previous_id bigint REFERENCES period_close,
    closed_by   text NOT NULL,
    closed_at   timestamptz NOT NULL,
    -- Why it was closed over open items.
    reason      text,
    checklist   jsonb NOT NULL
);

-- Follows its close, since reading a whole month must not keep postings waiting.
CREATE TABLE period_seal (
    close_id bigint PRIMARY KEY REFERENCES period_close,
    seal     identifier NOT NULL,
    entries  bigint NOT NULL
);

CREATE TABLE period_reopening (
    close_id    bigint PRIMARY KEY REFERENCES period_close,
    reopened_by text NOT NULL,
    reopened_at timestamptz NOT NULL,
    reason      text NOT NULL
);

-- The balance that a gateway's own statement gives at the end of a month, as finance typed it in.
CREATE TABLE stated_balance (
    last_day      date NOT NULL,
    gateway       identifier NOT NULL,
    currency      identifier NOT NULL,
    balance_minor bigint NOT NULL,
    PRIMARY KEY (last_day, gateway, currency)
);

CREATE TABLE verification (
    id     bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    ran_at timestamptz NOT NULL,
    result jsonb NOT NULL
);

CREATE INDEX payment_imported_unknown ON payment (created_at) WHERE status = 'unknown' AND origin = 'import';
