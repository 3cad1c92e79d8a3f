-- A person's request for one action. It is `performed` if it needed no second signature.
CREATE TABLE approval (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind         identifier NOT NULL,
    payload      jsonb NOT NULL,
    -- The same for two requests that differ only in their reason.
    fingerprint  identifier NOT NULL,
    -- What it acts on, such as `payment:<id>`.
    subject      identifier,
    title        text NOT NULL,
    -- As it stood when requested; once carried out, what was really done.
    effect       jsonb NOT NULL,
    status       text NOT NULL CHECK (status IN ('waiting', 'performed', 'approved', 'rejected', 'withdrawn')),
    requested_by text NOT NULL,
    requested_at timestamptz NOT NULL,
    decided_by   text,
    decided_at   timestamptz,
    remark       text,
    -- What it made or changed, such as `journal:<id>`.
    outcome      identifier,
    CHECK (num_nonnulls(decided_by, decided_at) = CASE status WHEN 'waiting' THEN 0 ELSE 2 END)
);
CREATE UNIQUE INDEX approval_waiting_once ON approval (kind, fingerprint) WHERE status = 'waiting';
CREATE INDEX approval_by_status ON approval (status, id);
CREATE INDEX approval_by_subject ON approval (subject) WHERE subject IS NOT NULL;
CREATE INDEX approval_by_outcome ON approval (outcome) WHERE outcome IS NOT NULL;
