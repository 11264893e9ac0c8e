"""One learner for their supervisor: the main points in words, and the record behind them."""

from __future__ import annotations

from collections import Counter
from statistics import fmean

from conation_plugins.next_task import prose
from conation_plugins.next_task.audit import Audit
from conation_plugins.next_task.decisions import TaskDecision
from conation_plugins.next_task.inputs import GRADES
from conation_plugins.next_task.learner import Data, Learner
from conation_plugins.next_task.progress import Progress
from conation_plugins.next_task.roster import LATEST, Concern, entry_of
from conation_plugins.next_task.setup import Setup
from conation_plugins.next_task.wording import counted, spoken

MOST_DECISIONS = 500


class Summary(Data):
    """One learner, for their supervisor."""

    overview: str
    """The main points, in words: any concern, then the trend."""
    concerns: list[Concern]
    progress: Progress
    levels: list[float]
    outcomes: dict[str, int]
    decisions: list[TaskDecision]
    """The latest, oldest first."""
    audit: Audit
    known_flags: list[str]


def _trend(decisions: list[TaskDecision]) -> str:
    """The latest outcomes against as many before them."""
    grades = [made.grade or GRADES[made.outcome] or 0 for made in decisions if made.outcome]
    if (count := min(len(grades) // 2, LATEST)) < 3:
        return "It is too early to see a trend."
    before, now = fmean(grades[-2 * count : -count]), fmean(grades[-count:])
    if abs(now - before) >= count**-0.5 * 0.7:
        way = "rising" if now > before else "falling"
    else:
        way = "steady" if now >= 1 / 3 else "staying poor"
    return f"Their results are {way}: {now:.0%} right in the last {count} tasks, after {before:.0%} before."


def _standing(progress: Progress, levels: tuple[float, ...]) -> str:
    tried = sorted((axis.level, spoken(name)) for name, axis in progress.axes.items() if axis.attempts)
    ends = [f"level {level:.1f} in {name}" for level, name in dict.fromkeys(tried[-1:] + tried[:1])]
    return f"On a scale of {levels[0]:g} to {levels[-1]:g}, they are at {prose.listed(ends)}." * bool(tried)


def summarise(
    setup: Setup, learner: Learner, decisions: list[TaskDecision], audit: Audit, now: float
) -> Summary:
    progress, levels = setup.selector.progress(learner, now), setup.selector.settings.levels
    concerns = entry_of(setup, learner, now).concerns
    outcomes = Counter[str](made.outcome or "open" for made in decisions if made.task)
    went = prose.listed(
        f"{outcomes[name]:,} {word}" for name, word in prose.OUTCOMES.items() if outcomes[name]
    )
    said = [
        *([concern.text for concern in concerns] or ["There is no concern."]),
        *prose.audit(audit)[: bool(audit.violations)],
        _trend(decisions),
        f"They have been given {counted(outcomes.total(), 'task')}: {went}." * bool(went),
        _standing(progress, levels),
    ]
    return Summary(
        overview=" ".join(filter(None, said)),
        concerns=concerns,
        progress=progress,
        levels=list(levels),
        outcomes=outcomes,
        decisions=decisions[-MOST_DECISIONS:],
        audit=audit,
        known_flags=sorted({*setup.selector.flags, "self_harm"}),
    )
