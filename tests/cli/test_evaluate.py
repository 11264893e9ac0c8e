import json
import random
from pathlib import Path

import pytest
from typer.testing import CliRunner

from conation import Config, Engine
from conation.errors import InputError
from conation.evaluation import replay_turns, whole_conversations
from conation.plugin import Plugin, hookimpl
from conation.testing import FakeEmbeddings
from conation_cli.evaluation import replay, scripted
from conation_cli.main import build_app
from tests.cli.test_agent_commands import agent, run  # noqa: F401


@pytest.mark.usefixtures("agent")
def test_eval_counts_mistakes_and_writes_a_safe_report():
    rows = "Track my parcel;TRACK_ORDER\nTrack my parcel <script>;book_repair\nWho won the football?;\n"
    Path("requests.csv").write_text(f"Requests in May\n\nText;Goal\n{rows}")
    summary = json.loads(run("eval", "agent.yaml", "requests.csv", "--json", "--no-report"))
    assert (summary["cost"], summary["wrong"], summary["handoffs"]) == pytest.approx((10 / 3, 1 / 3, 1 / 3))
    assert summary["confused"] == [{"wanted": "book_repair", "answered": "track_order", "count": 1}]
    assert "Calibration error" in run("eval", "agent.yaml", "requests.csv")
    page = Path("conation-eval.html").read_text()
    assert (page.count("<svg"), "<script>" in page, "&lt;script&gt;" in page) == (2, False, True)
    assert not Path("conation.db").exists()


def evaluate(rows, *options):
    Path("requests.csv").write_text(f"text,goal\n{rows}")
    arguments = ["eval", "agent.yaml", "requests.csv", "--no-report", *options]
    return CliRunner(env={"COLUMNS": "160"}).invoke(build_app(), arguments, catch_exceptions=False)


@pytest.mark.usefixtures("agent")
def test_eval_leads_with_what_costs_most_hand_offs_and_questions_included():
    rows = "I need to change my order,cancel_order\nWho won the football?,book_repair\nTrack my parcel,track_order"
    summary = json.loads(evaluate(rows, "--json").stdout)
    handed_off, asked = summary["costliest"]
    assert (handed_off["wanted"], handed_off["happened"], handed_off["cost"]) == (
        "book_repair",
        "handed off",
        4,
    )
    assert asked["happened"].endswith("then answered cancel_order")
    assert [one["goal"] for one in summary["goals"]] == ["book_repair", "cancel_order", "track_order"]
    assert sum(summary["cost_by_cause"].values()) == pytest.approx(summary["cost"])
    output = evaluate(rows).stdout
    assert output.index("Who won") < output.index("Goals that cost most") < output.index("Lower is better")


@pytest.mark.usefixtures("agent")
def test_eval_accepts_knowledge_and_small_talk():
    rows = "Are you open on Saturdays?,knowledge\nhello,Small talk\nWhat oil should I put on the chain?,knowledge"
    assert json.loads(evaluate(rows, "--json").stdout)["cost"] == 0
    assert json.loads(evaluate("Track my parcel,knowledge", "--json").stdout)["wrong"] == 1


@pytest.mark.usefixtures("agent")
def test_eval_fails_past_a_limit_or_a_baseline():
    good, bad = "Track my parcel,track_order\n", "Who won the football?,book_repair\n"
    Path("before.json").write_text(evaluate(good + bad, "--json", "--max-cost", "2").stdout)
    for options, code in [
        (["--max-cost", "2", "--max-wrong", "0", "--baseline", "before.json"], 0),
        (["--max-cost", "1.9"], 1),
    ]:
        assert evaluate(good + bad, *options).exit_code == code
    assert evaluate("Track my parcel,book_repair", "--max-wrong", "0.5").exit_code == 1
    worse = evaluate(good + 2 * bad, "--baseline", "before.json")
    assert (worse.exit_code, "from 2.000" in worse.stderr, "book_repair (+4)" in worse.stderr) == (
        1,
        True,
        True,
    )
    assert evaluate(good + 2 * bad, "--baseline", "before.json", "--tolerance", "0.4").exit_code == 0
    with pytest.raises(InputError, match="is not an evaluation"):
        evaluate(good, "--baseline", "agent.yaml")


