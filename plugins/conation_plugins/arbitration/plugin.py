"""A selector that arbitrates between the engine and other routers."""

from __future__ import annotations

import asyncio
import inspect
import logging
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any, Literal

from pydantic import Field

from conation.calls.arguments import check_names
from conation.calls.runner import Runner, twins
from conation.decision import Failure
from conation.dialogue import GoalBelief
from conation.errors import InputError, suggest
from conation.plugin import (
    Beliefs,
    Candidate,
    Collection,
    Decision,
    Plugin,
    Policy,
    PolicyType,
    Record,
    Selection,
    State,
    Turn,
    hookimpl,
)
from conation.voting.arbiter import Reliability, Rules, Vote, arbitration_counters, rule

logger = logging.getLogger("conation.arbitration")

ENGINE = "engine"
RELIABILITY, OUTCOMES = "arbitration.reliability", "arbitration.outcomes"
HANDOFF = Policy(type=PolicyType.PRAGMATIC_EXPLOITATION, action="handoff", about="failing")

Router = Callable[[str], Vote | Awaitable[Vote | None] | None]
"""From a message to a vote for a goal, `Vote(None)` for "none of these", or None to abstain."""
Ballots = tuple[dict[str, Vote], dict[str, float]]
"""The votes on a message, and the modules' weights."""


class ArbitrationSettings(Rules):
    """The keys under `plugins.arbitration`."""

    on_deadlock: Literal["ask", "handoff", "engine"] = "ask"
    """`ask` hands off when no question may be put. `engine` leaves the engine's choice alone."""
    patience: int = Field(default=3, ge=1)
    """Conflicts in a row, in one conversation, after which it is handed to a person."""
    recalibrate_every: int = Field(default=20, ge=1)
    """Arbitrated requests between recalibrations of the weights."""


