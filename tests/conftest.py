"""Fixtures that every test may use."""

import os
import secrets
from contextlib import ExitStack
from functools import cache

import pytest
import sqlalchemy as sa

from conation import Engine
from conation.embedding import OnnxEmbeddings

POSTGRES_URL = os.environ.get("CONATION_TEST_POSTGRES")


@pytest.fixture(scope="session", autouse=True)
def _private_cache(pytestconfig):
    """One cache for all runs, workers and the programs that they start. Its keys follow the source."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CONATION_CACHE", str(pytestconfig.cache.mkdir("conation")))
        yield


@pytest.fixture(scope="session")
def embedder():
    """The real default model, loaded once and remembering its vectors."""
    model = OnnxEmbeddings()
    model.embed_query = cache(model.embed_query)
    return model


@pytest.fixture
def postgres_url():
    """An empty schema of its own, on the server that CONATION_TEST_POSTGRES names."""
    if not POSTGRES_URL:
        pytest.skip("CONATION_TEST_POSTGRES is not set")
    url, schema = (
        sa.make_url(POSTGRES_URL).set(drivername="postgresql+psycopg"),
        f"test_{secrets.token_hex(6)}",
    )
    admin = sa.create_engine(url, poolclass=sa.NullPool)
    with admin.begin() as connection:
        connection.exec_driver_sql("SELECT pg_advisory_xact_lock(1)")
        connection.exec_driver_sql("CREATE EXTENSION IF NOT EXISTS vector SCHEMA public")
        connection.exec_driver_sql(f"CREATE SCHEMA {schema}")
    yield url.update_query_dict({"options": f"-csearch_path={schema},public"}).render_as_string(False)
    with admin.begin() as connection:
        connection.exec_driver_sql(f"DROP SCHEMA {schema} CASCADE")


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request, tmp_path):
    """Runs a test once on each database."""
    if request.param == "postgres":
        return request.getfixturevalue("postgres_url")
    return f"sqlite:///{tmp_path / 'conation.db'}"


@pytest.fixture
def make_engine(database_url, embedder):
    """`make_engine(config, **options)`. A test's engines share one database, and are closed for it."""
    with ExitStack() as stack:

        def make(config=None, **options):
            options.setdefault("embedder", embedder)
            return stack.enter_context(Engine({"database": database_url, **(config or {})}, **options))

        yield make
