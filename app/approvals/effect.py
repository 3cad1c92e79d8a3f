"""What an action does, in the terms that its approver signs."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from pydantic import BaseModel, ConfigDict

from app.ledger import Entry, Journal
from app.money import Money


@dataclass(frozen=True, slots=True)
class Fact:
    label: str
    value: Money | str


@dataclass(frozen=True, slots=True)
class Posting:
    """A journal without its id, which a rehearsal cannot foretell."""

    business_day: date
    memo: str | None
    reverses_id: int | None
    entries: tuple[Entry, ...]


class Effect(BaseModel):
    model_config = ConfigDict(frozen=True)

    facts: tuple[Fact, ...]
    journals: tuple[Posting, ...]

    @classmethod
    def of(cls, facts: Iterable[Fact], journals: Iterable[Journal]) -> "Effect":
        postings = (Posting(j.business_day, j.memo, j.reverses_id, j.entries) for j in journals)
        return cls(facts=tuple(facts), journals=tuple(postings))

    @property
    def digest(self) -> str:
        """Travels with the form that shows the effect, to prove what the signer saw."""
        return hashlib.sha256(self.model_dump_json().encode()).hexdigest()
