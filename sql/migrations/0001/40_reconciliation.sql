-- A settlement file or a payment export, taken in whole or not at all.
CREATE TABLE import (
    id             bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind           text NOT NULL CHECK (kind IN ('settlement', 'payments')),
    name           text NOT NULL,
    format         text NOT NULL,
    gateway        identifier CHECK (kind = 'payments' OR gateway IS NOT NULL),
    imported_at    timestamptz NOT NULL,
    imported_by    text NOT NULL,
    -- Rows read; those that were new; and payments already known that it moved forward.
    row_count      integer NOT NULL DEFAULT 0,
    new_count      integer NOT NULL DEFAULT 0,
    updated_count  integer NOT NULL DEFAULT 0,
    tickets_opened integer NOT NULL DEFAULT 0,
    first_day      date,
    last_day       date,
    -- With first_day, the span in which it shows everything that the gateway settled. NULL if it shows only some.
    covers_until   timestamptz,
    -- The longest that one of its charges took to get from capture to line.
    longest_lag    interval NOT NULL DEFAULT '0',
    -- Its lines have the ids in this range, so they need no index by import.
    first_line_id  bigint,
    last_line_id   bigint,
    undone_at      timestamptz,
    undone_by      text,
    undo_reason    text
);

-- The control totals of a file: every row, new or not. A payment export's gross is what it shows as captured,
-- and its net is that less refunds.
CREATE TABLE import_total (
    import_id   bigint NOT NULL REFERENCES import,
    currency    identifier NOT NULL,
    row_count   integer NOT NULL,
    gross_minor bigint NOT NULL,
    fee_minor   bigint NOT NULL,
    net_minor   bigint NOT NULL,
    PRIMARY KEY (import_id, currency)
);

-- An import that holds rows which an earlier one brought. The earlier one cannot be undone while it stands.
CREATE TABLE import_overlap (
    import_id  bigint NOT NULL REFERENCES import,
    earlier_id bigint NOT NULL REFERENCES import,
    row_count  integer NOT NULL,
    PRIMARY KEY (earlier_id, import_id)
);

-- How a payment stood before an export or a line changed it, so that undoing that can put it back.
CREATE TABLE payment_change (
    id              bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    import_id       bigint NOT NULL REFERENCES import,
    payment_id      identifier NOT NULL REFERENCES payment ON DELETE CASCADE,
    -- The line that was the evidence, if one was.
    line_id         bigint,
    -- The payment's row, or NULL if the change created it; the status of each refund, by id; and its aliases.
    payment         jsonb,
    refunds         jsonb NOT NULL,
    aliases         text[] NOT NULL,
    -- The payment's journals after this one came with the change, or later.
    last_journal_id bigint NOT NULL
);
CREATE INDEX payment_change_by_import ON payment_change (import_id);
CREATE INDEX payment_change_by_payment ON payment_change (payment_id);

-- Payments made from a line, which wait for an export to adopt them.
CREATE INDEX payment_awaiting_adoption ON payment (order_id) WHERE origin = 'settlement';

-- The second of two captures that an export shows for one order and amount, with nothing yet to prove that the
-- gateway has two charges. It counts as a sale until both are on settlement lines.
CREATE TABLE suspected_duplicate (
    payment_id identifier PRIMARY KEY REFERENCES payment ON DELETE CASCADE,
    repeats_id identifier NOT NULL REFERENCES payment ON DELETE CASCADE
);
CREATE INDEX suspected_duplicate_by_first ON suspected_duplicate (repeats_id);

