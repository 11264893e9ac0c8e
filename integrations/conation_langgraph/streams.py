"""What reaches the host's streams of messages and events while a node works."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any, cast
from uuid import UUID

from langchain_core.callbacks import (
    AsyncCallbackHandler,
    BaseCallbackHandler,
    BaseCallbackManager,
    CallbackManager,
)
from langchain_core.callbacks.manager import handle_event
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, LLMResult
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.constants import TAG_NOSTREAM
from opentelemetry import trace

from conation_langgraph import internals

Hold = Callable[[object, Callable[[], object]], None]
"""Takes an event's data, and the function that sends the event."""
WORDLESS_EVENTS = [
    f"on_{kind}_{moment}" for kind in ("tool", "retriever") for moment in ("start", "end", "error")
]


class WordlessEvents(AsyncCallbackHandler):
    """Passes on to an event stream what tools and retrievers do, and not what models and chains write."""

    ignore_chat_model = True

    def __init__(self, events: BaseCallbackHandler) -> None:
        vars(self).update({name: getattr(events, name) for name in WORDLESS_EVENTS})


class CustomEvents(BaseCallbackHandler):
    """Passes on to an event stream, through `hold`, what `dispatch_custom_event` sends."""

    ignore_chat_model = run_inline = True

    def __init__(self, events: BaseCallbackHandler, hold: Hold | None) -> None:
        self._events, self._hold = events, hold or (lambda _, send: send())

    def on_custom_event(self, name: str, data: Any, **about: Any) -> None:
        self._hold(data, lambda: handle_event([self._events], "on_custom_event", None, name, data, **about))


def backstage(
    config: RunnableConfig, *, hold: Hold | None = None, quiet_tools: bool = True
) -> AbstractContextManager[RunnableConfig]:
    """For work that the user must not see: its words stay out of the streams, and its spans in the trace.

    The config that it yields is the current one meanwhile.
    """
    callbacks = config.get("callbacks")
    if isinstance(callbacks, BaseCallbackManager) and (callbacks.handlers or hold):
        return _hiding(config, callbacks, hold, [TAG_NOSTREAM] if quiet_tools else [])
    return nullcontext(config)


@contextmanager
def _hiding(
    config: RunnableConfig, callbacks: BaseCallbackManager, hold: Hold | None, tags: list[str]
) -> Iterator[RunnableConfig]:
    hidden = CallbackManager.configure(callbacks, inheritable_tags=tags)
    for handler in callbacks.handlers:
        if internals.streams_messages(handler):
            hidden.remove_handler(handler)
        elif internals.streams_events(handler):
            hidden.remove_handler(handler)
            hidden.add_handler(WordlessEvents(handler))
            hidden.add_handler(CustomEvents(handler, hold))
    with _under_node_span(callbacks), with_callbacks(config, hidden) as config:
        yield config


@contextmanager
def with_callbacks(config: RunnableConfig, callbacks: BaseCallbackManager) -> Iterator[RunnableConfig]:
    """The config with other callbacks, which is also the current one meanwhile."""
    config = {**config, "callbacks": callbacks}
    token = var_child_runnable_config.set(config)
    try:
        yield config
    finally:
        var_child_runnable_config.reset(token)


def retell(reply: AIMessage, config: RunnableConfig) -> None:
    """Give a reply that was held back to `astream_events`, whose readers look for a chat model's events."""
    callbacks = config.get("callbacks")
    if not isinstance(callbacks, BaseCallbackManager):
        return
    if handlers := [handler for handler in callbacks.handlers if internals.streams_events(handler)]:
        manager = CallbackManager(
            handlers, parent_run_id=callbacks.parent_run_id, metadata=dict(config.get("metadata", {}))
        )
        (call,) = manager.on_chat_model_start({}, [[]], name="checked_reply")
        chunk = AIMessageChunk(content=reply.content, id=reply.id, tool_calls=reply.tool_calls)
        call.on_llm_new_token(reply.text, chunk=ChatGenerationChunk(message=chunk))
        call.on_llm_end(LLMResult(generations=[[ChatGeneration(message=reply)]]))


class HeldResult(BaseCallbackHandler):
    """Stands in for a stream's handler during one tool call, and keeps the call's ending from it until `release`."""

    ignore_chat_model = run_inline = True

    def __init__(self, reader: BaseCallbackHandler, parent: UUID | None, is_reply: bool) -> None:
        self._reader, self._parent = reader, parent
        # Once a call has started, the `tools` stream takes its partial output.
        self._holds_start = is_reply and not isinstance(reader, WordlessEvents)
        self._held: list[tuple[str, tuple[Any, ...], dict[str, Any]]] = []
        vars(self).update({name: partial(self._take, name) for name in WORDLESS_EVENTS})

    def _take(self, event: str, *given: Any, **about: Any) -> None:
        if is_own := event.startswith("on_tool") and about.get("parent_run_id") == self._parent:
            about["tags"] = [tag for tag in about.get("tags") or () if tag != TAG_NOSTREAM]
        if is_own and (self._holds_start or event != "on_tool_start"):
            self._held.append((event, given, about))
        else:
            handle_event([self._reader], event, None, *given, **about)

    def release(self, result: Any) -> None:
        for event, given, about in self._held:
            handle_event(
                [self._reader], event, None, *([result] if event == "on_tool_end" else given), **about
            )


def hold_result(config: RunnableConfig, is_reply: bool) -> list[HeldResult]:
    """Keep a tool's result out of the streams. This changes the config, since a `ToolNode` passes no other."""
    callbacks = config.get("callbacks")
    if not isinstance(callbacks, BaseCallbackManager):
        return []
    hidden, held = callbacks.copy(), []
    for reader in callbacks.handlers:
        if isinstance(reader, WordlessEvents | HeldResult) or internals.streams_tools(reader):
            held.append(HeldResult(reader, callbacks.parent_run_id, is_reply))
            hidden.remove_handler(reader)
            hidden.add_handler(held[-1])
    config["callbacks"] = hidden
    return held


def _under_node_span(callbacks: BaseCallbackManager) -> AbstractContextManager[Any]:
    """OpenInference gives each node a span, but does not make it the current one."""
    for handler in callbacks.handlers:
        if type(handler).__name__ == "OpenInferenceTracer":
            span = cast(Any, handler).get_span(callbacks.parent_run_id) or trace.get_current_span()
            return trace.use_span(span, record_exception=False, set_status_on_exception=False)
    return nullcontext()
