"""A package outside Conation replaces the built-ins and adds a policy, through its entry points and the config."""

import ast
import shutil
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from conation import Engine
from conation.plugin import Plugin, hookimpl
from conation.testing import FakeEmbeddings, PluginContract
from conation_cli.main import build_app
from conation_langgraph import chat_graph
from tests.authors import outsider

ENTRY_POINTS = """[conation]
cheap_desk = outsider:CheapDesk
excitable = outsider:Excitable
notebook = outsider:Notebook
never_asks = outsider:NeverAsks
arithmetic = outsider:Arithmetic
memory = outsider:Notebook
"""
GOALS = [{"name": name, "examples": [name], "answer": "Done."} for name in ("lost", "late")]
WHO = {"session": "s", "user": "u"}


class Torn(Plugin):
    @hookimpl
    def classify(self):
        return {"lost": 0.5, "late": 0.5}


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Lays the package out as pip would, and gives a function that makes engines."""
    shutil.copy(outsider.__file__, tmp_path)
    (info := tmp_path / "outsider-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: outsider\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(ENTRY_POINTS)
    monkeypatch.syspath_prepend(tmp_path)

    def start(*, torn=False, **plugins):
        config = {"database": "sqlite://", "plugins": plugins, "goals": GOALS if torn else []}
        return Engine(config, embedder=FakeEmbeddings(), plugins=[Torn] if torn else [])

    yield start
    sys.modules.pop("outsider", None)


def test_the_package_imports_only_the_plugin_interface():
    nodes = ast.walk(ast.parse(Path(outsider.__file__).read_text()))
    imports = [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    assert {node.module for node in imports} == {"dataclasses", "conation.plugin"}


def test_an_installed_plugin_is_not_imported_until_it_is_named(start):
    with start(torn=True) as engine:
        assert engine.decide("my card", **WHO).policy.action == "ask"
    assert "outsider" not in sys.modules


@pytest.mark.parametrize(("settings", "action"), [(True, "handoff"), ({"handoff": 9}, "ask")])
def test_preferences_are_replaced(start, settings, action):
    with start(torn=True, preferences=False, cheap_desk=settings) as engine:
        assert engine.decide("my card", **WHO).policy.action == action


def test_homeostasis_is_replaced(start):
    with start(homeostasis=False, excitable=True) as engine:
        decisions = [engine.decide(text, **WHO) for text in ("Well", "Well!!", "Well!!")]
    assert [decision.homeostasis.arousal for decision in decisions] == [0, 0.5, 1]
    assert [decision.precision for decision in decisions] == [1, 1.25, 1.5]


def test_the_built_ins_rest_on_a_replacements_load(start):
    with start(excitable=True) as engine:
        assert engine.decide("Well", **WHO).policy.action == "answer"
        assert engine.decide("Well!!!!", **WHO).policy.action == "reflect"


def test_memory_is_replaced(start):
    with start(memory=False, notebook=True) as engine:
        engine.remember("My dog is Rex", user="u", id="dog")
        assert list(engine.plugins["notebook"].pages["default", "u"]) == ["dog"]
        assert engine.export(user="u")["records"] == []
        decision = engine.decide("What is my dog called?", **WHO)
        assert (decision.policy.action, decision.policy.plugin) == ("retrieve", "notebook")
        assert [passage.text for passage in engine.settle(decision).guidance.passages] == ["My dog is Rex"]
        engine.forget(user="u")
        assert engine.recall("dog", user="u") == []


@pytest.mark.parametrize("built_in", [False, True])
def test_the_selector_is_replaced(start, built_in):
    with start(torn=True, selectors=built_in, never_asks=True) as engine:
        decision = engine.decide("my card", **WHO)
    assert decision.candidates[0].policy.action == "ask"
    assert (decision.policy.action, decision.reason) == ("handoff", "This agent never asks.")


def test_a_new_policy_competes_in_the_graph_with_all_four_replaced(start):
    off = dict.fromkeys(("preferences", "homeostasis", "memory", "selectors"), False)
    on = dict.fromkeys(("excitable", "notebook", "never_asks", "arithmetic"), True)
    with start(**off, **on, cheap_desk={"handoff": 4}) as engine:
        graph, config = chat_graph(engine), {"configurable": {"thread_id": "s", "user": "u"}}
        result = graph.invoke({"messages": [{"role": "user", "content": "19 + 23"}]}, config)
        assert engine.decide("Hello", session="other", user="u").policy.action == "answer"
    first, last = result["conation_decisions"]
    assert [candidate.policy.type for candidate in first.candidates] == ["CALCULATION", last.policy.type]
    assert result["messages"][-1].text == "42"
    assert first.failures == last.failures == []


@pytest.mark.usefixtures("start")
def test_the_command_lists_the_package(tmp_path):
    (agent := tmp_path / "agent.yaml").write_text("plugins: [arithmetic]")
    listed = CliRunner().invoke(build_app(), ["plugins", str(agent)]).output
    rows = [" ".join(line.split()) for line in listed.splitlines()]
    assert "arithmetic outsider 1.0 yes believe, propose, perform" in rows
    assert "notebook outsider 1.0 no" in rows
    assert "memory outsider 1.0 name taken" in rows
    assert any(row.startswith("memory conation") and " yes " in row for row in rows)


class TestNotebook(PluginContract):
    plugin = outsider.Notebook
    config = {"plugins": {"memory": False}}


class TestArithmetic(PluginContract):
    plugin = outsider.Arithmetic
    config = {"goals": []}
    messages = ["1 + 2"]
