"""What each way of ending a turn costs under each hypothesis about what the user wants.

The endings are an answer to each goal on the shortlist, to small talk and to a question of knowledge, the
hand-off and, where a model writes the reply, leaving the turn to it.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from conation.config import Goal
from conation.decision import Policy, PolicyType
from conation.dialogue.tasks import futility
from conation.kernel.dialogue import Floats
from conation.plugin.turn import Turn

SMALL_TALK, KNOWLEDGE, HANDOFF, OPEN = range(4)
"""The places of these endings after the goals."""
GOALLESS = (("answer", "small_talk"), ("answer", "knowledge"), ("handoff", None), ("answer", "open"))
MISLED = 0.2
"""The chance that a model which is told the wrong goal goes along with it."""
LATE_HELP = 0.25
"""The share of a model's faults that the right goal prevents, once the model is at work on a task without it."""
POSSIBLE = 0.05
"""The chance from which a goal is worth giving to the model as a possibility."""


def ending(turn: Turn, goals: Sequence[Goal], index: int) -> Policy:
    """The move at a place in the table of costs."""
    kind = PolicyType.PRAGMATIC_EXPLOITATION
    if index < len(goals):
        return Policy(
            type=kind, action="answer", goal=goals[index].name, about="goal", text=goals[index].answer
        )
    action, about = GOALLESS[index - len(goals)]
    likely = [name for name, chance in turn.beliefs.goals.items() if chance >= POSSIBLE and about == "open"]
    return Policy(type=kind, action=action, about=about, options=likely[:3])


def ending_costs(
    turn: Turn, goals: Sequence[Goal], missing: Sequence[float], sound: Sequence[float]
) -> Floats:
    """An array (contexts, endings, hypotheses). In each context an answer lacks something that could be retrieved
    with the chance `missing`, and escapes all other hazards with the chance `sound`."""
    costs, count = turn.preferences.costs, len(goals)
    reliability = round(turn.beliefs.reliability, 3) if turn.defers else None
    helps = LATE_HELP if turn.dialogue.task and turn.dialogue.task.deferred else 1.0
    tables = _tables(
        costs.wrong, costs.handoff, tuple([(g.stakes, bool(g.answer)) for g in goals]), reliability, helps
    )
    shares = np.array([(1.0, -s, -s * (1 - m)) for m, s in zip(missing, sound, strict=True)])
    priced: Floats = shares.dot(tables.reshape(3, -1)).reshape(-1, *tables.shape[1:])
    if (task := turn.dialogue.task) and task.failures:
        if turn.defers:  # a model is told of each failure, and has one more try than a stock answer
            priced[:, np.arange(count + OPEN + 1) != count + HANDOFF] += costs.wrong * futility(
                task.failures - 1
            )
        else:
            _price_a_repeat(priced, [goal.name for goal in goals], turn)
    if (reading := turn.reading) and (reading.person or reading.emergency):
        unheard = costs.handoff if turn.defers else costs.wrong  # a model may yet pass the user on
        neglect = reading.person * unheard + reading.emergency * costs.of_emergency
        priced *= 1 - reading.person - reading.emergency
        priced[:, np.arange(priced.shape[1]) != count + HANDOFF] += neglect
    return priced


def _price_a_repeat(priced: Floats, names: list[str], turn: Turn) -> None:
    task = turn.dialogue.task
    assert task is not None
    tried = task.goal if task.answers else task.belief.best[0]
    if tried is None or tried in names:
        row = names.index(tried) if tried else len(names) + KNOWLEDGE
        column = row if tried else row + 2
        priced[:, row, column] = np.maximum(
            priced[:, row, column], turn.preferences.costs.wrong * task.futility
        )


@lru_cache(maxsize=1024)
def _tables(
    wrong: float,
    handoff: float,
    goals: tuple[tuple[float, bool], ...],
    reliability: float | None,
    helps: float,
) -> Floats:
    """Three tables (endings, hypotheses): the cost of a spoilt answer, and what a sound one saves, apart for
    answers that stand alone and for those that may need retrieval. `reliability` is the model's, if there is one."""
    count = len(goals)
    none, chat, knowledge = count + 1, count + 2, count + 3
    answers = [*enumerate(goals), (chat, (1.0, True)), (knowledge, (1.0, False))]
    tables = np.zeros((3, count + OPEN + (reliability is not None), count + 4))
    if reliability is None:
        for row, (hypothesis, (stakes, stands_alone)) in enumerate(answers):
            tables[0, row] = tables[1 if stands_alone else 2, row, hypothesis] = wrong * stakes
        tables[0, count + HANDOFF], tables[0, count + HANDOFF, none] = handoff, 0
    else:
        at_stake = wrong * np.array([*(stakes for stakes, _ in goals), 1.0, 1.0, 1.0, 1.0])
        tables[0, count + OPEN] = (1 - reliability) * at_stake
        # What fits no goal may still be something that the model could serve.
        tables[0, count + HANDOFF], tables[0, count + HANDOFF, none] = handoff, reliability * handoff
        for row, (hypothesis, (stakes, _)) in enumerate(answers):
            tables[0, row] = tables[0, count + OPEN] + reliability * MISLED * wrong * stakes
            tables[0, row, hypothesis] = (1 - helps) * tables[0, count + OPEN, hypothesis]
        # A model can say that it does not know, so a hazard is a reason for inward work and none for giving up.
        alone = np.array([*(alone for _, alone in goals), False, False, True, False])
        tables += np.array([at_stake, at_stake * alone, at_stake * ~alone])[:, None]
    tables.setflags(write=False)
    return tables
