-- Three accounts are each the sum of things that can be listed. A journal made by hand on one of them has no such
-- thing behind it, so it counts as a reconciling item. Amounts are positive on the account's normal side.
CREATE OR REPLACE VIEW reconciling_item AS
SELECT e.code, e.currency, j.id AS journal_id, j.business_day, j.memo,
       CASE e.code WHEN 'gateway_receivable' THEN e.signed_minor ELSE -e.signed_minor END AS amount_minor
FROM journal j JOIN signed_entry e ON e.journal_id = j.id
WHERE j.kind IN ('manual', 'opening') AND e.code IN ('gateway_receivable', 'suspense', 'customer_refundable');

CREATE OR REPLACE VIEW tie_out AS
SELECT code, currency, sum(ledger)::bigint AS ledger_minor, sum(items)::bigint AS items_minor,
       sum(manual)::bigint AS manual_minor, sum(ledger - items - manual)::bigint AS difference_minor
FROM (
    SELECT a.code, a.currency,
           (m.debits_minor - m.credits_minor) * CASE a.code WHEN 'gateway_receivable' THEN 1 ELSE -1 END, 0, 0
    FROM account_movement m JOIN account a ON a.id = m.account_id
    WHERE a.code IN ('gateway_receivable', 'suspense', 'customer_refundable')
    UNION ALL
    SELECT 'gateway_receivable', currency, 0, sum(amount_minor), 0 FROM open_item GROUP BY currency
    UNION ALL
    SELECT held_in, currency, 0, held_minor, 0 FROM ticket WHERE closed_at IS NULL AND held_in IS NOT NULL
    UNION ALL
    SELECT code, currency, 0, 0, amount_minor FROM reconciling_item
) AS part (code, currency, ledger, items, manual)
GROUP BY code, currency;
