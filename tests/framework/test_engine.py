import asyncio
import gc
import json
import warnings
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from conation import Decision, Engine, PolicyType, Result
from conation.errors import ClosedError, ConfigError, ConflictError, InputError, NotFoundError, OwnershipError
from conation.plugin import Act, Branch, Collection, Plugin, hookimpl
from tests.framework.support import WHO


def test_a_decision_holds_its_whole_account(engine):
    decision = engine.decide("0.6", **WHO)
    assert (decision.policy.action, decision.runner_up) == ("ask", PolicyType.PRAGMATIC_EXPLOITATION)
    assert decision.beliefs.goals == {"a": 0.6, "b": 0.4}
    assert decision.precision == 1
    assert sum(candidate.probability for candidate in decision.candidates) == pytest.approx(1)
    for c in decision.candidates:
        assert c.efe == pytest.approx(c.risk + c.ambiguity - c.novelty)
        assert c.efe == pytest.approx(c.pragmatic - c.information_gain - c.novelty)
    assert "60% likely" in decision.reason
    assert engine.lookup(decision.id) == decision == Decision.model_validate_json(decision.model_dump_json())


@pytest.mark.parametrize("affect", [-1, 0, 1])
def test_a_sure_request_is_answered_whatever_the_affect(engine, affect):
    decision = engine.decide("0.99", affect={"arousal": affect, "dominance": affect}, **WHO)
    assert (decision.policy.goal, decision.precision) == ("a", pytest.approx(1 + 0.8 * affect))


def test_stakes_bring_a_confirmation_sooner(make_bare):
    assert make_bare().decide("0.95", **WHO).policy.action == "answer"
    assert make_bare(goals=[{"name": "a", "stakes": 5}]).decide("0.95", **WHO).policy.action == "ask"


def test_the_unit_of_cost_changes_nothing(make_bare):
    small = make_bare().decide("0.8", **WHO)
    large = make_bare(costs={"wrong": 1000, "question": 100, "handoff": 400}).decide("0.8", **WHO)
    assert [c.efe for c in large.candidates] == pytest.approx([c.efe for c in small.candidates])


def test_questions_stop_at_the_limit_and_start_again_with_a_new_request(engine):
    engine.decide("0.5", **WHO)
    assert [engine.choose(None, **WHO).policy.action for _ in range(2)] == ["ask", "handoff"]
    assert engine.decide("0.5", **WHO).policy.action == "ask"


def test_a_bad_choice_changes_nothing(engine):
    with pytest.raises(InputError, match="no question is open"):
        engine.choose("a", **WHO)
    (offered,) = engine.decide("0.6", **WHO).policy.options
    with pytest.raises(InputError, match="'z' was not offered"):
        engine.choose("z", **WHO)
    answered = engine.choose(offered, **WHO)
    assert (answered.policy.goal, answered.request, answered.state.turn) == (offered, "0.6", 2)


def test_a_repeated_perform_works_once(engine):
    decision = engine.decide("0.99 0.5", **WHO)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(engine.perform, [decision] * 4))
    assert all(result == results[0] for result in results)
    assert results[0].policy.goal == "a"
    assert len(engine.store.records(Collection("searches", "default", "u"))) == 1


def test_what_was_retrieved_outlasts_a_question_but_not_the_request(engine):
    asked = engine.settle(engine.decide("0.6 0.6", **WHO))
    assert engine.choose(asked.policy.options[0], **WHO).guidance.passages[0].text == "found"
    assert engine.decide("0.99", **WHO).guidance.passages == []


def test_an_act_that_fails_is_not_tried_again_in_the_turn(engine):
    after = engine.perform(engine.decide("0.99 0.9", **WHO), result=Result(success=False))
    assert after.policy.action == "handoff"


def test_perform_refuses_outward_and_stale_decisions(engine):
    stale = engine.decide("0.99 0.5", **WHO)
    with pytest.raises(InputError, match="yours to carry out"):
        engine.perform(engine.decide("0.99", **WHO))
    with pytest.raises(ConflictError, match="moved on"):
        engine.perform(stale)


