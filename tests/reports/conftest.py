import pytest

PAYMENTS = """\
payment_id,order_id,gateway_ref,status,amount,currency,created_at
p1,101,ch_1,captured,100.00,USD,2026-10-02 10:00:00
p2,102,ch_2,captured,200.00,USD,2026-10-29 10:00:00
p3,103,ch_3,captured,40.00,USD,2026-10-20 10:00:00
p4,104,ch_4,captured,450000,VND,2026-10-05 10:00:00
"""
LINES = """\
line_id,type,gateway_ref,gross,fee,net,currency,occurred_at,payout_id
l1,charge,ch_1,100.00,3.00,97.00,USD,2026-10-03 10:00:00,po_1
l2,fee,,-2.00,0,-2.00,USD,2026-10-03 11:00:00,po_1
l3,charge,ch_stranger,25.00,1.00,24.00,USD,2026-10-04 10:00:00,
l4,charge,ch_4,450000,9000,441000,VND,2026-10-06 10:00:00,po_2
l5,charge,ch_2,200.00,6.00,194.00,USD,2026-11-02 10:00:00,
"""


@pytest.fixture
def october(imports, books, clock):
    """p2 settles in November, p3 never does, and l3 matches nothing."""
    clock.set("2026-11-06 09:00")
    imports.payments(PAYMENTS)
    imports.settlement(LINES)


@pytest.fixture
def report(trueup):
    """The lines of a report's terminal table, with single spaces."""

    def lines(*arguments):
        return [" ".join(line.split()) for line in trueup("report", *arguments).stdout.splitlines()]

    return lines
