"""Keeping card numbers out."""

import re

from app.refusals import Invalid

# As many digits as the shortest card number, however they are grouped. No check digit is tested: a mistyped
# card number is as secret as a right one.
_CARD_NUMBER = re.compile(r"\d(?:[\W_]{0,3}\d){11,}")
# Narrower, for messages: an id such as `pay_019b…` or a large amount can hold as many digits.
_LONE_CARD_NUMBER = re.compile(r"\b\d(?:[ .-]?\d){11,}\b")


class CardNumberRefused(Invalid):
    pass


def refuse_card_number(token: object) -> object:
    if _CARD_NUMBER.search(str(token)):
        raise CardNumberRefused(
            "`payment_method` looks like a card number, and has not been stored. Send the gateway's token "
            "for the card, or a `return_url` to use the gateway's hosted page."
        )
    return token


def without_card_numbers(text: str) -> str:
    return _LONE_CARD_NUMBER.sub("[digits withheld]", text)
