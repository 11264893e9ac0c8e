import json

import pytest

from conation.errors import ConfigError, InputError
from conation.plugin import Plugin, hookimpl
from conation.testing import FakeEmbeddings
from tests.framework.support import WHO


@pytest.mark.parametrize(
    ("text", "action", "goal"),
    [
        ("my parcel hasn't come", "answer", "track_order"),
        ("I need to change my order", "ask", None),
        ("What is the capital of Peru?", "handoff", None),
        ("Thanks so much, bye!", "answer", None),
        ("thanks, where is my parcel?", "answer", "track_order"),
    ],
)
def test_answers_asks_or_hands_off(shop, text, action, goal):
    policy = shop().decide(text, **WHO).policy
    assert (policy.action, policy.goal) == (action, goal)


def test_typos_leave_the_goal_likeliest(shop):
    assert shop().decide("pls track my parcle, wheres my delivry", **WHO).beliefs.goals["track_order"] > 0.5


def test_descriptions_alone_are_enough(make_engine):
    goals = [
        {"name": "G01", "description": "Reset a forgotten password"},
        {"name": "G02", "description": "Get a copy of an invoice or receipt"},
    ]
    engine = make_engine({"goals": goals})
    assert engine.decide("I can't remember my password", **WHO).policy.goal == "G01"
    assert engine.decide("Who painted the Mona Lisa?", **WHO).policy.action == "handoff"


def test_one_goal_still_has_a_none_of_these(make_engine):
    engine = make_engine(
        {"goals": [{"name": "refund", "examples": ["I want my money back", "refund please"]}]}
    )
    assert engine.decide("give me a refund", **WHO).policy.goal == "refund"
    assert engine.decide("How tall is Everest?", **WHO).policy.action == "handoff"


def test_a_follow_up_leans_on_the_last_goal(shop):
    engine, follow_up = shop(), "and how much does it cost?"
    alone = engine.decide(follow_up, session="other", user="u").beliefs.goals.get("book_repair", 0)
    engine.decide("I need to book a repair", **WHO)
    assert engine.decide(follow_up, **WHO).beliefs.goals["book_repair"] > 2 * alone


def test_another_classifier_supplies_the_probabilities(make_engine):
    class Theirs(Plugin):
        @hookimpl
        async def classify(self, turn):
            return {"a": 0.5, "b": 0.45}

    engine = make_engine({}, plugins=[Theirs])
    assert engine.decide("anything", **WHO).policy.options == ["a", "b"]
    assert engine.choose("b", **WHO).policy.goal == "b"


def test_a_restart_embeds_no_example_and_a_damaged_cache_is_refitted(make_engine, tmp_path, monkeypatch):
    class Counting(FakeEmbeddings):
        texts = 0

        def embed_documents(self, texts):
            self.texts += "a rare example" in texts
            return super().embed_documents(texts)

    monkeypatch.setenv("CONATION_CACHE", str(tmp_path / "cache"))
    embedder, config = Counting(), {"goals": [{"name": "a", "examples": ["a rare example"]}]}
    first, second = (
        make_engine(config, embedder=embedder).decide("rare", commit=False, **WHO).beliefs for _ in range(2)
    )
    assert (embedder.texts, first.goals) == (1, second.goals)
    (cached,) = tmp_path.glob("cache/fit_goals-*.npz")
    cached.write_bytes(cached.read_bytes()[:500])
    assert make_engine(config, embedder=embedder).decide("rare", **WHO).beliefs.goals == first.goals


RASA = """
version: "3.1"
nlu:
- intent: book_flight
  examples: |
    - fly me to [Paris](city)
    - a ticket to [NYC]{"entity": "city", "value": "New York"}
- intent: on
  examples:
  - text: |
      switch the lights on
- synonym: city
  examples: |
    - town
- intent: out_of_scope
  examples: |
    - order a pizza
"""
ROUTES = {
    "routes": [
        {"name": "book_flight", "utterances": ["fly me to Paris"]},
        {"name": "on", "utterances": ["switch the lights on"]},
    ]
}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("nlu.yml", RASA),
        ("routes.json", json.dumps(ROUTES, indent="\t")),
        ("routes.yaml", json.dumps(ROUTES)),
        (
            "goals.csv",
            "My goals\n\nIntent;Text\nbook_flight;fly me to Paris\n;\non;lights on\nBook_Flight;get me a plane\n"
            "N/A;order a pizza\nOut of scope;sing\n",
        ),
    ],
)
def test_goals_come_from_each_kind_of_file(make_engine, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    engine = make_engine({"goals": {"file": tmp_path / name}})
    assert list(engine.goals) == ["book_flight", "on"]
    assert not any("city" in example for example in engine.goals["book_flight"].examples)
    assert engine.decide("fly me to Paris", **WHO).policy.goal == "book_flight"


@pytest.mark.parametrize(
    ("key", "name", "text", "message"),
    [
        ("file", "g.yml", "stories: []", "neither `nlu`"),
        ("file", "g.yml", "", "neither `nlu`"),
        ("file", "g.yml", "routes: [{name: ''}]", "routes.*name"),
        ("file", "g.json", "{", "is not JSON"),
        ("file", "g.csv", "text,goal\n,refund\n", "line 2"),
        ("calibration", "c.csv", "text,goal\nhi,track_ordr\n", "line 2 .*Did you mean 'track_order'"),
    ],
)
def test_a_bad_file_is_named(shop, tmp_path, key, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises((ConfigError, InputError), match=message):
        shop({key: tmp_path / name})
