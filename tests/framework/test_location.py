"""A database that the config does not name belongs to one agent."""

import runpy
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from conation import Engine
from conation.errors import ConfigError
from conation.plugin import Collection, Record
from conation.testing import FakeEmbeddings
from tests.framework.support import BARE

NOTES = Collection("notes", "default", "u")


def goals(*names):
    return [{"name": name, "examples": [f"about {name}"]} for name in names]


CLINIC = {"goals": goals("book", "results", "hours")}
SHOP = {"goals": goals("refund", "track")}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def visit(config, note, file=None):
    """Start an agent, leave a note, and return the notes that it found."""
    config = {**config, "plugins": BARE}
    if file:
        Path(file).write_text(yaml.safe_dump(config))
    with (Engine.from_file if file else Engine)(file or config, embedder=FakeEmbeddings()) as engine:
        found = [record.key for record in engine.store.records(NOTES)]
        engine.store.put(NOTES, Record(note))
    return found


@pytest.mark.parametrize(
    ("one", "other", "files"),
    [
        (CLINIC, SHOP, (None, None)),
        (CLINIC, {}, (None, None)),
        ({"soul": {"name": "Clinic"}}, {"soul": {"name": "Shop"}}, (None, None)),
        ({"soul": {"purpose": "Heal"}}, {"soul": {"purpose": "Sell"}}, (None, None)),
        (CLINIC, CLINIC, ("north.yaml", "south.yaml")),
        (CLINIC, SHOP, ("agent.yaml", None)),
    ],
)
def test_another_agent_gets_its_own_database(one, other, files, caplog):
    assert visit(one, "one", files[0]) == visit(other, "other", files[1]) == []
    assert "belongs to another agent" in caplog.text
    assert visit(one, "again", files[0]) == ["one"]
    assert visit(other, "again", files[1]) == ["other"]


@pytest.mark.parametrize(
    ("edited", "files"),
    [
        ({"goals": goals("book", "results", "hours", "parking", "fees", "cancel", "x")}, (None, None)),
        ({"goals": goals("book", "results", "opening")}, (None, None)),
        ({**CLINIC, "soul": {"name": "Ada"}, "slip": 0.1}, (None, None)),
        ({**SHOP, "soul": {"name": "Rewritten"}}, ("agent.yaml", "agent.yaml")),
        (CLINIC, (None, "agent.yaml")),
        (CLINIC, ("agent.yaml", None)),
    ],
)
def test_an_edited_agent_keeps_its_data(edited, files):
    visit(CLINIC, "before", files[0])
    assert visit(edited, "after", files[1]) == ["before"]


@pytest.mark.parametrize("rules", [{"costs": {"wrong": 50}}, {"soul": {"guardrails": ['Never say "free"']}}])
def test_agents_that_are_open_together_and_differ_in_their_rules_share_nothing(rules):
    def start(config):
        return Engine({**config, "plugins": BARE | {"preferences": {}}}, embedder=FakeEmbeddings())

    with start(CLINIC) as one, start(CLINIC) as twin, start(CLINIC | rules) as other:
        one.store.put(NOTES, Record("note"))
        assert (len(twin.store.records(NOTES)), other.store.records(NOTES)) == (1, [])
    with start(CLINIC | rules) as other, start(CLINIC) as one:
        assert (len(one.store.records(NOTES)), other.store.records(NOTES)) == (1, [])


def test_files_of_examples_are_told_apart_by_what_they_hold():
    def agent(folder, *names):
        Path(folder).mkdir()
        Path(folder, "examples.csv").write_text(
            "text,goal\n" + "".join(f"about {name},{name}\n" for name in names)
        )
        return {"goals": {"file": f"{folder}/examples.csv"}}

    visit(agent("clinic", "book", "results"), "before")
    assert visit(agent("shop", "refund", "track"), "other") == []
    assert visit(agent("moved", "book", "results", "fees"), "after") == ["before"]


def test_a_moved_folder_and_a_renamed_file_keep_their_data(tmp_path):
    (tmp_path / "old").mkdir()
    visit(CLINIC, "before", "old/agent.yaml")
    (tmp_path / "old").rename(tmp_path / "new")
    (tmp_path / "new/agent.yaml").unlink()
    assert visit(CLINIC, "after", "new/clinic.yaml") == ["before"]


@pytest.mark.parametrize(
    "other", [{"goals": goals("refund", "track", "hours")}, {**CLINIC, "soul": {"name": "B"}}]
)
def test_an_agent_that_may_be_either_is_refused_with_both_fixes(other):
    visit({**CLINIC, "soul": {"name": "A"}}, "one")
    with pytest.raises(ConfigError, match=r"that agent, set `database: sqlite:///conation.db`.*another, set"):
        visit(other, "other")
    assert visit({**other, "database": "sqlite:///conation.db"}, "shared") == ["one"]


def run(script, config):
    """As `visit`, from a script in the folder. The note is the script's name."""
    Path(script).write_text("engine = Engine(config, embedder=embedder)")
    given = {"Engine": Engine, "config": {**config, "plugins": BARE}, "embedder": FakeEmbeddings()}
    with runpy.run_path(script, given)["engine"] as engine:
        found = [record.key for record in engine.store.records(NOTES)]
        engine.store.put(NOTES, Record(script))
    return found


@pytest.mark.parametrize(
    ("clinic", "shop"),
    [
        ({}, {}),
        ({"soul": {"name": "Ada", "purpose": "Heal"}}, {"soul": {"name": "Ada", "purpose": "Sell"}}),
        ({"goals": goals("hours", "address", "book")}, {"goals": goals("hours", "address", "refund")}),
    ],
)
def test_look_alikes_from_two_scripts_do_not_share_unasked(clinic, shop):
    run("clinic.py", clinic)
    with pytest.raises(ConfigError, match=r"\(clinic.py\).*another, set"):
        run("shop.py", shop)
    assert run("clinic.py", clinic) == ["clinic.py"]
    Path("clinic.py").unlink()
    assert run("renamed.py", clinic) == ["clinic.py"]


def test_two_scripts_may_build_one_agent_and_either_may_edit_it():
    run("serve.py", CLINIC)
    assert run("admin.py", CLINIC) == ["serve.py"]
    edited = {"goals": goals("book", "results", "opening")}
    assert run("admin.py", edited) == ["serve.py", "admin.py"]
    assert len(run("serve.py", edited)) == 2


def test_a_file_without_an_owner_is_adopted_once():
    visit(CLINIC, "old")
    with closing(sqlite3.connect("conation.db")) as connection:
        connection.execute("DROP TABLE conation_owner")
    assert visit(CLINIC, "new") == ["old"]
    assert visit(SHOP, "other") == []


def test_an_agent_that_names_the_usual_file_keeps_it_from_one_that_does_not():
    visit({**CLINIC, "database": "sqlite:///conation.db"}, "one")
    assert visit(SHOP, "other") == []


@pytest.mark.parametrize("named", [{}, {"database": "sqlite:///named.db"}])
def test_only_its_owner_may_read_a_new_database(named, tmp_path):
    with Engine({**named, "plugins": BARE}, embedder=FakeEmbeddings()) as engine:
        engine.store.put(NOTES, Record("note"))
        assert {file.stat().st_mode & 0o777 for file in tmp_path.iterdir() if file.stat().st_size} == {0o600}
