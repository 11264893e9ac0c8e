"""Notices patterns in a learner's answers, and lets the learner's mark refine their goal and priors."""

from __future__ import annotations

import math
from collections.abc import Iterator
from statistics import fmean, mode
from typing import NamedTuple

from conation_plugins.next_task import beliefs
from conation_plugins.next_task.inputs import GRADES, Mark, Outcome
from conation_plugins.next_task.learner import Learner
from conation_plugins.next_task.library import TaskLibrary
from conation_plugins.next_task.progress import Pattern, PatternKind
from conation_plugins.next_task.wording import LearnerWording, fill, spoken

HISTORY = 8
"""Outcomes kept for each axis."""
_ENOUGH = 4
_MARK_WEIGHTS: dict[Mark, float] = {"confirmed": 1.0, "partial": 0.5, "uncertain": 0.0}
OCCASIONS = 60
"""Outcomes kept with their contexts."""


class _Effect(NamedTuple):
    goal_factor: float
    level_evidence: float


_EFFECTS: dict[PatternKind, _Effect] = {
    "avoids": _Effect(0.6, 0),
    "prefers": _Effect(1.5, 0),
    "finds_easy": _Effect(1, 1),
    "finds_hard": _Effect(1.25, -1),
}


def _on_axis(
    history: list[tuple[Outcome, float]], refused_elsewhere: float
) -> Iterator[tuple[float, PatternKind, int, int]]:
    """Each pattern's strength and kind, and the counts that show it."""
    tried = [(grade, chance) for outcome, chance in history if (grade := GRADES[outcome]) is not None]
    refused = len(history) - len(tried)
    if refused >= 3 and (excess := refused / len(history) - refused_elsewhere) >= 0.4:
        yield excess, "avoids", refused, len(history)
    if len(tried) >= _ENOUGH:
        right = sum(grade == 1 for grade, _ in tried)
        surprise = fmean(grade - chance for grade, chance in tried)
        if not refused and refused_elsewhere >= 0.4:
            yield refused_elsewhere, "prefers", len(tried), len(tried)
        if surprise >= 0.25:
            yield surprise, "finds_easy", right, len(tried)
        if surprise <= -0.25:
            yield -surprise, "finds_hard", len(tried) - right, len(tried)


def _in_contexts(learner: Learner, wording: LearnerWording) -> Iterator[tuple[float, Pattern]]:
    """Contexts in which the learner falls short of what was predicted by more than chance would explain."""
    for name in sorted({name for each in learner.occasions for name in each.contexts}):
        inside = [each for each in learner.occasions if name in each.contexts]
        outside = [each for each in learner.occasions if name not in each.contexts]
        if min(len(inside), len(outside)) < _ENOUGH or learner.sensitivities.get(name, 0) >= 1:
            continue
        within, without = (fmean(each.predicted - each.grade for each in side) for side in (inside, outside))
        error = 0.5 * math.sqrt(1 / len(inside) + 1 / len(outside))
        missed = [each.axis for each in inside if each.grade < 0.5]
        if missed and (gap := within - without) >= max(0.25, 2.3 * error):
            when = fill(wording.contexts.get(name, wording.contexts["other"]), context=spoken(name))
            text = fill(wording.patterns["harder_when"], context=when, count=len(missed), of=len(inside))
            yield (
                gap,
                Pattern(
                    id=f"harder_when:{name}", kind="harder_when", axis=mode(missed), context=name, text=text
                ),
            )


def notice(learner: Learner, library: TaskLibrary, wording: LearnerWording) -> list[Pattern]:
    """Every pattern that the latest outcomes show, the strongest first."""
    histories = {
        axis: kept.history for axis, kept in learner.beliefs.tracks.items() if axis in library.axis_index
    }
    refused = {axis: sum(outcome == "refused" for outcome, _ in seen) for axis, seen in histories.items()}
    total, total_refused = sum(map(len, histories.values())), sum(refused.values())
    found = list(_in_contexts(learner, wording))
    for axis, history in histories.items():
        elsewhere = (total_refused - refused[axis]) / max(total - len(history), _ENOUGH)
        for strength, kind, count, of in _on_axis(history, elsewhere):
            text = fill(wording.patterns[kind], count=count, of=of, axis=spoken(axis))
            found.append((strength, Pattern(id=f"{kind}:{axis}", kind=kind, axis=axis, text=text)))
    return [pattern for _, pattern in sorted(found, key=lambda item: -item[0])]


def apply_mark(
    learner: Learner, library: TaskLibrary, goal: dict[str, float], pattern: Pattern, mark: Mark
) -> None:
    """The outcomes that showed the pattern are spent, so it returns only on new evidence."""
    weight = _MARK_WEIGHTS[mark]
    if pattern.context is not None:
        learner.sensitivities[pattern.context] = max(weight, learner.sensitivities.get(pattern.context, 0))
        for each in learner.occasions:
            each.contexts = [name for name in each.contexts if name != pattern.context]
        return
    kind = _EFFECTS[pattern.kind]
    if weight and kind.goal_factor != 1:
        # An axis outside the goal has to start somewhere, if it is to grow.
        current = goal.get(pattern.axis) or max(goal.values()) / 4 * (kind.goal_factor > 1)
        learner.goal = {**goal, pattern.axis: current * kind.goal_factor**weight}
    beliefs.tilt(learner.beliefs, library.model, pattern.axis, kind.level_evidence * weight)
    learner.beliefs.tracks[pattern.axis].history.clear()