def test_novelty_counts_only_while_learning(make_bare):
    assert make_bare().decide("0.99 0.5", **WHO).candidates[0].novelty > 0
    assert make_bare(learning=False).decide("0.99 0.5", **WHO).candidates[0].novelty == 0


def test_ruled_out_moves_are_not_offered(make_bare):
    assert not make_bare().decide("0.99 0.5", without=["retrieve"], **WHO).policy.inward
    assert len(make_bare(disabled=["CLARIFYING_INTERACTION"]).decide("0.6", **WHO).candidates) == 1


def test_later_feedback_replaces_earlier(engine):
    decision = engine.decide("0.99", **WHO)
    for success in (True, True, False):
        engine.feedback(decision.id, success=success)
    assert [r.data for r in engine.store.records(Collection("lessons", "default"))] == [{"success": False}]
    assert engine.history(session="s")[0].feedback.success is False


def test_feedback_reaches_the_next_step_once(make_bare):
    seen = []

    class Listener(Plugin):
        @hookimpl
        def perceive(self, turn):
            seen.append(turn.observation.signals)

    engine = make_bare(Listener)
    decision = engine.decide("0.99", **WHO)
    for _ in range(2):
        engine.feedback(decision, success=False)
        engine.decide("0.99", **WHO)
    assert seen == [{}, {"failure": 1}, {}]


def test_a_key_makes_a_call_repeatable(engine):
    first = engine.decide("0.99", key="k", **WHO)
    assert engine.decide("0.99", key="k", **WHO) == first
    assert len(engine.history()) == 1


def test_state_kept_by_the_host_can_be_rewound(engine):
    first = engine.decide("0.99", state={}, **WHO)
    saved = json.loads(first.state.model_dump_json())
    forks = [engine.decide(text, state=saved, **WHO) for text in ("0.99", "0.01")]
    assert [fork.state.turn for fork in forks] == [2, 2]
    with pytest.raises(InputError, match=r"state\.version"):
        engine.decide("0.99", state={"version": 99}, **WHO)


def test_a_trial_stores_nothing(engine):
    assert engine.decide("0.6", commit=False, **WHO).policy.action == "ask"
    assert engine.export(user="u")["sessions"] == []


def test_sessions_and_decisions_are_kept_apart(engine):
    decision = engine.decide("0.6", tenant="acme", **WHO)
    with pytest.raises(OwnershipError):
        engine.decide("0.6", session="s", user="other", tenant="acme")
    with pytest.raises(NotFoundError):
        engine.feedback(decision.id, success=True, tenant="acme-corp")
    assert engine.decide("0.6", session="s", user="other", tenant="acme-corp").state.turn == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"text": " \n"}, "text: got"),
        ({"text": [{"type": "image"}]}, "text: got"),
        ({"text": "\ud83d"}, "surrogate"),
        ({"text": "x" * 100_001}, "100,001 characters"),
        ({"user": ""}, "user: got ''"),
        ({"session": 7}, "session: got 7"),
        ({"tenant": "a\0"}, "tenant: got"),
        ({"affect": {"arousal": 2}}, "affect: got"),
        ({"affect": {"joy": 1}}, "affect: got"),
    ],
)
def test_bad_arguments_are_named(engine, arguments, message):
    with pytest.raises(InputError, match=message):
        engine.decide(**{"text": "0.5", **WHO, **arguments})


async def test_overlapping_turns_are_ordered(make_bare):
    engines = [make_bare(), make_bare()]
    decisions = await asyncio.gather(*[engines[n % 2].adecide("0.99", **WHO) for n in range(40)])
    assert sorted(decision.state.turn for decision in decisions) == list(range(1, 41))


class Tidier(Plugin):
    @hookimpl
    def propose(self, turn):
        if turn.observation.idle:
            yield Act("HOMEOSTATIC_REST", "wander", 0.1, [Branch(later_cost=-1)], "there is tidying to do")

    @hookimpl
    def perform(self):
        return Result()


