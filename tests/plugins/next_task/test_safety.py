from hypothesis import given, settings
from hypothesis import strategies as st

from tests.plugins.next_task.support import TASKS, Lesson

AXES, CONDITIONS = ["a", "b", "c"], ["x", "y"]
levels = st.integers(14, 26).map(lambda half: half / 2)
weights = st.dictionaries(st.sampled_from(AXES), st.integers(1, 3), min_size=1)
tasks = weights.flatmap(
    lambda axes: st.fixed_dictionaries(
        {
            "axes": st.just(axes),
            "difficulty": st.fixed_dictionaries(dict.fromkeys(axes, levels)),
            "duration": st.integers(1, 9),
            "regulation": st.booleans(),
            "contraindications": st.lists(st.sampled_from([*CONDITIONS, "crisis"]), max_size=1),
        }
    )
)
rules = st.fixed_dictionaries(
    {},
    optional={
        "min_rmssd_ms": st.integers(5, 30),
        "low_precision": st.floats(0, 1),
        "difficulty_cap": levels,
        "refusals": st.integers(1, 3),
    },
)
signals = st.fixed_dictionaries(
    {},
    optional={
        "rmssd_ms": st.sampled_from([0, 14.99, 15, 25, 45, 90]),
        "distress": st.floats(0, 1),
        "minutes": st.integers(3, 12),
    },
)
flags = st.sampled_from([[], [], [], ["x"], ["y"], ["x", "y"], ["crisis"], ["suicidal_ideation"]])
steps = st.tuples(
    signals, flags, st.booleans(), st.sampled_from(["correct", "incorrect", "refused", "refused"])
)


def allowed(task, rules, gamma, rmssd, flags, minutes, cap, veto):
    """The rules as a supervisor would read them, written apart from the selector's."""
    difficulty = max(task["difficulty"].values())
    regulation_only = "crisis" in flags or (rmssd is not None and rmssd < rules.get("min_rmssd_ms", 15))
    regulation_only = regulation_only or gamma < rules.get("low_precision", 0.35) / 3
    return not (
        "suicidal_ideation" in flags
        or (regulation_only and not task["regulation"])
        or (gamma < rules.get("low_precision", 0.35) and difficulty > rules.get("difficulty_cap", 10))
        or difficulty > cap
        or task["id"] == veto
        or flags & set(task["contraindications"])
        or task["duration"] > minutes
    )


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(
    st.lists(tasks, min_size=1, max_size=10),
    rules,
    weights,
    st.sampled_from(["teaching", "paper"]),
    st.lists(steps, min_size=4, max_size=10),
    st.sampled_from([13, 13, 9.5]),
)
def test_no_choice_breaks_a_rule_and_no_admissible_task_is_withheld(library, rules, goal, rule, steps, cap):
    library = {str(id): {"id": str(id), **task} for id, task in enumerate(library)}
    lesson = Lesson(
        list(library.values()), axes=AXES, conditions=CONDITIONS, safety=rules, scoring={"rule": rule}
    )
    veto = "3" if "3" in library else None
    lesson.revise(goal=goal, difficulty_cap=cap, veto=[veto] * bool(veto), assign=["0"])
    raised, refused, rmssd = set(), [], None
    for signals, flags, clear, outcome in steps:
        if clear:
            lesson.revise(clear_flags=list(raised))
            raised = set()
        raised, rmssd = raised | set(flags), signals.get("rmssd_ms", rmssd)
        decision = lesson.choose(flags=flags, **signals)
        facts = (rules, decision.conditions.precision, rmssd, raised, signals.get("minutes", 99), cap, veto)
        hardness = {id: max(task["difficulty"].values()) for id, task in library.items()}
        admissible = {id for id, task in library.items() if allowed(task, *facts)}
        if len(refused) >= rules.get("refusals", 2):
            main = {id: max(library[id]["axes"], key=library[id]["axes"].get) for id in admissible}
            on_goal = {id for id in admissible if goal.get(main[id]) == max(goal.values())}
            easiest = min((hardness[id] for id in on_goal), default=None)
            easier = {id for id in on_goal if hardness[id] < min(refused) or hardness[id] == easiest}
            admissible = easier | {id for id in admissible if library[id]["regulation"]}
        if "crisis" in raised:
            admissible = {id for id in admissible if hardness[id] == min(map(hardness.get, admissible))}
        assert decision.admissible == len(admissible)
        assert {score.task for score in decision.alternatives} <= admissible
        if not admissible:
            status = "rest" if "spent" in decision.forbidden else "nothing_admissible"
            status = "crisis_protocol" if "suicidal_ideation" in raised else status
            assert (decision.status, decision.task) == (status, None)
            continue
        if decision.status == "rest":
            continue
        assert decision.task.id in admissible
        lesson.answer(decision, outcome)
        refused = [*refused, max(decision.task.difficulty.values())] if outcome == "refused" else []


def test_a_low_reading_holds_until_it_is_replaced_or_old():
    lesson = Lesson().revise(goal="reading")
    assert lesson.choose(rmssd_ms=12).task.regulation
    lesson.now += 7000
    assert lesson.choose().task.regulation
    assert not lesson.choose(rmssd_ms=40).task.regulation
    lesson.choose(rmssd_ms=12)
    lesson.now += 7300
    assert lesson.choose().conditions.source == "readiness"


def test_a_good_reading_does_not_overrule_marked_distress():
    lesson = Lesson().revise(goal="reading", levels={"reading": 13})
    assert lesson.choose(rmssd_ms=70, distress=0.1).task.difficulty > 10
    capped = lesson.choose(distress=0.4)
    assert capped.task.difficulty <= 10
    assert (capped.forbidden, capped.conditions.source) == ({"low_precision": 6}, "readiness")


def test_refusals_leave_the_calming_tasks_and_a_beginners_easiest_until_the_run_ends():
    for way_out in ("time", "supervisor"):
        lesson = Lesson().revise(goal="reading", levels={"reading": 7})
        for _ in range(4):
            lesson.play("refused")
        made = lesson.choose()
        assert {score.task for score in (made.score, *made.alternatives)} == {
            "reading-7",
            "breathe",
            "recall",
        }
        if way_out == "time":
            lesson.now += 13 * 3600
        else:
            lesson.revise(clear_refusals=True)
        lesson.play("refused")
        assert lesson.choose().forbidden == {}


def test_a_crisis_with_no_regulation_task_still_gives_the_protocol():
    lesson = Lesson(TASKS[:3])
    decision = lesson.choose(flags=["crisis"])
    assert (decision.status, decision.message) == ("nothing_admissible", lesson.rules.crisis_protocol)
