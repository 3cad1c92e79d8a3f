-- What people look things up by. An import pays for every index on `payment`, so each of these serves both the
-- search box and a filter of the list, and leaves out the rows that it can.
CREATE INDEX payment_by_customer ON payment ((lower(customer) COLLATE "C"), created_at) WHERE customer IS NOT NULL;
-- Without this, the planner takes every customer for a regular, and looks for their payments in the wrong index.
CREATE STATISTICS payment_customers ON (lower(customer)) FROM payment;
CREATE INDEX payment_by_card ON payment (card_last4, created_at) WHERE card_last4 IS NOT NULL;
CREATE INDEX payment_by_amount ON payment (amount_minor, currency, created_at);
-- Nearly every payment is a plain sale, and `payment_by_time` finds those.
CREATE INDEX payment_by_status ON payment (status, created_at) WHERE standing IS DISTINCT FROM 'sale';
-- These are too rare to be found by reading `payment_by_amount` in order.
CREATE INDEX payment_owed_by_amount ON payment (standing, amount_minor, currency, created_at)
    WHERE standing IN ('duplicate', 'late');

CREATE INDEX refund_by_status ON refund (status, created_at) WHERE status <> 'succeeded';
CREATE INDEX refund_by_amount ON refund (amount_minor, currency, created_at);

-- A customer may ask about a charge that only the gateway's file knows of.
CREATE INDEX settlement_line_by_any_ref ON settlement_line
    USING gin ((ARRAY[source_ref, charge_ref, intent_ref, stated_payment_id, order_id]::text[]))
    WHERE outcome = 'unmatched';