def test_each_session_rests_once_whoever_ticks(make_bare):
    engines = [make_bare(Tidier), make_bare(Tidier)]
    for number in range(6):
        engines[0].decide("0.6", session=str(number), user="u")
    assert engines[0].tick(idle_seconds=60) == []
    with ThreadPoolExecutor(2) as pool:
        made = [decision for batch in pool.map(lambda engine: engine.tick(), engines) for decision in batch]
    assert sorted(d.session for d in made if d.policy.action == "wander") == list("012345")
    assert engines[0].tick() == []
    assert engines[0].choose(None, session="0", user="u").state.turn == 2  # the question stayed open


def test_pruning_keeps_conversations_going(engine):
    (offered,) = engine.decide("0.6", **WHO).policy.options
    assert engine.prune(before=datetime.now(UTC) - timedelta(days=1)) == 0
    assert engine.prune(before=datetime.now(UTC) + timedelta(seconds=1)) == 1
    assert engine.choose(offered, **WHO).policy.goal == offered


def test_a_mistyped_move_is_refused_and_one_name_needs_no_list(make_bare):
    with pytest.raises(InputError, match=r"disabled: 'retreive' .* 'retrieve'"):
        make_bare(disabled=["retreive"])
    engine = make_bare()
    with pytest.raises(InputError, match=r"without: 'Ask' .* 'ask'"):
        engine.decide("0.5", without=["Ask"], **WHO)
    assert engine.decide("0.5", without="ask", **WHO).policy.action != "ask"


@pytest.mark.parametrize("move", ["answer", "handoff", "PRAGMATIC_EXPLOITATION"])
def test_the_endings_cannot_be_ruled_out(make_bare, move):
    with pytest.raises(ConfigError, match=f"disabled: '{move}' is always offered"):
        make_bare(disabled=[move])
    with pytest.raises(InputError, match=f"without: '{move}' is always offered"):
        make_bare().decide("0.99", without=[move], **WHO)


def test_a_config_that_would_do_nothing_is_refused(make_bare):
    with pytest.raises(ConfigError, match=r"Engine\.from_file"):
        Engine("agent.yaml")
    with pytest.raises(ConfigError, match="habit: 'ask' is an action"):
        make_bare(precision={"habit": {"ask": 2}})
    with pytest.raises(ConfigError, match="guardrails: no plugin enforces them"):
        make_bare(soul={"guardrails": ['Never say "free"']}, plugins={"preferences": False})


def test_settle_takes_an_id(engine):
    first = engine.decide("0.99 0.5", tenant="acme", **WHO)
    assert engine.settle(first.id, tenant="acme").parent == first.id


def test_a_report_takes_one_tool_and_a_reply_cut_within_a_character(engine):
    engine.report(engine.decide("0.99", **WHO), reply="Done \ud83d", tools="search")
    report = engine.history()[0].report
    assert (report.reply, [tool.name for tool in report.tools]) == ("Done ?", ["search"])


def test_review_refuses_what_is_neither_text_nor_a_call(engine):
    with pytest.raises(InputError, match="output: got"):
        engine.review({"name": "pay"})


async def test_a_closed_engine_says_so(engine):
    engine.close()
    with pytest.raises(ClosedError):
        engine.decide("0.99", **WHO)
    with pytest.raises(ClosedError):
        await engine.adecide("0.99", **WHO)


async def test_cancelled_calls_leave_nothing_behind(make_bare):
    reached = asyncio.Event()

    class Slow(Plugin):
        @hookimpl
        async def perceive(self):
            reached.set()
            await asyncio.Event().wait()

    engine = make_bare(Slow)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", RuntimeWarning)
        calls = [asyncio.create_task(engine.adecide("0.99", **WHO)) for _ in range(50)]
        await reached.wait()
        for call in calls:
            call.cancel()
        await asyncio.wait(calls)
        assert await engine.ahistory() == []
        engine.close()
        del calls, call
        gc.collect()
    assert [str(warning.message) for warning in caught if warning.category is RuntimeWarning] == []
