"""The first schema."""

from pathlib import Path

from alembic import op

from app.db.schema import run_files

revision = "0001"
down_revision = None


def upgrade() -> None:
    run_files(op.get_bind(), Path(__file__).parents[1] / revision)
