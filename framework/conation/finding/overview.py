"""Volume, outcomes and cost, by day and by goal."""

from __future__ import annotations

from datetime import date, timedelta
from typing import Any, get_args

import sqlalchemy as sa

from conation.config import Config
from conation.finding.lists import EPOCH, Filter, day_number
from conation.state import Model
from conation.store.marks import BITS, Mark
from conation.store.schema import COUNTED, daily_totals, summaries


class Totals(Model):
    """The agent's replies, by how they turned out."""

    answered: int
    """Answers that got no negative feedback."""
    wrong: int
    """Answers that did, deferred ones included."""
    deferred: int
    """Turns that were left to the model with no goal named, and got no negative feedback."""
    asked: int
    handed_off: int
    """Hand-offs of requests that the agent might have served."""
    out_of_scope: int
    """Hand-offs of other requests, which are free. One with negative feedback counts as `handed_off`."""
    cost: float
    """Of the wrong answers, questions and hand-offs, at the agent's present `costs` and stakes."""


class DayTotals(Totals):
    day: date
    conversations: int
    """That began on this day."""


class GoalTotals(Totals):
    goal: str | None
    """None for small talk, knowledge and what fitted no goal."""


class Overview(Model):
    """What happened over some days."""

    conversations: int
    """That were under way on any of the days."""
    marks: dict[Mark, int]
    """How many of those conversations have each mark."""
    total: Totals
    days: list[DayTotals]
    """Those on which anything happened, in order."""
    goals: list[GoalTotals]
    """The costliest first."""
    is_current: bool
    """False while some decisions have yet to be indexed, as after an upgrade."""


def read_overview(
    connection: sa.Connection, config: Config, tenant: str, days: Filter, is_current: bool
) -> Overview:
    columns, costs = daily_totals.c, config.costs
    within = columns.day.between(day_number(days.since or date.min), day_number(days.until or date.max))
    stakes = {goal.name: float(goal.stakes) for goal in config.goals.items if goal.stakes != 1}
    weight = sa.case(stakes, value=columns.goal, else_=1.0) if stakes else sa.literal(1.0)
    sums = [sa.func.sum(columns[name]).label(name) for name in COUNTED]
    sums.append(sa.func.sum(columns.wrong * weight).label("at_stake"))

    def totals_by(key: sa.Column[Any]) -> list[dict[str, Any]]:
        query = sa.select(key, *sums).where(columns.tenant == tenant, within).group_by(key).order_by(key)
        return [
            {
                **row._mapping,
                "cost": costs.wrong * float(row.at_stake)
                + costs.question * row.asked
                + costs.handoff * row.handed_off,
            }
            for row in connection.execute(query)
            if any(row[1:])  # forgetting leaves rows of zeros
        ]

    by_day = [DayTotals(**row | {"day": EPOCH + timedelta(row["day"])}) for row in totals_by(columns.day)]
    by_goal = [GoalTotals(**row | {"goal": row["goal"] or None}) for row in totals_by(columns.goal)]
    marked = sa.select(summaries.c.marks, sa.func.count()).group_by(summaries.c.marks)
    counts = connection.execute(marked.where(summaries.c.tenant == tenant, *days.conditions())).all()
    return Overview(
        conversations=sum(count for _, count in counts),
        marks={mark: sum(count for bits, count in counts if bits & BITS[mark]) for mark in get_args(Mark)},
        total=Totals(**{name: sum(getattr(day, name) for day in by_day) for name in Totals.model_fields}),
        days=by_day,
        goals=sorted(by_goal, key=lambda goal: (-goal.cost, -goal.answered)),
        is_current=is_current,
    )
