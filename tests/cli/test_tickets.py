import json


def test_it_lists_the_open_tickets(trueup, sales):
    assert (trueup("tickets", "list").stdout, trueup("tickets", "list", "--json").stdout) == (
        "No ticket is open.\n",
        "[]\n",
    )
    sales.capture("450,000 VND", order_id="101")
    sales.capture("450,000 VND", order_id="101", was="failed")

    assert trueup("tickets", "list").stdout.splitlines() == [
        "Ticket  Kind                   Amount  Order  Payment",
        "     1  duplicate_charge  450,000 VND  101    p2",
    ]
    (ticket,) = json.loads(trueup("tickets", "list", "--json").stdout)
    named = {"id": "1", "kind": "duplicate_charge", "amount_minor": 450_000, "currency": "VND"}
    assert ticket.items() >= (named | {"payment_id": "p2", "order_id": "101"}).items()
