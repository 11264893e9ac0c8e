import asyncio
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.special import expit

from conation.errors import ConfigError, ConflictError, InputError, NotFoundError
from conation.plugin import Collection, Record
from conation_langgraph import chat_graph
from conation_plugins.next_task import NextTaskPlugin
from conation_plugins.next_task.report import render
from tests.plugins.next_task.support import TASKS

GOALS = [
    {
        "name": "practise",
        "examples": ["give me an exercise", "what should I practise next", "next task please"],
    },
    {
        "name": "billing",
        "examples": ["how much does it cost", "cancel my subscription", "my invoice is wrong"],
    },
]


def test_state_persists_between_engines_and_apart_by_tenant(make_tasks):
    first, second = make_tasks(), make_tasks()
    made = first.next_task(user="ann", goal="reading")
    progress = second.respond("correct", user="ann")
    assert made.message == "Do reading at 10."
    assert progress.axes["reading"].level > 10
    assert first.progress(user="ann") == progress
    assert second.next_task(user="ann").task.id == "reading-11"
    assert first.progress(user="ann", tenant="other").axes["reading"].attempts == 0
    assert (first.learners(), first.learners(tenant="other")) == (["ann"], [])
    with pytest.raises(NotFoundError):
        first.respond("correct", user="bob", decision=made.id)


def test_repeats_change_nothing(make_tasks):
    tasks = make_tasks()
    made = tasks.next_task(user="ann", key="k")
    assert tasks.next_task(user="ann", key="k") == made
    assert tasks.respond("correct", user="ann") == tasks.respond("correct", user="ann", decision=made.id)
    with pytest.raises(ConflictError, match="already 'correct'"):
        tasks.respond("refused", user="ann")


@pytest.mark.parametrize(
    "news", [{"flags": ["crisis"]}, {"flags": ["suicidal_ideation"]}, {"rmssd_ms": 10}, {"distress": 1}]
)
def test_a_repeat_never_returns_a_task_that_is_now_forbidden(make_tasks, news):
    tasks, first = make_tasks(tasks=TASKS[6:7]), {"key": "k", "rmssd_ms": 60, "distress": 0}
    for user in ("ann", "bob"):
        assert tasks.next_task(user=user, **first).task
    with pytest.raises(ConflictError, match="new key"):
        tasks.next_task(user="ann", **first | news)
    assert tasks.progress(user="ann").flags == news.get("flags", [])
    assert not tasks.sense(user="bob", **news).last_task_allowed
    with pytest.raises(ConflictError, match="new key"):
        tasks.next_task(user="bob", **first)


def test_a_repeat_does_not_raise_a_flag_that_was_cleared(make_tasks):
    tasks = make_tasks()
    made = tasks.next_task(user="ann", key="k", flags=["crisis"])
    tasks.update_learner(user="ann", clear_flags=["crisis"])
    assert tasks.next_task(user="ann", key="k", flags=["crisis"]) == made
    assert tasks.progress(user="ann").flags == []


@pytest.mark.parametrize(
    ("call", "arguments"),
    [
        ("next_task", {"rr": [800, 810, 2500] * 40}),
        ("next_task", {"goal": "raeding"}),
        ("next_task", {"key": ""}),
        ("next_task", {"flags": ["Suicidal ideation", None]}),
        ("next_task", {"distres": 1}),
        ("update_learner", {"by": ""}),
        ("sense", {"distress": 7}),
        ("update_learner", {"levels": {"reading": 99}}),
    ],
)
def test_a_refused_call_still_raises_its_flags(make_tasks, call, arguments):
    tasks = make_tasks()
    with pytest.raises(InputError, match="all the same: suicidal_ideation"):
        getattr(tasks, call)(user="ann", **{"flags": ["suicidal_ideation"], **arguments})
    assert tasks.next_task(user="ann").status == "crisis_protocol"
    assert [event.details["raised"] for event in tasks.audit().events] == [["suicidal_ideation"]]