-- One line of a settlement file. It has no foreign keys: each would cost a look-up, and a lock, per line.
CREATE TABLE settlement_line (
    id                bigint PRIMARY KEY,
    import_id         bigint NOT NULL,
    row_number        integer NOT NULL,
    -- In the books' time zone. Its journal has a later day if this one was closed.
    day               date NOT NULL,
    occurred_at       timestamptz NOT NULL,
    -- Gross and net are positive into the gateway balance, and a fee is positive as a cost.
    gross_minor       bigint NOT NULL,
    fee_minor         bigint NOT NULL,
    net_minor         bigint NOT NULL,
    -- The gross as the customer saw it, where that was in another currency.
    customer_minor    bigint,

    -- Where the gross sits: placed_minor is credited to `account`, and rest_minor is what that left over.
    -- The function `line_credits` turns these into entries.
    placed_minor      bigint NOT NULL,
    rest_minor        bigint NOT NULL DEFAULT 0,
    -- When the open item that it settled arose. It may be NULL if that was on its journal's own day: no list of a
    -- day's closing items has such an item.
    open_since        timestamptz,
    -- Against the rate of its charge, in the line's currency. NULL while there is no rate to compare.
    fx_gain_minor     bigint,
    -- The journal that booked it. NULL if it moves nothing by itself, as a payout or a carried balance.
    journal_id        bigint,
    -- The later import that filled in payout_ref.
    payout_import_id  bigint,
    placed_currency   identifier NOT NULL,
    account           identifier,
    outcome           text NOT NULL CHECK (outcome IN (
        'matched',    -- It is that payment's or refund's.
        'differs',    -- So it is, but for another amount.
        'booked',     -- It needs no payment: a fee, a reserve, a payout or a carried balance.
        'opening',    -- It settles something from before the books' start date.
        'duplicate',  -- Another line has settled its charge or refund.
        'explained',  -- It matched nothing, and a person has moved its money out of suspense.
        'unmatched')),
    -- `amount` picks among the refunds of a payment that is known by other means.
    -- `person` on an unmatched line means that someone unmatched it, so no rule may match it again.
    matched_by        text CHECK (matched_by IN ('reference', 'id', 'order', 'amount', 'person')),
    payment_id        identifier,
    refund_id         identifier,
    -- A charge line with a reference that its payment lacks. Later lines find the payment through this one.
    adds_charge       boolean NOT NULL DEFAULT false,
    adds_intent       boolean NOT NULL DEFAULT false,
    -- Its journal's lines are too thinly spread through the file to be found by reading along it.
    is_sparse         boolean NOT NULL DEFAULT false,

    gateway           identifier NOT NULL,
    line_ref          identifier NOT NULL,
    type              identifier NOT NULL,
    currency          identifier NOT NULL,
    customer_currency identifier,
    source_ref        identifier,
    charge_ref        identifier,
    intent_ref        identifier,
    stated_payment_id identifier,
    stated_refund_id  identifier,
    order_id          identifier,
    payout_ref        identifier,
    batch             identifier,
    raw_type          text,
    description       text
);
CREATE UNIQUE INDEX settlement_line_booked_once ON settlement_line (line_ref, gateway);
CREATE INDEX settlement_line_by_payment ON settlement_line (payment_id) WHERE payment_id IS NOT NULL;
-- References are random and only ever looked up, which a hash index does for half the cost of writing a tree.
CREATE INDEX settlement_line_by_charge ON settlement_line USING hash (charge_ref) WHERE adds_charge;
CREATE INDEX settlement_line_by_intent ON settlement_line USING hash (intent_ref) WHERE adds_intent;
-- Most lines belong in none of the indexes below.
CREATE INDEX settlement_line_discrepant ON settlement_line (id) WHERE outcome IN ('differs', 'duplicate', 'unmatched');
CREATE INDEX settlement_line_by_outcome ON settlement_line (outcome, id) WHERE outcome <> 'matched';
CREATE INDEX settlement_line_by_type ON settlement_line (type, id) WHERE type <> 'charge';
CREATE INDEX settlement_line_by_journal ON settlement_line (journal_id, id) WHERE is_sparse;
CREATE INDEX settlement_line_by_item_age ON settlement_line (journal_id, placed_currency, open_since)
    WHERE open_since IS NOT NULL;
CREATE INDEX settlement_line_carried ON settlement_line (gateway) WHERE type = 'carry';
CREATE INDEX settlement_line_awaiting_rate ON settlement_line (id)
    WHERE placed_currency <> currency AND type <> 'charge' AND fx_gain_minor IS NULL;

