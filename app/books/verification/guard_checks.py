"""What keeps the books from being changed: the seals, and PostgreSQL's triggers."""

import re
from collections.abc import Iterator

from app import ledger, resources
from app.books.closes import standing_closes
from app.books.seals import compute_seal
from app.books.verification.check import faults
from app.db import Tx

_TRIGGER = re.compile(r"^CREATE (?:OR REPLACE |CONSTRAINT )?TRIGGER (\w+)[^;]*?\sON (\w+)", re.MULTILINE)
# Triggers leave part of their work to these.
_CALLED_FUNCTIONS = """
    SELECT proname AS name, prosrc AS body FROM pg_proc
    WHERE pronamespace = 'public'::regnamespace AND prorettype <> 'trigger'::regtype AND prosqlbody IS NULL
"""


def seals(tx: Tx) -> Iterator[str]:
    last_day = None
    for close in standing_closes(tx):
        if close.after_day != last_day:
            yield f"The chain of seals is broken before {close.month}."
        if close.seal and (found := compute_seal(tx, close)[0]) != close.seal:
            yield f"{close.month} has changed since it was sealed as {close.seal}. It now gives {found}."
        last_day = close.last_day
    closed_through = ledger.calendar(tx).closed_through
    if closed_through != last_day:
        yield (
            f"The books are closed through {closed_through or 'no day'}, "
            f"but the recorded closes run through {last_day or 'no day'}."
        )


def triggers(tx: Tx) -> Iterator[str]:
    """The routines that ship with this code say which triggers there are, and what each must do."""
    routines = "".join(
        path.read_text("utf-8") for path in (resources.folder("sql") / "routines").glob("*.sql")
    )
    installed = tx.rows(
        """
        SELECT tgname AS name, tgrelid::regclass::text AS guarded, prosrc AS body
        FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid WHERE NOT tgisinternal
        """
    )
    bodies = {(row.name, row.guarded): row.body for row in installed}
    for name, table in _TRIGGER.findall(routines):
        if (name, table) not in bodies:
            yield f"The trigger {name} on {table} is missing."
        elif f"$${bodies[name, table]}$$" not in routines:
            yield f"The trigger {name} on {table} has been rewritten."
    for function in tx.rows(_CALLED_FUNCTIONS):
        if f"FUNCTION {function.name}(" in routines and f"$${function.body}$$" not in routines:
            yield f"The function {function.name} has been rewritten."
    yield from faults(
        tx,
        "The trigger {tgname} on {guarded} is switched off.",
        """
        SELECT tgname, tgrelid::regclass::text AS guarded FROM pg_trigger WHERE tgenabled NOT IN ('O', 'A')
        ORDER BY tgisinternal, guarded, tgname
        """,
    )
    if tx.value("SHOW session_replication_role") == "replica":
        yield "Every trigger is switched off: session_replication_role is replica."
