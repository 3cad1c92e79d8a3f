"""How the unknown queue has stood over time."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from app.db import Tx
from app.operations.unknowns import unknown_summary

_KEPT_FOR = timedelta(days=35)
_MAX_POINTS = 300


@dataclass(frozen=True, slots=True)
class Sample:
    at: datetime
    count: int
    oldest_age_s: float


def take_sample(tx: Tx) -> None:
    queue = unknown_summary(tx)
    tx.execute(
        """
        WITH forgotten AS (DELETE FROM unknown_sample WHERE at < %(oldest)s)
        INSERT INTO unknown_sample AS sample VALUES (date_trunc('minute', %(now)s), %(count)s, %(age_s)s)
        ON CONFLICT (at) DO UPDATE
        SET count = greatest(sample.count, excluded.count),
            oldest_age_s = greatest(sample.oldest_age_s, excluded.oldest_age_s)
        """,
        oldest=tx.now - _KEPT_FOR,
        now=tx.now,
        count=queue.count,
        age_s=queue.oldest_age_s,
    )


def unknown_history(tx: Tx, since: datetime) -> list[Sample]:
    """Each point is the peak of its span, so that a short outage still shows in a long view."""
    return tx.all(
        Sample,
        """
        SELECT min(at) AS at, max(count) AS count, max(oldest_age_s) AS oldest_age_s
        FROM unknown_sample WHERE at >= %(since)s
        GROUP BY date_bin(%(span)s, at, %(since)s) ORDER BY 1
        """,
        since=since,
        span=max((tx.now - since) / _MAX_POINTS, timedelta(minutes=1)),
    )
