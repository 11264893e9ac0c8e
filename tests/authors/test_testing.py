"""Each contract test catches the fault that it is there for, and the fakes do as they say."""

import itertools
import subprocess
import sys
from unittest import SkipTest

import pytest
from langchain_core.messages import AIMessage

from conation.plugin import Act, Branch, Homeostasis, Plugin, Record, hookimpl
from conation.testing import FakeClock, FakeEmbeddings, FakeModel, PluginContract
from conation.testing.chat import FakeChatModel
from tests.authors.outsider import Notebook

COUNTER = itertools.count()
WINNER = Act("NEW", "new", 0, [Branch(later_cost=-99)], "it pays")


def faulty(base=Plugin, **hooks):
    return type("Faulty", (base,), {"name": "faulty", **{name: hookimpl(f) for name, f in hooks.items()}})


def hoard(self, turn):
    turn.put(turn.collection("faulty"), Record(str(next(COUNTER))))


def share_memories(self, query, tenant, k):
    return Notebook.recall(self, query, tenant, "tester", k)


def run(test, plugin):
    getattr(type("Contract", (PluginContract,), {"plugin": plugin})(), f"test_{test}")()


@pytest.mark.parametrize(
    ("test", "plugin", "message"),
    [
        ("hooks_are_marked", type("Faulty", (Plugin,), {"believe": lambda self: None}), "Put @hookimpl"),
        (
            "every_hook_takes_every_kind_of_observation",
            faulty(perceive=lambda self, turn: turn.observation.text.lower()),
            "failed in `perceive`",
        ),
        ("every_hook_takes_every_kind_of_observation", faulty(learn=lambda self: 1 / 0), "failed in `learn`"),
        ("hooks_serve_threads_and_async_callers", faulty(decided=lambda self: 1 / 0), "failed in `decided`"),
        (
            "step_hooks_are_pure",
            faulty(regulate=lambda self: Homeostasis(load=next(COUNTER) % 2)),
            "The same turn gave",
        ),
        (
            "step_hooks_are_pure",
            faulty(believe=lambda self, turn: turn.beliefs.hazards.update(own=0.1)),
            "in place",
        ),
        (
            "workers_agree",
            faulty(
                decided=lambda self: setattr(self, "heard", 0.1),
                believe=lambda self, turn: turn.beliefs.with_hazard("own", getattr(self, "heard", 0)),
            ),
            "what is committed",
        ),
        (
            "state_holds_no_message",
            faulty(believe=lambda self, turn, state: state.update(said=turn.observation.text)),
            "Keep text in records",
        ),
        (
            "an_act_is_performed_by_its_plugin",
            faulty(propose=lambda self: [WINNER], perform=lambda self: None),
            "Result",
        ),
        ("repeated_feedback_replaces_what_was_learned", faulty(learn=hoard), "Key them"),
        ("nothing_is_learned_when_learning_is_off", faulty(learn=hoard), "turn.learning"),
        (
            "review_takes_replies_and_tool_calls",
            faulty(review=lambda self, output: output.lower() and None),
            "`review`|Return a reason",
        ),
        (
            "memories_are_found_replaced_and_kept_apart",
            faulty(Notebook, recall=share_memories),
            "Another user",
        ),
        ("memories_are_found_replaced_and_kept_apart", faulty(Notebook, forget=lambda self: None), "outlive"),
        ("a_user_is_exported_and_forgotten", faulty(forget=lambda self: 1 / 0), "failed in .?forget"),
    ],
)
def test_the_contract_catches(test, plugin, message):
    with pytest.raises(Exception, match=message):
        run(test, plugin)


def test_the_contract_skips_a_hook_that_is_not_there():
    with pytest.raises(SkipTest):
        run("review_takes_replies_and_tool_calls", faulty(learn=hoard))


def test_the_fakes_need_no_test_framework_or_model_library():
    code = "import sys, conation.testing; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"pytest", "langchain_core", "langgraph", "onnxruntime"} & set(loaded.split())


def test_the_fakes():
    card, lost_card, cake = FakeEmbeddings().embed_documents(["my card", "My lost card", "bake cake"])
    assert card @ lost_card > 0.7 > 0.3 > card @ cake
    model = FakeModel(["a", "b"])
    assert ([model(prompt) for prompt in "123"], model.prompts) == (["a", "b", "a"], ["1", "2", "3"])
    clock = FakeClock(10)
    clock.advance(5)
    assert clock() == clock() == 15


def test_the_chat_model_streams_and_calls_tools():
    call = {"name": "pay", "args": {"amount": 1}, "id": "1", "type": "tool_call"}
    model = FakeChatModel(
        replies=[AIMessage("", tool_calls=[call]), lambda seen: f"You said {seen[-1].text}"]
    )
    assert [found for chunk in model.bind_tools([]).stream("pay") for found in chunk.tool_calls] == [call]
    assert [chunk.text for chunk in model.stream("hi") if chunk.text] == ["You ", "said ", "hi"]
    assert model.invoke("again").text == "You said again"
    assert len(model.prompts) == 3
    assert FakeChatModel().prompts == []
