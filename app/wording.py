"""Phrases that messages share. Pages use `app.web.formats`, which knows the reader's locale."""


def counted(count: int, noun: str) -> str:
    """`1 ticket`, `1,200 tickets`."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
