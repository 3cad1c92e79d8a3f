"""Something that a person asks for, as a value that can wait in the database."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from importlib import import_module
from typing import Annotated, ClassVar

from pydantic import AfterValidator, BaseModel, ConfigDict
from pydantic.alias_generators import to_pascal, to_snake

from app import audit, ledger, preferences
from app.approvals.effect import Effect, Fact
from app.db import Tx
from app.runtime import Runtime


class Action(BaseModel, ABC):
    model_config = ConfigDict(frozen=True, extra="forbid")

    # Off for an action too large to try out on every view. Its facts must then state its whole effect.
    rehearsable: ClassVar[bool] = True

    reason: Annotated[str, AfterValidator(audit.require_reason)]

    @property
    @abstractmethod
    def title(self) -> str:
        """One line for the queue: "Reverse journal 12"."""

    @property
    def subject(self) -> str | None:
        """What it acts on, such as `payment:<id>`, whose page can then show that a request waits."""
        return None

    @abstractmethod
    def perform(self, tx: Tx) -> str:
        """Checks everything afresh, acts, and names what it made or changed, such as `journal:<id>`.

        It is also rehearsed and rolled back, so it touches nothing but the database.
        """

    def facts(self, tx: Tx) -> list[Fact]:
        """What the signer must know besides the journals. If one changes, they have to look again."""
        return []

    def needs_second_signature(self, tx: Tx) -> bool:
        return preferences.read(tx).two_signatures

    def follow_up(self, runtime: Runtime, outcome: str) -> None:
        """Runs after the commit, to do at once what a job would do soon, such as calling the gateway."""

    def effect(self, tx: Tx) -> Effect:
        """What performing it now would do. Raises what performing it would raise."""
        return Effect.of(self.facts(tx), ledger.rehearse(tx, self.perform) if self.rehearsable else [])

    def carry_out(self, tx: Tx) -> tuple[str, Effect]:
        """Performs it, and returns its outcome with the effect that it really had."""
        facts = self.facts(tx)
        outcome, journals = ledger.observe(tx, self.perform) if self.rehearsable else (self.perform(tx), [])
        return outcome, Effect.of(facts, journals)

    @property
    def kind(self) -> str:
        return to_snake(type(self).__name__)

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(self.model_dump_json(exclude={"reason"}).encode()).hexdigest()


def load_action(kind: str, payload: Mapping[str, object]) -> Action:
    action: type[Action] = getattr(import_module(f"app.approvals.actions.{kind}"), to_pascal(kind))
    return action.model_validate(payload)
