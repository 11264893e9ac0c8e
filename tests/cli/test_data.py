"""Which database export, forget and prune work on, and what they say of it."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
import yaml
from typer.testing import CliRunner

from conation import ConationError, Config, Engine
from conation.errors import NotFoundError
from conation.plugin import Collection, Record
from conation_cli.main import build_app
from tests.framework.support import BARE

COMMANDS = [["export", "--user", "u"], ["forget", "--user", "u"], ["prune", "--days", "1"]]


@pytest.fixture(autouse=True)
def _agent(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("agent.yaml").write_text(yaml.safe_dump({"plugins": BARE}))


def run(command, *options, **variables):
    return (
        CliRunner(env=variables)
        .invoke(build_app(), [command, "agent.yaml", *options], catch_exceptions=False)
        .output
    )


def remember(**overrides):
    with Engine(Config.from_file("agent.yaml", **overrides)) as engine:
        engine.store.put(Collection("notes", "default", "u"), Record("a", text="zanzibar"))


def test_the_variable_and_the_option_name_the_database(database_url):
    remember(database=database_url)
    assert "zanzibar" in run(
        "export", "--user", "u", "--database", database_url, CONATION_DATABASE="sqlite:///no.db"
    )
    said = run("forget", "--user", "u", CONATION_DATABASE=database_url)
    assert "Deleted 1 rows" in said
    assert ("vacuum" in said) == database_url.startswith("postgres")
    assert "Nothing was held" in run("forget", "--user", "u", CONATION_DATABASE=database_url)


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_a_missing_file_is_not_created(command, tmp_path):
    with pytest.raises(NotFoundError, match=r"conation\.db does not exist.*CONATION_DATABASE"):
        run(*command)
    assert [path.name for path in tmp_path.iterdir()] == ["agent.yaml"]


def test_no_tables_are_created_on_postgresql(postgres_url):
    with pytest.raises(NotFoundError, match="holds nothing"):
        run("forget", "--user", "u", CONATION_DATABASE=postgres_url)
    assert sa.inspect(sa.create_engine(postgres_url, poolclass=sa.NullPool)).get_table_names() == []


def test_forget_says_when_a_reader_keeps_the_text_on_disk(tmp_path):
    remember()
    with closing(sqlite3.connect("conation.db", isolation_level=None)) as reader:
        reader.execute("BEGIN").execute("SELECT * FROM conation_records").fetchall()
        with pytest.raises(ConationError, match="not finished"):
            run("forget", "--user", "u")
        reader.execute("COMMIT")
        run("prune", "--days", "1")  # any later start finishes it
        assert not any(b"zanzibar" in path.read_bytes() for path in tmp_path.iterdir())
