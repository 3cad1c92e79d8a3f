-- Journal ids come in four runs: captures, refunds, remedies, and then settlements.
INSERT INTO journal (id, key, kind, actor, occurred_at, recorded_at, business_day, gateway, payment_id)
SELECT n, 'capture:' || id, 'capture', CASE WHEN by_api THEN 'api:shop' ELSE 'system' END, at, at, at::date, 'stripe', id
FROM seed.sale WHERE is_captured
UNION ALL
SELECT attempts + n, 'refund:' || id, 'refund', 'system', at, at, at::date, 'stripe', payment_id
FROM seed.refund, seed.shape;

INSERT INTO entry (journal_id, position, account_id, currency, direction, amount_minor, business_day)
SELECT journal_id, position,
       -- A look-up in one value keeps the rows in the order of their journals, which a join would not.
       ((SELECT jsonb_object_agg(code || currency, id) FROM account) -> (code || currency))::integer,
       currency, direction, minor, at::date
FROM (
    SELECT n, at, minor, currency, 'gateway_receivable',
           CASE WHEN fate IN ('duplicate', 'late') THEN 'customer_refundable' ELSE 'sales' END
    FROM seed.sale WHERE is_captured
    UNION ALL
    SELECT attempts + n, at, minor, currency, CASE fate WHEN 'duplicate' THEN 'customer_refundable' ELSE 'refunds' END,
           'gateway_receivable'
    FROM seed.refund, seed.shape
) fact (journal_id, at, minor, currency, debit, credit),
LATERAL (VALUES (1, 'D', debit), (2, 'C', credit)) side (position, direction, code);
