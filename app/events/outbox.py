"""Recording an event in the transaction of the change that it tells of."""

from collections.abc import Mapping

from psycopg.types.json import Jsonb

from app.db import Tx
from app.ids import new_id


def publish(tx: Tx, event_type: str, data: Mapping[str, object], *, payment_id: str) -> None:
    tx.send(
        """
        INSERT INTO event (id, type, created_at, payment_id, data)
        VALUES (%(id)s, %(type)s, %(now)s, %(payment_id)s, %(data)s)
        """,
        id=new_id("evt", tx.now),
        type=event_type,
        now=tx.now,
        payment_id=payment_id,
        data=Jsonb(data),
    )
