"""Idempotency keys, as Stripe keeps them."""

from dataclasses import dataclass, replace

from app.simulator.faults import Faults
from app.simulator.serving.http import Reply
from app.simulator.stripe.account import Account, Json
from app.simulator.stripe.errors import ApiError

MAX_KEY_LENGTH = 255


@dataclass
class Use:
    path: str
    fields: Json
    at: float
    # None while the first request is still running.
    reply: Reply | None = None


class Keys:
    def __init__(self, account: Account, faults: Faults) -> None:
        self._account = account
        self._faults = faults
        self._uses: dict[str, Use] = {}

    def replay(self, key: str, path: str, fields: Json) -> Reply | None:
        """The first reply to this key, whatever has happened since. None if the key is new or has expired."""
        if len(key) > MAX_KEY_LENGTH:
            raise ApiError(f"An idempotency key can have at most {MAX_KEY_LENGTH} characters.")
        use = self._uses.get(key)
        if use is None:
            return None
        if self._account.time - use.at > self._account.terms.key_ttl_s:
            self._faults.count("expired_key")
            self.forget(key)
            return None
        if use.reply is None:
            raise key_in_use()
        if (use.path, use.fields) != (path, fields):
            message = "A key can only be used with the endpoint and parameters that it was first used with."
            raise ApiError(message, type="idempotency_error")
        return replace(use.reply, headers=use.reply.headers | {"Idempotent-Replayed": "true"})

    def claim(self, key: str | None, path: str, fields: Json) -> Use:
        use = Use(path, fields, self._account.time)
        if key:
            self._uses[key] = use
        return use

    def forget(self, key: str) -> None:
        self._uses.pop(key, None)


def key_in_use() -> ApiError:
    message = "Another request that uses this idempotency key is in progress."
    return ApiError(message, status=409, code="idempotency_key_in_use")
