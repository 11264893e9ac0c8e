"""A user's request to forget something that they said. What the host stored is not theirs to remove."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from conation.plugin import Guidance, Record, Turn
from conation.reading.words import sentences
from conation.store.records import Change, Edit
from conation_plugins.memory.claims import claim
from conation_plugins.memory.library import Library
from conation_plugins.memory.memories import FORGOTTEN, MEMORIES
from conation_plugins.memory.profile import STATED
from conation_plugins.memory.words import Lexicon

PARAPHRASE = 0.6
"""The likeness from which a statement says the same as a request with which it shares no word."""
ANSWERS, MARGIN = 0.3, 0.02
"""The likeness from which a statement answers "what is my address?", unless it answers another such question better."""
INSTRUCTIONS = {
    True: "The user asked you to forget something that they said. It has been erased from your memory of them. "
    "Say so without repeating it, and make no more use of it.",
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
    if not is_plain:  # "forget my order" may only drop a request, so mere mentions of one stay
        episodes = [record for record in episodes if lexicon.discloses(record.text or "")]
    for topic, records in ((STATED, stated), (MEMORIES, episodes)):
        turn.delete(
            turn.collection(topic), *(kind + record.key[2:] for record in records for kind in ("m:", "n:"))
        )
    ids = frozenset(record.key[2:] for record in (*stated, *episodes))
    if ids:
        whole = [record.text or "" for record in (*stated, *episodes)]
        edit = _without(_telling(whole, [str(one.text) for one in stated], named, lexicon), named, lexicon)
        turn.changes.append(Change(turn.collection(MEMORIES), elsewhere=edit))
        turn.request = turn.request and edit(turn.request, None)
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


def _stems(terms: Sequence[str]) -> list[str]:
    """A stemmer leaves "allergy" and "allergic" apart."""
    return [term[:6] if term.isalpha() else term for term in terms]


def _telling(texts: Sequence[str], stated: Sequence[str], named: Sequence[str], lexicon: Lexicon) -> set[str]:
    """The parts of the deleted texts that tell what is to be forgotten, or all of them if that is unknown."""
    found = set(stated)
    for text in texts:
        parts = sentences(text)
        telling = [part for part in parts if {*_stems(named)} & {*_stems(lexicon.terms(part))}]
        if not any(one in text for one in stated):
            found.update(telling or parts)
    return found


def _without(told: set[str], named: Sequence[str], lexicon: Lexicon) -> Edit:
    """Takes out those statements, the request to forget them, and any sentence that repeats their words."""
    statements = [_stems(lexicon.terms(one)) for one in told if lexicon.discloses(one)]
    gists = [set(terms[len(terms) > 2 :]) for terms in statements if terms]  # the verb may be another

    def edit(text: str, _: str | None) -> str:
        for part in sentences(text):
            terms = set(_stems(lexicon.terms(part)))
            is_request = named and terms >= set(_stems(named)) and lexicon.to_forget(part) is not None
            if is_request or part in told or any(terms >= gist for gist in gists):
                text = text.replace(part, FORGOTTEN)
        return text

    return edit


def _on_topic(what: str, said: Sequence[Record], library: Library) -> tuple[set[str], set[str]]:
    """The statements that tell of a topic such as "my address" in whatever words, and those that name another."""
    lexicon, words = library.lexicon, library.lexicon.personal
    topic = words.topic.fullmatch(what)
    said = [r for r in said if topic and r.vector is not None and lexicon.discloses(r.text or "")]
    if not (topic and said):
        return set(), set()
    topics = [topic["topic"], *(one for one in words.topics if one not in topic["topic"].lower())]
    questions = [words.topic_question.replace("{topic}", one) for one in topics]
    asked = np.stack([library.host.embedder.query(question) for question in questions])
    likeness = library.scale(np.stack([np.asarray(record.vector) for record in said]) @ asked.T)
    rows = {record.text or "": row for record, row in zip(said, likeness, strict=True)}
    on_topic = {text for text, row in rows.items() if row[0] >= max(ANSWERS, row.max() - MARGIN)}
    # "My email address is ..." has the word, but is not "my address".
    return on_topic, {t for t, row in rows.items() if row.argmax() and topics[row.argmax()] in t.lower()}


def _meant(what: str, named: Sequence[str], said: Sequence[Record], library: Library) -> set[str]:
    """The texts that hold the words, though perhaps with another verb, or that say the same in other words.

    One that has only some of the words is about something else: another allergy, or another order.
    """
    if not said:
        return set()
    lexicon, vector = library.lexicon, library.host.embedder.query(what.strip().removeprefix("that "))
    meant, order = set[str](), sorted(said, key=lambda record: record.data["at"])
    on_topic, off_topic = _on_topic(what, said, library)
    for record in order:
        terms = set(_stems(lexicon.terms(record.text or "")))
        held = [term in terms for term in _stems(named)]
        is_paraphrase = not any(held) and (
            record.text in on_topic
            or (record.vector is not None and library.scale(record.vector @ vector) >= PARAPHRASE)
        )
        if (all(held[len(held) > 2 :]) and record.text not in off_topic) or is_paraphrase:
            meant.add(record.text or "")
    # What one of them replaced, such as an earlier home, would be in force again. A topic covers later ones too.
    claims = {r.text or "": one for r in order if (one := claim(r.text or "", lexicon)) and one.is_sole}
    for text in meant & claims.keys():
        others = list(claims)[: list(claims).index(text)] if what.startswith(" that ") else claims
        meant |= {other for other in others if claims[other].subject == claims[text].subject}
    return meant