@pytest.mark.usefixtures("agent")
def test_eval_takes_whole_conversations():
    Path("talks.yaml").write_text("""
- name: repair
  turns:
  - {user: I need to book a repair, expect: book_repair, assistant: "Which day?"}
  - {user: Friday, expect: book_repair}
  - {user: Track my parcel, expect: return_item}
  - {user: nothing is expected of this}
""")
    summary = json.loads(run("eval", "agent.yaml", "talks.yaml", "--json", "--no-report"))
    assert (summary["requests"], [one["where"] for one in summary["costliest"]]) == (3, ["repair, turn 3"])


@pytest.mark.usefixtures("agent")
def test_the_commands_consult_a_judge():
    Path("judge.py").write_text(
        "def choose(case):\n    open('asked', 'a').write(case.text + '\\n')\n    return 'change_address'"
    )
    text, judge = "stop the delivery", ["--judge", "judge.py:choose"]
    Path("talk.yaml").write_text(f"- turns: [{{user: '{text}'}}]")
    assert "Consult" in run("chat", "--why", *judge, input=text)
    assert "decides 0 of 1 turns" in run("replay", "agent.yaml", *judge)
    run("test", "agent.yaml", "talk.yaml", *judge)
    evaluate(f"{text},change_address", *judge)
    assert Path("asked").read_text().splitlines() == [text] * 4


@pytest.mark.usefixtures("agent")
@pytest.mark.parametrize("judge", ["judge.py", "judge.py:missing"])
def test_a_judge_that_is_not_there_is_named(judge):
    Path("judge.py").write_text("def choose(case): return None")
    with pytest.raises(InputError, match=r"--judge: got 'judge\.py"):
        evaluate("hello,", "--judge", judge)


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


TALK = "Track my parcel\n/good\nI need to change my order\n1\nWho won the football?\nthanks"


@pytest.mark.usefixtures("agent")
def test_replay_lists_the_turns_that_a_change_decides_differently():
    run("chat", input=TALK)
    same = json.loads(run("replay", "agent.yaml", "--json"))
    assert (same["turns"], same["changed"], same["agreement"]) == (5, [], 1)
    assert list(same["logged_versions"]) == [same["config_version"]]

    stricter = Path("agent.yaml").read_text().replace("title: track an order", "confirm: true")
    Path("changed.yaml").write_text(stricter)
    for options in ([], ["--against", "agent.yaml"]):
        result = json.loads(run("replay", "changed.yaml", "--json", *options))
        first = result["changed"][0]
        assert (first["message"], first["before"], first["verdict"]) == (
            "Track my parcel",
            "track_order",
            "worse",
        )
        assert result["config_version"] != same["config_version"]
    assert "Was track_order, now ask (track_order" in run("replay", "changed.yaml")


@pytest.mark.usefixtures("agent")
def test_replay_needs_no_feedback_and_passes_over_picks_that_were_not_asked_for():
    run("chat", input="I need to change my order\n1")
    Path("changed.yaml").write_text(Path("agent.yaml").read_text() + "disabled: [ask]")
    result = json.loads(run("replay", "changed.yaml", "--json"))
    assert (result["turns"], [one["before"][:3] for one in result["changed"]]) == (1, ["ask"])


def test_replay_follows_the_clock_and_releases_of_the_log(make_engine, embedder):
    now, who = [0.0], {"session": "s", "user": "u"}
    goals = [{"name": "repair", "examples": ["book a repair", "fix my bike"]}, {"name": "refund"}]
    engine = make_engine({"goals": goals, "hold_after_handoff": True}, clock=lambda: now[0])
    for text in ("let me talk to a human", "hello?", None, "book a repair", "Friday"):
        now[0] += 10_000
        engine.decide(text, **who) if text else engine.release(**who)
    replayed = list(replay_turns(engine.config, whole_conversations(engine.history()), embedder=embedder))
    assert [one.differs for one in replayed] == [False] * 4
    assert whole_conversations(engine.history(last=2)) == []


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
