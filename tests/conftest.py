"""Fixtures that every test may use."""

import gc
import os
import secrets
import shutil
import sys
from contextlib import ExitStack, closing
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path

import pytest
import sqlalchemy as sa

from conation import Engine
from conation.embedding import DEFAULT_FILE, DEFAULT_MODEL, OnnxEmbeddings
from conation.store.database import Database

POSTGRES_URL = os.environ.get("CONATION_TEST_POSTGRES")


def pytest_configure():
    gc.set_threshold(50_000)  # at Python's 700, sweeping for garbage takes a tenth of the time


def pytest_collection_finish():
    """No later sweep need look at what the imports left."""
    gc.freeze()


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


@pytest.fixture(scope="session", autouse=True)
def _shared_by_engines(embedder):
    """A program builds one engine and the tests thousands, so these share the default model and the plugins found."""

    def load(*named):
        return embedder if named == (DEFAULT_MODEL, DEFAULT_FILE) else OnnxEmbeddings(*named)

    scan = cache(lambda group, *folders: entry_points(group=group))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("conation.engine.OnnxEmbeddings", load)
        patch.setattr("conation.plugin.registry.entry_points", lambda group: scan(group, *sys.path))
        yield


@pytest.fixture(scope="session")
def migrated(tmp_path_factory):
    """An empty database to copy, which is quicker than migrating one for each test."""
    path = tmp_path_factory.mktemp("template") / "conation.db"
    with closing(Database(f"sqlite:///{path}", path.parent)) as database:
        database.migrate()
    return path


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
def make_engine(database_url, embedder, migrated):
    """`make_engine(config, **options)`. A test's engines share one database, and are closed for it."""
    with ExitStack() as stack:

        def make(config=None, **options):
            config = {"database": database_url, **(config or {})}
            file = Path(database_url.removeprefix("sqlite:///"))
            if config["database"] == f"sqlite:///{file}" and not file.exists():
                shutil.copy(migrated, file)
            options.setdefault("embedder", embedder)
            return stack.enter_context(Engine(config, **options))

        yield make
