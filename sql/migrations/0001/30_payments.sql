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
    succeeded_at timestamptz
);
CREATE INDEX refund_by_payment ON refund (payment_id);
CREATE UNIQUE INDEX refund_by_ref ON refund (refund_ref, gateway) NULLS NOT DISTINCT WHERE refund_ref IS NOT NULL;
CREATE INDEX refund_by_time ON refund (created_at, id);

-- What `gateway_receivable` is made of: each capture, refund and returned refund that is not yet on a settlement
-- line. A row arrives with its journal and leaves when a line matches it, so that matching never rewrites a
-- payment. `trueup verify` checks the references, which saves an import a look-up per row.
CREATE TABLE open_item (
    -- Positive when the gateway owes it to us.
    amount_minor bigint NOT NULL CHECK (amount_minor <> 0),
    occurred_at  timestamptz NOT NULL,
    payment_id   identifier NOT NULL,
    refund_id    identifier,
    kind         text NOT NULL CHECK (kind IN ('capture', 'refund', 'refund_return')),
    currency     identifier NOT NULL,
    gateway      identifier,
    CHECK ((kind = 'capture') = (refund_id IS NULL)),
    UNIQUE NULLS NOT DISTINCT (payment_id, refund_id, kind)
);
CREATE INDEX open_item_by_age ON open_item (occurred_at);