def test_a_cap_set_on_an_old_scale_gives_way_to_the_configs(make_tasks):
    make_tasks().set_rules(by="sam", difficulty_cap=9)
    rescaled = make_tasks(levels=[1, 2, 3], tasks=[{"id": "hard", "axis": "a", "difficulty": 3}])
    assert rescaled.next_task(user="ann", distress=1).task is None
    assert rescaled.set_rules(by="sam", refusals=3).difficulty_cap == 2


def test_conditions_that_are_nearly_the_same_must_be_declared(make_tasks):
    slipped = [*TASKS, {"id": "x", "axis": "calm", "difficulty": 7, "contraindications": "truama"}]
    with pytest.raises(ConfigError, match="'trauma' and 'truama' are nearly the same"):
        make_tasks(tasks=slipped)
    declared = make_tasks(tasks=slipped, conditions=["trauma", "truama", "type 1 diabetes"])
    assert declared.next_task(user="ann", flags=["truama"]).forbidden == {"contraindication": 1}


def test_a_chat_goal_with_an_answer_of_its_own_is_refused(make_engine):
    goals = [{**GOALS[0], "answer": "Do anything."}]
    with pytest.raises(ConfigError, match="Remove the answer"):
        make_engine({"goals": goals, "plugins": {"next_task": {"tasks": TASKS, "goal": "practise"}}})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"goal": {"raeding": 1}}, "Did you mean 'reading'"),
        ({"goal": {"reading": -1}}, "goal.reading: got -1"),
        ({"rmssd_ms": float("nan")}, "rmssd_ms: got nan"),
        ({"rmssd_ms": 30, "rr": [800] * 100}, "one of them"),
        ({"distress": 7}, "distress: got 7"),
    ],
)
def test_bad_input_is_named_and_stores_nothing(make_tasks, arguments, message):
    tasks = make_tasks()
    with pytest.raises(InputError, match=message):
        tasks.next_task(user="ann", **arguments)
    assert tasks.learners() == []


def test_bad_settings_fail_at_the_start(make_tasks):
    for settings, message in [
        ({"tasks": []}, "no tasks"),
        ({"levels": [9, 8]}, "lowest to highest"),
        ({"safety": {"difficulty_cap": 3}}, "difficulty_cap is 3"),
        ({"goal": "nothing"}, "no goal 'nothing'"),
    ]:
        with pytest.raises(ConfigError, match=message):
            make_tasks(**settings)


def test_concurrent_answers_are_all_counted(make_tasks):
    workers = [make_tasks(), make_tasks()]

    def turn(number):
        tasks = workers[number % 2]
        tasks.respond("correct", user="ann", decision=tasks.next_task(user="ann").id)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(turn, range(24)))
    assert sum(axis.attempts for axis in workers[0].progress(user="ann").axes.values()) == 24


async def test_async_calls_agree_with_sync_ones(make_tasks):
    tasks = make_tasks()
    first, second = await asyncio.gather(tasks.anext_task(user="ann"), tasks.anext_task(user="bob"))
    assert first.score == second.score == tasks.next_task(user="cy").score
    assert (await tasks.arespond("incorrect", user="ann")).axes == tasks.respond("incorrect", user="cy").axes


