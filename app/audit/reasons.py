"""The reason that a person gives for a change."""

from app.refusals import Invalid

MAX_REASON_LENGTH = 2_000


class ReasonRequired(Invalid):
    pass


class ReasonTooLong(Invalid):
    pass


def require_reason(typed: str) -> str:
    reason = typed.strip()
    if not reason:
        raise ReasonRequired("Give a reason. It goes in the audit log.")
    if len(reason) > MAX_REASON_LENGTH:
        raise ReasonTooLong(f"A reason can be at most {MAX_REASON_LENGTH:,} characters long.")
    return reason
