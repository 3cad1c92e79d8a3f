"""Turns Stripe's JSON into neutral records. Only the fields named here leave the adapter."""

from app.gateways.stripe.reading.fields import UNREADABLE, Json, page
from app.gateways.stripe.reading.payments import charge, decline, intent, refund, session
from app.gateways.stripe.reading.settlement import balance, balance_transaction, dispute, payout

__all__ = [
    "UNREADABLE",
    "Json",
    "balance",
    "balance_transaction",
    "charge",
    "decline",
    "dispute",
    "intent",
    "page",
    "payout",
    "refund",
    "session",
]
