"""SQL for the open items of now, or of the end of a past day.

Each is made of parts that one index gives in order of age. `ending` closes each part: a list gives its page
there, so that it reads no further.
"""

from datetime import date

_CURRENCIES = "(SELECT currency FROM used_account WHERE code = 'gateway_receivable' OFFSET 0) held"

# Asked in SQL, and once, so that it bounds the scan of an index.
_DAY_END = "(SELECT (%(through)s::date + 1)::timestamp AT TIME ZONE coalesce(timezone, 'UTC') FROM books)"

_STILL_OPEN = """
    SELECT kind, payment_id, refund_id, amount_minor, held.currency, occurred_at FROM open_item
    WHERE currency = held.currency
"""

# A partial capture, or an export's refund, can be settled by several lines. The first speaks for them all.
_SETTLED_SINCE = """
    SELECT CASE WHEN l.refund_id IS NULL THEN 'capture' ELSE l.type END AS kind, l.payment_id, l.refund_id,
           same.amount_minor, held.currency, l.open_since AS occurred_at
    FROM settlement_line l, LATERAL (
        SELECT min(id) AS first_id, sum(placed_minor)::bigint AS amount_minor FROM settlement_line
        WHERE payment_id = l.payment_id AND journal_id = l.journal_id AND account = l.account
          AND refund_id IS NOT DISTINCT FROM l.refund_id AND (refund_id IS NULL OR type = l.type)
    ) same
    WHERE l.journal_id = booked.id AND l.placed_currency = held.currency AND l.account = 'gateway_receivable'
      AND l.id = same.first_id
"""
_LATER_SETTLEMENTS = (
    "(SELECT id FROM journal WHERE kind = 'settlement' AND business_day > %(through)s) booked"
)

_WRITTEN_OFF_SINCE = f"""
    SELECT fact.kind, t.payment_id, t.refund_id, -e.signed_minor AS amount_minor, e.currency,
           (SELECT occurred_at FROM journal
            WHERE key = fact.kind || ':' || coalesce(t.refund_id, t.payment_id)
            ORDER BY generation DESC LIMIT 1) AS occurred_at
    FROM (
        -- One look-up rules out the later payments, before anything else is read.
        SELECT id, ticket_id FROM standing_journal
        WHERE kind = 'write_off' AND business_day > %(through)s
          AND (SELECT captured_at FROM payment WHERE id = payment_id) < {_DAY_END} OFFSET 0
    ) j
    JOIN ticket t ON t.id = j.ticket_id
    JOIN signed_entry e ON e.journal_id = j.id AND e.code = 'gateway_receivable',
    LATERAL (
        SELECT CASE
            WHEN t.refund_id IS NULL THEN 'capture'
            WHEN e.signed_minor > 0 THEN 'refund'
            ELSE 'refund_return'
        END AS kind
    ) fact
    WHERE t.kind = 'missing_settlement'
"""

_POSTED_BY_THEN = f"""
    occurred_at < {_DAY_END} AND (
        SELECT true FROM journal j
        WHERE j.key = item.kind || ':' || coalesce(item.refund_id, item.payment_id)
          AND j.business_day <= %(through)s
          AND NOT EXISTS (SELECT FROM journal r WHERE r.reverses_id = j.id AND r.business_day <= %(through)s)
        LIMIT 1)
"""


def source(day: date | None, ending: str = "") -> str:
    """What to select them from, given `day` as the parameter `through`.

    A past day has whatever had been posted by then, and is either still open or left on a later day.
    """

    def part(items: str, *for_each: str) -> str:
        posted = _POSTED_BY_THEN if day else "true"
        keyed = f"SELECT *, coalesce(refund_id, '') AS refund_key FROM ({items}) item WHERE {posted}"
        sources = [*for_each, f"LATERAL (SELECT * FROM ({keyed}) keyed {ending}) part"]
        return f"SELECT part.* FROM {', '.join(sources)}"

    if day is None:
        return f"({part(_STILL_OPEN, _CURRENCIES)}) items"
    return f"""(
        SELECT kind, payment_id, refund_id, refund_key, currency, occurred_at,
               sum(amount_minor)::bigint AS amount_minor
        FROM (
            {part(_STILL_OPEN, _CURRENCIES)}
            UNION ALL {part(_SETTLED_SINCE, _CURRENCIES, _LATER_SETTLEMENTS)}
            UNION ALL {part(_WRITTEN_OFF_SINCE)}
        ) parts GROUP BY 1, 2, 3, 4, 5, 6 HAVING sum(amount_minor) <> 0
    ) items"""
