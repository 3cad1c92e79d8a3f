"""Payments and refunds: their states, their journals, and the calls that move them at the gateway."""

from app.payments.captures import Capture, keep_capture, mark_duplicate, record_capture
from app.payments.disputes import Dispute, disputes_of_payment, record_dispute
from app.payments.payment import Payment
from app.payments.reading import (
    find_payment,
    get_payment,
    get_refund,
    lock_payment,
    payments_of_order,
    refunds_of_payment,
)
from app.payments.refund import Refund
from app.payments.refund_outcomes import (
    record_outside_refund,
    record_refund_failure,
    record_refund_return,
    record_refund_success,
    withdraw_queued_refunds,
)
from app.payments.refund_requests import check_refund, refund_owed, refundable, request_refund
from app.payments.timeline import Moment, add_note, timeline_of

__all__ = [
    "Capture",
    "Dispute",
    "Moment",
    "Payment",
    "Refund",
    "add_note",
    "check_refund",
    "disputes_of_payment",
    "find_payment",
    "get_payment",
    "get_refund",
    "keep_capture",
    "lock_payment",
    "mark_duplicate",
    "payments_of_order",
    "record_capture",
    "record_dispute",
    "record_outside_refund",
    "record_refund_failure",
    "record_refund_return",
    "record_refund_success",
    "refund_owed",
    "refundable",
    "refunds_of_payment",
    "request_refund",
    "timeline_of",
    "withdraw_queued_refunds",
]
