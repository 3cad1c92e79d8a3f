"""Backups, on PostgreSQL's own tools. Trueup keeps nothing outside the database, so one file holds it all."""

from app.backups.archive import back_up
from app.backups.restoring import restore

__all__ = ["back_up", "restore"]
