-- Work that somebody asked for and a worker carries out.
CREATE TABLE task (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind        identifier NOT NULL,
    key         identifier,
    payload     jsonb NOT NULL,
    actor       text NOT NULL,
    state       identifier NOT NULL DEFAULT 'queued'
                CHECK (state IN ('queued', 'running', 'paused', 'done', 'failed')),
    done        bigint NOT NULL DEFAULT 0,
    total       bigint,
    step        text NOT NULL DEFAULT '',
    result      jsonb,
    error       text,
    attempts    integer NOT NULL DEFAULT 0,
    -- Names the attempt that holds the task. Only that attempt may write to it.
    lease       uuid,
    -- When a worker may take it: the end of the lease, or of the wait before another attempt.
    free_at     timestamptz NOT NULL,
    created_at  timestamptz NOT NULL,
    finished_at timestamptz,
    UNIQUE (kind, key),
    CHECK ((finished_at IS NOT NULL) = (state IN ('done', 'failed')))
);
CREATE INDEX task_to_do ON task (kind, id) WHERE state IN ('queued', 'running');
CREATE INDEX task_not_done ON task (state, id) WHERE state <> 'done';
CREATE INDEX task_by_kind ON task (kind, id);
CREATE INDEX task_to_prune ON task (finished_at) WHERE state = 'done';

-- One row for each file in jobs/, written by the workers.
CREATE TABLE job (
    name            identifier PRIMARY KEY,
    description     text NOT NULL,
    every_s         double precision,
    daily_at        time,
    next_run_at     timestamptz NOT NULL,
    running_since   timestamptz,
    last_started_at timestamptz,
    last_duration_s double precision,
    last_outcome    text,
    last_error      text,
    last_success_at timestamptz,
    CHECK (num_nonnulls(every_s, daily_at) = 1)
);

-- "Run now".
CREATE TABLE job_request (
    job   identifier PRIMARY KEY REFERENCES job ON DELETE CASCADE,
    actor text NOT NULL
);

-- Runs that did something, failed, or were asked for.
CREATE TABLE job_run (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    job        identifier NOT NULL,
    actor      text NOT NULL,
    started_at timestamptz NOT NULL,
    duration_s double precision NOT NULL,
    outcome    text,
    error      text
);
CREATE INDEX job_run_by_job ON job_run (job, id);
CREATE INDEX job_run_to_prune ON job_run (started_at);

CREATE TABLE worker (
    name       text PRIMARY KEY,
    started_at timestamptz NOT NULL,
    seen_at    timestamptz NOT NULL
);
