"""The temporary tables in which an import works, so that no row passes through Python."""

import pyarrow as pa
import pyarrow.csv
from psycopg.errors import NumericValueOutOfRange

from app.db import Tx
from app.reconciliation.readers.records import Records
from app.refusals import Invalid

# Below this many new rows, the planner's old picture of a table is good enough.
_BULK_ROWS = 2_000


class TotalTooLarge(Invalid):
    pass


def scratch(tx: Tx, name: str, query: str, /, **params: object) -> int:
    """Keeps the query's answer as a table until the transaction ends, and returns its number of rows."""
    drop(tx, name)
    count = tx.execute(f"CREATE TEMP TABLE {name} ON COMMIT DROP AS {query}", **params)
    tx.execute(f"ANALYZE {name}")
    return count


def index(tx: Tx, name: str, column: str) -> None:
    """For a table that is joined to rare rows. If they prove less rare than expected, each would scan it."""
    tx.execute(f"CREATE INDEX ON {name} ({column})")


def drop(tx: Tx, name: str) -> None:
    tx.execute(f"DROP TABLE IF EXISTS pg_temp.{name}")


def load(tx: Tx, name: str, records: Records) -> int:
    """Copies the records into a table that has their columns, and returns how many there were."""
    count = 0
    for frame in records.chunks:
        text = pa.BufferOutputStream()
        table = pa.Table.from_pandas(frame, preserve_index=False)
        pyarrow.csv.write_csv(table, text, pyarrow.csv.WriteOptions(include_header=False))
        statement = f"COPY {name} ({', '.join(frame.columns)}) FROM STDIN (FORMAT csv)"
        with tx.connection.cursor().copy(statement) as copy:
            copy.write(memoryview(text.getvalue()))
        count += len(frame)
    tx.execute(f"ANALYZE {name}")
    return count


def add_up(tx: Tx, query: str, /, **params: object) -> dict[str, object]:
    """Runs the query that stores a file's totals, and returns its one row."""
    try:
        (row,) = tx.rows(query, **params)
    except NumericValueOutOfRange as error:
        raise TotalTooLarge("The file's amounts add up to more than the books can hold.") from error
    return dict(row._asdict())


def note_growth(tx: Tx, rows: int, *tables: str) -> None:
    """Tells the planner of a bulk change, which it would otherwise hear of only after the commit."""
    if rows >= _BULK_ROWS:
        for table in tables:
            tx.execute("SELECT refresh_statistics(%(table)s)", table=table)
