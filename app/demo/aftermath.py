"""What is left of a bad afternoon."""

from dataclasses import dataclass

from app.db import Tx
from app.money import Money


@dataclass(frozen=True, slots=True)
class Aftermath:
    duplicates: int
    open_duplicates: int
    late_captures: int
    open_late_captures: int
    owed_minor: int
    unsettled_refunds: int

    @property
    def owed(self) -> Money:
        return Money(self.owed_minor, "VND")

    @property
    def is_cleared(self) -> bool:
        return not (self.open_duplicates or self.open_late_captures or self.unsettled_refunds)


def aftermath(tx: Tx, import_id: int) -> Aftermath:
    return tx.one(
        Aftermath,
        """
        WITH found AS (
            SELECT *, kind = 'duplicate_charge' AS is_duplicate, closed_at IS NULL AS is_open FROM ticket
            WHERE import_id = %(id)s AND kind IN ('duplicate_charge', 'late_capture'))
        SELECT count(*) FILTER (WHERE is_duplicate) AS duplicates,
               count(*) FILTER (WHERE is_duplicate AND is_open) AS open_duplicates,
               count(*) FILTER (WHERE NOT is_duplicate) AS late_captures,
               count(*) FILTER (WHERE NOT is_duplicate AND is_open) AS open_late_captures,
               coalesce(sum(held_minor), 0)::bigint AS owed_minor,
               (SELECT count(*) FROM open_item WHERE payment_id IN (SELECT payment_id FROM found))
                   AS unsettled_refunds
        FROM found
        """,
        id=import_id,
    )
