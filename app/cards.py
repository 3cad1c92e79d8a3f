"""Keeping card numbers out."""

import re

from app.refusals import Invalid

# As many digits as the shortest card number, however they are grouped. No check digit is tested: a mistyped
# card number is as secret as a right one.
_CARD_NUMBER = re.compile(r"\d(?:[\W_]{0,3}\d){11,}")
# Narrower, for messages: an id such as `pay_019b…` or a large amount can hold as many digits.
_LONE_CARD_NUMBER = re.compile(r"\b\d(?:[ .-]?\d){11,}\b")
# Narrowest, for free text, which often holds other long numbers: a card network's prefix, then its length.
_ISSUED = re.compile(r"(?:4\d|5[1-5]|2[2-7]|35|6[025])\d{14}|3[47]\d{13}|3[068]\d{12}|9704\d{12}(?:\d{3})?")
# Unbroken, or grouped as on a card. Joined to a word, a path or a UUID, it is part of some id.
_AS_WRITTEN = re.compile(
    r"(?<![\w/-])(?=(\d{14,19}|\d{4}(?:[ -]\d{4}){3}|\d{4}[ -]\d{6}[ -]\d{4,5})(?![\w-]))"
)


class CardNumberRefused(Invalid):
    pass


def refuse_card_number(token: object) -> object:
    if _CARD_NUMBER.search(str(token)):
        raise CardNumberRefused(
            "`payment_method` looks like a card number, and has not been stored. Send the gateway's token "
            "for the card, or a `return_url` to use the gateway's hosted page."
        )
    return token


def refuse_card_number_in(text: str) -> str:
    if holds_card_number(text):
        raise CardNumberRefused(
            "Some text in the request holds a card number, so nothing has been stored. If it is some other "
            "number, join it to a prefix, such as `ref_`."
        )
    return text


def holds_card_number(text: str) -> bool:
    numbers = (re.sub(r"\D", "", written) for written in _AS_WRITTEN.findall(text))
    return any(_ISSUED.fullmatch(number) and _has_luhn_check_digit(number) for number in numbers)


def without_card_numbers(text: str) -> str:
    return _LONE_CARD_NUMBER.sub("[digits withheld]", text)


def _has_luhn_check_digit(number: str) -> bool:
    weighted = (int(digit) * (1 + place % 2) for place, digit in enumerate(reversed(number)))
    return sum(sum(divmod(value, 10)) for value in weighted) % 10 == 0
