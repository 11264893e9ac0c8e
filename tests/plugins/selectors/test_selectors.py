import pytest

from conation.plugin import Plugin, hookimpl
from tests.framework.support import BARE, Stated


def test_sampling_follows_q_and_logs_its_propensity(make_engine):
    engine = make_engine({"plugins": BARE | {"selectors": {"mode": "sample"}}}, plugins=[Stated], seed=0)
    decisions = [engine.decide("0.88", session="s", user="u", commit=False) for _ in range(300)]
    chances = {candidate.policy.action: candidate.probability for candidate in decisions[0].candidates}
    assert 0.2 < chances["ask"] < 0.8
    assert sum(d.policy.action == "ask" for d in decisions) / 300 == pytest.approx(chances["ask"], abs=0.08)
    assert all(d.propensity == pytest.approx(chances[d.policy.action]) for d in decisions)


class Doubtful(Plugin):
    @hookimpl
    def classify(self, turn):
        chance = float(turn.observation.text)
        return {"parcel": chance, "login": 1 - chance}


def test_the_habit_is_learned_from_feedback_and_counts_for_more_at_low_precision(make_engine):
    goals = [
        {"name": "parcel", "examples": ["track my order"]},
        {"name": "login", "examples": ["I can't log in"]},
    ]
    config = {"goals": goals, "precision": {"caution": 0}, "plugins": {"memory": False}}
    engine = make_engine(config, plugins=[Doubtful])

    def move(chance, dominance=0):
        return engine.decide(
            chance, session="s", user="new", commit=False, affect={"dominance": dominance}
        ).policy.action

    before = [move("0.92"), move("0.94"), move("0.94", -1)]
    for user in map(str, range(30)):
        engine.feedback(engine.decide("0.99", session=user, user=user), success=False)
    assert before == ["answer"] * 3
    assert [move("0.92"), move("0.94"), move("0.94", -1)] == ["ask", "answer", "ask"]
