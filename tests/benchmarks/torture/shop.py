"""The shop's side of the API. It keeps everything that it was told, for the judge."""

import random
import time
from dataclasses import dataclass

from tests.benchmarks.rig import Client, NoAnswer

RETRY_AFTER_S = 0.5
# Far longer than any restart.
OUTAGE_LIMIT_S = 300
FEED_PAGE = 1000


class NeverRecovered(Exception):
    pass


@dataclass(frozen=True, slots=True)
class Receipt:
    path: str
    key: str | None
    fields: dict | None
    status: int
    body: dict

    @property
    def is_acknowledged(self):
        return self.status < 300


class Shop:
    def __init__(self, urls, api_key):
        self.receipts = []
        self.unanswered = []
        self.events = []
        self._clients = [Client(url, api_key) for url in urls]

    def get(self, path):
        return self._persist(path, None, lambda: None)

    def post(self, path, fields, next_key):
        """`next_key` gives the key for each try."""
        return self._persist(path, fields, next_key)

    def read_feed(self):
        """Carries on from the last event seen, to the end."""
        while True:
            after = f"&after={self.events[-1]['id']}" if self.events else ""
            page = self.get(f"/v1/events?limit={FEED_PAGE}{after}").body
            self.events += page.get("data", [])
            if not page.get("has_more"):
                return

    def _persist(self, path, fields, next_key):
        give_up_at = time.monotonic() + OUTAGE_LIMIT_S
        while (receipt := self._try(path, fields, next_key())) is None or receipt.status >= 500:
            if time.monotonic() > give_up_at:
                raise NeverRecovered(f"{path} has had no answer for {OUTAGE_LIMIT_S} s.")
            time.sleep(RETRY_AFTER_S)
        return receipt

    def _try(self, path, fields, key):
        client = random.choice(self._clients)
        try:
            answer = client.post(path, fields, key=key) if key else client.get(path)
        except NoAnswer:
            self.unanswered.append(path)
            return None
        receipt = Receipt(path, key, fields, answer.status, answer.json)
        self.receipts.append(receipt)
        return receipt
