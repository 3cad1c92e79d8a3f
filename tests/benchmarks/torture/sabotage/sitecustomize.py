"""Python loads this into each process that has its folder on PYTHONPATH. It gives Trueup a classic bug."""

import os
from dataclasses import replace
from uuid import uuid4

from app.payments.evidence.intents import close_unpaid
from app.payments.refund_outcomes import record_refund_failure
from app.payments.sending.turns import Turn

send, rest = Turn.send, Turn.rest


def retry_under_a_new_key(turn, request, *following):
    if turn.operation.state == "unknown":
        request = replace(request, key=uuid4().hex)
    return send(turn, request, *following)


def record_a_timeout_as_failed(turn, error=None):
    if (turn.operation.state, error) != ("sending", "timeout"):
        rest(turn, error)
    elif turn.operation.refund_id:
        record_refund_failure(turn.tx, turn.operation.refund_id, "Timed out")
    else:
        turn.payment = close_unpaid(turn.tx, turn.payment, "failed", "Timed out")


if os.environ["TORTURE_SABOTAGE"] == "new-key":
    Turn.send = retry_under_a_new_key
else:
    Turn.rest = record_a_timeout_as_failed
