"""Reads Stripe's form encoding, and finds fault with it in Stripe's words."""

from typing import Any, TypeVar
from urllib.parse import parse_qsl

from pydantic import ValidationError

from app.simulator.stripe.account import Json
from app.simulator.stripe.errors import ApiError
from app.simulator.stripe.params import Params

ParamsT = TypeVar("ParamsT", bound=Params)

MAX_DEPTH = 8
_CODES = {
    "extra_forbidden": "parameter_unknown",
    "missing": "parameter_missing",
    "int_parsing": "parameter_invalid_integer",
    "greater_than": "parameter_invalid_integer",
    "string_too_short": "parameter_invalid_empty",
}


def decode(form: str) -> Json:
    """`a[b]=1&c[0]=2` gives `{"a": {"b": "1"}, "c": ["2"]}`."""
    fields: Json = {}
    for name, value in parse_qsl(form, keep_blank_values=True):
        *parents, last = name.replace("]", "").split("[")
        level: Any = fields
        for parent in parents:
            level = level.setdefault(parent, {})
            if not isinstance(level, dict) or len(parents) > MAX_DEPTH:
                raise ApiError(f"Invalid parameter: {name}", param=name)
        level[last or str(len(level))] = value
    return {name: _with_lists(name, value) for name, value in fields.items()}


def validate(schema: type[ParamsT], fields: Json) -> ParamsT:
    if "payment_method_types" in fields:
        message = "payment_method_types is no longer supported."
        raise ApiError(message, code="payment_method_types_no_longer_supported", param="payment_method_types")
    try:
        return schema.model_validate(fields)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        first, *rest = error["loc"]
        param = f"{first}{''.join(f'[{part}]' for part in rest)}"
        raise ApiError(
            f"Invalid {param}: {error['msg']}", code=_CODES.get(error["type"]), param=param
        ) from None


def _with_lists(name: str, value: Any) -> Any:
    if not isinstance(value, dict) or name == "metadata":
        return value
    inner = {key: _with_lists(key, item) for key, item in value.items()}
    return list(inner.values()) if "0" in inner else inner
