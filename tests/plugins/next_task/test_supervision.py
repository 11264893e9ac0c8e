"""A supervisor's limits and roster, amended outcomes, and a learner's token."""

import re
import shutil

import pytest

from conation.errors import ConfigError, ConflictError, InputError, NotFoundError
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
    assert text.strip().startswith(
        "Their readiness is low, at 17%. They are flagged for trauma. It is too early to see a trend."
    )
    assert "They have been given 1 task: 1 right. On a scale of 7 to 13, they are at level" in text
    assert not re.findall(r"RMSSD|posterior|violation|axis|decisions", text)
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


def play(tasks, clock, user, outcomes):
    """x is wrong, o is right and s is skipped. Each rest that is advised is taken."""
    for letter in outcomes:
        while not tasks.next_task(user=user).task:
            clock.now += 1800
        tasks.respond({"x": "incorrect", "o": "correct", "s": "refused"}[letter], user=user)
        yield {
            concern.kind
            for entry in tasks.roster().learners
            if entry.learner == user
            for concern in entry.concerns
        }


def test_a_failing_learner_stays_listed_through_rests_until_they_do_better(make_tasks, clock):
    tasks = make_tasks()

    def listed(user, outcomes):
        return "".join("!" if "failing" in kinds else "." for kinds in play(tasks, clock, user, outcomes))

    assert listed("ann", "x" * 30 + "ooo") == "..." + "!" * 29 + "."
    assert listed("bob", "x" * 9 + "o").endswith("!!")
    assert listed("cy", "xsxsxs").endswith("!")
    assert listed("di", "xxoxoxxoxooxxxo") == "." * 15


def test_only_practice_counts_as_being_seen(make_tasks, clock):
    tasks = make_tasks()
    list(play(tasks, clock, "worn", "o"))
    tasks.update_learner(user="enrolled", age=30)
    tasks.today(user="looked")
    assert tasks.roster().learners == []
    clock.now += 20 * DAY
    tasks.sense(user="worn", rmssd_ms=50)
    tasks.today(user="looked")
    assert {entry.learner: entry.concerns[0].text for entry in tasks.roster().learners} == {
        "worn": "They have not practised for 20 days.",
        "enrolled": "They have not started.",
        "looked": "They have not started.",
    }


@pytest.mark.parametrize(
    "signals", [{"rmssd_ms": 16}, {"distress": 0.9}, {"load": 1, "distress": 0.25}, {"hf_ms2": 110}]
)
def test_a_spent_learner_gets_calm_or_rest_and_an_assignment_waits(make_tasks, clock, signals):
    tasks = make_tasks()
    tasks.update_learner(user="ann", goal="reading", assign=["reading-7"])
    made = tasks.next_task(user="ann", **signals)
    assert 0.04 < made.conditions.precision < 0.08
    assert (made.task.regulation, "take a rest" in made.message) == (True, True)
    tasks.update_learner(user="ann", veto=["breathe", "recall"])
    assert tasks.next_task(user="ann").status == "rest"
    clock.now += DAY
    assert tasks.next_task(user="ann").assigned
    assert tasks.audit().violations == []


def test_an_assignment_waits_while_a_tired_learner_is_best_off_calming_down(make_tasks):
    tasks = make_tasks()
    tasks.update_learner(user="ann", assign=["reading-8"])
    made = tasks.next_task(user="ann", distress=0.6)
    assert (made.conditions.spent, made.task.regulation) == (False, True)


def test_an_amended_feeling_replaces_the_first_and_spares_a_later_reading(make_tasks):
    tasks = make_tasks()
    for user, feelings in {"ann": (-0.7, 0.7), "bob": (0.7,), "cy": (-0.7,)}.items():
        tasks.next_task(user=user, distress=0.3)
        for number, emotion in enumerate(feelings):
            tasks.respond("correct", user=user, emotion=emotion, amend=bool(number))
    ann, bob = (tasks.sense(user=user).conditions.precision for user in ("ann", "bob"))
    assert ann == pytest.approx(bob, abs=1e-4)
    measured = tasks.sense(user="cy", distress=0.5).conditions.precision
    tasks.respond("correct", user="cy", emotion=0, amend=True)
    assert tasks.sense(user="cy").conditions.precision == pytest.approx(measured, abs=1e-4)


def test_the_report_leads_with_concerns_and_the_trend(make_tasks, clock):
    tasks = make_tasks()
    list(play(tasks, clock, "ann", "o" * 12 + "x" * 12))
    clock.now += 20 * DAY
    tasks.sense(user="ann", distress=0.5)
    assert tasks.summary(user="ann").overview.startswith(
        "12 of their last 12 tasks went badly. Their readiness is low, at 18%. "
        "They have not practised for 20 days. Their results are falling: 0% right in the last 12 tasks"
    )


@pytest.mark.parametrize(
    ("limit", "reason"),
    [
        ({"difficulty_cap": 8}, "cap of level 8"),
        ({"veto": ["recall"]}, "vetoed"),
        ({"flags": ["trauma"]}, "trauma"),
    ],
)
def test_a_blocked_assignment_says_why(make_tasks, limit, reason):
    tasks = make_tasks()
    assert tasks.update_learner(user="ann", assign=["recall", "breathe"]).blocked == {}
    [(task, why)] = tasks.update_learner(user="ann", **limit).blocked.items()
    assert (task, reason in why) == ("recall", True)
    assert f"recall cannot be given, since {why}." in render(tasks.summary(user="ann"))


def test_a_misnamed_translation_is_refused(make_engine, tmp_path):
    shutil.copy(ENGLISH / "next_task.yaml", tmp_path / "next-task.yaml")
    with pytest.raises(ConfigError, match=r"Rename it to next_task\.yaml"):
        make_engine({"language": tmp_path, "plugins": {"next_task": {"tasks": TASKS}}})


def test_a_learner_who_keeps_failing_is_not_called_steady(make_tasks, clock):
    tasks = make_tasks()
    list(play(tasks, clock, "ann", "x" * 8))
    assert "Their results are staying poor: 0% right" in tasks.summary(user="ann").overview
