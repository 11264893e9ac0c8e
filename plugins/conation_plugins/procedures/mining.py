"""Turns runs into a procedure: for each action, a short decision list of what successful runs did next."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from conation_plugins.procedures.procedure import FINISH, Fact, Procedure, Rule, Run, facts_of, position

MIN_SEEN = 2
"""Times that a step must have been taken before a rule names it."""
MIN_GAIN = 3
"""Further steps that a condition must get right, so that one odd run makes no rule."""
MIN_USERS = 3
"""Users who must have met a tool's result label before a rule quotes it: it might echo an argument."""
MAX_RULES = 6
"""With conditions, after any one action."""
BEAM = 8

Test = tuple[Fact, bool]


@dataclass(slots=True)
class _Situations:
    """The moments that followed one action. A set of them is an integer, with one bit a moment."""

    count: int = 0
    with_fact: defaultdict[Fact, int] = field(default_factory=lambda: defaultdict(int))
    with_action: defaultdict[str, int] = field(default_factory=lambda: defaultdict(int))

    def add(self, facts: set[Fact], action: str) -> None:
        bit = 1 << self.count
        self.count += 1
        self.with_action[action] |= bit
        for fact in facts:
            self.with_fact[fact] |= bit

    def commonest(self, among: int) -> tuple[int, str]:
        return max(((among & moments).bit_count(), action) for action, moments in self.with_action.items())


def mine(name: str, runs: Sequence[Run]) -> Procedure:
    """The procedure that the successful runs share."""
    successful = [run for run in runs if run.success]
    private = _rare_results(successful)
    situations: defaultdict[str, _Situations] = defaultdict(_Situations)
    for run in successful:
        for index, step in enumerate(run.steps):
            history = run.steps[:index]
            situations[position(history)].add(facts_of(history, step.cues) - private, step.action)
    approvals = sorted({step.action for run in runs for step in run.steps if step.approval})
    return Procedure(
        name=name,
        rules=[rule for after, moments in situations.items() for rule in _decision_list(after, moments)],
        approvals=approvals,
        requires=_requirements(successful, approvals),
        successes=len(successful),
        failures=len(runs) - len(successful),
    )


def _rare_results(runs: Sequence[Run]) -> set[Fact]:
    users = defaultdict(set)
    for run in runs:
        for step in run.steps:
            if step.outcome and step.outcome != "failed":
                users[step.outcome].add(run.user)
    return {("result", outcome) for outcome, seen_by in users.items() if len(seen_by) < MIN_USERS}


def _requirements(runs: Sequence[Run], approvals: Sequence[str]) -> dict[str, list[str]]:
    """An approval is required by each action that came after it at least once, and never before it."""
    order = set()
    for run in runs if approvals else ():
        actions = list(dict.fromkeys(step.action for step in run.steps))
        order |= {(first, later) for index, first in enumerate(actions) for later in actions[index + 1 :]}
    requires = defaultdict(list)
    for first, later in sorted(order):
        if first in approvals and later != FINISH and (later, first) not in order:
            requires[later].append(first)
    return dict(requires)


def _decision_list(after: str, situations: _Situations) -> Iterator[Rule]:
    everything = left = (1 << situations.count) - 1
    tests = {
        (fact, holds): moments if holds else everything & ~moments
        for holds in (True, False)
        for fact, moments in sorted(situations.with_fact.items())
        if MIN_GAIN <= moments.bit_count() < situations.count
    }
    for _ in range(MAX_RULES):
        if not (best := _best_condition(situations, tests, left)):
            break
        condition, covered = best
        followed, action = situations.commonest(covered)
        when, unless = ([fact for fact, holds in condition if holds is wanted] for wanted in (True, False))
        yield Rule(
            after=after, when=when, unless=unless, do=action, followed=followed, seen=covered.bit_count()
        )
        left &= ~covered
    followed, action = situations.commonest(left)
    if followed >= MIN_SEEN:
        yield Rule(after=after, do=action, followed=followed, seen=left.bit_count())


def _best_condition(
    situations: _Situations, tests: dict[Test, int], left: int
) -> tuple[tuple[Test, ...], int] | None:
    """The one or two tests that pick out the most moments at which the usual action would be wrong."""
    usual = situations.with_action[situations.commonest(left)[1]]
    others = [moments for moments in situations.with_action.values() if moments != usual]
    others = [moments for moments in others if (moments & left).bit_count() >= MIN_GAIN]
    if not others:
        return None

    def merit(entry: tuple[tuple[Test, ...], int]) -> float:
        condition, covered = entry
        right = max((covered & moments).bit_count() for moments in others)
        gain = right - (covered & usual).bit_count() - (len(condition) - 1) * MIN_GAIN / 2
        # Purer rules go first, since a rule hides its moments from those that follow.
        return gain * right / (covered.bit_count() + 1) if gain >= MIN_GAIN else gain - 1e6

    singles = [((test,), moments & left) for test, moments in tests.items() if moments & left]
    singles.sort(key=merit, reverse=True)
    pairs = [
        ((*first, *second), covered & also)
        for first, covered in singles[:BEAM]
        for second, also in singles
        if covered & also not in (0, covered, also)
    ]
    best = max(singles[:1] + pairs, key=merit, default=None)
    return best if best and merit(best) > 0 else None
