"""Tickets: each is one thing that does not agree, and holds the money that it has yet to explain."""

from app.tickets.lifecycle import assign, close, comment, note, open_ticket, release
from app.tickets.reading import find_open, get_ticket, open_for_payment
from app.tickets.ticket import HoldingAccount, Kind, Ticket

__all__ = [
    "HoldingAccount",
    "Kind",
    "Ticket",
    "assign",
    "close",
    "comment",
    "find_open",
    "get_ticket",
    "note",
    "open_for_payment",
    "open_ticket",
    "release",
]