class ArbitrationPlugin(Plugin):
    """Where other routers disagree with the engine about the goal, follows the more reliable side."""

    name = "arbitration"
    settings_model = ArbitrationSettings
    settings: ArbitrationSettings

    def __init__(self) -> None:
        self._routers: dict[str, Router] = {}

    def start(self) -> None:
        self._counters = arbitration_counters(self.host.telemetry.meter)

    @property
    def runner(self) -> Runner:
        return self.host.runner

    def add_module(self, name: str, router: Router) -> None:
        """Have a function, sync or async, vote on each message that opens a request."""
        if name == ENGINE or not callable(router):
            raise InputError(
                f"module: got {name!r} and {router!r}. Give a function, under a name of its own."
            )
        self._routers = {**self._routers, name: router}

    async def _weights(self, *, tenant: str = "default") -> dict[str, float]:
        """Each module's weight, from 0 to 1."""
        check_names(tenant=tenant)
        return self._stored_weights(tenant)

    async def _recalibrate(self, *, tenant: str = "default") -> dict[str, float]:
        """Apply the conflicts and feedback that have come since the last time, and return the weights."""
        check_names(tenant=tenant)
        return self._apply_evidence(tenant)

    weights, aweights = twins(_weights)
    recalibrate, arecalibrate = twins(_recalibrate)

    @hookimpl
    def perceive(self, turn: Turn) -> Ballots | Awaitable[Ballots]:
        """Sync routers and the database are called here, off the event loop. Only async routers go on it."""
        observation = turn.observation
        votes: dict[str, Vote] = {}
        pending: dict[str, Awaitable[Any]] = {}
        if observation.text is not None and turn.opens_request:
            stated = observation.context.get("votes") or {}
            if not isinstance(stated, Mapping):
                raise InputError(f"context.votes: got {stated!r:.100}. Give each module's vote by its name.")
            for module in {**self._routers, **stated}:
                with self._skipping(turn, module):
                    vote = stated[module] if module in stated else self._routers[module](observation.text)
                    if inspect.isawaitable(vote):
                        pending[module] = vote
                    elif vote is not None:
                        votes[module] = self._checked(module, vote)
        waiting = turn.conversation.plugins.get(self.name, {}).get("votes")
        weights = self._stored_weights(observation.tenant) if votes or pending or waiting else {}

        async def hear(module: str) -> None:
            with self._skipping(turn, module):
                if (vote := await pending[module]) is not None:
                    votes[module] = self._checked(module, vote)

        async def hear_all() -> Ballots:
            await asyncio.gather(*map(hear, pending))
            return dict(sorted(votes.items())), weights

        return hear_all() if pending else (votes, weights)

    @hookimpl(trylast=True)
    def believe(self, turn: Turn, state: State) -> Beliefs | None:
        """Take the votes on a new request. If the user must settle them, pool them, so that a menu offers both."""
        if not turn.opens_request:
            return None
        (heard, weights), beliefs = turn.percepts[self.name], turn.beliefs
        state.pop("choices", None)
        state.pop("votes", None)
        # Few routers have a class for "thanks", so their votes on it mean nothing.
        if not heard or beliefs.small_talk > 0.5:
            return None
        votes = {ENGINE: _engine_vote(beliefs), **heard}
        ruling = rule(votes, weights, self.settings)
        is_tied = ruling.deadlock and self.settings.on_deadlock == "ask"
        asking = is_tied or (ruling.choice != votes[ENGINE].choice and self._needs_confirming(ruling.choice))
        state["votes"] = {module: asdict(vote) for module, vote in (votes if asking else heard).items()}
        if not asking:
            return None
        own = weights.get(ENGINE, 1.0)
        shares = {goal: own * chance for goal, chance in beliefs.by_goal().items()}
        for module, vote in heard.items():
            shares[vote.choice] = shares.get(vote.choice, 0.0) + ruling.scores[module]
        goals = {goal: share for goal, share in shares.items() if goal is not None}
        return beliefs.with_goals(GoalBelief.of(goals, own * beliefs.other, shares[None]))

    @hookimpl
    def select(self, turn: Turn, candidates: Sequence[Candidate], state: State) -> Selection | None:
        own = candidates[0].policy
        # Votes wait out inward steps, and are used once: the user's reply to a question outweighs them.
        if turn.observation.idle or own.inward or not (waiting := state.pop("votes", None)):
            return None
        votes = {ENGINE: _engine_vote(turn.beliefs, own)}
        votes |= {module: Vote(**vote) for module, vote in waiting.items()}
        ruling = rule(votes, turn.percepts[self.name][1], self.settings)
        conflicts = state.get("conflicts", 0) + 1 if ruling.contested else 0
        escalated = conflicts >= self.settings.patience
        state.update(
            choices={module: vote.choice for module, vote in votes.items()},
            decision=turn.observation.id,
            conflicts=0 if escalated else conflicts,
            deadlock=ruling.deadlock,
            escalated=escalated,
        )
        if not ruling.conflict:
            return None
        question = next((c.policy for c in candidates if c.policy.action == "ask"), HANDOFF)
        if escalated:
            policy, why = HANDOFF, f"The modules have disagreed {conflicts} times in a row"
        elif ruling.deadlock:
            policy = {"ask": question, "handoff": HANDOFF, "engine": own}[self.settings.on_deadlock]
            why = "The modules are deadlocked"
        else:
            policy = own if ruling.choice == votes[ENGINE].choice else self._serving(ruling.choice)
            if policy is not own and self._needs_confirming(ruling.choice):
                policy = question
            why = "The modules disagree"
        return Selection(policy, reason=f"{why}, so {policy.action}: {ruling.explain(votes)}.")

    @hookimpl
    def decided(self, decision: Decision) -> None:
        state = decision.state.plugins.get(self.name, {})
        if state.get("decision") != decision.id:
            return
        if state["deadlock"]:
            logger.warning("Deadlock in decision %s among %s.", decision.id, ", ".join(state["choices"]))
            self._counters["deadlocks"].add(1, {"source": "chat"})
        if state["escalated"]:
            self._counters["escalations"].add(1, {"source": "chat"})
        if not self.host.config.learning:
            return
        own = Collection(RELIABILITY, decision.tenant)
        with self.host.store.transaction() as transaction:
            transaction.lock(own)
            reliability, count = _unpack(transaction.get(own, "all"))
            reliability.record(state["choices"], self.settings)
            transaction.put(own, _pack(reliability, count + 1))
        if count + 1 >= self.settings.recalibrate_every:
            self._apply_evidence(decision.tenant)

    @hookimpl
    def learn(self, turn: Turn) -> None:
        feedback, about = turn.observation.feedback, turn.observation.previous
        state = turn.conversation.plugins.get(self.name, {})
        if not (turn.learning and feedback and about and state.get("choices")):
            return
        if feedback.goal is not None:
            verdict = {"choice": feedback.goal, "right": True}
        elif about.policy.action == "ask" or (
            about.policy.action == "handoff" and (state["deadlock"] or state["escalated"])
        ):
            return  # a fallback's success says nothing of the goal
        else:
            verdict = {"choice": about.policy.goal, "right": feedback.success}
        # Keyed by user, so that each has one say in a recalibration however much feedback they send.
        record = Record(turn.observation.user, {"choices": state["choices"], **verdict})
        turn.put(turn.collection(OUTCOMES, shared=True), record)

    def _stored_weights(self, tenant: str) -> dict[str, float]:
        return _unpack(self.host.store.get(Collection(RELIABILITY, tenant), "all"))[0].weights

    def _apply_evidence(self, tenant: str) -> dict[str, float]:
        store, own, outcomes = self.host.store, Collection(RELIABILITY, tenant), Collection(OUTCOMES, tenant)
        pending = store.records(outcomes)
        with store.transaction() as transaction:
            transaction.lock(outcomes)
            transaction.lock(own)
            reliability, _ = _unpack(transaction.get(own, "all"))
            # Another worker may have used them meanwhile.
            fresh = [
                r for r in pending if (now := transaction.get(outcomes, r.key)) and now.version == r.version
            ]
            for record in fresh:
                reliability.judge(record.key, **record.data)
            reliability.recalibrate(self.settings)
            transaction.delete(outcomes, [record.key for record in fresh])
            transaction.put(own, _pack(reliability, 0))
        return reliability.weights

    @contextmanager
    def _skipping(self, turn: Turn, module: str) -> Iterator[None]:
        """One broken router must not silence the others."""
        try:
            yield
        except Exception as error:
            logger.exception("Module %r failed.", module)
            turn.failures.append(
                Failure(plugin=f"{self.name}.{module}", hook="vote", error=repr(error)[:500])
            )

    def _checked(self, module: str, stated: Any) -> Vote:
        fields = isinstance(stated, Mapping) and stated.keys() - {"confidence"} == {"choice"}
        if not (fields or isinstance(stated, Vote)):
            raise InputError(f"vote: got {stated!r:.100}. Give a Vote, or its `choice` and `confidence`.")
        vote = stated if isinstance(stated, Vote) else Vote(**stated)
        check_names(module=module)
        if module == ENGINE:
            raise InputError(f"votes: {ENGINE!r} is the engine's own name. Give the module another.")
        if vote.choice is not None and vote.choice not in self.host.goals:
            raise InputError(
                f"choice: there is no goal {vote.choice!r}. {suggest(vote.choice, self.host.goals)}"
            )
        return Vote(vote.choice, float(vote.confidence))

    def _needs_confirming(self, goal: str | None) -> bool:
        return goal in self.host.goals and self.host.goals[goal].confirm

    def _serving(self, goal: str | None) -> Policy:
        if goal is None:
            return Policy(type=HANDOFF.type, action="handoff", about="out_of_scope")
        answer = self.host.goals[goal].answer
        return Policy(type=HANDOFF.type, action="answer", goal=goal, about="goal", text=answer)


def _engine_vote(beliefs: Beliefs, planned: Policy | None = None) -> Vote:
    """For the goal that the engine would answer, or else for the likeliest."""
    chances = beliefs.by_goal()
    goal = planned.goal if planned and planned.action == "answer" else max(chances, key=chances.__getitem__)
    return Vote(goal, min(max(chances.get(goal, 0.0), 0.0), 1.0))


def _pack(reliability: Reliability, count: int) -> Record:
    data = {
        "weights": reliability.weights,
        "conflicts": reliability.conflicts,
        "voted": sorted(reliability.voted),
    }
    return Record("all", {"version": 1, "count": count, **data})


def _unpack(record: Record | None) -> tuple[Reliability, int]:
    """With the number of requests arbitrated since the last recalibration."""
    if record is None:
        return Reliability(), 0
    data = record.data
    return Reliability(data["weights"], data["conflicts"], set(data["voted"])), data["count"]
