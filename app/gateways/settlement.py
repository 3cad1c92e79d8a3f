"""What the gateway says of the money that it holds for the merchant."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from app.money import Money


@dataclass(frozen=True, slots=True)
class BalanceTransaction:
    """A settlement line, under the same `ref` as in the gateway's files."""

    ref: str
    # The gateway's own word, as in its files: `charge`, `refund`, `dispute`, `fee`, `payout` and many more.
    category: str
    # In the settlement currency. Gross and net are positive into the balance, and the fee as a cost.
    gross: Money
    fee: Money
    net: Money
    created_at: datetime
    available_at: datetime
    description: str | None
    # The charge, refund, dispute or payout behind it.
    source_ref: str | None
    charge_ref: str | None = None
    intent_ref: str | None = None
    # What the customer paid or got back, in their currency and signed like `gross`.
    customer_amount: Money | None = None
    # The source's.
    metadata: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Payout:
    ref: str
    # `paid` can still turn into `failed`.
    status: Literal["pending", "in_transit", "paid", "failed", "canceled"]
    amount: Money
    created_at: datetime
    arrives_at: datetime
    # Whether its balance transactions can be listed by its `ref`.
    itemized: bool


@dataclass(frozen=True, slots=True)
class Balance:
    """One amount for each currency. Only what is available funds a refund."""

    available: tuple[Money, ...]
    pending: tuple[Money, ...]
