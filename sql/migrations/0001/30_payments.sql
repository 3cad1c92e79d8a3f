CREATE TABLE payment (
    amount_minor   bigint NOT NULL CHECK (amount_minor > 0),
    captured_minor bigint NOT NULL DEFAULT 0 CHECK (captured_minor >= 0),
    -- Refunds that have succeeded.
    refunded_minor bigint NOT NULL DEFAULT 0 CHECK (refunded_minor BETWEEN 0 AND captured_minor),
    created_at     timestamptz NOT NULL,
    captured_at    timestamptz,
    -- The payments import that brought it.
    import_id      bigint,
    id             identifier PRIMARY KEY,
    -- Taken through the API, read from the shop's export, or created from a settlement line.
    origin         text NOT NULL CHECK (origin IN ('api', 'import', 'settlement')),
    status         text NOT NULL CHECK (status IN (
        'pending', 'unknown', 'requires_action', 'processing', 'authorized', 'captured', 'failed', 'canceled')),
    -- What a capture is to the shop: the sale that paid the order; a duplicate or a late capture, both owed to
    -- the customer; or one of those two that someone has kept.
    standing       text CHECK (standing IN ('sale', 'duplicate', 'late', 'kept')),
    currency       identifier NOT NULL,
    order_id       identifier,
    -- NULL for a payment imported without one, which any gateway's line may match.
    gateway        identifier,
    intent_ref     identifier,
    charge_ref     identifier,
    customer       text,
    card_last4     identifier,
    CONSTRAINT payment_captured_in_full CHECK (
        num_nonnulls(standing, captured_at, nullif(captured_minor, 0)) = CASE status WHEN 'captured' THEN 3 ELSE 0 END)
);
CREATE UNIQUE INDEX payment_one_active_per_order ON payment (order_id)
    WHERE origin = 'api' AND status NOT IN ('failed', 'canceled') AND coalesce(standing, 'sale') = 'sale';
CREATE UNIQUE INDEX payment_by_intent ON payment (intent_ref, gateway) NULLS NOT DISTINCT WHERE intent_ref IS NOT NULL;
CREATE UNIQUE INDEX payment_by_charge ON payment (charge_ref, gateway) NULLS NOT DISTINCT WHERE charge_ref IS NOT NULL;
CREATE INDEX payment_by_order ON payment (order_id);
CREATE INDEX payment_by_time ON payment (created_at, id);

-- What only a payment taken through the API has.
CREATE TABLE checkout (
    payment_id       identifier PRIMARY KEY REFERENCES payment,
    -- False if it only places a hold.
    captures_at_once boolean NOT NULL,
    -- The gateway's token. NULL for a hosted page.
    payment_method   text,
    return_url       text,
    metadata         jsonb NOT NULL,
    session_ref      identifier,
    -- Kept only while the customer is expected there.
    redirect_url     text,
    decline_code     text,
    decline_message  text,
    hold_expires_at  timestamptz
);
CREATE UNIQUE INDEX checkout_by_session ON checkout (session_ref) WHERE session_ref IS NOT NULL;

-- The shop's own id for a payment that Trueup knew first under another.
CREATE TABLE payment_alias (
    alias      identifier PRIMARY KEY,
    payment_id identifier NOT NULL REFERENCES payment
);
CREATE INDEX payment_alias_by_payment ON payment_alias (payment_id);

CREATE TABLE refund (
    id           identifier PRIMARY KEY,
    payment_id   identifier NOT NULL REFERENCES payment,
    -- Sent by Trueup; made outside and reported by the gateway; or an amount that the shop's export shows as refunded.
    origin       text NOT NULL CHECK (origin IN ('trueup', 'gateway', 'import')),
    status       text NOT NULL CHECK (status IN ('pending', 'unknown', 'succeeded', 'failed', 'returned')),
    amount_minor bigint NOT NULL CHECK (amount_minor > 0),
    currency     identifier NOT NULL,
    gateway      identifier,
    refund_ref   identifier,
    reason       text,
    requested_by text NOT NULL,
    created_at   timestamptz NOT NULL,
    succeeded_at timestamptz,
    -- The idempotency key under which Trueup sends it.
    gateway_key  identifier,
    -- NULL until a call that may have reached the gateway.
    sent_at      timestamptz,
    -- Why it failed, or why the bank sent it back.
    failure      text,
    -- What the customer's bank can trace it by.
    bank_reference text
);
CREATE UNIQUE INDEX refund_by_key ON refund (gateway_key) WHERE gateway_key IS NOT NULL;
CREATE INDEX refund_by_payment ON refund (payment_id);
CREATE UNIQUE INDEX refund_by_ref ON refund (refund_ref, gateway) NULLS NOT DISTINCT WHERE refund_ref IS NOT NULL;
CREATE INDEX refund_by_time ON refund (created_at, id);

-- What `gateway_receivable` is made of: each capture, refund and returned refund that is not yet on a settlement
-- line. A row arrives with its journal and leaves when a line matches it, so that matching never rewrites a
-- payment. `trueup verify` checks the references, which saves an import a look-up per row.
CREATE TABLE open_item (
    -- Positive when the gateway owes it to us.
    amount_minor bigint NOT NULL CHECK (amount_minor <> 0),
    -- Its journal's.
    occurred_at  timestamptz NOT NULL,
    payment_id   identifier NOT NULL,
    refund_id    identifier,
    kind         text NOT NULL CHECK (kind IN ('capture', 'refund', 'refund_return')),
    currency     identifier NOT NULL,
    gateway      identifier,
    -- Set if its line cannot be expected until later than that, as for a refund that an export does not date.
    due_from     timestamptz,
    CHECK ((kind = 'capture') = (refund_id IS NULL)),
    UNIQUE NULLS NOT DISTINCT (payment_id, refund_id, kind)
);
CREATE INDEX open_item_by_age ON open_item (currency, occurred_at);

