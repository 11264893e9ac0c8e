"""One run of a node: who it is for, and whether it is sync or async."""

from __future__ import annotations

import uuid
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, ParamSpec, TypeVar, cast

from langchain_core.callbacks import BaseCallbackManager, CallbackManager
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.config import get_config
from langgraph.constants import CONFIG_KEY_CHECKPOINTER, TAG_NOSTREAM
from langgraph.runtime import Runtime, get_runtime
from opentelemetry import trace

from conation import Engine
from conation.calls.arguments import check_names

T = TypeVar("T")
P = ParamSpec("P")
UUID_LENGTH = 32


@dataclass(frozen=True, slots=True)
class Caller:
    """Whose conversation this is."""

    tenant: str
    user: str
    session: str


class Run:
    """Logic is written once, as a coroutine that waits only through `pick`. In a sync run it never suspends."""

    def __init__(self, asynchronous: bool) -> None:
        self.asynchronous = asynchronous
        self.config = get_config()
        self.runtime: Runtime[Any] = get_runtime() or Runtime()
        self._configurable = self.config.get("configurable", {})

    def pick(
        self, blocking: Callable[P, T], awaitable: Callable[P, Awaitable[T]]
    ) -> Callable[P, Awaitable[T]]:
        """The twin that suits this run."""
        return awaitable if self.asynchronous else self.blocking(blocking)

    @staticmethod
    def blocking(function: Callable[P, T]) -> Callable[P, Awaitable[T]]:
        async def call(*args: P.args, **kwargs: P.kwargs) -> T:
            return function(*args, **kwargs)

        return call

    def setting(self, *names: str) -> Any:
        """What the host passed under one of these names, in the run's context or else in its config."""
        for source in (self.runtime.context, self._configurable):
            for name in names if source is not None else ():
                value = source.get(name) if isinstance(source, Mapping) else getattr(source, name, None)
                if value is not None:
                    return value
        return None

    @property
    def thread(self) -> str | None:
        return _name(self._configurable.get("thread_id"))

    @property
    def user(self) -> str | None:
        """Whoever LangGraph Server has authenticated, or else whoever the host names."""
        signed_in = self.runtime.server_info and self.runtime.server_info.user
        return signed_in.identity if signed_in else _name(self.setting("user", "user_id"))

    @property
    def tenant(self) -> str:
        """The turn's, which outlasts a resume that leaves out the context."""
        return (self.read("conation") or {}).get("tenant") or self.caller().tenant

    @property
    def checkpointed(self) -> bool:
        """Whether the state lasts until the next turn. A subgraph whose namespace holds a task id starts afresh."""
        parents = self._configurable.get("checkpoint_ns", "").rpartition("|")[0]
        return bool(self._configurable.get(CONFIG_KEY_CHECKPOINTER)) and ":" not in parents

    def caller(self, first_message_id: str | None = None, resumed: Caller | None = None) -> Caller:
        """Without a user, a conversation is a user of its own. `resumed` fills in what a resume leaves out."""
        user, tenant = self.user, _name(self.setting("tenant", "tenant_id"))
        session = self.thread
        if session is None:
            # A short id, such as "1", may open many people's conversations.
            unique = first_message_id is not None and len(first_message_id) >= UUID_LENGTH
            session = first_message_id if first_message_id and unique else uuid.uuid4().hex
        default = resumed or Caller("default", f"anonymous:{session}", session)
        caller = Caller(
            default.tenant if tenant is None else tenant, default.user if user is None else user, session
        )
        check_names(thread_id=caller.session, tenant=caller.tenant, user=caller.user)
        return caller

    def read(self, key: str) -> Any:
        """A key of the graph's state, even if the running node's schema leaves it out."""
        try:
            return self._configurable["__pregel_read"]([key]).get(key)
        except KeyError:  # outside a graph, or in one without the key
            return None

    @contextmanager
    def backstage(self) -> Iterator[None]:
        """For work that the user must not see: its tokens stay out of the stream, and its spans in the trace."""
        callbacks = self.config.get("callbacks")
        if not isinstance(callbacks, BaseCallbackManager) or not callbacks.handlers:
            yield
            return
        hidden = CallbackManager.configure(callbacks, inheritable_tags=[TAG_NOSTREAM])
        token = var_child_runnable_config.set({**self.config, "callbacks": hidden})
        try:
            with _under_node_span(callbacks):
                yield
        finally:
            var_child_runnable_config.reset(token)


def _under_node_span(callbacks: BaseCallbackManager) -> AbstractContextManager[Any]:
    """OpenInference gives each node a span, but does not make it the current one."""
    for handler in callbacks.handlers:
        if type(handler).__name__ == "OpenInferenceTracer":
            span = cast(Any, handler).get_span(callbacks.parent_run_id) or trace.get_current_span()
            return trace.use_span(span, record_exception=False, set_status_on_exception=False)
    return nullcontext()


def _name(value: str | int | uuid.UUID | None) -> str | None:
    return str(value) if isinstance(value, int | uuid.UUID) else value


class Node(Runnable[Any, Any]):
    """A node for both `invoke` and `ainvoke`. Unlike a `RunnableLambda`, it starts no traced run of its own."""

    def __init__(self, engine: Engine, step: Callable[[Any, Run], Coroutine[Any, Any, Any]]) -> None:
        self._engine, self._step = engine, step

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return self._engine.runner.run(self._step(input, Run(asynchronous=False)))

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return await self._step(input, Run(asynchronous=True))