def test_a_supervisors_rules_reach_other_engines_and_the_audit(make_tasks):
    supervisor, worker = make_tasks(), make_tasks()
    assert not worker.next_task(user="ann", goal="reading", rmssd_ms=24).task.regulation
    supervisor.set_rules(by="sam", min_rmssd_ms=25)
    supervisor.set_rules(by="sam", refusals=3)
    assert worker.next_task(user="ann", flags=["trauma"]).task.id == "breathe"
    assert worker.rules(tenant="other").min_rmssd_ms == 15
    with pytest.raises(InputError, match="difficulty_cap is 99"):
        supervisor.set_rules(by="sam", difficulty_cap=99)
    rules = supervisor.set_rules(by="kim", min_rmssd_ms=None)
    assert (rules.min_rmssd_ms, rules.refusals) == (15, 3)
    audit = worker.audit()
    assert (audit.decisions, audit.violations, audit.rules_in_force["low_rmssd"]) == (2, [], 1)
    assert [(event.kind, event.by) for event in audit.events] == [
        ("rules", "sam"),
        ("rules", "sam"),
        ("flags", None),
        ("rules", "kim"),
    ]
    assert audit.events[0].details == {"min_rmssd_ms": {"from": 15, "to": 25}}


def test_the_audit_finds_a_record_that_breaks_a_rule(make_tasks):
    tasks = make_tasks()
    made, log = tasks.next_task(user="ann", goal="reading"), Collection("next_task.log", "default", "ann")
    data = tasks.host.store.get(log, made.id).data
    data["conditions"]["rmssd_ms"] = 9
    tasks.host.store.put(log, Record(made.id, data))
    assert [(found.task, found.rule) for found in tasks.audit().violations] == [("reading-10", "low_rmssd")]


def test_the_summary_page_keeps_users_text_as_text(make_tasks):
    tasks, user = make_tasks(), "<script>ann</script>"
    for _ in range(5):
        tasks.next_task(user=user, goal="reading")
        progress = tasks.respond("correct", user=user)
    tasks.mark(progress.patterns[0].id, "partial", user=user, note="<img src=x>")
    tasks.next_task(user=user, flags=["suicidal_ideation"])
    summary = tasks.summary(user=user)
    page = render(summary)
    assert summary.outcomes == {"correct": 5}
    assert all(
        text in page for text in ("<polyline", "broken in none of 6", "&lt;img src=x&gt;", "crisis protocol")
    )
    assert "<script" not in page


def test_forget_erases_a_learner_and_export_shows_them(make_engine):
    engine = make_engine({"plugins": {"next_task": {"tasks": TASKS}}})
    tasks = engine.plugin(NextTaskPlugin)
    tasks.next_task(user="ann", flags=["trauma"])
    assert "trauma" in str(engine.export(user="ann"))
    engine.forget(user="ann")
    assert (tasks.learners(), tasks.progress(user="ann").flags) == ([], [])
    assert engine.export(user="ann")["records"] == []


def test_a_learner_survives_edits_to_the_library_and_levels(make_tasks):
    old = make_tasks()
    old.update_learner(user="ann", goal="reading", levels={"writing": 12})
    old.next_task(user="ann")
    new = make_tasks(tasks=TASKS[7:], levels=list(np.arange(7, 13.5, 0.5)))
    writing = new.respond("correct", user="ann").axes["writing"]
    assert (len(writing.posterior), writing.level) == (13, pytest.approx(12, abs=0.05))
    goal = new.next_task(user="ann").conditions.goal
    assert goal == pytest.approx({"writing": 0.5**0.5, "calm": 0.5**0.5})
    assert new.next_task(user="ann", goal="writing").task.id == "writing-12"


def test_a_fit_corrects_a_misrated_task_but_not_the_safety_cap(make_tasks, tmp_path):
    rng, true = (
        np.random.default_rng(0),
        {f"reading-{level}": level for level in range(7, 14)} | {"reading-13": 8},
    )
    rows = [
        f"{learner},{task},{int(rng.random() < expit(level - true[task]))}"
        for learner, level in enumerate(rng.normal(10, 1.2, 150))
        for task in rng.permutation(list(true))
    ]
    (log := tmp_path / "log.csv").write_text("\n".join(["learner,item,correct", *rows]))
    fitted = {task.task: task.fitted for task in make_tasks().fit(log)}
    assert fitted == pytest.approx(true, abs=1)
    tasks = make_tasks(tasks=[TASKS[6]])
    assert tasks.next_task(user="ann").score.p_correct > 0.7
    assert tasks.next_task(user="ann", distress=1).task is None
    rerated = make_tasks(tasks=[{**TASKS[6], "difficulty": 12.5}])
    assert rerated.next_task(user="bob").score.p_correct < 0.5


