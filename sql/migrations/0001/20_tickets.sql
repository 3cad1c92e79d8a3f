CREATE TABLE ticket (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind         identifier NOT NULL CHECK (kind IN (
        'duplicate_charge', 'late_capture', 'missing_payment', 'missing_settlement', 'missing_journal',
        'amount_mismatch', 'fee_mismatch', 'duplicate_line', 'unrecorded_refund', 'returned_refund', 'dispute',
        'unclassified_line', 'payout_mismatch', 'stuck_unknown', 'gateway_conflict')),
    -- What it is about, such as `payment:<id>` or `line:<id>`. Finding the same thing again opens no second ticket.
    subject      identifier NOT NULL,
    -- The amount in question, which never changes.
    amount_minor bigint NOT NULL,
    currency     identifier NOT NULL,
    -- What it still holds in the books, positive as a credit to held_in.
    held_in      identifier CHECK (held_in IN ('suspense', 'customer_refundable')),
    held_minor   bigint NOT NULL DEFAULT 0,
    gateway      identifier,
    order_id     identifier,
    payment_id   identifier,
    refund_id    identifier,
    line_id      bigint,
    import_id    bigint,
    -- Facts particular to its kind, such as the expected fee.
    detail       jsonb NOT NULL DEFAULT '{}',
    owner        text,
    opened_at    timestamptz NOT NULL,
    closed_at    timestamptz,
    resolution   text,
    CONSTRAINT ticket_holds_in_an_account CHECK (held_minor = 0 OR held_in IS NOT NULL),
    CONSTRAINT ticket_closes_empty CHECK (closed_at IS NULL OR held_minor = 0),
    CONSTRAINT ticket_closes_with_resolution CHECK ((closed_at IS NULL) = (resolution IS NULL))
);
CREATE UNIQUE INDEX ticket_open_once ON ticket (subject, kind) WHERE closed_at IS NULL;
CREATE INDEX ticket_open_by_age ON ticket (opened_at, id) WHERE closed_at IS NULL;
CREATE INDEX ticket_by_age ON ticket (opened_at, id);
CREATE INDEX ticket_by_closing ON ticket (closed_at, id) WHERE closed_at IS NOT NULL;
CREATE INDEX ticket_by_subject ON ticket (subject);
CREATE INDEX ticket_by_payment ON ticket (payment_id) WHERE payment_id IS NOT NULL;
CREATE INDEX ticket_by_line ON ticket (line_id) WHERE line_id IS NOT NULL;
CREATE INDEX ticket_by_import ON ticket (import_id) WHERE import_id IS NOT NULL;
CREATE INDEX ticket_by_kind ON ticket (kind, opened_at, id);
CREATE INDEX ticket_by_amount ON ticket (amount_minor, id);
CREATE INDEX ticket_by_order ON ticket (order_id) WHERE order_id IS NOT NULL;
CREATE INDEX ticket_by_owner ON ticket (owner, opened_at, id) WHERE owner IS NOT NULL;

-- A cache of the tickets' counts and sums, since one wrong file can open millions. A change to tickets only appends
-- rows, so that no two wait for each other, and a job folds those of one day together.
CREATE TABLE ticket_total (
    day        date NOT NULL,
    kind       identifier NOT NULL,
    currency   identifier NOT NULL,
    gateway    identifier,
    -- These three are kept for open tickets only.
    import_id  bigint,
    owner      text,
    held_in    identifier,
    -- Those that opened, and that closed, on the day.
    opened     bigint NOT NULL,
    closed     bigint NOT NULL,
    -- Those that opened on the day and are open now, their amounts without signs, and what they hold.
    open       bigint NOT NULL,
    open_minor numeric(38) NOT NULL,
    held_minor numeric(38) NOT NULL,
    is_folded  boolean NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000);
CREATE INDEX ticket_total_by_day ON ticket_total (day);
CREATE INDEX ticket_total_open ON ticket_total (import_id) WHERE open <> 0;
CREATE INDEX ticket_total_to_fold ON ticket_total (day) WHERE NOT is_folded;

-- What happened to a ticket after it opened.
CREATE TABLE ticket_history (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    ticket_id  bigint NOT NULL REFERENCES ticket,
    at         timestamptz NOT NULL,
    actor      text NOT NULL,
    action     text NOT NULL CHECK (action IN ('commented', 'assigned', 'noted', 'moved', 'closed')),
    text       text NOT NULL,
    journal_id bigint REFERENCES journal
);
CREATE INDEX ticket_history_by_ticket ON ticket_history (ticket_id, id);
