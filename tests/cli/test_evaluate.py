import json
import random
from pathlib import Path

import pytest

from conation import Config, Engine
from conation.errors import InputError
from conation.plugin import Plugin, hookimpl
from conation.testing import FakeEmbeddings
from conation_cli.evaluation import replay, scripted
from tests.cli.test_agent_commands import agent, run  # noqa: F401


@pytest.mark.usefixtures("agent")
def test_eval_counts_mistakes_and_writes_a_safe_report():
    rows = "Where is my order?;TRACK_ORDER\nWhere is my order? <script>;book_repair\nWho won the football?;\n"
    Path("requests.csv").write_text(f"Requests in May\n\nText;Goal\n{rows}")
    summary = json.loads(run("eval", "agent.yaml", "requests.csv", "--json", "--no-report"))
    assert (summary["cost"], summary["wrong"], summary["handoffs"]) == pytest.approx((10 / 3, 1 / 3, 1 / 3))
    assert summary["confused"] == [{"wanted": "book_repair", "answered": "track_order", "count": 1}]
    assert "Calibration error" in run("eval", "agent.yaml", "requests.csv")
    page = Path("conation-eval.html").read_text()
    assert (page.count("<svg"), "<script>" in page, "&lt;script&gt;" in page) == (2, False, True)
    assert not Path("conation.db").exists()


@pytest.mark.usefixtures("agent")
def test_eval_names_a_goal_that_the_agent_lacks():
    Path("requests.csv").write_text("text,goal\nhello,track_ordr\n")
    with pytest.raises(InputError, match=r"line 2.*Did you mean 'track_order'"):
        run("eval", "agent.yaml", "requests.csv")


@pytest.mark.parametrize("stated", [{"goals": ["a"]}, {"replies": {"red": ["a"], "blue": ["b"]}}])
def test_the_scripted_user_answers_the_bank(stated):
    items = [{"name": name, "examples": ["I forgot my PIN", "reset my PIN"]} for name in "ab"]
    goals = {"items": items, "questions": [{"text": "Which?", **stated}]}
    with scripted.trial_engine(Config(goals=goals, limits={"options": 0})) as engine:
        for goal in "ab":
            played = scripted.play(engine, scripted.Request("I forgot my PIN", goal), goal, 0)
            assert (played.ending.goal, played.questions) == (goal, 1)


@pytest.mark.usefixtures("agent")
def test_replay_says_when_the_log_is_too_thin():
    run("chat", input="Where is my order?\n/good")
    output = run("replay", "agent.yaml")
    assert "the same moves in 100%" in output
    assert output.count("The log cannot support this") == 4


class Unsure(Plugin):
    @hookimpl
    def classify(self):
        return {"a": 0.88, "b": 0.12}


def estimates_for(logging, changed, *, name_the_goal):
    """Log 600 requests whose goal is a 88% of the time, and replay them."""
    base = {"goals": [{"name": "a"}, {"name": "b"}], "database": "sqlite://", "learning": False, "slip": 0}
    options, rng = {"plugins": [Unsure], "embedder": FakeEmbeddings(), "seed": 0}, random.Random(0)
    with Engine(base | logging, **options) as engine:
        for number in range(600):
            who, goal = {"session": str(number), "user": "u"}, "a" if rng.random() < 0.88 else "b"
            decision = engine.decide("request", **who)
            while decision.policy.action == "ask" and not decision.shadow:
                decision = engine.choose(goal if goal in decision.policy.options else None, **who)
            engine.feedback(
                decision, success=decision.policy.goal == goal, goal=goal if name_the_goal else None
            )
        episodes = replay.finished_requests(engine.history(last=10_000))
    with Engine(Config.from_mapping(base | changed), **options) as engine:
        return replay.estimate([replay.replay(engine, one, str(n)) for n, one in enumerate(episodes)], 12)[
            "estimates"
        ]


def test_weighted_estimates_cover_the_true_cost():
    found = estimates_for({"plugins": {"selectors": {"mode": "sample"}}}, {}, name_the_goal=False)
    for name in ("inverse_propensity", "doubly_robust"):  # the changed agent asks once, and is then right
        assert found[name]["low"] - 1e-9 <= 1 <= found[name]["high"] + 1e-9
        assert found[name]["high"] - found[name]["low"] < 0.3


def test_a_move_that_was_never_tried_is_not_estimated_by_weights():
    found = estimates_for({}, {"disabled": ["ask"]}, name_the_goal=True)
    assert "never tried" in found["inverse_propensity"]
    assert found["logged"]["cost"] == 1
    assert found["simulated"]["low"] < 1.2 < found["simulated"]["high"]


def test_a_shadow_log_supports_only_a_simulation():
    found = estimates_for({"shadow": True}, {}, name_the_goal=True)
    assert "only 0 requests were acted on" in found["doubly_robust"]
    assert found["simulated"]["cost"] == 1
