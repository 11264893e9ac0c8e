"""All that Conation needs of LangGraph and has no public name. Each use fails loudly if LangGraph changes it."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import version
from typing import Any, TypeVar

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.tracers import LogStreamCallbackHandler
from langchain_core.tracers.event_stream import _AstreamEventsCallbackHandler
from langgraph._internal._config import ensure_config
from langgraph._internal._constants import (
    CONFIG_KEY_CALL,
    CONFIG_KEY_CHECKPOINTER,
    CONFIG_KEY_RUNTIME,
    CONFIG_KEY_SEND,
    TASKS,
)
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode
from langgraph.pregel._messages import StreamMessagesHandler
from langgraph.pregel._read import PregelNode
from langgraph.pregel._tools import StreamToolCallHandler
from langgraph.pregel.main import _build_server_info, _coerce_context
from langgraph.pregel.protocol import StreamProtocol
from langgraph.runtime import Runtime
from langgraph.types import Command, StreamWriter

Builder = StateGraph[Any, Any, Any, Any]
Graph = CompiledStateGraph[Any, Any, Any, Any]
G = TypeVar("G", bound=Graph)
_EMPTY_CODE = (lambda _: None).__code__.co_code


class LangGraphChangedError(RuntimeError):
    """Not a `ConationError`, as those become an apology to the user while the run goes on."""

    def __init__(self, name: str) -> None:
        super().__init__(
            f"LangGraph {version('langgraph')} has no {name}, which Conation needs. "
            "Upgrade Conation, or install the LangGraph that you had before."
        )


def read_state(config: RunnableConfig, key: str, fresh: bool = False) -> Any:
    """A key of the graph's state or None, even if the node's schema leaves it out. `fresh` adds the node's writes."""
    read = _of_task(config, "__pregel_read")
    try:
        return read([key], fresh).get(key)
    except KeyError:
        return None


def due(config: RunnableConfig, graph: Graph) -> list[str]:
    """The nodes of the running step, or after a pause of the next one."""
    triggers = {trigger: name for name, node in graph.nodes.items() for trigger in node.triggers}
    ready = _of_task(config, "__pregel_read")([*triggers, TASKS])
    return [send.node for send in ready.pop(TASKS, ())] + [triggers[trigger] for trigger in ready]


def runtime_in(config: RunnableConfig) -> Runtime[Any]:
    runtime = config.get("configurable", {}).get(CONFIG_KEY_RUNTIME)
    return runtime if isinstance(runtime, Runtime) else Runtime(context=getattr(runtime, "context", None))


def before_run(graph: Graph, config: RunnableConfig | None, context: Any) -> RunnableConfig:
    """The config, with the context and the signed-in user that the run's nodes will be given."""
    config = ensure_config(graph.config, config)
    parent = runtime_in(config)
    context, server = _coerce_context(graph.context_schema, context), _build_server_info(config, parent)
    config["configurable"][CONFIG_KEY_RUNTIME] = parent.merge(Runtime(context=context, server_info=server))
    return config


def saver_of(graph: Graph, config: RunnableConfig) -> BaseCheckpointSaver[Any] | None:
    """The checkpointer of a run that is no subgraph's. LangGraph Server may pass its own."""
    saver = config["configurable"].get(CONFIG_KEY_CHECKPOINTER, graph.checkpointer)
    is_root = not config["configurable"].get("checkpoint_ns")
    return saver if is_root and isinstance(saver, BaseCheckpointSaver) else None


def has_checkpointer(config: RunnableConfig) -> bool:
    return bool(_of_task(config, "__pregel_checkpointer"))


def node_owners(config: RunnableConfig) -> Iterator[object]:
    """The objects whose methods are the running graph's nodes. Middleware has no other way to find its siblings."""
    try:
        nodes = _of_task(config, CONFIG_KEY_CALL).keywords["schedule_task"].__self__.nodes
    except (AttributeError, KeyError) as error:
        raise LangGraphChangedError("way from a task to its graph's nodes") from error
    for node in nodes.values():
        yield getattr(getattr(node.bound, "func", None), "__self__", None)


def _of_task(config: RunnableConfig, name: str) -> Any:
    try:
        return config["configurable"][name]
    except KeyError:
        raise LangGraphChangedError(f"{name!r} in a task's config") from None


def streams_messages(handler: BaseCallbackHandler) -> bool:
    """Whether this feeds the `messages` stream. The tag `nostream` hides a model from it, but not a subgraph."""
    return isinstance(handler, StreamMessagesHandler)


def streams_tools(handler: BaseCallbackHandler) -> bool:
    """Whether this feeds the `tools` stream."""
    return isinstance(handler, StreamToolCallHandler)


