-- The terms that the matching rules are written in. The rules themselves are in app/reconciliation/matching.

-- What kind of thing a gateway's reference names, as far as its prefix tells. Stripe has two prefixes for a charge.
CREATE OR REPLACE FUNCTION ref_prefix(ref text) RETURNS text
LANGUAGE sql IMMUTABLE
RETURN CASE WHEN starts_with(ref, 'py_') THEN 'ch_' ELSE left(ref, strpos(ref, '_')) END;

-- Whether two references name two things. A checkout session's and a charge's may well be about one.
CREATE OR REPLACE FUNCTION refs_differ(one text, other text) RETURNS boolean
LANGUAGE sql IMMUTABLE
RETURN coalesce(one <> other AND ref_prefix(one) = ref_prefix(other), false);

-- A line's gross in the wanted currency, or NULL if the line does not state that.
CREATE OR REPLACE FUNCTION gross_in(
    wanted text, currency text, gross_minor bigint, customer_currency text, customer_minor bigint
) RETURNS bigint
LANGUAGE sql IMMUTABLE
RETURN CASE wanted WHEN currency THEN gross_minor WHEN customer_currency THEN customer_minor END;

-- The entries of a line, positive for a credit. They are linear in the amounts, so sums of lines may be passed.
CREATE OR REPLACE FUNCTION line_credits(
    currency text, gross bigint, fee bigint, net bigint,
    account text, placed_currency text, placed bigint, rest bigint, fx_gain bigint
) RETURNS TABLE (code text, in_currency text, credit_minor bigint)
LANGUAGE sql IMMUTABLE AS $$
    SELECT * FROM (
        -- With no account, the gross posts apart from the line.
        SELECT 'gateway_balance', currency, CASE WHEN account IS NULL THEN gross - net ELSE -net END
        UNION ALL SELECT 'gateway_fees', currency, -fee
        -- Not zero only if the line does not add up.
        UNION ALL SELECT 'suspense', currency, net + fee - gross
        UNION ALL SELECT account, placed_currency, placed WHERE account IS NOT NULL
        UNION ALL SELECT CASE account WHEN 'customer_refundable' THEN 'chargebacks' ELSE 'suspense' END,
                         placed_currency, rest
        UNION ALL SELECT * FROM (VALUES
            ('fx_conversion', placed_currency, -placed - rest),
            ('fx_conversion', currency, gross - coalesce(fx_gain, 0)),
            ('fx_gain_loss', currency, fx_gain)
        ) AS conversion WHERE placed_currency <> currency
    ) AS credit (code, in_currency, credit_minor)
    WHERE credit_minor <> 0
$$;

-- Lines in suspense that a rule may yet match.
DROP VIEW IF EXISTS waiting_line;
CREATE VIEW waiting_line AS
SELECT * FROM settlement_line WHERE outcome = 'unmatched' AND matched_by IS NULL AND type <> 'unknown';

-- The line that settled a payment's capture.
DROP VIEW IF EXISTS charge_line;
CREATE VIEW charge_line AS
SELECT * FROM settlement_line
WHERE type = 'charge' AND outcome IN ('matched', 'differs', 'opening') AND payment_id IS NOT NULL;

-- An import fills a table and queries it in one transaction, so it cannot wait for autovacuum to tell the planner.
-- Only a table's owner may do that.
CREATE OR REPLACE FUNCTION refresh_statistics(loaded regclass) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp SET default_statistics_target = 30 AS $$
BEGIN
    EXECUTE format('ANALYZE (SKIP_LOCKED) %s', loaded);
END $$;