CREATE TABLE dispute (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    payment_id   identifier NOT NULL REFERENCES payment ON DELETE CASCADE,
    -- NULL while it is known only from a line that does not name it.
    dispute_ref  identifier,
    -- `closed` is an inquiry that came to nothing, or a dispute that was prevented.
    status       text NOT NULL CHECK (status IN ('inquiry', 'open', 'closed', 'lost', 'won')),
    amount_minor bigint NOT NULL CHECK (amount_minor > 0),
    currency     identifier NOT NULL,
    reason       text,
    opened_at    timestamptz NOT NULL,
    respond_by   timestamptz,
    UNIQUE (payment_id, dispute_ref)
);
CREATE INDEX dispute_by_ref ON dispute (dispute_ref);

-- What is unfinished at the gateway: one row for a payment, and one for each of its refunds. A row commits before
-- the first call, and leaves in the transaction that records the outcome.
CREATE TABLE operation (
    id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    payment_id    identifier NOT NULL REFERENCES payment ON DELETE CASCADE,
    refund_id     identifier REFERENCES refund ON DELETE CASCADE,
    kind          text NOT NULL CHECK (kind IN ('charge', 'capture', 'cancel', 'refund')),
    -- queued: no send can have had an effect. sending: the first send is out. unknown: a send went unanswered.
    -- waiting: the gateway has it, and is only polled.
    state         text NOT NULL CHECK (state IN ('queued', 'sending', 'unknown', 'waiting')),
    amount_minor  bigint NOT NULL,
    currency      identifier NOT NULL,
    -- The key and exact parameters of the write in hand, and when that key was first sent.
    request       jsonb,
    sent_at       timestamptz,
    attempts      integer NOT NULL DEFAULT 0,
    -- Goes up with each lease, so a process that has lost its own can tell.
    lease         integer NOT NULL DEFAULT 0,
    leased_until  timestamptz,
    last_error    text,
    created_at    timestamptz NOT NULL,
    next_check_at timestamptz NOT NULL,
    -- Open while a person is asked to settle it.
    ticket_id     bigint REFERENCES ticket,
    CHECK ((kind = 'refund') = (refund_id IS NOT NULL)),
    UNIQUE NULLS NOT DISTINCT (payment_id, refund_id)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000);
CREATE INDEX operation_by_refund ON operation (refund_id) WHERE refund_id IS NOT NULL;
CREATE INDEX operation_by_due ON operation (next_check_at);
CREATE INDEX operation_by_turn ON operation ((CASE state WHEN 'queued' THEN 1 WHEN 'waiting' THEN 2 ELSE 0 END), created_at);

-- State changes and people's notes. An imported payment has none until something happens to it here.
CREATE TABLE timeline (
    id         bigint GENERATED ALWAYS AS IDENTITY,
    at         timestamptz NOT NULL,
    payment_id identifier NOT NULL,
    refund_id  identifier,
    kind       text NOT NULL CHECK (kind IN ('request', 'change', 'note')),
    actor      text NOT NULL,
    text       text NOT NULL,
    PRIMARY KEY (payment_id, id)
);

CREATE TABLE gateway_call (
    at          timestamptz NOT NULL,
    latency_ms  integer NOT NULL,
    http_status smallint,
    payment_id  identifier NOT NULL,
    refund_id   identifier,
    operation   text NOT NULL,
    outcome     text NOT NULL CHECK (outcome IN ('answered', 'refused', 'not_executed', 'unknown')),
    -- The refusal's code, or why there was no answer, such as `timeout`.
    reason      text,
    request_ref text
);
CREATE INDEX gateway_call_by_payment ON gateway_call (payment_id);
CREATE INDEX gateway_call_by_time ON gateway_call (at);

-- Each event that the gateway has sent, stored in the transaction that applied it.
CREATE TABLE webhook (
    received_at timestamptz NOT NULL,
    event_ref   identifier PRIMARY KEY,
    type        text NOT NULL,
    payment_id  identifier,
    -- False if it told us nothing new, or was about something that is not ours.
    applied     boolean NOT NULL
);
CREATE INDEX webhook_by_payment ON webhook (payment_id) WHERE payment_id IS NOT NULL;
CREATE INDEX webhook_by_time ON webhook (received_at);

-- A row commits with the payment, refund or operation that its request made, so a refused request leaves none.
CREATE TABLE idempotency_key (
    expires_at   timestamptz NOT NULL,
    -- Set until the first request has its answer. A repeat waits for that, or takes over once this has passed.
    leased_until timestamptz,
    client       identifier NOT NULL,
    key          identifier NOT NULL,
    fingerprint  identifier NOT NULL,
    payment_id   identifier NOT NULL,
    refund_id    identifier,
    -- Whether the request created the payment or refund, rather than finding or changing it.
    created      boolean NOT NULL,
    -- The body of a final answer.
    response     json,
    PRIMARY KEY (client, key)
);
CREATE INDEX idempotency_key_by_expiry ON idempotency_key (expires_at);

-- When background work may next call the gateway, in real time. Losing it in a crash costs nothing.
CREATE UNLOGGED TABLE gateway_pace (
    singleton boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    next_at   timestamptz NOT NULL
);

-- Has a row from a restore until what the gateway did since the backup has been adopted.
CREATE TABLE catch_up (
    singleton boolean PRIMARY KEY DEFAULT true CHECK (singleton),
    since     timestamptz NOT NULL
);
