"""A user's request to forget something that they said. What the host stored is not theirs to remove."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from conation.plugin import Guidance, Record, Turn
from conation.reading.words import sentences
from conation_plugins.memory.claims import claim
from conation_plugins.memory.library import Library
from conation_plugins.memory.memories import MEMORIES
from conation_plugins.memory.profile import STATED

PARAPHRASE = 0.6
"""The likeness from which a statement says the same as a request with which it shares no word."""
INSTRUCTIONS = {
    True: "The user asked you to forget something that they said. It has been erased from your memory of them. "
    "Say so, and make no more use of it.",
    False: "The user asked you to forget something, but nothing was erased: no statement of theirs has those words, "
    "and what is on record is not theirs to remove.",
}


class Forgetting(NamedTuple):
    ids: frozenset[str]
    """Of the memories that go."""
    is_all: bool
    """Whether the message asks for nothing else."""
    is_plain: bool
    """Whether it cannot be meant otherwise, as "forget my order" can."""
    guidance: Guidance


def forget(turn: Turn, what: str, library: Library) -> Forgetting | None:
    """Delete, with this turn's decision, what the user said of `what`. None if they only drop a request."""
    seen, lexicon, words = turn.observation, library.lexicon, library.lexicon.personal
    stated, episodes = (
        [
            r
            for r in library.host.store.records(turn.collection(topic))
            if r.data.get("partition") == "episodes"
        ]
        for topic in (STATED, MEMORIES)
    )
    framing, said = set(lexicon.terms(words.framing)), [*stated, *episodes]
    if named := [term for term in lexicon.terms(what) if term not in framing]:
        meant = _meant(what, named, said, library)
    elif words.of_memory.search(what):
        meant = {record.text or "" for record in said}
    else:
        last = (seen.earlier and seen.earlier.message) or ""
        meant = {last, *lexicon.statements(last)}
    # A standing fact is one clause of a message, which would bring it back.
    stated = [record for record in stated if record.text in meant]
    episodes = [r for r in episodes if r.text in meant or any(str(one.text) in str(r.text) for one in stated)]
    is_plain = bool(stated or words.of_memory.search(what))
    if not (is_plain or (named and lexicon.words.speaker.search(what))):
        return None
    for topic, records in ((STATED, stated), (MEMORIES, episodes)):
        turn.delete(
            turn.collection(topic), *(kind + record.key[2:] for record in records for kind in ("m:", "n:"))
        )
    ids = frozenset(record.key[2:] for record in (*stated, *episodes))
    rest = [part for part in sentences(seen.text or "") if lexicon.to_forget(part) is None]
    rest += [part.partition(what)[2] for part in sentences((seen.text or "").replace("’", "'")) if what]
    is_all = set(lexicon.terms(" ".join(rest))) <= framing
    reply = words.replies.forgotten if ids else words.replies.nothing_to_forget
    return Forgetting(
        ids,
        is_all,
        is_plain,
        Guidance(instructions=[INSTRUCTIONS[bool(ids)]], reply=reply if is_all else None),
    )


def _meant(what: str, named: Sequence[str], said: Sequence[Record], library: Library) -> set[str]:
    """The texts that hold the words, though perhaps with another verb, or that say the same in other words.

    One that has only some of the words is about something else: another allergy, or another order.
    """
    lexicon, vector = library.lexicon, library.host.embedder.query(what.strip().removeprefix("that "))
    meant, order = set[str](), sorted(said, key=lambda record: record.data["at"])
    for record in order:
        # A stemmer leaves "allergy" and "allergic" apart.
        terms = {term[:6] if term.isalpha() else term for term in lexicon.terms(record.text or "")}
        held = [(term[:6] if term.isalpha() else term) in terms for term in named]
        is_paraphrase = (
            not any(held)
            and record.vector is not None
            and library.scale(record.vector @ vector) >= PARAPHRASE
        )
        if all(held[len(held) > 2 :]) or is_paraphrase:
            meant.add(record.text or "")
    # What one of them replaced, such as an earlier home, would be in force again. A topic covers later ones too.
    claims = {r.text or "": one for r in order if (one := claim(r.text or "", lexicon)) and one.is_sole}
    for text in meant & claims.keys():
        others = list(claims)[: list(claims).index(text)] if what.startswith(" that ") else claims
        meant |= {other for other in others if claims[other].subject == claims[text].subject}
    return meant
