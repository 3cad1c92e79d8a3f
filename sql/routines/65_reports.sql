-- What `open_item` held at the end of a business day: whatever had been posted by then and is either still
-- open, or was settled or written off on a later day.
CREATE OR REPLACE FUNCTION open_items_on(closing_day date)
RETURNS TABLE (kind text, payment_id text, refund_id text, amount_minor bigint, currency text, occurred_at timestamptz)
LANGUAGE sql STABLE AS $$
    SELECT item.kind, item.payment_id, item.refund_id, sum(item.amount_minor)::bigint, item.currency, posted.occurred_at
    FROM (
        SELECT kind, payment_id, refund_id, amount_minor, currency FROM open_item
        UNION ALL
        SELECT CASE WHEN l.refund_id IS NULL THEN 'capture' ELSE l.type END,
               l.payment_id, l.refund_id, l.placed_minor, l.placed_currency
        FROM import i
        JOIN settlement_line l ON l.id BETWEEN i.first_line_id AND i.last_line_id
        JOIN journal booked ON booked.id = l.journal_id
        WHERE l.account = 'gateway_receivable' AND booked.business_day > closing_day AND i.id IN (
            SELECT import_id FROM import_journal JOIN journal ON id = journal_id
            WHERE kind = 'settlement' AND business_day > closing_day)
        UNION ALL
        SELECT CASE WHEN t.refund_id IS NULL THEN 'capture' WHEN e.signed_minor > 0 THEN 'refund' ELSE 'refund_return' END,
               t.payment_id, t.refund_id, -e.signed_minor, e.currency
        FROM ticket t
        JOIN standing_journal j ON j.ticket_id = t.id
        JOIN signed_entry e ON e.journal_id = j.id AND e.code = 'gateway_receivable'
        WHERE t.kind = 'missing_settlement' AND j.business_day > closing_day AND j.kind NOT IN ('manual', 'opening')
    ) item
    CROSS JOIN LATERAL (
        SELECT j.occurred_at FROM journal j
        WHERE j.key = item.kind || ':' || coalesce(item.refund_id, item.payment_id) AND j.business_day <= closing_day
          AND NOT EXISTS (SELECT FROM journal r WHERE r.reverses_id = j.id AND r.business_day <= closing_day)
        LIMIT 1
    ) posted
    -- A partial capture can be settled by two lines.
    GROUP BY 1, 2, 3, 5, 6 HAVING sum(item.amount_minor) <> 0
$$;
