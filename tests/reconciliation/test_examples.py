"""The examples in the manual."""

import pytest

pytestmark = pytest.mark.usefixtures("before_anything_is_overdue")

PAYMENTS = """
    payment_id,order_id,gateway_ref,status,amount,currency,created_at,customer
    p1,101,,failed,450000,VND,2026-11-11 14:00:05,an@example.com
    p2,101,ch_2,captured,450000,VND,2026-11-11 14:00:40,an@example.com
"""
SETTLEMENT = """
    l1,charge,ch_1,,101,450000,9000,441000,VND,2026-11-11 14:00:06,po_1
    l2,charge,ch_2,,101,450000,9000,441000,VND,2026-11-11 14:00:41,po_1
"""


@pytest.mark.parametrize("order", ["payments first", "settlement first", "both twice"])
def test_a_timeout_that_was_paid_again_is_owed_to_the_customer(books, imports, order):
    steps = [lambda: imports.payments(PAYMENTS), lambda: imports.settlement(SETTLEMENT)]
    for step in {"payments first": steps, "settlement first": steps[::-1], "both twice": steps * 2}[order]:
        step()

    assert books.balances() == {
        "sales": "450,000 VND",
        "customer_refundable": "450,000 VND",
        "gateway_fees": "18,000 VND",
        "bank_cash": "882,000 VND",
    }
    (ticket,) = books.open_tickets()
    assert (ticket.kind, ticket.payment_id, ticket.order_id) == ("duplicate_charge", "p1", "101")


def test_the_summary_counts_what_was_new(books, imports):
    imports.payments(PAYMENTS)
    first, again = imports.settlement(SETTLEMENT).as_json(), imports.settlement(SETTLEMENT).as_json()

    totals = [{"currency": "VND", "net_minor": 882_000}]
    assert first | {"lines": 2, "new_lines": 2, "matched": 2, "tickets_opened": 1, "totals": totals} == first
    assert again | {"lines": 2, "new_lines": 0, "matched": 0, "tickets_opened": 0, "totals": totals} == again


def test_a_refunded_duplicate_leaves_only_the_sale(books, imports):
    imports.payments(PAYMENTS)
    imports.settlement("""
        l1,charge,ch_1,,101,450000,0,450000,VND,2026-11-11 14:00:06,po_1
        l2,charge,ch_2,,101,450000,9000,441000,VND,2026-11-11 14:00:41,po_1
        l3,refund,ch_1,,,-450000,0,-450000,VND,2026-11-12 09:00:00,po_1
    """)

    assert books.balances() == {
        "bank_cash": "441,000 VND",
        "gateway_fees": "9,000 VND",
        "sales": "450,000 VND",
    }
    assert imports.tickets() == []
