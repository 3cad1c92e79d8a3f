"""Requests, as values, and finding them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from app.approvals.action import Action, load_action
from app.approvals.effect import Effect
from app.db import Tx
from app.refusals import NotFound

Status = Literal["waiting", "performed", "approved", "rejected", "withdrawn"]


class ApprovalNotFound(NotFound):
    pass


@dataclass(frozen=True, slots=True)
class Approval:
    id: int
    kind: str
    payload: dict[str, Any]
    fingerprint: str
    subject: str | None
    title: str
    effect: dict[str, Any]
    status: Status
    requested_by: str
    requested_at: datetime
    decided_by: str | None
    decided_at: datetime | None
    remark: str | None
    outcome: str | None

    @property
    def action(self) -> Action:
        return load_action(self.kind, self.payload)

    @property
    def reason(self) -> str:
        return str(self.payload["reason"])

    @property
    def recorded_effect(self) -> Effect:
        return Effect.model_validate(self.effect)

    @property
    def is_waiting(self) -> bool:
        return self.status == "waiting"


def get_approval(tx: Tx, approval_id: int, *, lock: bool = False) -> Approval:
    locking = "FOR NO KEY UPDATE" if lock else ""
    approval = tx.first(Approval, f"SELECT * FROM approval WHERE id = %(id)s {locking}", id=approval_id)
    if approval is None:
        raise ApprovalNotFound(f"There is no request {approval_id}.")
    return approval


def waiting_on(tx: Tx, subject: str) -> list[Approval]:
    return tx.all(
        Approval,
        "SELECT * FROM approval WHERE subject = %(subject)s AND status = 'waiting' ORDER BY id",
        subject=subject,
    )


def approval_behind(tx: Tx, outcome: str) -> Approval | None:
    """The request that made this, such as `journal:12`."""
    return tx.first(
        Approval, "SELECT * FROM approval WHERE outcome = %(outcome)s ORDER BY id LIMIT 1", outcome=outcome
    )


def count_waiting(tx: Tx, *, not_by: str = "") -> int:
    """With `not_by`, only those which that person could approve."""
    count: int = tx.value(
        "SELECT count(*) FROM approval WHERE status = 'waiting' AND requested_by <> %(actor)s", actor=not_by
    )
    return count
