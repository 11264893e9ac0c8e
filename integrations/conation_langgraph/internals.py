"""All that Conation needs of LangGraph and has no public name. Each use fails loudly if LangGraph changes it."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Iterator
from importlib.metadata import version
from typing import Any, TypeVar

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableConfig
from langchain_core.tracers import LogStreamCallbackHandler
from langchain_core.tracers.event_stream import _AstreamEventsCallbackHandler
from langgraph.graph import StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode
from langgraph.pregel._messages import StreamMessagesHandler
from langgraph.pregel._read import PregelNode
from langgraph.pregel.protocol import StreamProtocol
from langgraph.types import StreamWriter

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


def read_state(config: RunnableConfig, key: str) -> Any:
    """A key of the graph's state, even if the running node's schema leaves it out. None if there is none."""
    read = _of_task(config, "__pregel_read")
    try:
        return read([key]).get(key)
    except KeyError:
        return None


def has_checkpointer(config: RunnableConfig) -> bool:
    return bool(_of_task(config, "__pregel_checkpointer"))


def node_owners(config: RunnableConfig) -> Iterator[object]:
    """The objects whose methods are the running graph's nodes. Middleware has no other way to find its siblings."""
    try:
        nodes = _of_task(config, "__pregel_call").keywords["schedule_task"].__self__.nodes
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


def streams_events(handler: BaseCallbackHandler) -> bool:
    """Whether this feeds `astream_events` or `astream_log`."""
    return isinstance(handler, _AstreamEventsCallbackHandler | LogStreamCallbackHandler)


def with_quiet_subgraphs(config: RunnableConfig) -> RunnableConfig:
    """A config under which a graph that a node calls adds only `custom` events to the stream of its parent."""
    settings = config.get("configurable", {})
    stream = next((value for value in settings.values() if isinstance(value, StreamProtocol)), None)
    if stream is None:
        return config
    quiet = StreamProtocol(stream.__call__, stream.modes & {"custom"})
    return {**config, "configurable": {k: quiet if v is stream else v for k, v in settings.items()}}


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
