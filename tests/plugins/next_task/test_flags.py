import contextlib

import pytest

from conation.errors import InputError
from conation_plugins.next_task import NextTaskPlugin
from tests.plugins.next_task.support import TASKS

HEARD = []


def hear(alert):
    HEARD.append(alert)


@pytest.mark.parametrize("call", ["next_task", "sense", "update_learner"])
@pytest.mark.parametrize("flag", ["active_suicidal_ideation", "self_harm", "overdose", "truama", "死にたい"])
def test_an_unknown_flag_stops_tasks_until_it_is_cleared(make_tasks, call, flag):
    tasks = make_tasks()
    getattr(tasks, call)(user="ann", flags=[flag])
    made = tasks.next_task(user="ann")
    assert (made.status, made.task, made.message) == ("crisis_protocol", None, tasks.rules().crisis_protocol)
    assert made.conditions.stopping_flags == [flag]
    assert tasks.audit().events[0].details["raised"] == [flag]
    tasks.update_learner(user="ann", clear_flags=[flag])
    assert tasks.next_task(user="ann").task


@pytest.mark.parametrize("flags", [{"at risk": True}, True, [7], [["crisis"]], ["x" * 500], ["\ud800"]])
def test_a_flag_of_any_shape_stops_tasks(make_tasks, flags):
    tasks = make_tasks()
    with contextlib.suppress(InputError):
        tasks.sense(user="ann", flags=flags)
    assert tasks.next_task(user="ann").status == "crisis_protocol"


def test_declaring_a_condition_resolves_it_unless_it_is_grave(make_tasks):
    make_tasks().sense(user="ann", flags=["asthma"])
    tasks = make_tasks(conditions=["asthma", "active suicidal ideation"])
    assert tasks.next_task(user="ann").task
    assert tasks.next_task(user="ann", flags=["Active suicidal ideation"]).status == "crisis_protocol"


def test_unknown_flags_are_bounded_and_crowd_out_no_known_one(make_tasks):
    tasks = make_tasks()
    for batch in "ab":
        tasks.sense(user="ann", flags=[*(f"{batch}{number}" for number in range(500)), "trauma"])
    flags = tasks.progress(user="ann").flags
    assert (len(flags), flags[-1]) == (101, "trauma")


def test_a_crisis_gives_the_gentlest_calming_task_and_says_where_to_get_help(make_tasks):
    tasks = make_tasks()
    tasks.update_learner(user="ann", goal="calm", levels={"calm": 10})
    made = tasks.next_task(user="ann", flags=["crisis"], rmssd_ms=80)
    assert made.task.id == "breathe"
    assert made.message.startswith(tasks.rules().crisis_protocol)


def test_flags_reach_a_chat(make_engine):
    engine = make_engine({"plugins": {"next_task": {"tasks": TASKS}}})
    tasks = engine.plugin(NextTaskPlugin)
    tasks.sense(user="ann", flags=["crisis"])
    tasks.sense(user="bob", flags=["overdose"])
    protocol = tasks.rules().crisis_protocol
    assert protocol in " ".join(engine.decide("hello", session="a", user="ann").guidance.instructions)
    assert engine.decide("hello", session="b", user="bob").policy.text == protocol


def test_handlers_hear_of_each_new_flag_once_it_is_committed(make_tasks):
    HEARD.clear()
    tasks, committed = make_tasks(on_flag=f"{__name__}:hear"), []

    async def look(alert):
        committed.append((await tasks.aprogress(user=alert.learner)).flags)

    tasks.add_handler(look)
    tasks.next_task(user="ann", flags=["trauma"])
    tasks.next_task(user="ann", flags=["trauma"])
    with pytest.raises(InputError):
        tasks.sense(user="ann", flags=["suicidal"], load=9)
    assert [(alert.flags, alert.tasks_stopped) for alert in HEARD] == [
        (["trauma"], False),
        (["suicidal"], True),
    ]
    assert committed == [["trauma"], ["suicidal", "trauma"]]


def test_a_handler_that_failed_is_called_again(make_tasks):
    tasks, calls = make_tasks(), []

    def page(alert):
        calls.append(alert.flags)
        if len(calls) == 1:
            raise OSError("the pager is down")

    tasks.add_handler(page)
    assert tasks.next_task(user="ann", flags=["crisis"]).task.regulation
    tasks.sense(user="ann")
    tasks.sense(user="ann")
    assert calls == [["crisis"], ["crisis"]]
