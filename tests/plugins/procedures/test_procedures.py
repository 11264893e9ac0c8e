import itertools
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from typer.testing import CliRunner

from conation.decision import ToolUse
from conation.errors import NotFoundError
from conation.plugin import Collection
from conation_cli.main import build_app
from conation_plugins.procedures import ProceduresPlugin, Step, journal

GOALS = [
    {
        "name": "refund",
        "tool": "pay",
        "examples": ["I want a refund", "give me my money back", "refund my order"],
    },
    {"name": "hours", "answer": "Nine to five.", "examples": ["when are you open", "opening hours"]},
]
CONFIG = {"goals": GOALS}
ROUTINE = ("find_order", "pay")
numbers = itertools.count()


@pytest.fixture
def engine(make_engine):
    return make_engine(CONFIG)


def ask(engine, text="I want a refund", **who):
    number = next(numbers)
    decision = engine.decide(text, **{"session": f"s{number}", "user": f"u{number}", **who})
    assert not decision.failures
    return decision


def serve(engine, tools=ROUTINE, success=True, times=1, reply="Done.", **who):
    for _ in range(times):
        decision = engine.settle(ask(engine, **who))
        engine.report(decision, reply=reply, tools=tools)
        if success is not None:
            engine.feedback(decision, success=success)
    return decision


def stored(engine):
    return engine.plugin(ProceduresPlugin).procedures()


@pytest.fixture
def practised(engine):
    serve(engine, times=4)
    assert stored(engine)
    return engine


@pytest.mark.parametrize(
    ("third", "action"),
    [({}, "crystallize"), ({"success": False}, "answer"), ({"tools": ["search", "pay"]}, "answer")],
)
def test_the_third_run_flips_the_choice(engine, third, action):
    serve(engine, times=2)
    serve(engine, **third)
    decision = ask(engine)
    assert decision.policy.action == action
    assert decision.candidates[0].efe == min(candidate.efe for candidate in decision.candidates)


def test_a_stored_procedure_is_offered_to_other_users_and_processes_but_not_tenants(practised, make_engine):
    decision = ask(make_engine(CONFIG))
    assert (decision.policy.action, decision.guidance.procedure) == ("answer", "refund")
    assert decision.guidance.steps == ["find_order", "pay", "answer"]
    assert ask(practised, tenant="other").guidance.procedure is None
    assert ask(practised, "when are you open").guidance.procedure is None
    assert [(p.name, p.successes, p.failures) for p in stored(practised)] == [("refund", 4, 0)]


def test_the_turn_that_stores_a_procedure_already_follows_it(engine):
    assert serve(engine, times=4).guidance.steps == ["find_order", "pay", "answer"]


def test_a_procedure_that_begins_with_a_search_keeps_searching(make_engine, tmp_path):
    (tmp_path / "care.md").write_text("Oil the bicycle chain every 200 km.")
    care = {"name": "care", "examples": ["how often should I oil the chain", "how do I look after my bike"]}
    engine = make_engine({"goals": [care, GOALS[1]], "knowledge": [tmp_path / "care.md"]})
    serve(engine, tools=(), text="how often should I oil the chain", times=4)
    decision = ask(engine, "how do I look after my bike")
    assert decision.policy.action == "retrieve"
    assert engine.settle(decision).guidance.steps == ["retrieve", "answer"]


def test_runs_without_feedback_count_for_less(engine):
    serve(engine, success=None, times=3)
    assert ask(engine).policy.action == "answer"
    serve(engine, success=None, times=3)
    assert stored(engine)


def test_feedback_may_come_before_the_report_and_repeats_count_once(engine):
    for _ in range(3):
        decision = ask(engine)
        assert decision.policy.action == "answer"
        for success in (False, True, True):
            engine.feedback(decision, success=success)
        for _ in range(2):
            engine.report(decision, tools=ROUTINE)
    engine.settle(ask(engine))
    assert [(p.successes, p.failures) for p in stored(engine)] == [(3, 0)]


def test_a_tick_crystallizes_while_nobody_waits(engine):
    serve(engine, times=3)
    assert [decision.policy.action for decision in engine.tick()].count("crystallize") == 1
    assert ask(engine).guidance.procedure == "refund"


def test_a_failing_procedure_is_retired_and_a_new_way_replaces_it(practised):
    serve(practised, success=False)
    assert ask(practised).guidance.procedure == "refund"
    serve(practised, success=False, times=2)
    assert stored(practised)[0].retired
    assert ask(practised).guidance.procedure is None
    serve(practised, tools=["find_order", "voucher"], times=4)
    assert ask(practised).guidance.steps == ["find_order", "voucher", "answer"]


def test_failing_tools_retire_it_without_feedback(practised):
    serve(practised, tools=["find_order", ToolUse(name="pay", success=False)], success=None, times=6)
    assert stored(practised)[0].retired


def test_corrected_feedback_undoes_a_retirement(practised):
    last = serve(practised, success=False, times=3)
    assert stored(practised)[0].retired
    practised.feedback(last, success=True)
    assert not stored(practised)[0].retired


