"""LangChain retrievers, LangGraph stores and plain functions, as further places to search."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from conation.calls.runner import resolve
from conation.decision import Memory
from conation.errors import ConfigError

MAX_PASSAGE_CHARACTERS = 4000


@dataclass(frozen=True, slots=True)
class Partition:
    """Somewhere outside Conation's database to look for an answer."""

    source: Any
    """A LangChain retriever, a LangGraph store, or a function from `(query, tenant, user)` to texts."""
    cost: float = 1.0
    """Of one search, as a multiple of `costs.retrieve`."""
    namespace: Sequence[str] = ("memories", "{tenant}", "{user}")
    """Where to look in a LangGraph store. Without `{user}`, every user reads the same items."""

    def __post_init__(self) -> None:
        if not (hasattr(self.source, "invoke") or hasattr(self.source, "search") or callable(self.source)):
            raise ConfigError(
                f"partition: got {self.source!r}. Give a retriever, a LangGraph store or a function."
            )
        if hasattr(self.source, "as_retriever"):
            raise ConfigError(f"partition: got a {type(self.source).__name__}. Give its `as_retriever()`.")
        if not 0 <= self.cost < 1e6:
            raise ConfigError(f"partition: cost is {self.cost}. It must be at least 0, and finite.")
        if isinstance(self.namespace, str):
            raise ConfigError(f"partition: namespace is {self.namespace!r}. Give a tuple of labels.")

    async def search(self, name: str, query: str, tenant: str, user: str, count: int) -> list[Memory]:
        if hasattr(self.source, "invoke"):
            found = self.source.invoke(query, {"metadata": {"tenant": tenant, "user": user}})
        elif hasattr(self.source, "search"):
            labels = tuple(part.format(tenant=label(tenant), user=label(user)) for part in self.namespace)
            items = self.source.search(labels, query=query, limit=count)
            # SQL stores match a namespace as a text prefix, which lets user "u1" see the items of "u10".
            found = [item for item in items if tuple(item.namespace[: len(labels)]) == labels]
        else:
            found = await resolve(self.source(query, tenant, user))
        found = [found] if isinstance(found, str) else list(found or ())
        return [memory for item in found[:count] if (memory := _as_memory(item, name)).text]


def label(name: str) -> str:
    """A name as a namespace label, in which LangGraph allows no full stop."""
    return quote(name, safe="@+: ").replace(".", "%2E")


def _as_memory(item: Any, partition: str) -> Memory:
    if isinstance(item, Memory):
        return item.model_copy(update={"partition": partition})
    key, source, score = None, None, 0.0
    if hasattr(item, "page_content"):
        text, key, source = item.page_content, item.id, item.metadata.get("source")
    elif hasattr(item, "namespace"):
        key, score = item.key, item.score or 0.0
        text = item.value.get("text") or json.dumps(item.value, ensure_ascii=False, default=str)
    else:
        text = item
    text = str(text).strip()[:MAX_PASSAGE_CHARACTERS]
    return Memory(
        id=str(key or hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]),
        text=text,
        score=score,
        partition=partition,
        source=None if source is None else str(source),
    )
