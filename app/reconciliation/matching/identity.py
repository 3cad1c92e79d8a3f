"""Finding a line's payment: by the gateway's reference, then our id, then the order and amount.

Each query here is for a LATERAL join to a line `l`, and gives at most one `payment_id`, with `matched_by`.
A branch runs only if those before it found nothing, so most lines cost one look-up.
"""

SAME_GATEWAY = "coalesce(p.gateway = l.gateway, true)"

# The line's gross in the currency of a payment, refund or open item. NULL if the line does not state it.
GROSS_IN = "gross_in({}.currency, l.currency, l.gross_minor, l.customer_currency, l.customer_minor)"

ORDER_OF_LINE = "coalesce(l.order_id, (SELECT order_id FROM payment WHERE id = l.stated_payment_id))"


def _other_charge(known: str) -> str:
    # A refund's or a dispute's own reference may stand in source_ref.
    # Only a prefix shows it to be a charge's.
    return f"""(refs_differ(l.charge_ref, {known}.charge_ref) OR refs_differ(l.intent_ref, {known}.intent_ref)
        OR ref_prefix(l.source_ref) <> '' AND refs_differ(l.source_ref, {known}.charge_ref)) IS TRUE"""


# The gateway knows payment `p` as another charge than the line's.
IS_OTHER_CHARGE = f"""({_other_charge("p")}
    OR EXISTS (SELECT FROM charge_line c WHERE c.payment_id = p.id AND {_other_charge("c")}))"""

IS_SETTLED = "EXISTS (SELECT FROM charge_line c WHERE c.payment_id = p.id)"

_BY_REFERENCE = f"""
    SELECT p.id AS payment_id, 'reference' AS matched_by FROM payment p
    WHERE p.charge_ref = ANY(ARRAY[l.charge_ref, l.source_ref]) AND {SAME_GATEWAY}
    UNION ALL
    SELECT p.id, 'reference' FROM payment p
    WHERE p.intent_ref = ANY(ARRAY[l.intent_ref, l.source_ref]) AND {SAME_GATEWAY}
    UNION ALL
    SELECT c.payment_id, 'reference' FROM settlement_line c
    WHERE c.adds_charge AND c.charge_ref = ANY(ARRAY[l.charge_ref, l.source_ref]) AND c.gateway = l.gateway
    UNION ALL
    SELECT c.payment_id, 'reference' FROM settlement_line c
    WHERE c.adds_intent AND c.intent_ref = ANY(ARRAY[l.intent_ref, l.source_ref]) AND c.gateway = l.gateway
"""

_BY_OUR_ID = f"""
    SELECT p.id, 'id' FROM payment p
    WHERE p.id = coalesce(
              (SELECT payment_id FROM payment_alias WHERE alias = l.stated_payment_id), l.stated_payment_id)
      AND l.stated_payment_id IS NOT NULL AND {SAME_GATEWAY} AND NOT {IS_OTHER_CHARGE}
"""

# Captured payments come first, then those still undecided. Of several attempts, the nearest in time.
_CHARGE_BY_ORDER = f"""
    SELECT p.id, 'order' FROM payment p
    WHERE p.order_id = {ORDER_OF_LINE} AND {SAME_GATEWAY}
      AND coalesce(nullif(p.captured_minor, 0), p.amount_minor) = {GROSS_IN.format("p")}
      AND NOT {_other_charge("p")} AND NOT {IS_SETTLED}
    ORDER BY p.captured_at NULLS LAST, p.status IN ('failed', 'canceled'),
             greatest(p.created_at - l.occurred_at, l.occurred_at - p.created_at), p.id
    LIMIT 1
"""

PAYMENT_OF_CHARGE = f"({_BY_REFERENCE} UNION ALL {_BY_OUR_ID} UNION ALL ({_CHARGE_BY_ORDER}) LIMIT 1)"

# The line names refund `r`.
NAMES_REFUND = """(r.refund_ref = l.source_ref AND coalesce(r.gateway, l.gateway) = l.gateway
    OR r.id = l.stated_refund_id)"""

_BY_REFUND_OR_DISPUTE = f"""
    SELECT r.payment_id, 'reference' AS matched_by FROM refund r WHERE {NAMES_REFUND}
    UNION ALL
    SELECT payment_id, 'reference' FROM dispute WHERE dispute_ref = l.source_ref
"""

# First a payment that awaits such a line, then one whose money is owed to the customer.
_FOLLOW_UP_BY_ORDER = f"""
    SELECT p.id, 'order' FROM payment p
    WHERE p.order_id = {ORDER_OF_LINE} AND {SAME_GATEWAY}
      AND p.captured_minor >= abs({GROSS_IN.format("p")}) AND NOT {IS_OTHER_CHARGE}
    ORDER BY starts_with(l.type, 'refund') AND (
                 EXISTS (SELECT FROM open_item WHERE payment_id = p.id AND kind <> 'capture')
                 OR EXISTS (SELECT FROM refund WHERE payment_id = p.id AND status IN ('pending', 'unknown'))
             ) DESC,
             p.standing IN ('duplicate', 'late') DESC, p.captured_at, p.id
    LIMIT 1
"""

# For a refund, a dispute or any other line that follows a charge.
PAYMENT_OF_FOLLOW_UP = f"""(
    {_BY_REFUND_OR_DISPUTE}
    UNION ALL {_BY_REFERENCE}
    UNION ALL {_BY_OUR_ID}
    UNION ALL ({_FOLLOW_UP_BY_ORDER})
    LIMIT 1)"""
