"""Whether, where and how deep to search: what each way is expected to do for an answer."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from conation.embedding import Vectors
from conation.plugin import MISSING, Act, Beliefs, Branch, PolicyType
from conation_plugins.memory.index import MAX_QUERY_CHARACTERS, Index, Query, Shelf
from conation_plugins.memory.memories import STRONG_MATCH, Memories
from conation_plugins.memory.outcomes import PRIOR_OUTCOMES, Outcomes, features
from conation_plugins.memory.words import discloses, is_question

DIRECT = "direct"
LOCAL = ("facts", "episodes", "documents", "procedures")

GOOD = 0.85
"""The prior chance that an answer is good when nothing is missing."""
DEEP_GAIN = 0.01
"""What a deep search is expected to add when nothing says that it is needed."""
NEEDED = 0.9
"""The prior chance that an answer is spoilt without a passage that bears on the question."""
HELPFUL = 0.3
"""The same for something that the user once said, or for whatever a retriever may return."""
COVERED = 0.8
"""The prior chance that a retriever covers a request which matches no goal."""
SURE_GOAL = 0.9
NEGLIGIBLE = 0.005
SOFTNESS = 0.055
"""How gradually relevance rises with the match."""
_NEGLIGIBLE_MARGIN = SOFTNESS * math.atanh(1 - 2 * NEGLIGIBLE)
_FACTS, _EPISODES = Shelf.FACTS | Shelf.SUPERSEDED, Shelf.EPISODES | Shelf.ARCHIVE

# A pattern that begins with letters, not a word boundary, is found several times sooner.
_ABOUT_SELF = re.compile(
    r"(?:wh(?<!\wwh)(?:at|en|ere|o|ich)|how(?<!\whow) (?:many|much|old|long))\b[^.?!]{0,60}?"
    r"\b(?:my|our|(?:do|did|am|was|have|are|were) (?:i|we))\b"
)
_OPENS_ABOUT_SELF = re.compile(r"\W*(?:do|did|am|have) i\b")
_RECOLLECTS = re.compile(
    r"(?:you re(?:member|call)|remind me wh(?:at|ere|en|o|ich)|last time|about m(?:e|yself)"
    r"|i(?<!\wi) (?:say|said|tell you|told you|mention(?:ed)?))\b"
)
_ASKS_FOR_ALL = re.compile(
    r"\b(?:you (?:know|remember|recall)|tell me|told you)(?: all)? about (?:me|myself)\W*$"
)


class Wording(NamedTuple):
    """How a message bears on what its user has said."""

    about_self: bool
    recollects: bool

    @classmethod
    def of(cls, text: str) -> Wording:
        text = text[:MAX_QUERY_CHARACTERS].lower()
        return cls(
            bool(_ABOUT_SELF.search(text) or _OPENS_ABOUT_SELF.match(text)), bool(_RECOLLECTS.search(text))
        )


class Lead(NamedTuple):
    """What a quick look says of one partition."""

    holds: float
    """The chance that it holds something that bears on the request."""
    matters: float
    """The chance that the answer is spoilt without that."""
    archived: float = 0.0
    """The chance that only a deep search finds it."""
    cost: float = 0.0
    """Of searching it, as a multiple of `costs.retrieve`. Local partitions share one search."""
    answers: float = 0.0
    """The chance that it matches so closely as to answer a question outright."""


def asks_for_all(text: str) -> bool:
    """Whether a message asks what is known of its user, which no one memory resembles."""
    return _ASKS_FOR_ALL.search(text[-100:].lower()) is not None


def relevance(match: float, midpoint: float = STRONG_MATCH) -> float:
    return 0.5 + 0.5 * math.tanh((match - midpoint) / SOFTNESS)


def document_lead(index: Index, query: Query) -> Lead | None:
    hits = index.closest(query, 1, Shelf.DOCUMENTS, STRONG_MATCH - _NEGLIGIBLE_MARGIN)
    return _lead(hits[0].match, NEEDED, STRONG_MATCH) if hits else None


def fact_lead(memories: Memories, query: Query, personal: bool) -> Lead | None:
    midpoint = STRONG_MATCH + (-0.04 if personal else 0.07)
    if not (hits := memories.index.closest(query, 1, _FACTS, midpoint - _NEGLIGIBLE_MARGIN)):
        return None
    return _lead(hits[0].match, NEEDED if personal or is_question(query.text) else HELPFUL / 2, midpoint)


def _lead(match: float, matters: float, midpoint: float) -> Lead:
    return Lead(relevance(match, midpoint), matters, answers=relevance(match, midpoint + 0.08))


def episode_lead(
    memories: Memories | None,
    query: Query,
    recent: Iterable[tuple[str, Vectors]],
    session: str,
    seen_from: int,
    recollects: bool,
) -> Lead:
    """`recent` are messages that are not yet episodes. The model still sees this session from `seen_from` on."""
    matches = [(float(np.vecdot(vector, query.vector)) * 0.9, text, False) for text, vector in recent]
    for entry, match, _ in memories.index.closest(query, 8, _EPISODES, 0.15) if memories else ():
        if entry.thread != session or entry.data["turn"] < seen_from:
            matches.append((match, entry.text, entry.shelf == Shelf.ARCHIVE))
    best = {False: 0.0, True: 0.0}
    for match, text, archived in matches:
        if match > max(best[archived], 0.15) and (discloses(text) or (recollects and not is_question(text))):
            best[archived] = match
    midpoint = STRONG_MATCH + (-0.04 if recollects else 0.04)
    shallow, deep = (relevance(best[archived], midpoint) for archived in (False, True))
    return Lead(shallow, HELPFUL, deep if best[True] > best[False] else 0.0)


def outside_lead(name: str, cost: float, outcomes: Outcomes | None, user: str) -> Lead:
    if outcomes is None:
        return Lead(COVERED, HELPFUL, 0.0, cost)
    found, empty = outcomes.searches[name, True], outcomes.searches[name, False]
    usual = (found + 4 * COVERED) / (found + empty + 4)
    return Lead(max(usual, COVERED * outcomes.found.get((name, user), False)), HELPFUL, 0.0, cost)


def way_name(partitions: Iterable[str], deep: bool) -> str:
    return "+".join(sorted(partitions)) + ":deep" * deep


def expected_success(leads: Mapping[str, Lead], partitions: Iterable[str], deep: bool) -> float:
    """The prior chance of a good answer after searching some partitions."""
    searched, chance = set(partitions), GOOD + DEEP_GAIN * deep
    for name, lead in leads.items():
        unread = max(lead.holds * (name not in searched), lead.archived * (not deep or name not in searched))
        chance *= 1 - lead.matters * unread
    return chance


def weigh(
    leads: Mapping[str, Lead], vector: Vectors, outcomes: Outcomes | None, user: str, learning: bool
) -> dict[str, Any]:
    """The hazard that something is missing, and each way of searching that no cheaper one beats, as JSON."""
    row = features(vector) if outcomes and outcomes.corrections else None

    def appraise(partitions: list[str], deep: bool) -> dict[str, Any]:
        prior = expected_success(leads, partitions, deep)
        name = way_name(partitions, deep) or DIRECT
        change, tried = (
            outcomes.correct(name, user, row, learning) if outcomes and row is not None else (0.0, 0)
        )
        chosen = [leads[name] for name in partitions]
        return {
            "partitions": partitions,
            "deep": deep,
            "prior": prior,
            "good": prior + change,
            "tried": tried,
            "cost": (any(name in LOCAL for name in partitions) + sum(lead.cost for lead in chosen))
            * (1 + deep),
            "found": 1 - math.prod(1 - max(lead.holds, lead.archived * deep) for lead in chosen),
        }

    local = [name for name in leads if name in LOCAL]
    sets = dict.fromkeys([*((name,) for name in leads), tuple(local), tuple(leads)])
    direct = appraise([], False)
    ways = [appraise(list(partitions), deep) for partitions in sets if partitions for deep in (False, True)]
    # Failures that no search would mend are not for want of something, and must not drive hand-offs.
    best, reach = max(way["good"] for way in (direct, *ways)), max(way["found"] for way in ways)
    missing = min(best - direct["good"], reach)
    kept: list[dict[str, Any]] = []
    for way in sorted(ways, key=lambda way: (way["cost"], -way["good"])):
        way["missing"] = min(best - way["good"], reach)
        if not kept or way["good"] > kept[-1]["good"]:
            kept.append(way)
    return {"missing": missing, "prior": direct["prior"], "ways": kept}


def as_act(way: Mapping[str, Any], unit_cost: float) -> Act:
    # What stays missing is spread over the searches that find something; the others show that nothing was there.
    found = min(max(way["found"], way["missing"], 0.01), 0.99)
    places = " and ".join(f"the {name}" if name in LOCAL else name for name in way["partitions"])
    evidence = PRIOR_OUTCOMES + way["tried"]
    return Act(
        PolicyType.EPISTEMIC_EXPLORATION,
        "retrieve",
        unit_cost * way["cost"],
        [Branch(found, {MISSING: min(way["missing"] / found, 1.0)}), Branch(1 - found, {MISSING: 0.0})],
        f"the answer {'is probably' if found > 0.5 else 'may be'} in {places}{', deep down' * way['deep']}",
        counts=[1 + found * 4 * evidence, 1 + (1 - found) * 4 * evidence],
        arguments={"partitions": way["partitions"], "deep": way["deep"]},
    )


def with_known(beliefs: Beliefs, known: float, rival: float) -> Beliefs:
    """Move to `knowledge` what a partition explains better than the goals do.

    `known` is the chance that one bears on the request, and `rival` that it answers it outright. The goals'
    classifier has never seen the partitions, so a close match outweighs any goal that is not nearly certain.
    """
    top = max(beliefs.goals.values(), default=0.0)
    unsure = max(known * (1 - 2 * top), rival * min((SURE_GOAL - top) / 0.05, 1.0), 0.0)
    moved = known * beliefs.none + unsure * (sum(beliefs.goals.values()) + beliefs.other)
    if moved < 1e-6:
        return beliefs
    return replace(
        beliefs,
        goals={name: chance * (1 - unsure) for name, chance in beliefs.goals.items()},
        other=beliefs.other * (1 - unsure),
        none=beliefs.none * (1 - known),
        knowledge=beliefs.knowledge + moved,
    )
