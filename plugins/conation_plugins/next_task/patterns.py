"""Notices patterns in a learner's answers, and lets the learner's mark refine their goal and priors."""

from __future__ import annotations

from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

from conation_plugins.next_task import beliefs
from conation_plugins.next_task.library import Library
from conation_plugins.next_task.records import Learner, Mark, Outcome, Pattern, PatternKind

HISTORY = 8
"""Outcomes kept for each axis."""
_ENOUGH = 4
_MARK_WEIGHTS: dict[Mark, float] = {"confirmed": 1.0, "partial": 0.5, "uncertain": 0.0}


class _Kind(NamedTuple):
    text: str
    goal_factor: float
    level_evidence: float


_KINDS: dict[PatternKind, _Kind] = {
    "avoids": _Kind("You passed on {count} of your last {of} {axis} tasks. Does it matter less now?", 0.6, 0),
    "prefers": _Kind("You took up all of your last {of} {axis} tasks. Do you want more of them?", 1.5, 0),
    "finds_easy": _Kind("You got {count} of your last {of} {axis} tasks right. Are they too easy?", 1, 1),
    "finds_hard": _Kind(
        "You missed {count} of your last {of} {axis} tasks. Do they need more work?", 1.25, -1
    ),
}


def _on_axis(
    history: list[tuple[Outcome, float]], refused_elsewhere: float
) -> Iterator[tuple[float, PatternKind, int, int]]:
    """Each pattern's strength and kind, and the counts that show it."""
    tried = [(outcome == "correct", predicted) for outcome, predicted in history if outcome != "refused"]
    refused = len(history) - len(tried)
    if refused >= 3 and (excess := refused / len(history) - refused_elsewhere) >= 0.4:
        yield excess, "avoids", refused, len(history)
    if len(tried) >= _ENOUGH:
        right = sum(correct for correct, _ in tried)
        surprise = fmean(correct - predicted for correct, predicted in tried)
        if not refused and refused_elsewhere >= 0.4:
            yield refused_elsewhere, "prefers", len(tried), len(tried)
        if surprise >= 0.25:
            yield surprise, "finds_easy", right, len(tried)
        if surprise <= -0.25:
            yield -surprise, "finds_hard", len(tried) - right, len(tried)


def notice(learner: Learner, library: Library) -> list[Pattern]:
    """Every pattern that the latest outcomes show, the strongest first."""
    histories = {
        axis: kept.history for axis, kept in learner.beliefs.tracks.items() if axis in library.axis_index
    }
    refused = {axis: sum(outcome == "refused" for outcome, _ in seen) for axis, seen in histories.items()}
    total, total_refused = sum(map(len, histories.values())), sum(refused.values())
    found = []
    for axis, history in histories.items():
        elsewhere = (total_refused - refused[axis]) / max(total - len(history), _ENOUGH)
        for strength, kind, count, of in _on_axis(history, elsewhere):
            text = _KINDS[kind].text.format(count=count, of=of, axis=axis.replace("_", " "))
            found.append((strength, Pattern(id=f"{kind}:{axis}", kind=kind, axis=axis, text=text)))
    return [pattern for _, pattern in sorted(found, key=lambda item: -item[0])]


def apply_mark(
    learner: Learner, library: Library, goal: dict[str, float], pattern: Pattern, mark: Mark
) -> None:
    """The outcomes that showed the pattern are spent, so it returns only on new evidence."""
    kind, weight = _KINDS[pattern.kind], _MARK_WEIGHTS[mark]
    if weight and kind.goal_factor != 1:
        # An axis outside the goal has to start somewhere, if it is to grow.
        current = goal.get(pattern.axis) or max(goal.values()) / 4 * (kind.goal_factor > 1)
        learner.goal = {**goal, pattern.axis: current * kind.goal_factor**weight}
    beliefs.tilt(learner.beliefs, library.model, pattern.axis, kind.level_evidence * weight)
    learner.beliefs.tracks[pattern.axis].history.clear()
