"""The pure step: a conversation's state and an observation in, a decision with the next state out."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any, cast

from pydantic_core import PydanticSerializationError, from_json, to_json

from conation.beliefs import Beliefs, Homeostasis, Preferences
from conation.decision import Candidate, Decision, Guidance, HandoffReason, Policy
from conation.dialogue import GoalBelief, Move, OpenQuestion, update
from conation.dialogue.belief import KEPT
from conation.errors import PluginError
from conation.kernel.dialogue import QuestionTree
from conation.plugin import Host, Plugin
from conation.plugin.dispatch import Dispatcher, instance_of
from conation.plugin.proposals import Act, Ending, Probe, Proposal, Questions, Selection, check_reply
from conation.plugin.turn import Turn
from conation.state import ConversationState
from conation.step.affect import under_affect
from conation.step.habit import weigh
from conation.step.handover import REASONS, reason_for
from conation.step.outlook import turns_expected
from conation.step.pricing import Asking, Offer, Planner
from conation.step.reasons import explain
from conation.telemetry import traceparent

PREFERENCES, HOMEOSTASIS, BELIEFS = instance_of(Preferences), instance_of(Homeostasis), instance_of(Beliefs)
SELECTION, GUIDANCE = instance_of(Selection), instance_of(Guidance)
ASKING = {"ask", "CLARIFYING_INTERACTION"}


class Decider:
    """believe → propose → guard → score → select. It reads only the turn, and does no I/O."""

    def __init__(self, host: Host, hooks: Dispatcher) -> None:
        self._config, self._catalog, self._plugins, self._hooks = host.config, host.goals, host.plugins, hooks
        self._shortlist = min(max(6, 2 * host.config.limits.options), KEPT)
        self._version = host.config.version(host.goals)

    def __call__(self, turn: Turn) -> Decision:
        self._believe(turn)
        turn.preferences, mood = under_affect(turn, self._catalog)
        observation, before, dialogue = turn.observation, turn.conversation, turn.dialogue
        within_turn = observation.kind == "result"
        performed = [*before.performed, before.action or ""] if within_turn else []
        without = before.without if within_turn else list(observation.without)

        planner = self._propose(turn, performed, {*without, *self._config.disabled})
        plans = planner.best_plans(lambda policy: self._hooks.guard(turn, policy))
        gamma, candidates = weigh(turn, plans)
        selection = self._select(turn, candidates)
        policy = selection.policy
        why = next((plan.why for plan in plans if plan.policy is policy), "")
        reason = selection.reason or explain(turn, policy, candidates, why, planner.refusals, mood)

        if policy.action == "handoff":
            cause = reason_for(turn, bool(planner.refusals))
            tells_of_danger = cause == "emergency"
            if not tells_of_danger and (stated := dialogue.held or policy.about) in REASONS:
                cause = cast(HandoffReason, stated)
            offered, policy = policy, policy.model_copy(update={"about": cause})
            candidates = [
                c.model_copy(update={"policy": policy}) if c.policy is offered else c for c in candidates
            ]
            # A person who has the conversation needs no second hand-over, unless this message tells of a danger.
            if not dialogue.held or tells_of_danger or observation.kind == "hold":
                turn.handed_over = dialogue
        if not (policy.inward or observation.idle):
            turn.dialogue = update(dialogue, self._move(turn, policy))
        guidance = self._guide(turn, policy)

        state = ConversationState(
            turn=before.turn + (observation.kind in ("message", "choice")),
            at=observation.now,
            decision=observation.id,
            action=policy.action,
            goal=policy.goal,
            request=dialogue.task.id if dialogue.task else before.request if within_turn else observation.id,
            dialogue=turn.dialogue,
            performed=performed,
            without=without,
            defer=observation.defer,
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
            reason=reason,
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
            config_version=self._version,
        )

    def _move(self, turn: Turn, policy: Policy) -> Move:
        question = None
        if self._config.shadow and policy.action != "answer":  # nobody sees it, and the model answers instead
            policy = policy.model_copy(update={"action": "answer", "about": "open"})
        if policy.action == "ask":
            question = OpenQuestion(turn.observation.id, policy.options or policy.replies, policy.arguments)
        belief = None
        if task := turn.dialogue.task:
            belief = turn.beliefs.about_task()
            # Goals beyond the shortlist were pooled, and may matter after "none of these".
            if policy.action == "ask" and (rest := list(task.belief.goals.items())[self._shortlist :]):
                scale = belief.other / (task.belief.other + sum([chance for _, chance in rest]))
                goals = {name: scale * chance for name, chance in rest} | dict(belief.goals)
                belief = GoalBelief.of(goals, scale * task.belief.other, belief.none, belief.knowledge)
        hold = self._config.hold_after_handoff
        return Move(
            turn.observation.id, policy.action, policy.goal, policy.about, belief, question, hold, turn.defers
        )

    def _believe(self, turn: Turn) -> None:
        for _, preferences in self._hooks.each("preferences", turn, PREFERENCES):
            turn.preferences = preferences
        for _, homeostasis in self._hooks.each("regulate", turn, HOMEOSTASIS):
            turn.homeostasis = homeostasis
            break
        if turn.observation.affect:
            turn.homeostasis = replace(turn.homeostasis, **turn.observation.affect)
        if not turn.observation.idle:
            turn.beliefs = self._from_dialogue(turn)
        for _, beliefs in self._hooks.each("believe", turn, BELIEFS):
            turn.beliefs = beliefs
        if self._config.out_of_scope == "answer":
            beliefs = turn.beliefs
            turn.beliefs = replace(beliefs, none=0.0, knowledge=beliefs.knowledge + beliefs.none)

    def _from_dialogue(self, turn: Turn) -> Beliefs:
        """The task's belief, with all but a shortlist pooled."""
        task, reading = turn.dialogue.task, turn.reading
        if turn.dialogue.held:
            return Beliefs(none=1.0, knowledge=0.0, turns_expected=0.0)
        if task is None:
            return Beliefs(small_talk=1.0, knowledge=0.0, turns_expected=turns_expected(turn.dialogue))
        belief, surprise = task.belief, 0.0
        chat = (
            min(
                1.0, (reading.small_talk + reading.abandons) / (1.000001 - reading.person - reading.emergency)
            )
            if reading
            else 0
        )
        ranked, share = list(belief.goals.items()), 1 - chat
        if turn.observation.kind != "result" and ranked:
            earlier = turn.conversation.dialogue.active
            foreseen = earlier.belief if earlier and earlier.id == task.id else belief
            surprise = -math.log(max(foreseen.goals.get(ranked[0][0], 0.0), 1e-6))
        return Beliefs(
            {name: share * chance for name, chance in ranked[: self._shortlist]},
            share * (belief.other + sum([chance for _, chance in ranked[self._shortlist :]])),
            share * belief.none,
            chat,
            share * belief.knowledge,
            turns_expected=turns_expected(turn.dialogue),
            surprise=surprise,
        )

    def _propose(self, turn: Turn, performed: Sequence[str], barred: set[str]) -> Planner:
        """Gather the proposals that the hard limits and the guards let through."""

        def check(proposals: Iterable[Proposal]) -> list[Proposal]:
            listed = list(proposals)
            for proposal in listed:
                proposal.check(turn.beliefs)
            return listed

        limits, idle = self._config.limits, turn.observation.idle
        dialogue = turn.dialogue
        left = limits.questions - (len(dialogue.task.asked) if dialogue.task else 0)
        may_ask = left > 0 and not (idle or dialogue.no_questions or barred & ASKING)
        offers, endings, questions, probes = [], [], [], []
        for plugin, proposals in (
            () if dialogue.held and not idle else self._hooks.each("propose", turn, check)
        ):
            for proposal in proposals:
                if isinstance(proposal, Questions):
                    if may_ask:
                        word = partial(self._word, turn, plugin, proposal)
                        questions.append(Asking(proposal.tree, proposal.costs, word))
                elif isinstance(proposal, Ending):
                    if not idle and barred.isdisjoint((proposal.policy.action, proposal.policy.type)):
                        endings.append(proposal)
                elif isinstance(proposal, Probe):
                    if not idle and self._may_take(proposal, performed, barred):
                        probes.append(_as_asking(plugin.name, proposal))
                elif self._may_take(proposal, performed, barred):
                    offer = Offer(plugin.name, proposal)
                    if not self._hooks.guard(turn, offer.policy()):
                        offers.append(offer)
        depth = (left if questions else 0) + len(probes)
        return Planner(turn, self._catalog, offers, endings, questions + probes, depth)

    def _word(self, turn: Turn, plugin: Plugin, questions: Questions, index: int) -> Policy | None:
        try:
            return check_reply(questions.policy(index))
        except Exception as error:
            self._hooks.fail(turn, plugin, "propose", error)
            return None

    def _may_take(self, act: Act | Probe, performed: Sequence[str], barred: set[str]) -> bool:
        allowed = act.action not in performed and barred.isdisjoint((act.action, act.type))
        return allowed and len(performed) < self._config.limits.inward_steps

    def _select(self, turn: Turn, candidates: Sequence[Candidate]) -> Selection:
        def check(answer: object) -> Selection:
            selection: Selection = SELECTION(answer)
            policy = selection.policy
            if policy not in [candidate.policy for candidate in candidates]:  # identity is tried first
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
        earlier, task = observation.previous, turn.dialogue.task
        is_same = earlier is not None and (observation.result or (task and task.id == earlier.state.request))
        guidance = earlier.guidance if earlier is not None and is_same else Guidance()
        further = [answer for _, answer in self._hooks.each("guide", turn, GUIDANCE, policy=policy)]
        if observation.result is not None:
            further.insert(0, observation.result.guidance)
        for addition in further:
            guidance = guidance.merge(addition)
        pending = [goal for one in turn.dialogue.pending if (goal := one.belief.best[0])]
        tools = None
        if self._config.tools_in_play:
            possible = policy.options if policy.about == "open" else []
            goals = [
                self._catalog[name] for name in (policy.goal, *possible, *pending) if name in self._catalog
            ]
            tools = [tool for goal in goals for tool in goal.tools]
        if pending != guidance.pending or tools != guidance.tools:
            guidance = guidance.model_copy(update={"pending": pending, "tools": tools})
        return guidance

    def _storable_slices(self, turn: Turn) -> dict[str, dict[str, Any]]:
        """The plugins' state as plain JSON. A slice that JSON would change fails its plugin, and stays as it was."""
        stored = {}
        for name, working in turn.slices.items():
            try:
                kept = working and from_json(to_json(working), allow_inf_nan=False)
                if kept != working:
                    key = next(key for key in working if kept.get(key, ...) != working[key])
                    raise ValueError(
                        f"state[{key!r}] would come back from JSON changed. Keep to string keys, "
                        "dictionaries, lists, strings, numbers, booleans and None."
                    )
            except (PydanticSerializationError, ValueError) as error:
                self._hooks.fail(turn, self._plugins[name], "state", error)
                kept = turn.slices[name]
            if kept:
                stored[name] = kept
        return stored


def _as_asking(plugin: str, probe: Probe) -> Asking:
    policy = Policy(
        type=probe.type, action=probe.action, inward=True, plugin=plugin, arguments=probe.arguments
    )
    return Asking(QuestionTree([probe.table]), [probe.cost], lambda _: policy, probe.why)
