"""Alembic's entry point. The store hands it a connection whose transaction spans all the revisions."""

from alembic import context

context.configure(**context.config.attributes)
context.run_migrations()
