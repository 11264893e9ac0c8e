"""The public interface. Each operation is written once, and `twins` gives it a sync and an async name."""

from __future__ import annotations

import asyncio
import reprlib
import secrets
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
from opentelemetry.metrics import MeterProvider
from opentelemetry.trace import TracerProvider

from conation.calls import arguments
from conation.calls.arguments import check_names, check_ruled_out, check_text, parse
from conation.calls.pipeline import Pipeline, derived_id, no_such_decision
from conation.calls.progress import CallProgress
from conation.calls.runner import Runner, twins
from conation.config import Config
from conation.decision import Decision, Feedback, LoggedDecision, Memory, Result, ToolCall, ToolUse
from conation.embedding import Embedder, Embeddings, OnnxEmbeddings
from conation.errors import ConfigError, InputError, NotFoundError, suggest
from conation.events import read_conversations, read_events
from conation.gate.calls import Gated, PastCall
from conation.gate.keeper import Gate
from conation.gate.tools import Tools
from conation.looking_ahead import EarlyCall, Lookahead
from conation.masking import mask_secrets
from conation.plugin import Host, Plugin
from conation.plugin.dispatch import Dispatcher
from conation.plugin.registry import declared_actions, load_plugins, register
from conation.plugin.turn import Observation
from conation.reading.consent import Consent
from conation.reading.language import Language
from conation.replies import as_completer
from conation.state import ConversationState
from conation.store import Store
from conation.store.location import claim_database
from conation.store.packing import unpack
from conation.telemetry import Telemetry

P = TypeVar("P", bound=Plugin)
State = ConversationState | Mapping[str, Any]
Each = Callable[[Decision], object]

LEASE_SECONDS = 300


