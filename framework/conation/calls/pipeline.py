"""The shell around the pure step: load, perceive, step, commit. It starts over if another call got in first."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

import numpy as np
from pydantic_core import from_json, to_json

from conation.beliefs import Preferences
from conation.calls.hearing import Hearing
from conation.calls.progress import CallProgress, Draft
from conation.calls.runner import resolve
from conation.decision import Decision, HandoffReason, Report, Result
from conation.dialogue import Pause, update
from conation.dialogue.settling import goal_signals
from conation.dialogue.updating import HELD, RELEASED
from conation.errors import ConflictError, NotFoundError, OwnershipError
from conation.masking import is_masked, mask_secrets
from conation.plugin import Host
from conation.plugin.dispatch import Dispatcher, instance_of
from conation.plugin.turn import Observation, Turn
from conation.state import ConversationState
from conation.step import Decider
from conation.step.handover import hand_over
from conation.store.conversations import Session, Superseded
from conation.store.loading import Loaded, Loader
from conation.store.packing import pack_state, unpack
from conation.store.records import Versions
from conation.telemetry import Operation, Telemetry

NEW = ConversationState()
HANDED_DECISIONS = 200
RESULT = instance_of(Result)


def derived_id(*parts: object) -> str:
    """An id that a repeat of the same call gets again."""
    return hashlib.sha256(to_json(parts)).hexdigest()[:32]


class Pipeline:
    """Runs observations through the hooks and the store."""

    def __init__(self, host: Host, hooks: Dispatcher, telemetry: Telemetry, rng: np.random.Generator) -> None:
        self._host, self._hooks, self._telemetry, self._rng = host, hooks, telemetry, rng
        self._database, self._conversations = host.store.database, host.store.conversations
        self._loader = Loader(self._database)
        self._preferences = Preferences(host.config.costs, host.config.setpoints, host.config.precision)
        self._decider = Decider(host, hooks)
        self.hearing = Hearing(host, hooks)
        self._reading_tools = {tool.name for tool in host.config.tools if tool.reads}

    async def run(self, call: CallProgress, each: Callable[[Decision], object] | None = None) -> Decision:
        """Take the call's steps, and show `each` their decisions once they are committed."""
        while not call.is_finished:
            with self._telemetry.operation("plan") as operation:
                await self._advance(call, operation)
        if each is not None:
            for decision in call.decisions:
                await resolve(each(decision))
        return call.decisions[-1]

    async def _advance(self, call: CallProgress, operation: Operation) -> None:
        """Take one step, and commit unless it can wait for the next."""
        while True:
            previous = call.latest
            made = await (self._on_result(call, previous) if previous else self._on_event(call))
            if isinstance(made, Decision):
                call.decisions.append(made)
                return self._telemetry.describe(operation, made, is_new=False)
            turn, decision = made
            call.drafts.append(Draft(turn, decision, operation))
            is_kept = call.commit and (previous is not None or decision.policy.action != "wait")
            # Records are committed before a further step, so that its hooks can read them.
            if call.settle and decision.policy.inward and not (is_kept and turn.changes):
                break
            try:
                await self._keep(call, commit=is_kept)
                break
            except Superseded:
                call.start_over()
        self._telemetry.describe(operation, decision, is_new=is_kept)

    async def _on_event(self, call: CallProgress) -> Decision | tuple[Turn, Decision]:
        """Decide on a message, a pick or a tick. For a repeat, give the stored decision alone."""
        observation, before = call.observation, call.state
        assert observation is not None
        wanted = [call.repeatable and observation.id, before and before.decision]
        loaded = self._load(observation, [id for id in wanted if id], recent=before is None)
        call.begin(loaded)
        session = loaded.session
        if call.repeatable and (done := loaded.decision(observation.id)):
            return Decision.model_validate_json(unpack(done.decision))
        if before is None:
            before = ConversationState.model_validate_json(unpack(session.state)) if session.revision else NEW
        if observation.idle and not session.revision:
            raise NotFoundError(f"session: {observation.session!r} has been forgotten.")
        observation.signals = _pending(session)
        turn = self._begin(observation, before, loaded.versions)
        if not observation.idle:
            await self.hearing.hear(turn, loaded, call.last_reply)
        return turn, await self._perceive_and_step(turn)

    async def _on_result(self, call: CallProgress, previous: Decision) -> Decision | tuple[Turn, Decision]:
        """Carry out an inward policy, unless the host gives its result, and decide again."""
        observation = self._about(previous, "result", derived_id("result", previous.id))
        observation.idle, observation.checkpointed = previous.idle, previous.checkpointed
        waiting = {}
        if not call.drafts:
            call.loaded = self._load(observation, [observation.id])
            if done := call.loaded.decision(observation.id):
                return Decision.model_validate_json(unpack(done.decision))
            _check_is_latest(previous, call.loaded.session)
            waiting = _pending(call.loaded.session)
        turn = self._begin(observation, previous.state, call.loaded.versions)
        turn.uncommitted = [draft.decision for draft in call.drafts]
        if (acted := call.performed(previous.policy)) is None:
            acted = self._begin(observation, previous.state, turn.versions)
            acted.uncommitted = turn.uncommitted
            await self._act(acted, previous, call.result)
            call.acts.append((previous.policy, acted))
        result = observation.result = acted.observation.result
        assert result is not None
        turn.changes, turn.failures = list(acted.changes), list(acted.failures)
        if result.success:
            turn.emitted = {**acted.emitted, f"performed.{previous.policy.action}": 1.0}
        observation.signals = waiting | turn.emitted
        if result.evidence is not None:
            turn.dialogue = update(turn.dialogue, result.evidence)
        return turn, await self._perceive_and_step(turn)

    def release(self, tenant: str, user: str, session: str) -> None:
        """Tell the session's next step that it is no longer held. That reaches a state that the host keeps too."""
        observation = Observation("message", tenant, user, session, self._host.clock(), "")
        self._load(observation)
        try:
            with self._database.write() as connection:
                self._conversations.post(connection, observation, RELEASED, {RELEASED: 1.0})
        except Superseded:
            raise _no_such_session(observation) from None

    async def hand_over(self, observation: Observation, *, hold: bool) -> Decision:
        """Log a hand-off that the model or the host has made. Like `release`, it leaves the state to the next step."""
        while True:
            loaded = self._load(observation, [observation.id], recent=True)
            if not loaded.session.revision:
                raise _no_such_session(observation)
            if done := loaded.decision(observation.id):
                return Decision.model_validate_json(unpack(done.decision))
            before = ConversationState.model_validate_json(unpack(loaded.session.state))
            turn = self._begin(observation, before, loaded.versions)
            self.hearing.look_back(turn, loaded)
            turn.dialogue = update(before.dialogue, Pause(False, _pending(loaded.session), None, {}))
            turn.dialogue = update(turn.dialogue, Pause(False, {HELD: 1.0}, None, {}))
            try:
                with self._telemetry.operation("plan") as operation:
                    decision = await self._perceive_and_step(turn)
                    with self._database.write() as connection:
                        self._conversations.post(
                            connection, observation, RELEASED, {HELD: 1.0} if hold else {}
                        )
                        self._conversations.log(connection, decision, observation.now)
                    self._telemetry.describe(operation, decision, is_new=True)
            except Superseded:
                continue
            await self._announce(decision, operation)
            return decision

    async def follow(self, decision: Decision) -> Decision:
        """Commit a decision that no step made. A repeat gives the stored one."""
        seen = self._about(decision, "result", decision.id)
        while True:
            loaded = self._load(seen, [decision.id])
            if not loaded.session.revision:
                raise no_such_decision(decision.tenant, decision.parent or "")
            if done := loaded.decision(decision.id):
                return Decision.model_validate_json(unpack(done.decision))
            with self._telemetry.operation("plan") as operation:
                try:
                    with self._database.write() as connection:
                        self._conversations.advance(
                            connection, loaded.session, pack_state(decision.state), seen.now
                        )
                        self._conversations.log(connection, decision, seen.now)
                except Superseded:
                    continue
                self._telemetry.describe(operation, decision, is_new=True)
            await self._announce(decision, operation)
            return decision

    def check_is_current(self, decision: Decision) -> None:
        """A yes lasts only until the next message."""
        session = self._load(self._about(decision, "result", decision.id)).session
        latest = from_json(unpack(session.state)).get("turn", 0)
        if latest > decision.state.turn and not decision.checkpointed:
            raise ConflictError(
                f"decision: the conversation has moved on from {decision.id!r}. Use its latest."
            )

    async def learn(self, about: Decision, signals: Mapping[str, float], **outcome: Any) -> None:
        """Store a `report=` or `feedback=`, and what the plugins learn from it. A repeat changes nothing."""
        ((kind, stated),) = outcome.items()
        if isinstance(stated, Report):
            reply, said = self.hearing.mask(about, stated.reply), about.message or about.request
            if said and is_masked(said):
                reply = mask_secrets(reply, said)
            if reply != stated.reply:
                stated = stated.model_copy(update={"reply": reply})
        observation = self._about(about, kind, about.id, **{kind: stated})
        if isinstance(stated, Report) and stated.tools:
            called = [(tool.name, tool.success) for tool in stated.tools]
            signals = {
                **signals,
                **goal_signals(about.state.dialogue, called, self._host.goals, self._reading_tools),
            }
        with self._telemetry.outcome(about, stated):
            loaded = self._load(observation)
            if not loaded.session.revision:
                raise no_such_decision(about.tenant, about.id)
            turn = self._begin(observation, about.state, loaded.versions)
            turn.beliefs, turn.homeostasis, turn.emitted = about.beliefs, about.homeostasis, dict(signals)
            for implementation in self._hooks.implementations["learn"]:
                await self._hooks.attempt(implementation, turn, None)
            try:
                with self._host.store.transaction() as transaction:
                    connection = transaction.connection
                    self._conversations.post(
                        connection, about, f"{kind} {about.id}", turn.emitted, observation.now
                    )
                    if not self._conversations.annotate(connection, about.id, kind, stated.model_dump_json()):
                        raise Superseded
                    transaction.apply(turn.changes)
            except Superseded:  # it was there already, or the decision is not stored
                if loaded.decision(about.id) is None:
                    raise no_such_decision(about.tenant, about.id) from None

    def _about(self, decision: Decision, kind: Any, id: str, **fields: Any) -> Observation:
        who = (decision.tenant, decision.user, decision.session)
        return Observation(
            kind, *who, self._host.clock(), id, previous=decision, defer=decision.state.defer, **fields
        )

    def _load(self, observation: Observation, ids: Sequence[str] = (), *, recent: bool = False) -> Loaded:
        loaded = self._loader.load(observation, ids, recent=recent)
        if loaded.session.user != observation.user:
            raise OwnershipError(
                f"session: {observation.session!r} belongs to another user. Open a new session."
            )
        return loaded

    def _begin(self, observation: Observation, state: ConversationState, versions: Versions) -> Turn:
        turn = Turn(observation, state, self._host.config.learning, self._rng, self._preferences, versions)
        turn.dialogue, turn.shadow = state.dialogue, self._host.config.shadow
        turn.request = observation.previous.request if observation.previous else None
        if state.plugins:
            turn.slices = from_json(to_json(state.plugins))
        return turn

    async def _act(self, turn: Turn, decision: Decision, result: Result | None) -> None:
        turn.beliefs, turn.homeostasis = decision.beliefs, decision.homeostasis
        policy = decision.policy
        for implementation in self._hooks.implementations["perform"]:
            if result is None and implementation.plugin.name == policy.plugin:
                result = await self._hooks.attempt(implementation, turn, RESULT, policy=policy)
        if result is None and not turn.failures and (plugin := self._host.plugins.get(policy.plugin or "")):
            error = TypeError(f"No Result came of {policy.action!r}. Return one from a `perform` hook.")
            self._hooks.fail(turn, plugin, "perform", error)
        turn.observation.result = result or Result(success=False)

    async def _perceive_and_step(self, turn: Turn) -> Decision:
        for implementation in self._hooks.implementations["perceive"]:
            turn.percepts[implementation.plugin.name] = await self._hooks.attempt(implementation, turn, None)
        decision, seen = self._decider(turn), turn.observation
        if turn.handed_over is None:
            return decision
        log = self._conversations.history(
            seen.tenant, user=seen.user, session=seen.session, last=HANDED_DECISIONS
        )
        handover = hand_over(turn, cast(HandoffReason, decision.policy.about), self._host.goals, list(log))
        return decision.model_copy(update={"handover": handover})

    def _commit(self, call: CallProgress) -> None:
        last, decision, _ = call.drafts[-1]
        state = pack_state(decision.state)
        with self._database.write() as connection:
            # A new session has no row by which to notice that its user was forgotten during the inward work.
            is_opening = len(call.drafts) > 1 and not call.loaded.session.revision
            if is_opening and call.has_lost_records(self._host.store.on(connection).version):
                raise Superseded
            if decision.idle:  # it leaves the state alone: a turn may be under way, or the host may hold it
                self._conversations.post(connection, decision, decision.id, last.emitted)
            else:
                self._conversations.advance(connection, call.loaded.session, state, last.observation.now)
            for draft in call.drafts:
                self._conversations.log(connection, draft.decision, draft.turn.observation.now)
            if last.changes:
                self._host.store.on(connection).apply(last.changes)

    async def _keep(self, call: CallProgress, *, commit: bool) -> None:
        """Make the drafts final. If they are committed, count them and show them to the plugins."""
        if commit:
            self._commit(call)
        kept = call.keep()
        for _, decision, operation in kept if commit else ():
            await self._announce(decision, operation)

    async def _announce(self, decision: Decision, operation: Operation) -> None:
        self._telemetry.count(operation, decision)
        for implementation in self._hooks.implementations["decided"]:
            try:
                await self._hooks.call(implementation, {"decision": decision})
            except Exception as error:
                self._hooks.note(implementation.plugin, "decided", error)


def _no_such_session(seen: Observation) -> NotFoundError:
    return NotFoundError(f"session: tenant {seen.tenant!r} has no session {seen.session!r}. Check its id.")


def no_such_decision(tenant: str, id: str) -> NotFoundError:
    return NotFoundError(
        f"decision: tenant {tenant!r} has no decision {id!r}. Check the id and tenant. "
        "One that was pruned, or made with commit=False, is not stored."
    )


def _check_is_latest(decision: Decision, session: Session) -> None:
    if not session.revision:
        raise NotFoundError(f"decision: the session of {decision.id!r} has been forgotten.")
    if not (decision.checkpointed or decision.idle) and from_json(session.state)["decision"] != decision.id:
        raise ConflictError(f"decision: the conversation has moved on from {decision.id!r}. Use its latest.")


def _pending(session: Session) -> dict[str, float]:
    signals: dict[str, float] = {}
    for source in from_json(session.inbox).values():
        for name, value in source.items():
            signals[name] = signals.get(name, 0.0) + value
    return signals
