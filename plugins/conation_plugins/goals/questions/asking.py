"""Confirmations and menus: what each would reveal, and its words."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from conation.config import Config, Goal, Replies
from conation.plugin import Policy, PolicyType, Questions, QuestionTree

Menu = tuple[int, ...]
"""Places on the shortlist."""
FAR_FETCHED = 0.01
"""A goal with less than this share of another's chance is not listed beside it."""


def pick_likelihood(offered: Sequence[int], hypotheses: int, slip: float) -> NDArray[np.float64]:
    """p(pick | hypothesis): a row for each option, and a last one for "none of these"."""
    meant = np.zeros((len(offered) + 1, hypotheses))
    meant[np.arange(len(offered)), offered] = 1
    meant[-1] = 1 - meant.sum(axis=0)
    return (1 - slip) * meant + slip / len(meant)


@lru_cache(maxsize=256)
def _menus(listed: int, options: int, slip: float) -> tuple[list[Menu], QuestionTree]:
    """The menus worth planning with: the likeliest goals, those next in line, and a check on any one of the first."""
    places = tuple(range(listed))
    first = [places[:size] for size in range(1, options + 1)]
    later = [places[start : start + options] for start in sorted({1, max(1, options - 1), options})]
    checks = [places[place : place + 1] for place in range(1, min(options, 3))]
    menus = [menu for menu in dict.fromkeys([*first, *later, *checks]) if menu]
    return menus, QuestionTree([pick_likelihood(menu, listed + 4, slip) for menu in menus])


def menu_questions(
    chances: Mapping[str, float],
    catalog: Mapping[str, Goal],
    asked: Sequence[tuple[str, ...]],
    config: Config,
    cost: float,
) -> Questions:
    """The questions about a shortlist, less those in `asked`."""
    names, ranked = list(chances), list(chances.values())
    menus, tree = _menus(len(names), config.limits.options, config.slip)
    # Padding a menu makes any one slip rarer, which G would count as a gain.
    costs = [math.inf if ranked[menu[-1]] < FAR_FETCHED * ranked[menu[0]] else cost for menu in menus]
    for index, menu in enumerate(menus if asked else ()):
        goal = catalog.get(names[menu[0]])
        is_repeatable = len(menu) == 1 and goal and goal.confirm  # after a reply that was no plain yes
        if not is_repeatable and tuple(sorted(names[place] for place in menu)) in asked:
            costs[index] = math.inf

    def policy(index: int) -> Policy:
        offered = [names[place] for place in menus[index]]
        titles = [catalog[name].label if name in catalog else name for name in offered]
        return Policy(
            type=PolicyType.CLARIFYING_INTERACTION,
            action="ask",
            options=offered,
            text=word(config.replies, titles),
        )

    return Questions(tree, costs, policy)


def word(replies: Replies, titles: Sequence[str]) -> str:
    if len(titles) == 1:
        return replies.confirm.replace("{option}", titles[0])
    return replies.menu.replace(
        "{options}", "\n".join(f"{n}. {title}" for n, title in enumerate(titles, start=1))
    )
