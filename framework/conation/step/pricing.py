"""From beliefs and proposals to each policy type's best plan. The kernel does the scoring."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from conation.beliefs import MISSING
from conation.config import Goal
from conation.decision import Policy, PolicyType
from conation.kernel import column_novelty, dialogue
from conation.kernel.dialogue import EFE, FORBIDDEN, Floats, QuestionTree
from conation.plugin.proposals import Act, Ending
from conation.plugin.turn import Turn
from conation.step.endings import HANDOFF, OPEN, POSSIBLE, ending, ending_costs


class PricedPlan(NamedTuple):
    """A plan's first move and its terms, in the kernel's order."""

    policy: Policy
    terms: Sequence[float]
    why: str = ""


class Offer(NamedTuple):
    plugin: str
    act: Act

    def policy(self) -> Policy:
        act = self.act
        return Policy(
            type=act.type, action=act.action, inward=True, plugin=self.plugin, arguments=act.arguments
        )


class Asking(NamedTuple):
    tree: QuestionTree
    costs: Sequence[float]
    policy: Callable[[int], Policy | None]
    """None if the plugin fails to word the question."""
    why: str = ""
    """Given for an inward probe, which is priced as a question is."""


@lru_cache(maxsize=128)
def _silence(hypotheses: int) -> QuestionTree:
    return QuestionTree([], hypotheses)


class Planner:
    """Scores one turn's proposals."""

    def __init__(
        self,
        turn: Turn,
        catalog: Mapping[str, Goal],
        offers: Sequence[Offer],
        endings: Sequence[Ending],
        questions: Sequence[Asking],
        questions_left: int,
    ) -> None:
        self._turn, self._endings, self._questions, self._depth = turn, endings, questions, questions_left
        self._names = list(turn.beliefs.goals)
        self._goals = [catalog.get(name) or Goal(name=name) for name in self._names]
        self._belief = np.array(turn.beliefs.hypotheses())
        self._beta = turn.preferences.beta
        self._groups: dict[str, list[Offer]] = {}
        for offer in offers:
            self._groups.setdefault(offer.act.action, []).append(offer)
        self._question_costs = [cost for offered in questions for cost in offered.costs]
        if len(questions) == 1:
            self._tree = questions[0].tree
        elif questions:
            self._tree = QuestionTree([table for offered in questions for table in offered.tree.likelihoods])
        else:
            self._tree = _silence(len(self._belief))
        self._paths, missing, sound = self._expand()
        self._ending_costs = self._price_endings(missing, sound)
        self._later = [turn.beliefs.turns_expected * turn.preferences.costs.wrong * (1 - s) for s in sound]
        self.refusals: list[str] = []

    def best_plans(self, guard: Callable[[Policy], str | None]) -> list[PricedPlan]:
        """Each type's best plan that the guard allows. Guards see only the winners, which keeps them cheap."""
        if self._turn.defers and not self._turn.observation.idle:
            self._keep_from_model(guard)
        while True:
            terms = self._tree.score(
                self._belief, self._ending_costs, self._question_costs, self._beta, self._depth
            )
            if any(self._later):
                dialogue.add_cost(terms, np.array(self._later)[:, None], self._beta)
            plans = self._outward(terms, guard)
            if plans is not None:
                return _best_of_each_type(plans + self._inward(terms))

    def _keep_from_model(self, guard: Callable[[Policy], str | None]) -> None:
        """Any answer to a request for a forbidden goal would have the model serve it, whatever goal is named."""
        for index, chance in enumerate(self._turn.beliefs.goals.values()):
            if chance >= POSSIBLE and (refusal := guard(self._ending(index))):
                self.refusals += [refusal] * (index == 0)
                self._ending_costs[:, :, index] += self._turn.preferences.costs.wrong
                self._ending_costs[:, len(self._goals) + HANDOFF, index] = 0
                self._ending_costs[:, index] = FORBIDDEN

    def _expand(self) -> tuple[dialogue.Paths | None, list[float], list[float]]:
        """The paths through the inward acts; and for each context p_missing, and the chance that no other
        hazard strikes."""
        present = self._turn.beliefs.hazards
        if not self._groups:
            sound = math.prod(1 - chance for name, chance in present.items() if name != MISSING)
            return None, [present.get(MISSING, 0.0)], [sound]
        changed = (
            name
            for group in self._groups.values()
            for o in group
            for b in o.act.branches
            for name in b.hazards
        )
        names = list(dict.fromkeys([MISSING, *present, *changed]))
        steps = [self._step(group, names) for group in self._groups.values()]
        paths = dialogue.expand(np.array([present.get(name, 0.0) for name in names]), steps)
        pairs = paths.hazards[:, 0] + 1j * (1 - paths.hazards[:, 1:]).prod(axis=1)
        contexts, self._context_of_path = np.unique(pairs, return_inverse=True)
        return paths, contexts.real.tolist(), contexts.imag.tolist()

    def _step(self, group: Sequence[Offer], names: Sequence[str]) -> dialogue.InwardChoices:
        rows = [[0, 1.0, 0.0, 0.0, *[math.nan] * len(names)]]
        for number, (_, act) in enumerate(group, start=1):
            novelty = float(column_novelty(act.counts, axis=0)) if act.counts and self._turn.learning else 0.0
            for branch in act.branches:
                hazards = [branch.hazards.get(name, math.nan) for name in names]
                rows.append([number, branch.probability, act.cost + branch.later_cost, novelty, *hazards])
        table = np.array(rows)
        return dialogue.InwardChoices(
            table[:, 0].astype(np.intp), table[:, 1], table[:, 2], table[:, 3], table[:, 4:]
        )

    def _price_endings(self, missing: list[float], sound: list[float]) -> Floats:
        """The cost of each ending under each hypothesis, in each context."""
        if self._turn.observation.idle:
            return np.zeros((len(sound), 1, len(self._belief)))
        priced = ending_costs(self._turn, self._goals, missing, sound)
        if self._endings:
            further = np.array([ending.costs for ending in self._endings])
            priced = np.concatenate([priced, np.broadcast_to(further, (len(priced), *further.shape))], axis=1)
        return priced

    def _outward(self, terms: Floats, guard: Callable[[Policy], str | None]) -> list[PricedPlan] | None:
        """The plans that take no inward act, or None if a guard has just ruled one of their moves out."""
        now = 0 if self._paths is None else int(self._context_of_path[0])
        expected = self._ending_costs[now].dot(self._belief).tolist()
        built_in = len(expected) - len(self._endings)
        task, best, to_confirm = self._turn.dialogue.task, min(expected[:built_in]), None
        for index, goal in enumerate(() if self._turn.observation.idle else self._goals):
            is_gated = goal.tools and self._turn.defers  # consent is then asked for at the call
            if goal.confirm and not (is_gated or (task and task.picked == goal.name)):
                to_confirm = self._names[index] if expected[index] == best else to_confirm
                expected[index] = FORBIDDEN
        if to_confirm and self._turn.defers:
            expected[len(self._goals) + OPEN] = FORBIDDEN
        plans = []
        for index in (expected.index(min(expected[:built_in])), *range(built_in, len(expected))):
            cost, policy = expected[index], self._ending(index)
            if cost > FORBIDDEN / 2:
                continue
            is_free = index == len(self._goals) + HANDOFF or self._turn.observation.idle
            if not is_free and (refusal := guard(policy)):
                self.refusals.append(refusal)
                self._ending_costs[:, index] = FORBIDDEN
                return None
            plans.append(PricedPlan(policy, dialogue.ending_terms(cost + self._later[now], self._beta)))
        if not self._question_costs:
            return plans
        efe = terms[EFE, now, 1:].tolist()
        first = 0
        for offered in self._questions:
            places = slice(first, first := first + len(offered.costs))
            if not offered.costs:
                continue
            index = efe.index(min(efe[places]), places.start)
            # The tree lets a goal be answered after any question, but only its own confirms it.
            for place, cost in enumerate(self._question_costs[places] if to_confirm else ()):
                if cost < FORBIDDEN and (asked := offered.policy(place)) and asked.options == [to_confirm]:
                    index = places.start + place
                    break
            if self._question_costs[index] >= FORBIDDEN:
                continue
            question = offered.policy(index - places.start)
            if question is None:  # its plugin has failed, so all of this offer is withheld
                self._question_costs[places] = [math.inf] * len(offered.costs)
                return None
            if guard(question):
                self._question_costs[index] = math.inf
                return None
            plans.append(PricedPlan(question, terms[:, now, index + 1].tolist(), offered.why))
        return plans

    def _inward(self, terms: Floats) -> list[PricedPlan]:
        if self._paths is None:
            return []
        contexts = self._context_of_path
        best, taken = dialogue.best_plans(
            self._paths, terms[:, contexts, terms[EFE].argmin(axis=1)[contexts]], self._beta
        )
        offers = [
            group[number - 1] for group, number in zip(self._groups.values(), taken.tolist(), strict=True)
        ]
        return [
            PricedPlan(o.policy(), plan, o.act.why) for o, plan in zip(offers, best.T.tolist(), strict=True)
        ]

    def _ending(self, index: int) -> Policy:
        if self._turn.observation.idle:
            return Policy(type=PolicyType.PRAGMATIC_EXPLOITATION, action="wait")
        if (further := index - (len(self._ending_costs[0]) - len(self._endings))) >= 0:
            return self._endings[further].policy.model_copy(deep=True)
        return ending(self._turn, self._goals, index)


def _best_of_each_type(plans: Sequence[PricedPlan]) -> list[PricedPlan]:
    best: dict[str, PricedPlan] = {}
    for plan in plans:
        if plan.policy.type not in best or plan.terms[EFE] < best[plan.policy.type].terms[EFE]:
            best[plan.policy.type] = plan
    return list(best.values())