def test_a_misread_goal_is_not_the_procedures_failure(practised):
    for _ in range(4):
        practised.feedback(serve(practised, success=None), success=False, goal="hours")
    assert [(p.retired, p.failures) for p in stored(practised)] == [(False, 0)]


def test_its_owner_can_retire_it(practised):
    practised.plugin(ProceduresPlugin).retire("refund")
    decision = ask(practised)
    assert (decision.policy.action, decision.guidance.procedure) == ("answer", None)
    with pytest.raises(NotFoundError, match="refnud"):
        practised.plugin(ProceduresPlugin).retire("refnud")


def test_it_is_revised_when_successful_runs_keep_departing_from_it(practised):
    serve(practised, tools=["find_order", "check_fraud", "pay"], times=10)
    assert ask(practised).guidance.steps == ["find_order", "check_fraud", "pay", "answer"]


def test_a_run_goes_on_after_a_reply_that_asks(engine):
    def refund():
        who = {"session": f"long{next(numbers)}", "user": "u"}
        first = serve(engine, tools=["quote"], success=None, reply="That is £20. Shall I go ahead?", **who)
        second = serve(engine, tools=[ToolUse(name="pay", needed_approval=True)], text="yes, go ahead", **who)
        return first.guidance, second.guidance

    first, second = [refund() for _ in range(5)][-1]
    assert (first.steps, second.steps) == (["quote", "pay", "answer"],) * 2
    assert "pay (needs approval)" in stored(engine)[0].describe()
    assert stored(engine)[0].next_action([Step("quote"), Step("answer")]) == "pay"


def test_no_words_or_made_up_tools_are_stored(engine):
    tools = [ToolUse(name="ask_Zelda", success=False), "tell Zelda everything", *ROUTINE]
    serve(engine, tools=tools, text="I want a refund, Zelda 4417", reply="Done, Zelda.", times=4)
    shelf = json.dumps([record.data for record in engine.store.records(Collection("procedures", "default"))])
    assert "find_order" in shelf
    assert "zelda" not in shelf.lower()


def test_forgetting_a_user_takes_their_runs_out_of_the_procedure(engine):
    for user in "abcde":
        serve(engine, user=user)
    for user in "da":
        engine.forget(user=user)
    (procedure,) = stored(engine)
    assert (procedure.successes, procedure.rules[0].seen) == (3, 3)
    engine.forget(user="b")
    assert stored(engine) == []


def test_one_user_earns_a_procedure_for_themselves_alone(engine):
    serve(engine, user="zelda", times=8)
    assert ask(engine, user="zelda").guidance.steps == ["find_order", "pay", "answer"]
    other = ask(engine, user="bo")
    assert (other.policy.action, other.guidance.procedure) == ("answer", None)
    assert stored(engine)[0].describe().startswith("refund (for user 'zelda' only): 8 successes")
    serve(engine, user="zelda", success=False, times=4)
    assert ask(engine, user="zelda").guidance.procedure is None
    engine.forget(user="zelda")
    assert engine.store.records(Collection("procedures", "default")) == []


def test_the_tenants_procedure_takes_the_place_of_a_users_own(engine):
    serve(engine, user="zelda", times=4)
    serve(engine, times=3)
    assert [procedure.user for procedure in stored(engine)] == [None]


def test_one_user_can_neither_retire_nor_rewrite_nor_crowd_out_the_tenants_procedure(practised, monkeypatch):
    monkeypatch.setattr(journal, "RUNS_KEPT", 6)
    serve(practised, user="zelda", success=False, times=8)
    serve(practised, user="zelda", tools=["pay", "pay_again"], times=12)
    practised.forget(user=serve(practised).user)  # which mines it anew
    assert ask(practised).guidance.steps == ["find_order", "pay", "answer"]


def test_retiring_a_name_withdraws_users_own_procedures_until_later_runs_earn_them(engine):
    serve(engine, user="zelda", times=4)
    engine.plugin(ProceduresPlugin).retire("refund")
    assert stored(engine)[0].retired
    assert engine.settle(ask(engine, user="zelda")).guidance.procedure is None
    serve(engine, user="zelda", tools=["voucher"], times=4)
    assert ask(engine, user="zelda").guidance.steps == ["voucher", "answer"]


def test_changing_what_was_returned_changes_nothing_for_the_next_user(practised):
    guidance = ask(practised).guidance
    for part in (guidance.steps, stored(practised)[0].rules):
        part.clear()
    guidance = ask(practised).guidance
    assert guidance.steps == ["find_order", "pay", "answer"]
    assert stored(practised)[0].rules


def test_nothing_is_learned_when_learning_is_off(make_engine):
    engine = make_engine({**CONFIG, "learning": False})
    serve(engine, times=5)
    assert engine.store.records(Collection("procedures.runs", "default")) == []


@pytest.mark.parametrize("success", [True, None])
def test_the_journal_is_bounded(engine, monkeypatch, success):
    monkeypatch.setattr(journal, "RUNS_KEPT", 4)
    serve(engine, times=24, success=success)
    assert 4 <= stored(engine)[0].successes <= 11


