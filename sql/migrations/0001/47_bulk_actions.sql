-- One remedy on many tickets. Nothing happens to them until it is started.
CREATE TABLE bulk_action (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    remedy_code  identifier NOT NULL,
    -- The account or the owner, if the remedy asks for one.
    choice       text NOT NULL,
    reason       text NOT NULL,
    ticket_count integer NOT NULL CHECK (ticket_count > 0),
    -- By currency.
    totals_minor jsonb NOT NULL,
    -- Set if the gateway's balance could not fund its refunds.
    warning      text,
    asked_by     text NOT NULL,
    asked_at     timestamptz NOT NULL,
    started_at   timestamptz,
    task_id      bigint REFERENCES task ON DELETE SET NULL
);
CREATE INDEX bulk_action_by_task ON bulk_action (task_id) WHERE task_id IS NOT NULL;

-- A ticket as it stood when the bulk action was asked for. If its amount has changed since, it is skipped.
CREATE TABLE bulk_item (
    bulk_id      bigint NOT NULL REFERENCES bulk_action,
    ticket_id    bigint NOT NULL REFERENCES ticket,
    amount_minor bigint NOT NULL,
    outcome      text CHECK (outcome IN ('done', 'skipped')),
    -- Why it was skipped.
    remark       text,
    refund_id    identifier,
    PRIMARY KEY (bulk_id, ticket_id)
);

CREATE INDEX ticket_to_ship ON ticket (closed_at, id) WHERE detail ? 'to_ship';
