"""Two signatures: one person requests an action, and another sees its exact effect and approves it."""

from app.approvals.action import Action
from app.approvals.approval import Approval, approval_behind, count_waiting, get_approval, waiting_on
from app.approvals.effect import Effect, Fact
from app.approvals.signing import approve, follow_up, reject, submit, withdraw

__all__ = [
    "Action",
    "Approval",
    "Effect",
    "Fact",
    "approval_behind",
    "approve",
    "count_waiting",
    "follow_up",
    "get_approval",
    "reject",
    "submit",
    "waiting_on",
    "withdraw",
]
