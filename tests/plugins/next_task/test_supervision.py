"""A supervisor's limits and roster, amended outcomes, and a learner's token."""

import re
import shutil

import pytest

from conation.errors import ConflictError, InputError, NotFoundError
from conation_plugins.next_task import NextTaskPlugin
from conation_plugins.next_task.report import render
from conation_plugins.next_task.wording import ENGLISH
from tests.plugins.next_task.support import TASKS

DAY = 86_400


def test_a_cap_and_a_veto_hold_for_one_learner_until_cleared(make_tasks):
    tasks = make_tasks()
    tasks.update_learner(user="ann", goal="reading", difficulty_cap=9, veto=["reading-9"], by="sam")
    assert tasks.next_task(user="ann").task.id == "reading-8"
    assert tasks.next_task(user="bob", goal="reading").task.id == "reading-10"
    assert "supervisor's limits" in tasks.protect("default", "ann")
    tasks.update_learner(user="ann", clear_cap=True, clear_vetoes=["reading-9"])
    assert tasks.next_task(user="ann").task.id == "reading-10"
    assert tasks.audit().events[0].details["veto"] == ["reading-9"]
    assert (tasks.audit().violations, tasks.protect("default", "ann")) == ([], None)


def test_an_assignment_waits_for_the_safety_rules_and_is_given_once(make_tasks):
    tasks = make_tasks()
    tasks.update_learner(user="ann", goal="reading", assign=["writing-13"])
    assert not tasks.next_task(user="ann", rmssd_ms=20).assigned
    made = tasks.next_task(user="ann", rmssd_ms=50)
    assert (made.task.id, made.assigned) == ("writing-13", True)
    assert tasks.respond("incorrect", user="ann").assigned == []
    assert tasks.next_task(user="ann").task.id.startswith("reading")


@pytest.mark.parametrize(
    ("profile", "message"),
    [
        ({"veto": ["reading9"]}, "Did you mean 'reading-9'"),
        ({"difficulty_cap": 20}, "difficulty_cap is 20"),
        ({"assign": ["breathe"], "veto": ["breathe"]}, "is vetoed"),
        ({"timezone": "Lisbon"}, "not a time zone"),
        ({"timezone": "Europe"}, "not a time zone"),
    ],
)
def test_a_bad_profile_is_named(make_tasks, profile, message):
    with pytest.raises(InputError, match=message):
        make_tasks().update_learner(user="ann", **profile)


@pytest.mark.parametrize("outcome", [1.5, True, float("nan"), "right", None, [1]])
def test_a_bad_outcome_is_named(make_tasks, outcome):
    with pytest.raises(InputError, match=r"outcome: got .* or a grade from 0 to 1"):
        make_tasks().respond(outcome, user="ann")


@pytest.mark.parametrize(
    ("slip", "meant"), [("incorrect", "correct"), ("refused", 0.7), ("correct", "refused")]
)
def test_an_amended_outcome_is_as_if_the_slip_had_not_been(make_tasks, slip, meant):
    tasks = make_tasks()
    for user, result in (("ann", slip), ("bob", meant)):
        first = tasks.next_task(user=user, goal="reading")
        tasks.respond("refused", user=user)
        tasks.next_task(user=user)
        tasks.respond(result, user=user)
    tasks.next_task(user="ann")
    for _ in range(2):
        assert tasks.respond(meant, user="ann", amend=True).axes == tasks.progress(user="bob").axes
    ann, bob = (tasks.sense(user=user).conditions for user in ("ann", "bob"))
    assert (ann.refusals, ann.setbacks) == (bob.refusals, pytest.approx(bob.setbacks))
    assert [event.kind for event in tasks.audit().events] == ["amendment"]
    with pytest.raises(ConflictError, match="Only their latest"):
        tasks.respond("correct", user="bob", decision=first.id, amend=True)
    with pytest.raises(NotFoundError, match="no outcome"):
        tasks.respond("correct", user="cy", amend=True)