class Engine:
    """Decides what one agent does next. It is safe to share between threads and tasks.

    Whatever a call has returned is committed. Each call has an async twin: `adecide`, `aperform` and so on.
    """

    def __init__(
        self,
        config: Config | Mapping[str, Any] | None = None,
        *,
        embedder: Embeddings | None = None,
        llm: Any = None,
        judge: Any = None,
        plugins: Iterable[Plugin | type[Plugin]] = (),
        clock: Callable[[], float] = time.time,
        seed: int | None = None,
        tracer_provider: TracerProvider | None = None,
        meter_provider: MeterProvider | None = None,
    ) -> None:
        """`llm`, a chat model or a function from prompt to text, serves summaries. Deciding never calls it.

        `judge`, a chat model or a function from a case to a goal's name, is consulted when that is worth its cost.
        """
        config = arguments.as_config(config)
        self.plugins = load_plugins(config, plugins)
        self.actions = declared_actions(config, self.plugins)
        self.config = config = arguments.with_actions(config, self.actions)
        self.telemetry = Telemetry(config.soul, tracer_provider, meter_provider)
        self.hooks = Dispatcher(register(self.plugins), self.telemetry)
        if config.soul.guardrails and not self.hooks.implementations["review"]:
            raise ConfigError("soul.guardrails: no plugin enforces them. Turn on one that has a review hook.")
        self.embedder = Embedder(_local_embeddings(config) if embedder is None else embedder)
        self.goals = {goal.name: goal for goal in config.goals.items}
        language = Language(config.language)
        self.tools, self.clock = Tools(config, self.goals, language), clock
        with ExitStack() as stack:
            self.store = Store(
                stack.enter_context(claim_database(config)),
                config.folder,
                self.embedder,
                config.limits.cache_megabytes << 20,
            )
            stack.callback(self.store.close)
            self.runner = Runner(config.workers, take_turns=self.store.database.is_sqlite)
            host = Host(
                config,
                self.store,
                self.embedder,
                self.runner,
                clock,
                self.goals,
                as_completer(llm),
                self._recall_for_plugin,
                self.plugins,
                self.telemetry,
                language,
                judge,
                self.tools,
                Consent(language, self.embedder),
            )
            for plugin in self.plugins.values():
                plugin.host = host
                self.store.adopt(plugin.name, plugin.tables, plugin.migrations)
            for plugin in self.plugins.values():
                plugin.start()
                stack.callback(plugin.close)
            stack.callback(self.runner.close)
            self._pipeline = Pipeline(host, self.hooks, self.telemetry, np.random.default_rng(seed))
            self.keeper = Gate(host, self.hooks, self._pipeline)
            self._lookahead = Lookahead(host, self.hooks, self.keeper)
            self._resources = stack.pop_all()

    @classmethod
    def from_file(cls, path: str | Path, **options: Any) -> Self:
        """An engine for `agent.yaml`. The options are those of the constructor."""
        return cls(Config.from_file(path), **options)

    def close(self) -> None:
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.close)

    def plugin(self, kind: type[P]) -> P:
        """The enabled plugin of a class, for the calls that it adds."""
        for plugin in self.plugins.values():
            if isinstance(plugin, kind):
                return plugin
        raise ConfigError(f"plugins: {kind.__name__} is not turned on. Add `{kind.name}:` under `plugins`.")

    @property
    def reviews_replies(self) -> bool:
        """Whether a reply could be refused, and so must not be streamed before `review` has seen it."""
        return any(impl.plugin.reviews_replies for impl in self.hooks.implementations["review"])

    async def _decide(
        self,
        text: str,
        *,
        session: str,
        user: str,
        tenant: str = "default",
        key: str | None = None,
        state: State | None = None,
        without: Sequence[str] = (),
        defer: bool | None = None,
        affect: Mapping[str, float] | None = None,
        context: Mapping[str, Any] | None = None,
        commit: bool = True,
        last_reply: str | None = None,
        settle: bool = False,
        each: Each | None = None,
    ) -> Decision:
        """Decide on a message, which may be a typed reply to a question.

        A call repeated with its `key` returns its first decision. `state` is for a host that keeps
        `decision.state` itself; start with `{}`. `without` rules out actions or types for this turn. `affect`
        sets valence, arousal, dominance or load. `context` is for plugins. `commit=False` stores nothing.
        `last_reply` is what the agent said last, for a host that has not reported it. `defer` says whether a model
        writes this turn's reply, in place of the config.

        `settle=True` also performs the inward policies, commits their decisions together, and returns the one
        that replies. `each` is then called with every decision of the turn, in order.
        """
        check_text("text", text, self.config.limits.message_characters)
        if last_reply is not None:
            last_reply = arguments.as_reply("last_reply", last_reply, self.config.limits.message_characters)
        observation, before = self._observe("message", text, session, user, tenant, key, state, defer)
        if affect:
            arguments.check_affect(affect)
        observation.text, observation.without = text, check_ruled_out("without", without, self.actions)
        observation.affect, observation.context = affect or {}, context or {}
        call = CallProgress(observation, before, last_reply, key is not None, settle=settle, commit=commit)
        return await self._pipeline.run(call, arguments.as_callback("each", each))

    async def _choose(
        self,
        option: str | None,
        *,
        session: str,
        user: str,
        tenant: str = "default",
        key: str | None = None,
        state: State | None = None,
        without: Sequence[str] = (),
        defer: bool | None = None,
        settle: bool = False,
        each: Each | None = None,
    ) -> Decision:
        """Decide on a pick among the open question's options. None is "none of these"."""
        if option is not None:
            check_text("option", option, self.config.limits.message_characters)
        observation, before = self._observe("choice", option, session, user, tenant, key, state, defer)
        observation.choice, observation.without = option, check_ruled_out("without", without, self.actions)
        call = CallProgress(observation, before, repeatable=key is not None, settle=settle)
        return await self._pipeline.run(call, arguments.as_callback("each", each))

    async def _perform(
        self, decision: Decision | str, *, tenant: str | None = None, result: Result | None = None
    ) -> Decision:
        """Carry out an inward policy and return the next decision. Pass `result` if you did the work yourself."""
        stored = self._find(decision, tenant)
        if not stored.policy.inward:
            raise InputError(
                f"decision: its action, {stored.policy.action!r}, is yours to carry out. "
                "Call `perform` only while `decision.policy.inward` is true."
            )
        result = None if result is None else parse(Result, result, "result")
        return await self._pipeline.run(CallProgress(previous=stored, result=result))

    async def _settle(self, decision: Decision | str, *, tenant: str | None = None) -> Decision:
        """Perform inward policies until the decision is to reply, and return that one."""
        decision = self._as_decision(decision, tenant)
        while decision.policy.inward:
            decision = await self._perform(decision)
        return decision

    async def _hold(self, *, session: str, user: str, tenant: str = "default") -> Decision:
        """Give a conversation to a person until `release`. The hand-off that it returns has the `handover`."""
        observation, _ = self._observe("hold", None, session, user, tenant, None, None)
        return await self._pipeline.hand_over(observation, hold=True)

    async def _release(self, *, session: str, user: str, tenant: str = "default") -> None:
        """Give a conversation that is held for a person back to the agent."""
        check_names(session=session, user=user, tenant=tenant)
        self._pipeline.release(tenant, user, session)

    async def _review(self, output: str | ToolCall, *, tenant: str = "default") -> str | None:
        """The guardrail that a reply or a tool call breaks, or None if it may go ahead."""
        if not isinstance(output, str | ToolCall):
            raise InputError(f"output: got {reprlib.repr(output)}. Give the reply's text, or a ToolCall.")
        return await self.keeper.review(output, tenant)

    async def _gate(
        self,
        decision: Decision | str,
        calls: Sequence[ToolCall],
        *,
        earlier: Sequence[PastCall] = (),
        last_reply: str | None = None,
        tenant: str | None = None,
    ) -> Gated:
        """Say which of the calls in one reply of the model's may run. Pass each one that does to `ran`.

        `earlier` has the conversation's calls so far, with their results. `last_reply` is as in `decide`.
        """
        calls, earlier = (
            arguments.as_list(ToolCall, calls, "calls"),
            arguments.as_list(PastCall, earlier, "earlier"),
        )
        if last_reply is not None:
            last_reply = arguments.as_reply("last_reply", last_reply, self.config.limits.message_characters)
        return await self.keeper.check_reply(self._as_decision(decision, tenant), calls, earlier, last_reply)

    async def _ran(
        self,
        decision: Decision | str,
        call: ToolCall,
        *,
        result: str = "",
        success: bool = True,
        tenant: str | None = None,
    ) -> None:
        """Say how a call ended. One that failed may be tried again, and a repeat of any other gets its `result`."""
        ending = parse(
            PastCall, {**dict(parse(ToolCall, call, "call")), "result": result, "success": success}
        )
        stated = {"result": ending.result, "success": ending.success}
        self.keeper.settle(self._as_decision(decision, tenant), ending, stated)

    async def _look_ups(
        self,
        decision: Decision | str,
        messages: Sequence[Any],
        *,
        tools: Collection[str] | None = None,
        tenant: str | None = None,
    ) -> list[EarlyCall]:
        """The calls to make before the model is called, given the transcript so far. `tools` limits them to some.

        Add them and their results to the transcript, and ask again until there are none.
        """
        return await self._lookahead.calls(self._as_decision(decision, tenant), read_events(messages), tools)

    async def _learn(self, conversations: Iterable[Sequence[Any]], *, tenant: str = "default") -> list[str]:
        """Learn routines and examples of goals from the owner's transcripts, and say what was found."""
        check_names(tenant=tenant)
        named = {"conversations": read_conversations(conversations), "tenant": tenant}
        asked = self.hooks.implementations["study"]
        return [line for each in asked for line in await self.hooks.insist(each, named) or ()]

    async def _report(
        self,
        decision: Decision | str,
        *,
        reply: str = "",
        tools: Sequence[ToolUse | str] = (),
        refusals: int = 0,
        context_tokens: int | None = None,
        messages: Sequence[Any] = (),
        tenant: str | None = None,
    ) -> None:
        """Say what was done with a decision: the reply, the tools called in order, and guardrail refusals.

        Routines are learned from `messages`, the transcript so far, which is not stored.
        """
        limit = self.config.limits.message_characters
        report = arguments.as_report(
            reply,
            tools,
            limit,
            refusals=refusals,
            context_tokens=context_tokens,
            events=read_events(messages),
        )
        signals = {
            "refusals": report.refusals,
            "tool_failures": sum(not tool.success for tool in report.tools),
        }
        about = self._as_decision(decision, tenant)
        await self._pipeline.learn(about, {n: v for n, v in signals.items() if v}, report=report)
        self.keeper.reported(about, report)
        hand_offs = {tool.name for tool in self.config.tools if tool.hands_off}
        outcomes = [tool.success for tool in report.tools if tool.name in hand_offs]
        if about.handover and outcomes and not any(outcomes):
            self._pipeline.release(about.tenant, about.user, about.session)
        elif any(outcomes) and not (about.handover or about.shadow):
            seen, _ = self._observe("hold", None, about.session, about.user, about.tenant, about.id, None)
            await self._pipeline.hand_over(seen, hold=self.config.hold_after_handoff)

    async def _feedback(
        self, decision: Decision | str, *, success: bool, goal: str | None = None, tenant: str | None = None
    ) -> None:
        """Say how a decision turned out and, if known, what was really wanted. This replaces earlier feedback."""
        feedback = parse(Feedback, {"success": success, "goal": goal})
        if goal is not None and self.goals and goal not in self.goals:
            raise InputError(f"goal: there is no goal {goal!r}. {suggest(goal, self.goals)}")
        signals = {"success" if feedback.success else "failure": 1.0}
        await self._pipeline.learn(self._as_decision(decision, tenant), signals, feedback=feedback)

    async def _remember(
        self,
        text: str,
        *,
        user: str,
        id: str | None = None,
        at: datetime | None = None,
        by_user: bool = False,
        tenant: str = "default",
    ) -> Memory:
        """Store a memory. Remembering an id again replaces that user's memory. A naive `at` is read as UTC.

        With `by_user` it is only the user's word, and never replaces what the host has stored.
        """
        id = secrets.token_hex(12) if id is None else id
        check_names(user=user, tenant=tenant, id=id)
        check_text("text", text, self.config.limits.message_characters)
        at = arguments.as_moment("at", datetime.fromtimestamp(self.clock(), UTC) if at is None else at)
        with self.telemetry.operation("upsert_memory"):
            memory: Memory = await self.hooks.first(
                "remember", text=mask_secrets(text), tenant=tenant, user=user, id=id, at=at, by_user=by_user
            )
        if by_user and memory.text != mask_secrets(text):
            raise InputError(f"id: {id!r} is one of the host's records. Store this without an id.")
        return memory

    async def _recall(self, query: str, *, user: str, k: int = 10, tenant: str = "default") -> list[Memory]:
        """The user's `k` most relevant memories, the best first."""
        check_names(user=user, tenant=tenant)
        check_text("query", query, self.config.limits.message_characters)
        arguments.check_recall_count(k)
        with self.telemetry.operation("search_memory"):
            return list(await self.hooks.first("recall", query=query, tenant=tenant, user=user, k=k))

    async def _protections(self, *, user: str, tenant: str = "default") -> list[str]:
        """Why only an admin may erase this user, if that is so. Ask before you `forget` for anyone else."""
        check_names(user=user, tenant=tenant)
        asked, named = self.hooks.implementations["protect"], {"tenant": tenant, "user": user}
        return [str(reason) for each in asked if (reason := await self.hooks.insist(each, named))]

    async def _forget(self, *, user: str, tenant: str = "default") -> None:
        """Delete everything held about a user: memories, sessions, decisions and what was learned from them."""
        check_names(user=user, tenant=tenant)
        self.store.forget(tenant, user)
        for implementation in self.hooks.implementations["forget"]:
            await self.hooks.insist(implementation, {"tenant": tenant, "user": user})

    async def _export(self, *, user: str, tenant: str = "default") -> dict[str, Any]:
        """Everything held about a user, as JSON data."""
        check_names(user=user, tenant=tenant)
        return self.store.export(tenant, user)

    async def _history(
        self, *, session: str | None = None, user: str | None = None, tenant: str = "default", last: int = 100
    ) -> list[LoggedDecision]:
        """The `last` stored decisions, the oldest first."""
        check_names(
            tenant=tenant, **{n: v for n, v in (("session", session), ("user", user)) if v is not None}
        )
        if not isinstance(last, int):
            raise InputError(f"last: got {last!r}. Give a whole number.")
        return list(self.store.conversations.history(tenant, user=user, session=session, last=max(0, last)))

    async def _lookup(self, id: str, *, tenant: str = "default") -> Decision:
        """A stored decision."""
        return self._find(id, tenant)

    async def _prune(self, *, before: datetime, tenant: str = "default") -> int:
        """Delete the decisions made before a time, and return their number. What they taught is kept."""
        check_names(tenant=tenant)
        return self.store.prune(tenant, arguments.as_moment("before", before).timestamp())

    async def _tick(
        self, *, tenant: str | None = None, idle_seconds: float = 0, limit: int = 1000
    ) -> list[Decision]:
        """Let each session that has been used since it last rested, and is idle, do its upkeep.

        This covers every tenant unless one is named. It returns the decisions that were carried out, each
        followed by the next. Workers may tick at once: each session goes to one of them.
        """
        made, started = list[Decision](), self.clock()
        for _ in range(limit):
            until = self.clock() + LEASE_SECONDS
            session = self.store.conversations.claim(tenant, started - idle_seconds, until)
            if session is None:
                break
            observation, _ = self._observe(
                "tick", None, session.session, session.user, session.tenant, None, None
            )
            observation.idle = True
            try:
                with self.telemetry.operation("rest") as rest:
                    done = len(made)
                    decision = await self._pipeline.run(CallProgress(observation))
                    made += [decision] if decision.policy.inward else []
                    while decision.policy.inward:
                        made.append(decision := await self._pipeline.run(CallProgress(previous=decision)))
                    rest.returning({"performed": [one.policy.action for one in made[done:-1]]})
            except NotFoundError:  # the user was forgotten meanwhile
                continue
            if not decision.failures:  # otherwise it is tried again when the lease runs out
                self.store.conversations.release(session, until)
        return made

    decide, adecide = twins(_decide)
    choose, achoose = twins(_choose)
    perform, aperform = twins(_perform)
    settle, asettle = twins(_settle)
    hold, ahold = twins(_hold)
    release, arelease = twins(_release)
    review, areview = twins(_review)
    gate, agate = twins(_gate)
    ran, aran = twins(_ran)
    look_ups, alook_ups = twins(_look_ups)
    learn, alearn = twins(_learn)
    report, areport = twins(_report)
    feedback, afeedback = twins(_feedback)
    remember, aremember = twins(_remember)
    recall, arecall = twins(_recall)
    protections, aprotections = twins(_protections)
    forget, aforget = twins(_forget)
    export, aexport = twins(_export)
    history, ahistory = twins(_history)
    lookup, alookup = twins(_lookup)
    prune, aprune = twins(_prune)
    tick, atick = twins(_tick)

    def _recall_for_plugin(self, query: str, tenant: str, user: str, k: int) -> list[Memory]:
        return (
            self.recall(query, user=user, k=k, tenant=tenant) if self.hooks.implementations["recall"] else []
        )

    def _observe(
        self,
        kind: Any,
        content: str | None,
        session: str,
        user: str,
        tenant: str,
        key: str | None,
        state: State | None,
        defer: bool | None = None,
    ) -> tuple[Observation, ConversationState | None]:
        check_names(session=session, user=user, tenant=tenant)
        before = None if state is None else parse(ConversationState, state, "state")
        if key is None:
            id = secrets.token_hex(16)
        else:
            check_names(key=key)
            id = derived_id(kind, tenant, user, session, key, content, before and before.decision)
        seen = Observation(kind, tenant, user, session, self.clock(), id, checkpointed=state is not None)
        seen.defer = bool(self.config.defer if defer is None else defer)
        return seen, before

    def _as_decision(self, decision: Decision | str, tenant: str | None) -> Decision:
        if isinstance(decision, Decision) and tenant in (None, decision.tenant):
            return decision
        return self._find(decision, tenant)

    def _find(self, decision: Decision | str, tenant: str | None) -> Decision:
        id, own_tenant = (
            (decision.id, decision.tenant) if isinstance(decision, Decision) else (decision, "default")
        )
        tenant = own_tenant if tenant is None else tenant
        check_names(decision=id, tenant=tenant)
        with self.store.database.read() as connection:
            stored = self.store.conversations.decision_json(connection, tenant, id)
        if stored is None:
            raise no_such_decision(tenant, id)
        return decision if isinstance(decision, Decision) else Decision.model_validate_json(unpack(stored))


def _local_embeddings(config: Config) -> OnnxEmbeddings:
    folder = config.folder / Path(config.embedder.model).expanduser()
    return OnnxEmbeddings(folder if folder.is_dir() else config.embedder.model, config.embedder.file)
