"""From runs to a procedure. Whatever enters one was seen in several runs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from conation_plugins.procedures.journal import JUDGED_RUNS, MIN_SEEN, Run
from conation_plugins.procedures.procedure import ALWAYS, FINISH, Procedure, Routine, Rule, size_of
from conation_plugins.procedures.scene import Way
from conation_plugins.procedures.sources import FINE
from conation_plugins.procedures.watching import NOW, Watch, common_ways

SLIPS = 0.1
"""The share of runs in which the model may skip a sign-in without teaching a routine to."""
PRIOR_VARIANCE = 0.6


def mine(name: str, runs: Sequence[Run], user: str | None, least: int) -> Procedure | None:
    """`least` runs must show a way or a word before it is kept."""
    good = [run for run in runs if run.success and run.actions][-JUDGED_RUNS:]
    usual, count = max(
        Counter(run.actions for run in good).items(), key=lambda pair: pair[1], default=((), 0)
    )
    path = ["", *usual, FINISH] if count >= MIN_SEEN else []
    pairs = Counter(pair for run in good for pair in pairwise(["", *run.actions, FINISH]))
    rules = [
        Rule(after=a, do=b, followed=pairs[a, b], seen=sum(n for pair, n in pairs.items() if pair[0] == a))
        for a, b in pairwise(path)
    ]
    routine = _routine([run.watch for run in runs if run.watch], least)
    outcomes = [run.success for run in runs]
    procedure = Procedure(
        name=name,
        user=user,
        rules=rules,
        routine=routine,
        approvals=sorted({step[0] for run in good for step in run.steps if step[3]}.intersection(usual)),
        successes=outcomes.count(True),
        failures=outcomes.count(False),
    )
    return procedure if rules or routine else None


def _routine(watches: Sequence[Watch], least: int) -> Routine | None:
    ways, after = common_ways([watch.sightings for watch in watches], least), _conditions(watches)
    rows = [
        (number, [watch.signs[place] for place in trial.signs], trial)
        for number, watch in enumerate(watches)
        for trial in watch.trials
        if any(needed <= watch.standings[trial.standing] for needed in after)
    ]
    rows = [row for row in rows if _is_within(row[1], ways)]
    if not any(trial.outcome == NOW for _, _, trial in rows):
        return None
    from scipy.sparse import csr_array
    from sklearn.linear_model import LogisticRegression

    support = Counter(sign for _, sign in {(number, sign) for number, signs, _ in rows for sign in signs})
    columns = {sign: at for at, sign in enumerate(sorted(s for s in support if support[s] >= least))}
    cells = [(size_of(s), row, columns[s]) for row, one in enumerate(rows) for s in one[1] if s in columns]
    filled = np.array(cells).reshape(-1, 3).T
    down, across = filled[1:].astype(np.int32)
    # Three further rows, with no signs, give each outcome one count to begin with.
    signs = csr_array((filled[0], (down, across)), shape=(len(rows) + 3, len(columns) + 1))
    outcomes, times = [*(row[2].outcome for row in rows), 0, 1, 2], [*(row[2].times for row in rows), 1, 1, 1]
    fitted = LogisticRegression(C=PRIOR_VARIANCE, max_iter=500).fit(signs, outcomes, times)
    table = np.column_stack([fitted.coef_[:, :-1], fitted.intercept_])
    odds = (table[1:] - table[0]).T.round(2).tolist()
    numbers = Counter(
        name for watch in watches for name in {n for one in watch.sightings for n in one.numbers}
    )
    sighted = sum(bool(watch.sightings) for watch in watches)
    return Routine(
        ways=ways,
        numbers=sorted(name for name, count in numbers.items() if 2 * count > sighted),
        after=after,
        weights=dict(zip([*columns, ALWAYS], odds, strict=True)),
    )


def _is_within(signs: Sequence[str], ways: Sequence[Way]) -> bool:
    return any(
        all(any(f"{part.arguments[0]}: from {source}" in signs for source in part.sources) for part in way)
        for way in ways
    )


def _conditions(watches: Sequence[Watch]) -> list[frozenset[str]]:
    """The least that had been done before the model made the call. A sign-in may have several forms."""
    runs = [{one.standing for one in watch.sightings} for watch in watches if watch.sightings]
    counts = Counter(mark for run in runs for mark in frozenset[str]().union(*run))
    # A mark that few verdicts of its tool share is a detail, such as a name. Nearly all must share a fine one.
    least = {m: counts[m.split(" ")[0]] * (1 - SLIPS if FINE in m else 1 / 3) for m in counts}
    usual = {m for m, n in counts.items() if " " not in m or n >= max(MIN_SEEN, least[m])}
    runs = [{standing & usual for standing in run} for run in runs]
    kept: list[frozenset[str]] = []
    for needed in sorted({one for run in runs for one in run}, key=lambda one: (len(one), sorted(one))):
        support = sum(any(one <= needed for one in run) for run in runs)
        if support >= max(MIN_SEEN, SLIPS * len(runs)) and not any(one <= needed for one in kept):
            kept.append(needed)
    return kept
