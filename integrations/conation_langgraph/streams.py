"""What reaches the host's streams of messages and events while a node works."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, cast

from langchain_core.callbacks import (
    AsyncCallbackHandler,
    BaseCallbackHandler,
    BaseCallbackManager,
    CallbackManager,
)
from langchain_core.messages import AIMessage, AIMessageChunk, ToolCall
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, LLMResult
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.constants import TAG_NOSTREAM
from opentelemetry import trace

from conation_langgraph import internals

WORDLESS_EVENTS = (
    *(f"on_{kind}_{moment}" for kind in ("tool", "retriever") for moment in ("start", "end", "error")),
    "on_custom_event",
)


class WordlessEvents(AsyncCallbackHandler):
    """Passes on to an event stream all but what models and chains write."""

    def __init__(self, events: BaseCallbackHandler, passed: Sequence[str] = WORDLESS_EVENTS) -> None:
        vars(self).update({name: getattr(events, name) for name in passed})

    @property
    def ignore_chat_model(self) -> bool:
        return True


def backstage(config: RunnableConfig, *, graphs: bool = False) -> AbstractContextManager[RunnableConfig]:
    """For work that the user must not see: its words stay out of the streams, and its spans in the trace.

    With `graphs`, so do the states of graphs that it calls. The config that it yields is the current one meanwhile.
    """
    callbacks, quiet = config.get("callbacks"), internals.with_quiet_subgraphs(config) if graphs else config
    if isinstance(callbacks, BaseCallbackManager) and (callbacks.handlers or quiet is not config):
        return _hiding(quiet, callbacks)
    return nullcontext(config)


@contextmanager
def _hiding(config: RunnableConfig, callbacks: BaseCallbackManager) -> Iterator[RunnableConfig]:
    hidden = CallbackManager.configure(callbacks, inheritable_tags=[TAG_NOSTREAM])
    for handler in callbacks.handlers:
        if internals.streams_messages(handler):
            hidden.remove_handler(handler)
        elif internals.streams_events(handler):
            hidden.remove_handler(handler)
            hidden.add_handler(WordlessEvents(handler))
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


def hold_result(call: ToolCall, config: RunnableConfig) -> Callable[[Any], None]:
    """Keep a tool's result out of `astream_events`, and return the function that gives it the checked one.

    This changes the call's own config, since a `ToolNode` lets a wrapper pass no other.
    """
    callbacks = config.get("callbacks")
    if not isinstance(callbacks, BaseCallbackManager):
        return lambda _: None
    readers = [h for h in callbacks.handlers if internals.streams_events(h) or isinstance(h, WordlessEvents)]
    hidden = config["callbacks"] = callbacks.copy()
    for reader in readers:
        hidden.remove_handler(reader)
        hidden.add_handler(WordlessEvents(reader, ["on_custom_event"]))
    shown = CallbackManager(readers, parent_run_id=callbacks.parent_run_id, metadata=callbacks.metadata)
    return shown.on_tool_start({"name": call["name"]}, str(call["args"]), inputs=call["args"]).on_tool_end


def _under_node_span(callbacks: BaseCallbackManager) -> AbstractContextManager[Any]:
    """OpenInference gives each node a span, but does not make it the current one."""
    for handler in callbacks.handlers:
        if type(handler).__name__ == "OpenInferenceTracer":
            span = cast(Any, handler).get_span(callbacks.parent_run_id) or trace.get_current_span()
            return trace.use_span(span, record_exception=False, set_status_on_exception=False)
    return nullcontext()
