"""Finds the files that ship with the code."""

from pathlib import Path
from typing import Literal

_PACKAGE = Path(__file__).parent


def folder(name: Literal["sql", "static", "templates"]) -> Path:
    """A wheel carries these folders inside the package; a checkout keeps them beside it."""
    packaged = _PACKAGE / name
    return packaged if packaged.is_dir() else _PACKAGE.parent / name
