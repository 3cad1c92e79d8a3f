"""Alembic's entry point. `app.db.schema.migrate` owns the connection and its transaction."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
