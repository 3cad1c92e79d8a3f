"""Live customers, who pay through the API as a real checkout does."""

import time
from contextlib import suppress
from uuid import uuid4

import urllib3

from app.demo.customers import Customers

_QUIET_GAP_S = 12
_RUSH_GAP_S = 0.7
# Enough to fill the queue, and too few to bury the shop's month.
_RUSH_S = 60
# Longer than Trueup waits for the gateway.
_TIMEOUT_S = 15


class Trickle:
    def __init__(self, url: str, api_key: str, customers: Customers) -> None:
        self._url = url
        self._api_key = api_key
        self._customers = customers
        self._http = urllib3.PoolManager(retries=False, timeout=_TIMEOUT_S)
        self._rush_ends_at = self._paid_at = 0.0

    def rush(self, rushing: bool) -> None:
        self._rush_ends_at = time.monotonic() + _RUSH_S if rushing else 0

    def pay_if_due(self) -> None:
        now = time.monotonic()
        if now - self._paid_at >= (_RUSH_GAP_S if now < self._rush_ends_at else _QUIET_GAP_S):
            self._paid_at = now
            self._pay()

    def _pay(self) -> None:
        order = self._customers.any_order()
        # A customer who finds the shop shut goes away.
        with suppress(urllib3.exceptions.HTTPError):
            self._http.request(
                "POST",
                f"{self._url}/v1/payments",
                headers={
                    "Authorization": f"Bearer {self._api_key}",
                    "Idempotency-Key": str(uuid4()),
                    "Connection": "close",
                },
                json={
                    "order_id": order.order_id,
                    "amount_minor": order.amount.minor,
                    "currency": order.amount.currency,
                    "payment_method": order.payment_method,
                    "customer": order.customer,
                },
            )