def test_the_roster_lists_those_at_risk_the_gravest_first(make_tasks, clock):
    tasks = make_tasks()
    assert tasks.roster().summary == "There are no learners yet."
    tasks.next_task(user="away")
    clock.now += 20 * DAY
    tasks.next_task(user="fine")
    tasks.sense(user="stopped", flags=["self harm"])
    tasks.sense(user="spent", rmssd_ms=9)
    for _ in range(7):
        tasks.next_task(user="failing")
        tasks.respond("incorrect", user="failing")
    roster = tasks.roster()
    assert [entry.learner for entry in roster.learners] == ["stopped", "spent", "failing", "away"]
    assert roster.summary == "Of 5 learners, 4 need your attention. It is urgent for 1."
    assert roster.learners[0].concerns[0].text == "All tasks are stopped for self harm."
    assert tasks.roster(everyone=True).learners[-1].learner == "fine"
    assert (len(tasks.roster(limit=1).learners), tasks.roster(tenant="other").total) == (1, 0)


def test_the_report_leads_with_words_and_shows_no_python(make_tasks):
    tasks = make_tasks()
    tasks.set_rules(by="sam", min_rmssd_ms=18, grave_flags=["overdose"])
    tasks.update_learner(
        user="ann", goal={"reading": 2}, veto=["recall"], clear_refusals=True, flags=["trauma"]
    )
    tasks.next_task(user="ann")
    tasks.respond(0.5, user="ann", emotion=-1)
    tasks.respond("correct", user="ann", amend=True)
    text = re.sub(r"<[^>]*>", " ", render(tasks.summary(user="ann")).partition("</h1>")[2])
    assert text.strip().startswith("ann has been given 1 task: 1 right. They are strongest in reading")
    assert not re.findall(r"[\[\]{}_γ±]|None|True|\(&#39;", text)


def test_a_token_opens_one_learner_until_it_is_replaced_revoked_or_old(make_tasks, clock):
    tasks = make_tasks()
    first, token = (tasks.issue_token(user="ann", tenant="acme", days=1) for _ in range(2))
    other = tasks.issue_token(user="bob", tenant="acme")
    assert tasks.token_holder(token) == ("acme", "ann")
    mixed = f"{other.partition('.')[0]}.{token.partition('.')[2]}"
    assert {tasks.token_holder(bad) for bad in (first, mixed, "", "é", "W10.x", "WzEsMl0.x")} == {None}
    clock.now += 2 * DAY
    assert (tasks.token_holder(token), tasks.token_holder(other).user) == (None, "bob")
    tasks.revoke_token(user="bob", tenant="acme")
    assert tasks.token_holder(other) is None


def test_today_keeps_its_task_until_it_is_answered_or_a_rule_forbids_it(make_tasks):
    tasks = make_tasks()
    first = tasks.today(user="ann")
    assert tasks.today(user="ann") == first
    tasks.sense(user="ann", flags=["crisis"])
    assert tasks.today(user="ann").message == f"{tasks.rules().crisis_protocol}\n\nbreathe"
    tasks.sense(user="ann", flags=["suicidal"])
    assert [tasks.today(user="ann").decision for _ in range(3)] == [None] * 3
    assert tasks.audit().decisions == 3


def test_learners_are_spoken_to_in_the_agents_language(make_engine, tmp_path):
    path = shutil.copy(ENGLISH / "next_task.yaml", tmp_path)
    text = (tmp_path / "next_task.yaml").read_text().replace("Let's stop here", "Paremos aquí")
    (tmp_path / path).write_text(text.replace("Please talk to", "Habla con"), encoding="utf-8")
    engine = make_engine({"language": tmp_path, "plugins": {"next_task": {"tasks": TASKS}}})
    tasks = engine.plugin(NextTaskPlugin)
    tasks.set_rules(by="sam", refusals=3)
    assert tasks.next_task(user="ann", load=1, distress=1).message.startswith("Paremos aquí")
    assert tasks.next_task(user="ann", flags=["suicidal"]).message.startswith("Habla con")
