"""What no lesson of a user's may do: overrule the owner's examples, or remove a confirmation."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from conation.config import Goal
from conation.embedding import Vectors
from conation.plugin import GoalBelief
from conation.reading.words import split_words
from conation_plugins.goals.classifier.evidence import Match
from conation_plugins.goals.examples import Examples, Labelled

REWORDED, SAME = 0.6, 0.8
"""From the first likeness to one of the owner's examples lessons give way, and from the second wholly."""
DOUBTFUL = 0.6
"""The highest chance to which lessons can raise a goal that has stakes."""


class Example(NamedTuple):
    text: str
    goal: str | None
    table: str | None
    """The name of its file, if that is a table of examples."""


class Precedence:
    def __init__(self, names: Sequence[str], goals: Mapping[str, Goal], examples: Examples) -> None:
        self._names, self._examples = [*names, None], examples
        self._weighty = {name for name, goal in goals.items() if goal.stakes > 1}

    def example(self, words: str) -> Example | None:
        """The first of the owner's examples that has a wording."""
        row = self._written.get(words)
        return row and Example(*row, self._examples.tables.get(row))

    @cached_property
    def table_sizes(self) -> Counter[str | None]:
        """How many wordings each table of examples is the first to give."""
        return Counter(map(self._examples.tables.get, self._written.values()))

    def limit(
        self, text: str, taught: GoalBelief, match: Match, closeness: Vectors
    ) -> Callable[[GoalBelief], GoalBelief] | None:
        """Where lessons may have gone too far, the belief to hold given the one that the owner alone taught.

        `closeness` is to the owner's nearest example of each class in the match.
        """
        nearest = int(closeness.argmax())
        goal = self._names[match.classes[nearest]]
        hold = min(1.0, (float(closeness[nearest]) - REWORDED) / (SAME - REWORDED))
        if (words := wording(text)) in self._written:  # of a large class, only a sample is matched
            goal, hold = self._written[words][1], 1.0
        best, chance = taught.best
        is_risky = best in self._weighty and chance > DOUBTFUL
        if hold <= 0 and not is_risky:
            return None

        def limited(owners: GoalBelief) -> GoalBelief:
            back = max(hold, 0.0) if _chance(taught, goal) < _chance(owners, goal) else 0.0
            if is_risky and (before := _chance(owners, best)) < chance:
                back = max(back, min(1.0, (chance - DOUBTFUL) / (chance - before)))
            return GoalBelief.mix([(back, owners), (1 - back, taught)])

        return limited

    @cached_property
    def _written(self) -> dict[str, Labelled]:
        rows = (*self._examples.written, *self._examples.calibration)
        return {words: row for row in reversed(rows) if (words := wording(row[0]))}


def wording(text: str) -> str:
    """What two texts share if they differ only in case, accents and punctuation."""
    return " ".join(split_words(text))


def _chance(belief: GoalBelief, goal: str | None) -> float:
    return belief.none if goal is None else belief.goals.get(goal, 0.0)
