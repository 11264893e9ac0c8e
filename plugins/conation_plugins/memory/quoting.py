"""The reply from a user's memories, for an agent without a model."""

from __future__ import annotations

from collections.abc import Sequence

from conation.plugin import Memory
from conation_plugins.memory.claims import are_apart
from conation_plugins.memory.library import Library

PERSONAL = ("facts", "episodes")
RELATED, BEARS = 0.35, 0.2
"""How like the best memory, and how like the question, another must be to be part of the answer."""
MAX_QUOTED = 3


def quote_memories(
    question: str, found: Sequence[Memory], profile: Sequence[Memory], library: Library
) -> str:
    """The best memory, with any newer one that may contradict it. One that speaks of a change ends the list.

    What the host stored and what the user said are given apart, and neither hides the other.
    """
    lexicon, found = library.lexicon, [memory for memory in found if memory.partition in PERSONAL]
    best = max(found, key=lambda memory: memory.score)
    known = {memory.text: memory for memory in (*profile, *found) if memory.text != best.text}
    others = [
        memory
        for memory in known.values()
        if (_time(memory) > _time(best) or memory.partition != best.partition)
        and not are_apart(memory.text, best.text, lexicon)
    ]
    if others:
        vectors = library.host.embedder.documents([best.text, *(memory.text for memory in others)])
        likeness = (
            library.scale(vectors[1:] @ vectors[0]),
            library.scale(vectors[1:] @ library.query(question).vector),
        )
        others = [
            one
            for one, like, bears in zip(others, *likeness, strict=True)
            if like >= RELATED and bears >= BEARS
        ]
    lines, replies = [], lexicon.personal.replies
    for partition, reply in zip(PERSONAL, (replies.on_record, replies.recalled), strict=True):
        texts = []
        for memory in sorted((best, *others), key=_time, reverse=True):
            if memory.partition == partition:
                texts.append(f"“{memory.text}”")
                if lexicon.personal.supersedes.search(memory.text):
                    break
        lines += [reply.replace("{text}", ", ".join(texts[:MAX_QUOTED]))] if texts else []
    return "\n".join(lines)


def _time(memory: Memory) -> float:
    return memory.at.timestamp() if memory.at else 0.0
