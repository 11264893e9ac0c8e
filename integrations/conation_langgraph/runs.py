"""One run of a node, and who it is for.

What a node does is an operation of the engine's runner: a coroutine that may block, awaits the engine through
`within`, and awaits the host's models and tools through `resolve`.
"""

from __future__ import annotations

import functools
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ParamSpec, TypeVar, cast

from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.config import get_config
from langgraph.runtime import Runtime

from conation import Engine
from conation.calls.arguments import check_names
from conation.calls.runner import Operation, Runner
from conation.calls.workers import Caller
from conation.plugin.turn import ANONYMOUS
from conation_langgraph import internals

T = TypeVar("T")
P = ParamSpec("P")
UUID_LENGTH = 32


def within(call: Callable[P, T]) -> Callable[P, Operation[T]]:
    """One of the engine's calls, to await inside another operation."""
    method = cast(Any, call)
    return functools.partial(method.__wrapped__, method.__self__)


@dataclass(frozen=True, slots=True)
class Participant:
    """Whose conversation this is."""

    tenant: str
    user: str
    session: str


class NodeRun:
    """The running node's view of its config, its context and the graph's state."""

    def __init__(self, asynchronous: bool = False, config: RunnableConfig | None = None) -> None:
        self.asynchronous = asynchronous
        self.config = config or get_config()
        self._read: dict[str, Any] = {}
        self.runtime: Runtime[Any] = internals.runtime_in(self.config)
        self._configurable = self.config.get("configurable", {})
        # Either will do, so that a rename of one cannot pass for a call from outside a graph.
        self._in_graph = bool(self.runtime.execution_info) or "checkpoint_ns" in self._configurable

    async def on_worker(self, runner: Runner, operation: Operation[T]) -> T:
        """Run an operation off the event loop, within this conversation's share of the workers."""
        return await runner.arun(
            operation, Caller(str(self.setting("tenant", "tenant_id") or "default"), self.thread)
        )

    def invoker(self, runnable: Runnable[Any, Any]) -> Callable[..., Any]:
        """Its `invoke` or `ainvoke`, whichever the graph was called with. Pass the result to `resolve`."""
        return runnable.ainvoke if self.asynchronous else runnable.invoke

    def setting(self, *names: str) -> Any:
        """What the host passed under one of these names, in the run's context or else in its config."""
        for source in (self.runtime.context, self._configurable):
            for name in names if source is not None else ():
                value = source.get(name) if isinstance(source, Mapping) else getattr(source, name, None)
                # LangGraph Server sets `user_id` to "" when nobody has signed in.
                if value is not None and (name, value) != ("user_id", ""):
                    return value
        return None

    @property
    def thread(self) -> str | None:
        return _name(self._configurable.get("thread_id"))

    @property
    def user(self) -> str | None:
        """Whoever LangGraph Server has authenticated, or else whoever the host names."""
        signed_in = self.runtime.server_info and self.runtime.server_info.user
        return (signed_in and signed_in.identity) or _name(self.setting("user", "user_id"))

    @property
    def checkpointed(self) -> bool:
        """Whether the state lasts until the next turn. A subgraph whose namespace holds a task id starts afresh."""
        parents = self._configurable.get("checkpoint_ns", "").rpartition("|")[0]
        return internals.has_checkpointer(self.config) and ":" not in parents

    def caller(self, first_message_id: str | None = None, resumed: Participant | None = None) -> Participant:
        """Without a user, a conversation is a user of its own. `resumed` fills in what a resume leaves out."""
        user, tenant = self.user, _name(self.setting("tenant", "tenant_id"))
        session = self.thread
        if session is None:
            # A short id, such as "1", may open many people's conversations.
            unique = first_message_id is not None and len(first_message_id) >= UUID_LENGTH
            session = first_message_id if first_message_id and unique else uuid.uuid4().hex
        default = resumed or Participant("default", f"{ANONYMOUS}{session}", session)
        caller = Participant(
            default.tenant if tenant is None else tenant, default.user if user is None else user, session
        )
        check_names(thread_id=caller.session, tenant=caller.tenant, user=caller.user)
        return caller

    def read(self, key: str) -> Any:
        """A key of the graph's state, or None. The state does not change while a node runs."""
        if key not in self._read and self._in_graph:
            self._read[key] = internals.read_state(self.config, key)
        return self._read.get(key)


def _name(value: str | int | uuid.UUID | None) -> str | None:
    return str(value) if isinstance(value, int | uuid.UUID) else value


class OperationNode(Runnable[Any, Any]):
    """A node for both `invoke` and `ainvoke`. Unlike a `RunnableLambda`, it starts no traced run of its own."""

    def __init__(self, engine: Engine, operation: Callable[[Any, NodeRun], Operation[Any]]) -> None:
        self._engine, self._operation = engine, operation

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return self._engine.runner.run(self._operation(input, NodeRun()))

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        run = NodeRun(asynchronous=True)
        return await run.on_worker(self._engine.runner, self._operation(input, run))