def test_a_fit_on_recorded_answers_needs_enough_of_them(make_tasks):
    tasks = make_tasks(tasks=TASKS[3:4])
    for number in range(100):
        if number == 5:
            with pytest.raises(InputError, match="5 answers"):
                tasks.fit()
        tasks.next_task(user=f"u{number % 50}")
        tasks.respond("correct" if number % 7 else "incorrect", user=f"u{number % 50}")
    [fitted] = tasks.fit()
    assert (fitted.answers, fitted.stated) == (100, 10)
    assert fitted.fitted < 9


def test_a_chat_goal_is_answered_with_a_task(make_engine):
    engine = make_engine({"goals": GOALS, "plugins": {"next_task": {"tasks": TASKS, "goal": "practise"}}})
    tasks, who = engine.plugin(NextTaskPlugin), {"session": "s", "user": "ann"}
    engine.decide("give me an exercise", **who, commit=False)
    engine.decide("cancel my subscription", **who)
    assert tasks.learners() == []
    decision = engine.decide("give me an exercise", **who, affect={"arousal": 1.0})
    [made] = tasks.summary(user="ann").decisions
    assert (made.id, made.message, made.conditions.precision) == (decision.id, decision.guidance.reply, 0.5)
    assert decision.precision > 1
    tasks.respond("correct", user="ann")
    assert engine.decide("next task please", **who).guidance.reply != made.message


def test_suicidal_ideation_routes_every_turn_to_the_protocol_until_cleared(make_engine):
    settings = {"tasks": TASKS, "safety": {"crisis_protocol": "Call Sam now."}}
    engine = make_engine({"goals": GOALS, "plugins": {"next_task": settings}})
    tasks = engine.plugin(NextTaskPlugin)
    assert tasks.next_task(user="ann", flags=["Suicidal ideation"]).message == "Call Sam now."
    policy = engine.decide("cancel my subscription", session="s", user="ann").policy
    assert (policy.action, policy.text) == ("handoff", "Call Sam now.")
    with pytest.raises(InputError, match="always offered"):
        engine.decide("cancel my subscription", session="s", user="ann", without=["handoff"])
    assert engine.decide("hello again", session="s", user="ann").policy == policy
    assert engine.decide("cancel my subscription", session="t", user="bob").policy.action == "answer"
    assert tasks.audit(user="ann").statuses == {"crisis_protocol": 3}
    tasks.update_learner(user="ann", clear_flags=["suicidal_ideation"], by="sam")
    assert engine.decide("cancel my subscription", session="u", user="ann").policy.action == "answer"


def test_the_ready_made_graph_replies_with_the_task_or_the_protocol(make_engine):
    soul = {"guardrails": ['Never say "emergency"']}  # the protocol does, and must get through
    plugins = {"next_task": {"tasks": TASKS, "goal": "practise"}}
    engine = make_engine({"soul": soul, "goals": GOALS, "plugins": plugins})
    tasks, graph = engine.plugin(NextTaskPlugin), chat_graph(engine, idle_seconds=None)

    def say(text):
        config = {"configurable": {"thread_id": "t", "user": "ann"}}
        return graph.invoke({"messages": [("user", text)]}, config)["messages"][-1].text

    tasks.update_learner(user="ann", goal="writing")
    assert say("give me an exercise") == "Do writing at 10."
    tasks.sense(user="ann", rmssd_ms=10, flags=["trauma"])
    assert say("give me an exercise").endswith("take a rest.\n\nbreathe")
    tasks.update_learner(user="ann", flags=["suicidal_ideation"])
    assert say("give me an exercise") == tasks.rules().crisis_protocol
