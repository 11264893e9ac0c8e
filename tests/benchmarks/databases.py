"""Empty databases for the benchmarks that run on both kinds."""

import os
import secrets
import tempfile
from pathlib import Path

import sqlalchemy as sa


def empty_databases():
    """Each kind's name, a URL and a scratch folder. PostgreSQL comes too if CONATION_TEST_POSTGRES is set."""
    with tempfile.TemporaryDirectory() as folder:
        yield "SQLite", f"sqlite:///{folder}/conation.db", Path(folder)
    if not (server := os.environ.get("CONATION_TEST_POSTGRES")):
        return
    url, name = sa.make_url(server).set(drivername="postgresql+psycopg"), f"bench_{secrets.token_hex(6)}"
    admin = sa.create_engine(url, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT")
    with admin.connect() as connection, tempfile.TemporaryDirectory() as folder:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
        try:
            yield "PostgreSQL", url.set(database=name).render_as_string(False), Path(folder)
        finally:
            connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")
