"""Taking an import back out of the books. Its journals are reversed, and its file can be imported again."""

from app import audit
from app.db import Tx
from app.reconciliation import imports, missing_settlements, payouts
from app.reconciliation.booking import batches
from app.reconciliation.booking.placing import restating
from app.reconciliation.booking.reversing import reverse_all
from app.reconciliation.corrections.dependants import (
    LaterImportDependsOnIt,
    revert_baseless_duplicates,
    revert_changes,
)
from app.reconciliation.corrections.reverting import revert
from app.reconciliation.findings import close_where
from app.reconciliation.imports import Import
from app.reconciliation.matching.releasing import release
from app.reconciliation.rematching import apply_rules
from app.refusals import Conflict


class AlreadyUndone(Conflict):
    pass


def undo_import(tx: Tx, import_id: int, reason: str) -> None:
    reason = audit.require_reason(reason)
    imports.lock(tx)
    source = imports.get_import(tx, import_id)
    if source.undone_at:
        raise AlreadyUndone(f"Import {import_id} has been undone already, by {source.undone_by}.")
    for copy_id in _copies(tx, source):
        undo_import(tx, copy_id, reason)
    imports.update(tx, import_id, undone_at=tx.now, undone_by=tx.actor, undo_reason=reason)
    memo = f"Import {import_id} was undone"
    with restating(tx):
        (_remove_lines if source.kind == "settlement" else _remove_payments)(tx, source, memo)
        revert_baseless_duplicates(tx, memo)
        apply_rules(tx)
    tx.execute("DELETE FROM payment_change WHERE import_id = %(id)s", id=import_id)
    missing_settlements.reconsider(tx)
    audit.record(tx, "import.undone", f"import:{import_id}", reason=reason, name=source.name)


def _copies(tx: Tx, source: Import) -> list[int]:
    """Later imports that held nothing but its rows go with it. Any other would silently lose rows."""
    later = tx.rows(
        """
        SELECT i.id, o.row_count,
               i.new_count + i.updated_count = 0 AND NOT EXISTS (
                   SELECT FROM import_overlap other
                   WHERE other.import_id = i.id AND other.earlier_id <> o.earlier_id
               ) AS is_copy
        FROM import_overlap o JOIN import i ON i.id = o.import_id
        WHERE o.earlier_id = %(id)s AND i.undone_at IS NULL
        ORDER BY i.id DESC
        """,
        id=source.id,
    )
    for other in later:
        if not other.is_copy:
            raise LaterImportDependsOnIt(
                f"Import {other.id} holds {other.row_count:,} of the same rows. Undo that import first."
            )
    return [other.id for other in later]


def _remove_payments(tx: Tx, source: Import, memo: str) -> None:
    revert_changes(tx, "c.import_id = %(id)s", memo, id=source.id)
    revert(
        tx,
        """
        SELECT id AS payment_id, NULL::jsonb AS payment, '{}'::jsonb AS refunds, '{}'::text[] AS aliases,
               0 AS last_journal_id
        FROM payment
        WHERE import_id = %(id)s
          AND created_at >= %(first_day)s::date - 1 AND created_at < %(last_day)s::date + 2
        """,
        memo,
        id=source.id,
        first_day=source.first_day,
        last_day=source.last_day,
    )
    close_where(tx, "t.import_id = %(id)s AND t.detail ? 'export'", memo, id=source.id)


def _remove_lines(tx: Tx, source: Import, memo: str) -> None:
    theirs = "t.import_id = %(id)s AND starts_with(t.subject, 'line:')"
    remedies = f"SELECT j.id FROM journal j JOIN ticket t ON t.id = j.ticket_id WHERE {theirs}"
    own = "SELECT journal_id FROM import_journal WHERE import_id = %(id)s"
    reverse_all(tx, f"{own} UNION {remedies}", memo, id=source.id)
    close_where(tx, theirs, memo, id=source.id)
    release(
        tx,
        "DELETE FROM settlement_line WHERE id BETWEEN %(first)s AND %(last)s RETURNING *",
        first=source.first_line_id,
        last=source.last_line_id,
    )
    revert_changes(tx, "c.import_id = %(id)s", memo, id=source.id)
    _remove_parts(tx, source)


def _remove_parts(tx: Tx, source: Import) -> None:
    in_payouts, in_batches = payouts.touched_by(tx, source.id), batches.touched_by(tx, source.id)
    carried = batches.carried_in(tx, source.id)
    for table in ("payout_part", "batch_part", "settlement_total"):
        tx.execute(f"DELETE FROM {table} WHERE import_id = %(id)s", id=source.id)
    tx.execute(
        """
        UPDATE settlement_line l SET payout_ref = NULL, payout_import_id = NULL
        FROM import_overlap o JOIN import earlier ON earlier.id = o.earlier_id
        WHERE o.import_id = %(id)s AND l.id BETWEEN earlier.first_line_id AND earlier.last_line_id
          AND l.payout_import_id = %(id)s
        """,
        id=source.id,
    )
    for payout in in_payouts:
        payouts.true_up(tx, *payout)
    for batch in in_batches:
        batches.check(tx, *batch)
    for gateway, currency in carried:
        batches.book_first_carry(tx, gateway, currency)
