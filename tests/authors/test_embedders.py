"""After a change of embedder, an agent behaves as if it had always had the new one."""

import numpy as np
import pytest

from conation import Engine
from conation.testing import FakeClock, FakeEmbeddings

GOALS = [
    {"name": "lost_card", "examples": ["I lost my card", "my card was stolen", "Я потерял карту"]},
    {"name": "new_card", "examples": ["I need a new card", "send my card again", "Нужна новая карта"]},
]


class Turned(FakeEmbeddings):
    """As good as the fake and of the same size, but in another space."""

    def embed_query(self, text):
        return np.roll(super().embed_query(text), 1)


class Positive:
    def __init__(self, source):
        self.source = source

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text):
        return self.source.embed_query(text) ** 4 + 1e-9


def teach(engine):
    engine.remember("Мою собаку зовут Рекс", user="u", id="dog")
    engine.remember("I live in Leeds", user="u", id="home")
    decision = engine.settle(engine.decide("the plastic has vanished", session="past", user="u"))
    engine.feedback(decision, success=False, goal="lost_card")


def behaviour(engine):
    recalled = engine.recall("Как зовут мою собаку", user="u", k=1)
    passages = engine.plugins["memory"].search("when is the branch open", user="u", partitions=["documents"])
    beliefs = engine.decide("plastic vanished", session="now", user="u", commit=False).beliefs
    assert (recalled[0].id, next(iter(beliefs.goals))) == ("dog", "lost_card")
    return [recalled[0].score, passages[0].score, *beliefs.hypotheses()]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (FakeEmbeddings(), FakeEmbeddings(96)),
        (FakeEmbeddings(), Turned()),
        (Positive(FakeEmbeddings()), Positive(Turned())),
    ],
    ids=["another size", "the same size", "the same signs"],
)
def test_stored_vectors_follow_the_embedder(make_engine, tmp_path, monkeypatch, old, new):
    (hours := tmp_path / "hours.md").write_text("The branch is open from nine to five.")
    config = {"goals": GOALS, "knowledge": [hours], "plugins": {"memory": {"episodes": False}}}
    monkeypatch.setenv("CONATION_CACHE", str(tmp_path / "apart"))
    with Engine({**config, "database": "sqlite://"}, embedder=new, clock=FakeClock()) as always_new:
        teach(always_new)
        expected = behaviour(always_new)
        always_new.remember("Мою собаку звали Шарик", user="u", id="dog")
        expected_later = behaviour(always_new)

    monkeypatch.setenv("CONATION_CACHE", str(tmp_path / "shared"))
    before = make_engine(config, embedder=old, clock=FakeClock())
    teach(before)
    behaviour(before)
    after = make_engine(config, embedder=new, clock=FakeClock())
    assert behaviour(after) == pytest.approx(expected, abs=1e-4)

    # During a rolling deployment, the old one still writes.
    before.remember("Мою собаку звали Шарик", user="u", id="dog")
    assert behaviour(after) == pytest.approx(expected_later, abs=1e-4)