def streams_events(handler: BaseCallbackHandler) -> bool:
    """Whether this feeds `astream_events` or `astream_log`."""
    return isinstance(handler, _AstreamEventsCallbackHandler | LogStreamCallbackHandler)


def rerouted(
    config: RunnableConfig, *, write: Callable[..., None], send: Callable[..., None], call: Callable[..., Any]
) -> RunnableConfig:
    """A task's config, in which its custom events, its early writes and its `@task`s go through these functions.

    Each is given the original first. A graph that the task calls adds nothing else to the stream of its parent.
    """
    settings, runtime = dict(config["configurable"]), runtime_in(config)
    for key, value in settings.items():
        if isinstance(value, StreamProtocol):
            settings[key] = StreamProtocol(value.__call__, set())
    if is_heard(runtime.stream_writer):
        writer = functools.partial(write, runtime.stream_writer)
        settings[CONFIG_KEY_RUNTIME] = runtime.override(stream_writer=writer)
    for key, through in {CONFIG_KEY_SEND: send, CONFIG_KEY_CALL: call}.items():
        settings[key] = functools.partial(through, _of_task(config, key))
    return {**config, "configurable": settings}


def is_heard(writer: StreamWriter) -> bool:
    """Whether anyone reads the `custom` stream. If not, its writer is empty. A wrong yes only costs time."""
    return getattr(getattr(writer, "__code__", None), "co_code", None) != _EMPTY_CODE


def around_compile(builder: Builder, before: Callable[[], Callable[[Graph], Graph]]) -> None:
    """Have `builder.compile` call `before`, and pass its graph through what that returns. It has no hook."""
    compile_graph = builder.compile

    @functools.wraps(compile_graph)
    def compile_with_hooks(*args: Any, **kwargs: Any) -> Graph:
        after = before()
        return after(compile_graph(*args, **kwargs))

    builder.compile = compile_with_hooks  # type: ignore[method-assign]


def copied(graph: Graph, kind: type[G], **fields: Any) -> G:
    """A copy of a graph, as a subclass or with other fields. `graph.copy` drops those that `compile` sets last."""
    fields = {name: value for name, value in vars(graph).items() if name != "__orig_class__"} | fields
    made = kind(**fields)
    vars(made).update({name: value for name, value in fields.items() if name.startswith("_")})
    return made


def with_nodes(graph: G, change: Callable[[str, PregelNode], dict[str, Any]]) -> G:
    """A copy of a graph, in which each node of its builder has the fields that `change` returns for it."""
    changed = {name: graph.nodes[name].copy(change(name, graph.nodes[name])) for name in graph.builder.nodes}
    return copied(graph, type(graph), nodes=graph.nodes | changed)


class _Onward(Runnable[Any, Any]):
    def __init__(self, write: Runnable[Any, Any], goto: Callable[[RunnableConfig], Sequence[Any]]) -> None:
        self._write, self._goto = write, goto

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        if config and not isinstance(input, Command):
            self._write.invoke(Command(goto=self._goto(config)), config)
        return input

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return self.invoke(input, config)


def after_update(graph: Graph, name: str, goto: Callable[[RunnableConfig], Sequence[Any]]) -> None:
    """Say what follows an `update_state` as a node that routes by `Command`. An edge would slow every turn."""
    node = graph.nodes[name]
    graph.nodes[name] = node.copy({"writers": [*node.writers, _Onward(node.writers[0], goto)]})
    vars(graph.nodes[name])["node"] = node.node  # a run needs only the writers that it had


def copied_tool_node(node: ToolNode) -> tuple[ToolNode, str]:
    """A copy of a `ToolNode` of any subclass, and the key of its messages."""
    made = copy.copy(node)
    for name in ("func", "afunc"):
        if getattr(method := getattr(node, name), "__self__", None) is node:
            setattr(made, name, method.__func__.__get__(made))
    return made, _of_tool_node(node, "_messages_key")


def tool_wrappers(node: ToolNode) -> tuple[Any, Any]:
    """Its `wrap_tool_call` and `awrap_tool_call`."""
    return _of_tool_node(node, "_wrap_tool_call"), _of_tool_node(node, "_awrap_tool_call")


def set_tool_wrappers(node: ToolNode, wrapper: Any, async_wrapper: Any) -> None:
    vars(node).update(_wrap_tool_call=wrapper, _awrap_tool_call=async_wrapper)


def _of_tool_node(node: ToolNode, name: str) -> Any:
    try:
        return getattr(node, name)
    except AttributeError:
        raise LangGraphChangedError(f"ToolNode.{name}") from None
