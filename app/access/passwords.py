"""Passwords are kept only as Argon2id hashes."""

import unicodedata

from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError

from app.refusals import Invalid

MIN_LENGTH = 8
MAX_LENGTH = 256

HASHER = PasswordHasher()


class UnsuitablePassword(Invalid):
    pass


def hash_new(password: str) -> str:
    if not MIN_LENGTH <= len(password) <= MAX_LENGTH:
        raise UnsuitablePassword(f"A password has {MIN_LENGTH} to {MAX_LENGTH} characters.")
    return HASHER.hash(_normalized(password))


def matches(password: str, hashed: str) -> bool:
    try:
        return HASHER.verify(hashed, _normalized(password))
    except VerifyMismatchError:
        return False


def _normalized(password: str) -> str:
    """Keyboards differ in whether an accented letter is one character or two."""
    return unicodedata.normalize("NFKD", password)