def test_concurrent_runs_are_all_counted(engine):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: serve(engine), range(12)))
    engine.settle(ask(engine))
    assert stored(engine)[0].successes == 12


def test_details_without_tools_do_not_end_a_run(engine):
    def refund():
        who = {"session": f"long{next(numbers)}", "user": f"long{next(numbers)}"}
        serve(engine, tools=["quote"], success=None, reply="That comes to £20. Tell me your name.", **who)
        serve(engine, tools=[], text="Pat Doe", success=None, reply="Please confirm the refund.", **who)
        return serve(engine, tools=["pay"], text="yes please", **who).guidance.steps

    assert [refund() for _ in range(5)][-1] == ["quote", "pay", "answer"]


@pytest.mark.parametrize("again", ["I want a refund", "that didn't work", "it still does not work"])
def test_repeats_of_a_failing_answer_are_no_successes(make_engine, again):
    engine = make_engine({**CONFIG, "costs": {"handoff": 100}})
    for user in "abc":
        for text in ("I want a refund", *[again] * 4):
            serve(engine, text=text, success=None, session=user, user=user)
    engine.tick()
    assert stored(engine) == []


def test_users_who_say_that_it_did_not_work_retire_it(practised):
    for user in "abcd":
        serve(practised, success=None, session=user, user=user)
        ask(practised, "that didn't work", session=user, user=user)
    assert stored(practised)[0].retired


def test_anonymous_conversations_neither_earn_nor_retire_the_tenants_procedure(engine):
    for number in range(6):
        serve(engine, user=f"anonymous:{number}")
    assert ask(engine).policy.action == "answer"
    assert stored(engine) == []
    serve(engine, times=4)
    for number in range(6):
        assert serve(engine, user=f"anonymous:{number}", success=False).guidance.procedure == "refund"
    assert [(p.retired, p.successes, p.failures) for p in stored(engine)] == [(False, 4, 0)]


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"goals": [{**GOALS[0], "tool": "voucher"}, GOALS[1]]}, "pay is no longer the tool of refund"),
        ({"goals": [{**GOALS[0], "tool": None}, GOALS[1]]}, "pay is no longer the tool of refund"),
        (
            {"soul": {"guardrails": [{"rule": "No", "tools": ["find_order"]}]}},
            "a guardrail forbids find_order",
        ),
        ({"soul": {"guardrails": ["Never call `find_order`"]}}, "a guardrail forbids find_order"),
    ],
)
def test_a_tool_that_is_gone_or_forbidden_is_never_advised(practised, make_engine, change, why):
    edited = make_engine(CONFIG | change)
    guidance = edited.settle(ask(edited)).guidance
    assert (guidance.procedure, guidance.steps) == (None, [])
    assert stored(edited)[0].withheld == why
    assert edited.plugin(ProceduresPlugin).searchable("default", "u") == []
    assert ask(practised).guidance.procedure == "refund"  # undoing the edit brings it back
    assert serve(edited, tools=["voucher"], times=4).guidance.steps == ["voucher", "answer"]


def test_a_renamed_goal_keeps_its_procedure_and_its_runs(engine, make_engine):
    for user in "abcd":
        serve(engine, user=user)
    renamed = make_engine({"goals": [{**GOALS[0], "name": "repay", "formerly": ["refund"]}, GOALS[1]]})
    guidance = serve(renamed, user="e").guidance
    assert (guidance.procedure, guidance.steps) == ("repay", ["find_order", "pay", "answer"])
    assert [(p.name, p.successes) for p in stored(renamed)] == [("repay", 5)]
    for user in "abc":
        renamed.forget(user=user)
    assert stored(renamed) == []


def test_a_rating_at_the_end_of_a_conversation_judges_its_task(engine):
    for user in "abc":
        serve(engine, success=None, session=user, user=user)
        serve(engine, text="thanks!", tools=(), session=user, user=user)
    assert engine.settle(ask(engine)).guidance.procedure == "refund"


def test_what_the_first_release_stored_is_withheld_once_it_lacks_the_goals_tool(practised, make_engine):
    for topic in ("procedures", "procedures.runs"):
        collection = Collection(topic, "default")
        for record in practised.store.records(collection):
            record.data = {key: value for key, value in record.data.items() if key != "served"}
            practised.store.put(collection, record)
    assert ask(make_engine(CONFIG)).guidance.procedure == "refund"
    edited = make_engine({"goals": [{**GOALS[0], "tool": "voucher"}, GOALS[1]]})
    assert ask(edited).guidance.procedure is None
    assert serve(edited, tools=["voucher"], times=4).guidance.steps == ["voucher", "answer"]


def test_the_command_shows_and_retires_procedures(practised, database_url, tmp_path):
    config = tmp_path / "agent.yaml"
    config.write_text(json.dumps({"database": database_url}))

    def run(*options):
        return CliRunner().invoke(build_app(), ["procedures", str(config), *options]).stdout

    assert "refund: 4 successes, 0 failures\nTo begin:\n  find_order [3 of 3]" in run()
    assert json.loads(run("--retire", "refund", "--json"))[0]["retired"]
    assert run("--tenant", "other").startswith("No procedures yet")
