-- Each time that an alert fired. The banner never reads this: it works the alerts out afresh.
CREATE TABLE alert_episode (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name       identifier NOT NULL,
    title      text NOT NULL,
    detail     text NOT NULL,
    fired_at   timestamptz NOT NULL,
    cleared_at timestamptz
);
CREATE UNIQUE INDEX alert_fires_once ON alert_episode (name) WHERE cleared_at IS NULL;

-- News of an alert that a channel has yet to take.
CREATE TABLE alert_notice (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    channel   text NOT NULL CHECK (channel IN ('webhook', 'email')),
    subject   text NOT NULL,
    body      text NOT NULL,
    queued_at timestamptz NOT NULL
);

-- The unknown queue at its worst in each minute.
CREATE TABLE unknown_sample (
    at           timestamptz PRIMARY KEY,
    count        integer NOT NULL,
    oldest_age_s double precision NOT NULL
);

-- Someone is dealing with this unknown, so it raises no alert. With no foreign key, a payment pays nothing for it.
CREATE TABLE acknowledgement (
    operation_id bigint NOT NULL,
    -- The operation's `created_at`, which starts again if a later call for the payment takes over its row.
    since        timestamptz NOT NULL,
    actor        text NOT NULL,
    at           timestamptz NOT NULL,
    PRIMARY KEY (operation_id, since)
);

-- The banner of every page reads these, past any number of holds and hosted pages that only wait.
CREATE INDEX operation_unfinished ON operation (state) WHERE state <> 'waiting';