-- The sums of the lines that each import booked, as they stand now. Reports read these, never the lines.
CREATE TABLE settlement_total (
    import_id   bigint NOT NULL REFERENCES import,
    gateway     identifier NOT NULL,
    day         date NOT NULL,
    currency    identifier NOT NULL,
    type        identifier NOT NULL,
    outcome     text NOT NULL,
    line_count  integer NOT NULL,
    gross_minor bigint NOT NULL,
    fee_minor   bigint NOT NULL,
    net_minor   bigint NOT NULL,
    -- No line of these has an id outside this range.
    first_id    bigint NOT NULL,
    last_id     bigint NOT NULL,
    PRIMARY KEY (import_id, day, currency, type, outcome)
);
CREATE INDEX settlement_total_by_day ON settlement_total (day);

-- Money sent to the bank. It posts apart from its lines, so that its journal equals the bank statement's line.
CREATE TABLE payout (
    id              bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    gateway         identifier NOT NULL,
    payout_ref      identifier NOT NULL,
    currency        identifier NOT NULL,
    -- Its arrival date, or else the day of its last line.
    day             date NOT NULL,
    -- The lines that carry its reference.
    line_count      integer NOT NULL,
    lines_net_minor bigint NOT NULL,
    -- What the gateway says that it sent, and what finance saw on the bank statement.
    stated_minor    bigint,
    bank_minor      bigint,
    ticked_at       timestamptz,
    ticked_by       text,
    amount_minor    bigint NOT NULL GENERATED ALWAYS AS (coalesce(bank_minor, stated_minor, lines_net_minor)) STORED,
    provisional     boolean NOT NULL GENERATED ALWAYS AS (bank_minor IS NULL AND stated_minor IS NULL) STORED,
    UNIQUE (gateway, payout_ref, currency),
    CHECK (num_nonnulls(bank_minor, ticked_at, ticked_by) IN (0, 3))
);
CREATE INDEX payout_by_day ON payout (day, id);

-- What one import added to a payout. A payout's row is the sum of its parts.
CREATE TABLE payout_part (
    import_id       bigint NOT NULL REFERENCES import,
    gateway         identifier NOT NULL,
    payout_ref      identifier NOT NULL,
    currency        identifier NOT NULL,
    line_count      integer NOT NULL,
    lines_net_minor bigint NOT NULL,
    stated_minor    bigint,
    arrives_on      date,
    last_day        date NOT NULL,
    PRIMARY KEY (gateway, payout_ref, currency, import_id)
);
CREATE INDEX payout_part_by_import ON payout_part (import_id);

-- What one import added to a batch. A batch that has ended, in a payout or a balance carried out, nets to zero.
CREATE TABLE batch_part (
    import_id bigint NOT NULL REFERENCES import,
    gateway   identifier NOT NULL,
    batch     identifier NOT NULL,
    currency  identifier NOT NULL,
    net_minor bigint NOT NULL,
    has_ended boolean NOT NULL,
    PRIMARY KEY (gateway, batch, currency, import_id)
);
CREATE INDEX batch_part_by_import ON batch_part (import_id);

-- Every journal that an import led to, but for the captures and refunds that belong to a payment.
CREATE TABLE import_journal (
    journal_id bigint PRIMARY KEY REFERENCES journal,
    import_id  bigint NOT NULL REFERENCES import
);
CREATE INDEX import_journal_by_import ON import_journal (import_id);

-- The agreed fee on a charge, in its settlement currency.
CREATE TABLE fee_schedule (
    -- NULL for every gateway that has no schedule of its own.
    gateway         identifier,
    currency        identifier NOT NULL,
    -- NULL for all time before the next schedule.
    since           date,
    percent         numeric NOT NULL CHECK (percent BETWEEN 0 AND 100),
    fixed_minor     bigint NOT NULL CHECK (fixed_minor >= 0),
    tolerance_minor bigint NOT NULL CHECK (tolerance_minor >= 0),
    UNIQUE NULLS NOT DISTINCT (currency, gateway, since)
);
