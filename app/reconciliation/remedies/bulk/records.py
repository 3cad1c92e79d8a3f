"""A bulk action, and how far it has come."""

from dataclasses import dataclass
from datetime import datetime

from app.db import Tx
from app.money import Money
from app.reconciliation.remedies.catalog import remedy_named
from app.reconciliation.remedies.remedy import Remedy
from app.refusals import NotFound

# What has become of item `i` with its refund `r`. A refund is finished only once the gateway says so.
STANDING = """CASE
    WHEN i.outcome IS NULL THEN 'queued'
    WHEN r.id IS NULL THEN i.outcome
    WHEN r.status IN ('pending', 'unknown') THEN 'pending'
    WHEN r.status = 'succeeded' THEN 'done'
    WHEN r.sent_at IS NULL THEN 'withheld'
    ELSE 'failed'
END"""
# A look-up for each item, where a plain join would read every refund.
ITEMS = "bulk_item i LEFT JOIN LATERAL (SELECT * FROM refund WHERE id = i.refund_id LIMIT 1) r ON true"


class BulkActionNotFound(NotFound):
    pass


@dataclass(frozen=True, slots=True)
class BulkAction:
    id: int
    remedy_code: str
    choice: str
    reason: str
    ticket_count: int
    totals_minor: dict[str, int]
    warning: str | None
    asked_by: str
    asked_at: datetime
    started_at: datetime | None
    task_id: int | None

    @property
    def remedy(self) -> Remedy:
        return remedy_named(self.remedy_code)

    @property
    def totals(self) -> list[Money]:
        return [Money(minor, currency) for currency, minor in sorted(self.totals_minor.items())]

    @property
    def subject(self) -> str:
        return f"bulk:{self.id}"


def get_bulk_action(tx: Tx, bulk_id: int) -> BulkAction:
    found = tx.first(BulkAction, "SELECT * FROM bulk_action WHERE id = %(id)s", id=bulk_id)
    if found is None:
        raise BulkActionNotFound(f"There is no bulk action {bulk_id}.")
    return found


def count_by_kind(tx: Tx, bulk_id: int) -> dict[str, int]:
    query = """
        SELECT t.kind, count(*) FROM bulk_item i JOIN ticket t ON t.id = i.ticket_id
        WHERE i.bulk_id = %(id)s GROUP BY 1 ORDER BY 1
    """
    return dict(tx.rows(query, id=bulk_id))


def count_by_standing(tx: Tx, bulk_id: int) -> dict[str, int]:
    query = f"SELECT {STANDING}, count(*) FROM {ITEMS} WHERE i.bulk_id = %(id)s GROUP BY 1"
    return dict(tx.rows(query, id=bulk_id))
