"""A user's standing facts: the few that every prompt holds, and what they say of the goal."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from conation.calls.pipeline import derived_id
from conation.config import Goal
from conation.masking import is_masked
from conation.plugin import Beliefs, Memory, Record, Turn
from conation.reading.words import count_tokens
from conation_plugins.memory.claims import Assertion, gist
from conation_plugins.memory.cues import MAX_STANDING_CHARACTERS, Cue, StandingFact
from conation_plugins.memory.index import Shelf
from conation_plugins.memory.library import Library
from conation_plugins.memory.memories import Memories, moment
from conation_plugins.memory.words import Lexicon

STATED = "memory.stated"
PROFILE_SHARE = 0.1
"""Of the token budget."""
CLAUSES = 3
LACKS, HAS = 0.02, 20.0
"""How many times likelier a goal is if the user is known to lack, or to have, the thing that it is about."""
RULED_OUT = 0.05
PLAIN_REQUEST, PLAIN_FACT = 0.7, 0.9


class Stated(dict[str, StandingFact]):
    """The standing facts that a user has stated in conversation."""

    @property
    def nbytes(self) -> int:
        return 3000 * len(self)


class Profiles:
    def __init__(self, library: Library, size: int) -> None:
        self._library, self._host, self._size = library, library.host, size

    def note(self, turn: Turn, cue: Cue) -> bool:
        """Store the standing facts of a message with its decision, so that every worker has them at once.

        It returns whether the message plainly states such a fact and asks for nothing.
        """
        seen, library = turn.observation, self._library
        text = (seen.text or "").strip()
        if not self._size or cue.standing < 0.002 or not library.lexicon.words.speaker.search(text[:2000]):
            return False
        if turn.reading and turn.reading.person > 0.5:
            return False
        is_plain, words = False, library.lexicon.words
        for said in list(filter(self._may_stand, library.lexicon.statements(text)))[:CLAUSES]:
            vector = seen.embedding if said == text else self._host.embedder.query(said)
            if vector is not None and (own := library.cues(said, vector)).standing > 0.5:
                key, data = derived_id(gist(said, library.lexicon)), {"partition": "episodes", "at": seen.now}
                turn.put(turn.collection(STATED), Record(f"m:said-{key}", data, said, vector))
                is_plain |= own.standing > PLAIN_FACT or own.vital > 0.5
        if not is_plain or library.lexicon.phrasing.seeks_information(text):
            return False
        return bool(words.asks_to_remember.search(text) or not words.request.search(text))

    def of(self, turn: Turn, memories: Memories | None) -> list[Memory]:
        """The facts most worth having in view for this message, the newest first.

        The host's facts and the user's statements each have their own room, so that neither crowds the other out.
        """
        stated = self._host.store.view(turn.collection(STATED), self._fold, turn.versions)
        facts = list(stated.values()) if stated else []
        for key, fact in memories.standing.items() if memories else ():
            if memories and (entry := memories.index.get(key[2:])) and entry.shelf == Shelf.FACTS:
                facts.append(fact)
        facts = self._current(
            sorted(facts, key=lambda f: (f.record.data["at"], f.record.version), reverse=True)
        )
        vector, scale = turn.observation.embedding, self._library.scale
        worth = [
            fact.worth
            + (0 if vector is None else 2 * scale(vector @ np.asarray(fact.record.vector)))
            + 0.2 / (1 + place)
            for place, fact in enumerate(facts)
        ]
        chosen = list[int]()
        for partition in ("facts", "episodes"):
            room = PROFILE_SHARE * self._host.config.limits.quoted_tokens
            own = [place for place, fact in enumerate(facts) if fact.record.data["partition"] == partition]
            for place in sorted(own, key=worth.__getitem__, reverse=True)[: self._size]:
                if (room := room - count_tokens(facts[place].record.text or "")) >= 0:
                    chosen.append(place)
        return [
            Memory(id=r.key[2:], text=r.text or "", partition=r.data["partition"], at=moment(r.data["at"]))
            for r in (facts[place].record for place in sorted(chosen))
        ]

    def _current(self, newest_first: list[StandingFact]) -> list[StandingFact]:
        """Without what a newer fact replaces. What a user says never replaces what the host stored."""
        kept, latest, latest_stored = [], dict[str, Assertion](), dict[str, Assertion]()
        for fact in newest_first:
            if stated := fact.claim:
                newer = latest.setdefault(stated.subject, stated)
                if fact.record.data["partition"] == "facts":
                    newer = latest_stored.setdefault(stated.subject, stated)
                if newer.replaces(stated):
                    continue
            kept.append(fact)
        return kept

    def _fold(self, view: Stated | None, records: list[Record]) -> Stated:
        sound = [one for one in records if self._may_stand(one.text or "")]  # earlier releases kept more
        return Stated(self._library.cues.with_standing(view or {}, sound))

    def _may_stand(self, said: str) -> bool:
        lexicon = self._library.lexicon
        if len(said) > MAX_STANDING_CHARACTERS or is_masked(said):
            return False
        return (
            not lexicon.personal.supposes.search(said.replace("’", "'")) and lexicon.to_forget(said) is None
        )


def goal_evidence(
    profile: Sequence[Memory], request: str, goals: Sequence[Goal], lexicon: Lexicon
) -> Mapping[str, float]:
    """How much likelier some goals are, as the user has or lacks what they name and the request leaves open."""
    words, asked, ratios = lexicon.words, set(lexicon.terms(request[:2000])), dict[str, float]()
    titles = [(goal.name, f"{goal.spoken_name} {goal.label} {goal.description}".lower()) for goal in goals]
    # Lacking a thing is no reason not to want one.
    about = {name: set(lexicon.terms(title)) for name, title in titles if not words.acquires.search(title)}
    for fact in reversed(profile):
        text = fact.text.lower().replace("’", "'")
        lacked = words.lacks.findall(text)
        for ratio, things in ((HAS, words.has.findall(words.lacks.sub("", text))), (LACKS, lacked)):
            for thing in (set(lexicon.terms(thing)) for thing in things):
                named = {name for name, terms in about.items() if thing - asked and thing - asked <= terms}
                rivals = {term for name in about.keys() - named for term in about[name]}
                # To have a thing only tells between goals that are otherwise alike.
                ratios |= {name: ratio for name in named if ratio < 1 or about[name] & rivals}
    return ratios


def as_remark(beliefs: Beliefs, *, is_sure: bool) -> Beliefs:
    """A fact that users tell of themselves is never out of scope. It stays a request only if goals explain it well."""
    if not is_sure and sum(beliefs.goals.values()) + beliefs.other > PLAIN_REQUEST:
        return beliefs
    # A request to forget is served whatever has failed before it, as small talk is.
    chat = float(is_sure)
    return replace(beliefs, goals={}, other=0.0, none=0.0, small_talk=chat, knowledge=1 - chat)


def given_facts(beliefs: Beliefs, ratios: Mapping[str, float]) -> Beliefs:
    """After `goal_evidence`. A goal that it rules out leaves the shortlist, and so the menus."""
    beliefs = beliefs.given(ratios)
    kept = {name: p for name, p in beliefs.goals.items() if ratios.get(name, 1) >= 1 or p > RULED_OUT}
    return replace(
        beliefs, goals=kept, other=beliefs.other + sum(p for n, p in beliefs.goals.items() if n not in kept)
    )
