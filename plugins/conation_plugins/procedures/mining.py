"""Turns runs into a procedure: for each action, a short decision list of what successful runs did next."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from conation_plugins.procedures.procedure import FINISH, Fact, Procedure, Rule, RunSteps, facts_of, position

MIN_SEEN = 2
"""Times that a step must have been taken before a rule names it."""
MIN_GAIN = 3
"""Further steps that a condition must get right, so that one odd run makes no rule."""
QUORUM = 3
"""Users whose runs make a procedure for the whole tenant. As many must have met a tool's result label before
any rule quotes it, as it might echo an argument."""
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

    def add(self, facts: set[Fact], action: str | None) -> None:
        bit = 1 << self.count
        self.count += 1
        if action is not None:
            self.with_action[action] |= bit
        for fact in facts:
            self.with_fact[fact] |= bit

    def commonest(self, among: int) -> tuple[int, str]:
        return max(((among & moments).bit_count(), action) for action, moments in self.with_action.items())


def mine(name: str, runs: Sequence[RunSteps], user: str | None = None) -> Procedure:
    """The procedure that the successful runs share: those of a tenant, the oldest first, or of one `user`."""
    successful = [run for run in runs if run.success]
    private, witnesses = _rare_results(successful), MIN_SEEN if user is None else 1
    moments = [
        (position(run.steps[:index]), step.action, facts_of(run.steps[:index], step.cues) - private, run.user)
        for run in _balanced(successful)
        for index, step in enumerate(run.steps)
    ]
    takers = Counter(move[:2] for move in {(after, action, who) for after, action, _, who in moments})
    situations: defaultdict[str, _Situations] = defaultdict(_Situations)
    for after, action, facts, _ in moments:
        situations[after].add(facts, action if takers[after, action] >= witnesses else None)
    approvals = sorted({step.action for run in runs for step in run.steps if step.approval})
    return Procedure(
        name=name,
        user=user,
        rules=[
            rule
            for after, seen in situations.items()
            if seen.with_action
            for rule in _decision_list(after, seen)
        ],
        approvals=approvals,
        requires=_requirements(successful, approvals, witnesses),
        successes=len(successful),
        failures=len(runs) - len(successful),
    )


def _balanced(runs: Sequence[RunSteps]) -> list[RunSteps]:
    """No more of any user's runs than the third busiest user has."""
    left = Counter(run.user for run in runs)
    most = sorted(left.values())[-QUORUM] if len(left) >= QUORUM else len(runs)
    kept = []
    for run in runs:
        left[run.user] -= 1
        if left[run.user] < most:
            kept.append(run)
    return kept


def _rare_results(runs: Sequence[RunSteps]) -> set[Fact]:
    users = defaultdict(set)
    for run in runs:
        for step in run.steps:
            if step.outcome and step.outcome != "failed":
                users[step.outcome].add(run.user)
    return {("result", outcome) for outcome, seen_by in users.items() if len(seen_by) < QUORUM}


def _requirements(runs: Sequence[RunSteps], approvals: Sequence[str], witnesses: int) -> dict[str, list[str]]:
    """An approval is required by each action that ever came after it, unless enough users did that first."""
    order = defaultdict(set)
    for run in runs if approvals else ():
        for pair in combinations(dict.fromkeys(step.action for step in run.steps), 2):
            order[pair].add(run.user)
    requires = defaultdict(list)
    for first, later in sorted(order):
        if first in approvals and later != FINISH and len(order.get((later, first), ())) < witnesses:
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
