"""Which node serves which decision, and the edges that follow from that."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from langgraph.graph import END, START, StateGraph

from conation import Policy, PolicyType
from conation.calls.arguments import check_moves
from conation.errors import InputError, suggest
from conation_langgraph.runs import NodeRun

INWARD_ACTIONS = ("retrieve", "crystallize", "reflect", "reframe")
OUTWARD = ("answer", "handoff", "ask", PolicyType.PRAGMATIC_EXPLOITATION, PolicyType.CLARIFYING_INTERACTION)
BUILT_IN = [*map(str, PolicyType), "answer", "handoff", "ask", *INWARD_ACTIONS]
INWARD = [key for key in BUILT_IN if key not in OUTWARD]
INWARD_TYPES = [str(kind) for kind in PolicyType if kind not in OUTWARD]


class Routes:
    """Nodes by action or policy type. An action's own route wins over its type's."""

    def __init__(self, routes: Mapping[str, str], actions: Collection[str]) -> None:
        self._routes = {str(key): node for key, node in routes.items()}
        self.labels: dict[str, str] = {}
        check_moves("routes", self._routes, [*INWARD_ACTIONS, *actions])
        for key, node in self._routes.items():
            if not isinstance(node, str):
                raise InputError(f"routes: got {node!r} for {key!r}. Give the name of a node.")
            self.labels[node] = f"{self.labels[node]}, {key}" if node in self.labels else key
        self.nodes = set(self.labels)
        self.answer = self._routes.get("answer") or self._routes.get(PolicyType.PRAGMATIC_EXPLOITATION)
        self.handoff = self._routes.get("handoff") or self._routes.get(PolicyType.PRAGMATIC_EXPLOITATION)

    def node_for(self, policy: Policy) -> str | None:
        node = self._routes.get(policy.action) or self._routes.get(policy.type)
        return node or (self.answer if policy.about == "emergency" else None)

    def wire(self, builder: StateGraph[Any, Any, Any, Any], relay: str) -> set[str]:
        """Check a finished graph, add the edges into the relay, and return the routed nodes that end the graph."""
        for key, node in self._routes.items():
            if node not in builder.nodes and node != END:
                raise InputError(f"routes: {key!r} leads to no node {node!r}. {suggest(node, builder.nodes)}")
        if builder.branches.get(relay) or any(source == relay for source, _ in builder.edges):
            raise InputError(
                f"{relay!r} has an edge of its own, and would reply twice. Use `routes` instead."
            )
        builder.edges -= {(START, node) for node in self.nodes}
        if not _targets(builder, START):
            builder.add_edge(START, relay)
        elif not _reaches(builder, relay):
            raise InputError(f"No edge leads to {relay!r}. Add one, in place of the edge to your reply node.")
        for key, node in self._routes.items():
            if key in OUTWARD and (node, relay) in builder.edges:
                raise InputError(
                    f"{node!r} replies, so its edge back to {relay!r} would never end. Remove it."
                )
        replying = self._serving_only(OUTWARD)
        for node in self.nodes - replying - {END}:
            if _targets(builder, node) <= {END}:
                builder.edges.discard((node, END))
                if node in self._serving_only(INWARD):
                    builder.add_edge(node, relay)
                else:  # only the decision tells whether a plugin's move is inward
                    builder.add_conditional_edges(node, _direction, {"inward": relay, "reply": END})
        return {node for node in replying - {END} if _targets(builder, node) <= {END}}

    def _serving_only(self, keys: Collection[str]) -> set[str]:
        return self.nodes - {node for key, node in self._routes.items() if key not in keys}


def _direction(_: Any) -> str:
    return "inward" if NodeRun().read("conation")["phase"] == "performing" else "reply"


def _targets(builder: StateGraph[Any, Any, Any, Any], node: str) -> set[str]:
    found = {target for source, target in builder.edges if source == node}
    found |= {target for sources, target in builder.waiting_edges if node in sources}
    for branch in builder.branches.get(node, {}).values():
        found |= set(builder.nodes if branch.ends is None else branch.ends.values())
    return found | set(builder.nodes[node].ends or () if node in builder.nodes else ())


def _reaches(builder: StateGraph[Any, Any, Any, Any], wanted: str) -> bool:
    seen, waiting = {START}, [START]
    while waiting:
        fresh = _targets(builder, waiting.pop()) - seen
        seen |= fresh
        waiting += fresh
    return wanted in seen
