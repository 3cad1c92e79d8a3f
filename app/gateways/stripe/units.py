"""Stripe counts some currencies in other units than ISO 4217 does."""

from app.gateways import UnsupportedAmount, UnsupportedCurrency
from app.money import EXPONENTS, Money

_NO_DECIMALS = "BIF CLP DJF GNF JPY KMF KRW MGA PYG RWF VND VUV XAF XOF XPF"
_THREE_DECIMALS = "BHD JOD KWD OMR TND"

# UGX is absent because Stripe documents it both ways, and a wrong guess charges a hundred times too much.
_DECIMALS = (
    {currency: 2 for currency, exponent in EXPONENTS.items() if exponent == 2}
    | dict.fromkeys(_NO_DECIMALS.split(), 0)
    | dict.fromkeys(_THREE_DECIMALS.split(), 3)
    | {"ISK": 2}
)


def is_supported(currency: str | None) -> bool:
    return currency is not None and currency.upper() in _DECIMALS


def to_stripe(amount: Money) -> int:
    decimals = _decimals(amount.currency)
    units, remainder = divmod(amount.minor * 10**decimals, 10 ** EXPONENTS[amount.currency])
    if amount.minor <= 0:
        raise UnsupportedAmount(f"Stripe moves only amounts above zero, not {amount}.")
    if remainder:
        raise UnsupportedAmount(f"Stripe moves only whole {amount.currency}, not {amount}.")
    if decimals == 3 and units % 10:
        raise UnsupportedAmount(f"Stripe needs the third decimal to be 0, so it cannot move {amount}.")
    return int(units)


def from_stripe(units: int, currency: str) -> Money:
    currency = currency.upper()
    decimals = _decimals(currency)
    minor, remainder = divmod(units * 10 ** EXPONENTS[currency], 10**decimals)
    if remainder:
        raise UnsupportedAmount(f"{units} of Stripe's units is not a whole amount of {currency}.")
    return Money(minor, currency)


def _decimals(currency: str) -> int:
    if currency not in _DECIMALS:
        raise UnsupportedCurrency(f"Stripe's unit for {currency} is in doubt, so Trueup does not send it.")
    return _DECIMALS[currency]
