"""The limits that an evaluation must keep to: stated ones, and an earlier run's."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from pydantic import BaseModel, FiniteFloat, ValidationError

from conation.errors import InputError
from conation.tables import read_text

ROUNDING = 1e-9


class _GoalCost(BaseModel):
    goal: str
    cost: FiniteFloat


class Baseline(BaseModel):
    """What `conation eval --json` printed."""

    cost: FiniteFloat
    requests: int | None = None
    goals: list[_GoalCost] = []

    @classmethod
    def read(cls, path: Path) -> Baseline:
        try:
            return cls.model_validate_json(read_text(path))
        except ValidationError:
            raise InputError(
                f"--baseline: {path} is not an evaluation. Save one with: conation eval ... --json > {path}"
            ) from None


def breaches(
    summary: dict[str, Any],
    max_cost: float | None,
    max_wrong: float | None,
    baseline: Baseline | None,
    tolerance: float,
) -> list[str]:
    """A sentence for each limit that was passed."""
    cost, wrong, found = summary["cost"], summary["wrong"], []
    if max_cost is not None and cost > max_cost + ROUNDING:
        found.append(f"The mean cost, {cost:.3f}, is above --max-cost {max_cost:g}.")
    if max_wrong is not None and wrong > max_wrong + ROUNDING:
        found.append(f"The share of wrong answers, {wrong:.3f}, is above --max-wrong {max_wrong:g}.")
    if baseline is not None and cost > baseline.cost * (1 + tolerance) + ROUNDING:
        sentence = f"The mean cost rose from {baseline.cost:.3f} in the baseline to {cost:.3f}."
        before = {one.goal: one.cost for one in baseline.goals}
        rises = [(one["cost"] - before.get(one["goal"], 0), one["goal"]) for one in summary["goals"]]
        if before and (worst := [f"{goal} (+{rise:g})" for rise, goal in sorted(rises)[:-6:-1] if rise > 0]):
            sentence += f" It rose most for {', '.join(worst)}."
        if baseline.requests not in (None, summary["requests"]):
            sentence += (
                f" The baseline scored {baseline.requests:,} rows, and this run {summary['requests']:,}."
            )
        found.append(sentence)
    return found
