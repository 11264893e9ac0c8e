"""The pure step: a conversation's state and an observation in, a decision with the next state out."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any, cast

from pydantic_core import PydanticSerializationError, from_json, to_json

from conation import kernel
from conation.beliefs import Beliefs, Homeostasis, Preferences
from conation.config import Config, Goal
from conation.decision import Candidate, Decision, Guidance, Policy
from conation.errors import PluginError
from conation.kernel.dialogue import EFE, read_terms
from conation.plugin import Plugin
from conation.plugin.dispatch import Dispatcher, instance_of
from conation.plugin.proposals import Act, Ending, Proposal, Questions, Selection, check_reply
from conation.plugin.turn import Turn
from conation.state import ConversationState, OpenQuestion
from conation.step.pricing import Asking, Offer, Planner, PricedPlan
from conation.step.reasons import explain
from conation.telemetry import traceparent

PREFERENCES, HOMEOSTASIS, BELIEFS = instance_of(Preferences), instance_of(Homeostasis), instance_of(Beliefs)
SELECTION, GUIDANCE = instance_of(Selection), instance_of(Guidance)


class Decider:
    """believe → propose → guard → score → select. It reads only the turn, and does no I/O."""

    def __init__(
        self, config: Config, catalog: Mapping[str, Goal], plugins: Mapping[str, Plugin], hooks: Dispatcher
    ) -> None:
        self._config, self._catalog, self._plugins, self._hooks = config, catalog, plugins, hooks

    def __call__(self, turn: Turn) -> Decision:
        self._believe(turn)
        observation, before = turn.observation, turn.conversation
        within_turn = observation.kind == "result"
        performed = [*before.performed, before.action or ""] if within_turn else []
        without = before.without if within_turn else list(observation.without)
        asked = 0 if turn.opens_request else before.questions

        planner = self._propose(turn, performed, {*without, *self._config.disabled}, asked)
        plans = planner.best_plans(lambda policy: self._hooks.guard(turn, policy))
        gamma, candidates = _weigh(turn, plans)
        selection = self._select(turn, candidates)
        policy = selection.policy
        why = next((plan.why for plan in plans if plan.policy is policy), "")
        guidance = self._guide(turn, policy)

        asking = policy.action == "ask" and not self._config.shadow
        question = {"decision": observation.id, "choices": policy.options or policy.replies}
        state = ConversationState(
            turn=before.turn + (observation.kind in ("message", "choice")),
            at=observation.now,
            decision=observation.id,
            action=policy.action,
            goal=policy.goal,
            request=observation.id if turn.opens_request else before.request,
            questions=asked + asking,
            question=OpenQuestion(**question, arguments=policy.arguments) if asking else None,
            performed=performed,
            without=without,
            plugins=self._storable_slices(turn),
        )
        return Decision(
            id=observation.id,
            tenant=observation.tenant,
            user=observation.user,
            session=observation.session,
            at=datetime.fromtimestamp(observation.now, UTC),
            trigger=observation.kind,
            idle=observation.idle,
            parent=before.decision,
            message=observation.text,
            choice=observation.choice,
            request=turn.request,
            policy=policy,
            reason=selection.reason or explain(policy, candidates, turn.beliefs, why, planner.refusals),
            beliefs=turn.beliefs,
            homeostasis=turn.homeostasis,
            precision=gamma,
            candidates=candidates,
            runner_up=next((c.policy.type for c in candidates if c.policy.type != policy.type), None),
            propensity=selection.propensity,
            guidance=guidance,
            failures=turn.failures,
            shadow=self._config.shadow,
            checkpointed=observation.checkpointed,
            state=state,
            traceparent=traceparent(),
        )

    def _believe(self, turn: Turn) -> None:
        for _, preferences in self._hooks.each("preferences", turn, PREFERENCES):
            turn.preferences = preferences
        for _, homeostasis in self._hooks.each("regulate", turn, HOMEOSTASIS):
            turn.homeostasis = homeostasis
            break
        if turn.observation.affect:
            turn.homeostasis = replace(turn.homeostasis, **turn.observation.affect)
        for _, beliefs in self._hooks.each("believe", turn, BELIEFS):
            turn.beliefs = beliefs

    def _propose(self, turn: Turn, performed: Sequence[str], barred: set[str], asked: int) -> Planner:
        """Gather the proposals that the hard limits and the guards let through."""

        def check(proposals: Iterable[Proposal]) -> list[Proposal]:
            listed = list(proposals)
            for proposal in listed:
                proposal.check(turn.beliefs)
            return listed

        limits, idle = self._config.limits, turn.observation.idle
        may_ask = (
            not idle and asked < limits.questions and barred.isdisjoint(("ask", "CLARIFYING_INTERACTION"))
        )
        offers, endings, questions = [], [], []
        for plugin, proposals in self._hooks.each("propose", turn, check):
            for proposal in proposals:
                if isinstance(proposal, Questions):
                    if may_ask:
                        word = partial(self._word, turn, plugin, proposal)
                        questions.append(Asking(proposal.tree, proposal.costs, word))
                elif isinstance(proposal, Ending):
                    if not idle and barred.isdisjoint((proposal.policy.action, proposal.policy.type)):
                        endings.append(proposal)
                elif self._may_take(proposal, performed, barred):
                    offer = Offer(plugin.name, proposal)
                    if not self._hooks.guard(turn, offer.policy()):
                        offers.append(offer)
        return Planner(
            turn, self._catalog, offers, endings, questions, limits.questions - asked if questions else 0
        )

    def _word(self, turn: Turn, plugin: Plugin, questions: Questions, index: int) -> Policy | None:
        try:
            return check_reply(questions.policy(index))
        except Exception as error:
            self._hooks.fail(turn, plugin, "propose", error)
            return None

    def _may_take(self, act: Act, performed: Sequence[str], barred: set[str]) -> bool:
        allowed = act.action not in performed and barred.isdisjoint((act.action, act.type))
        return allowed and len(performed) < self._config.limits.inward_steps

    def _select(self, turn: Turn, candidates: Sequence[Candidate]) -> Selection:
        def check(answer: object) -> Selection:
            selection: Selection = SELECTION(answer)
            policy = selection.policy
            if not any(candidate.policy == policy for candidate in candidates):
                if turn.observation.idle or policy.action not in ("answer", "handoff"):
                    raise ValueError(f"Selection: {policy.action!r} is not among the candidates.")
                check_reply(policy)
                if policy.action == "answer" and (refusal := self._hooks.guard(turn, policy)):
                    raise ValueError(f"Selection: the answer is forbidden ({refusal}).")
            return selection

        for _, selection in self._hooks.each("select", turn, check, candidates=candidates):
            return cast(Selection, selection)
        raise PluginError("No plugin answers the select hook. Turn `selectors` on under `plugins`.")

    def _guide(self, turn: Turn, policy: Policy) -> Guidance:
        observation = turn.observation
        earlier = None if turn.opens_request else observation.previous
        guidance = Guidance() if earlier is None else earlier.guidance
        further = [answer for _, answer in self._hooks.each("guide", turn, GUIDANCE, policy=policy)]
        if observation.result is not None:
            further.insert(0, observation.result.guidance)
        for addition in further:
            guidance = guidance.merge(addition)
        return guidance

    def _storable_slices(self, turn: Turn) -> dict[str, dict[str, Any]]:
        """The plugins' state as plain JSON. A slice that is not JSON fails its plugin, and stays as it was."""
        stored = {}
        for name, working in turn.slices.items():
            try:
                kept = working and from_json(to_json(working), allow_inf_nan=False)
            except (PydanticSerializationError, ValueError) as error:
                self._hooks.fail(turn, self._plugins[name], "state", error)
                kept = turn.slices[name]
            if kept:
                stored[name] = kept
        return stored


def _weigh(turn: Turn, plans: Sequence[PricedPlan]) -> tuple[float, list[Candidate]]:
    """γ, and the plans as candidates with their Q, the most probable first."""
    settings, affect, beta = turn.preferences.precision, turn.homeostasis, turn.preferences.beta
    gamma = kernel.precision(
        affect.arousal, affect.dominance, settings.base, settings.arousal_gain, settings.dominance_gain
    )
    habit = [math.log(settings.habit.get(plan.policy.type, 1.0)) for plan in plans]
    posterior = kernel.policy_posterior([plan.terms[EFE] for plan in plans], gamma, habit).tolist()
    candidates = [
        Candidate(policy=plan.policy, probability=probability, **read_terms(plan.terms, beta))
        for plan, probability in zip(plans, posterior, strict=True)
    ]
    return gamma, sorted(candidates, key=lambda candidate: (-candidate.probability, candidate.efe))
