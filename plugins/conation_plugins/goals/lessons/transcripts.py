"""Examples of goals, from transcripts with no labels: the request that led to each call of a tool that acts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from conation.calls.pipeline import derived_id
from conation.config import Goal
from conation.embedding import Embedder
from conation.events import records_in
from conation.gate.tools import Tools
from conation.masking import mask_personal
from conation.plugin import Collection, Event, Host, Record
from conation_plugins.goals.lessons.teaching import REVIEWED, SHARED

MIN_WORDS, MAX_CHARACTERS = 3, 1000
NEARLY = 0.4
"""A later message often says the tool's own words back, so the first that is even this alike is the request."""


def reaches_a_person(tool: str) -> bool:
    """By its name. Such a call says that the agent gave up, and not what was asked."""
    return not {"human", "handoff", "handover", "escalate"}.isdisjoint(Goal(name=tool).spoken_name.split())


def requests(conversations: Sequence[Sequence[Event]], tools: Tools, embedder: Embedder) -> dict[str, str]:
    """The tool that each request led to, with personal details masked. One that led to several is left out."""
    found: dict[str, set[str]] = {}
    for events in conversations:
        for text, tool in _requests(events, tools, embedder):
            masked = mask_personal(text, records_in(events))
            found.setdefault(" ".join(masked.split())[:MAX_CHARACTERS], set()).add(tool)
    return {text: tools.pop() for text, tools in found.items() if len(tools) == 1}


def teach(host: Host, conversations: Sequence[Sequence[Event]], tenant: str) -> list[str]:
    """Store the requests for the agent's goals as the owner's labels, but for those that the owner has reviewed."""
    shared, goals, records = Collection(SHARED, tenant), host.tools.goals, []
    for text, tool in requests(conversations, host.tools, host.embedder).items() if goals else ():
        if len(goals.get(tool, ())) == 1 and not host.store.get(shared, REVIEWED + (id := derived_id(text))):
            data = {"goal": goals[tool][0].name, "request": id, "approved": True}
            records.append(Record(REVIEWED + id, data, text, host.embedder.query(text)))
    if records:
        host.store.put(shared, *records)
    counts = Counter(record.data["goal"] for record in records)
    return [f"{goal}: {count} examples" for goal, count in sorted(counts.items())]


def _requests(events: Sequence[Event], tools: Tools, embedder: Embedder) -> Iterator[tuple[str, str]]:
    """Each action's request is among what was said since the action before it."""
    said: list[str] = []
    has_acted, first = False, next((event.text for event in events if event.role == "user"), "")
    for event in events:
        if event.role == "user":
            said, has_acted = [*(() if has_acted else said), event.text], False
        elif event.role == "tool" and event.success and said and _serves_a_goal(event.name, tools):
            # The last message is a yes or a detail, and so is a later one that says who the user is.
            texts = [text for text in said[:-1] if text == said[0] or mask_personal(text) == text]
            texts = [text for text in texts or {first}.intersection(said) if len(text.split()) >= MIN_WORDS]
            wanted, has_acted = embedder.query(Goal(name=event.name).spoken_name), True
            likeness = {text: float(embedder.query(text) @ wanted) for text in texts}
            least = NEARLY * max(likeness.values(), default=0)
            yield from [(text, event.name) for text in texts if likeness[text] >= least][:1]


def _serves_a_goal(tool: str, tools: Tools) -> bool:
    return tools.acts(tool) is not False and not (tools[tool].hands_off or reaches_a_person(tool))
