"""Whether, where and how deep to search: what each way is expected to do for an answer."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from conation.plugin import MISSING, Act, Beliefs, Branch, PolicyType
from conation_plugins.memory.index import Query, Shelf
from conation_plugins.memory.memories import STRONG_MATCH, Memories
from conation_plugins.memory.outcomes import PRIOR_OUTCOMES, Outcomes
from conation_plugins.memory.settings import Priors

DIRECT = "direct"
LOCAL = ("facts", "episodes", "documents")

COINCIDENCE = 8
"""How much likelier a message is to match an episode if it means that episode."""
SURE_GOAL = 0.9
NEGLIGIBLE = 0.005
SOFTNESS = 0.055
"""How gradually relevance rises with the match."""
_NEGLIGIBLE_MARGIN = SOFTNESS * math.atanh(1 - 2 * NEGLIGIBLE)
_FACTS, _EPISODES = Shelf.FACTS | Shelf.SUPERSEDED, Shelf.EPISODES | Shelf.ARCHIVE | Shelf.SUPERSEDED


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


def relevance(match: float, midpoint: float = STRONG_MATCH) -> float:
    return 0.5 + 0.5 * math.tanh((match - midpoint) / SOFTNESS)


def fact_lead(memories: Memories, query: Query, recalls: float, asks: bool, priors: Priors) -> Lead | None:
    """`recalls` is the chance that the message needs something that is known of its user."""
    midpoint = STRONG_MATCH + 0.07 - 0.11 * recalls
    if not (hits := memories.index.closest(query, 1, _FACTS, midpoint - _NEGLIGIBLE_MARGIN)):
        return None
    match, matters = hits[0].match, priors.needed if asks or recalls > 0.5 else priors.helpful / 2
    return Lead(relevance(match, midpoint), matters, answers=relevance(match, midpoint + 0.08))


def episode_lead(
    memories: Memories, query: Query, recalls: float, session: str, seen_from: int, priors: Priors
) -> Lead:
    """The model still sees this session from the turn `seen_from` on."""
    best, lexicon = {False: 0.0, True: 0.0}, memories.index.lexicon
    # That the user did say something like it is evidence too.
    meant = COINCIDENCE * recalls / (COINCIDENCE * recalls + 1 - recalls)
    for entry, match, _ in memories.index.closest(query, 8, _EPISODES, 0.15):
        if entry.thread == session and entry.data["turn"] >= seen_from:
            continue
        if lexicon.discloses(entry.text) or (meant > 0.8 and not lexicon.phrasing.is_question(entry.text)):
            archived = entry.shelf == Shelf.ARCHIVE
            best[archived] = max(best[archived], meant * relevance(match, STRONG_MATCH - 0.04))
    return Lead(best[False], priors.helpful, best[True] if best[True] > best[False] else 0.0)


def way_name(partitions: Iterable[str], deep: bool) -> str:
    return "+".join(sorted(partitions)) + ":deep" * deep


def expected_success(
    leads: Mapping[str, Lead], partitions: Iterable[str], deep: bool, priors: Priors
) -> float:
    """The prior chance of a good answer after searching some partitions."""
    searched, chance = set(partitions), priors.good + priors.deep_gain * deep
    for name, lead in leads.items():
        unread = max(lead.holds * (name not in searched), lead.archived * (not deep or name not in searched))
        chance *= 1 - lead.matters * unread
    return chance


def weigh(
    leads: Mapping[str, Lead],
    outcomes: Outcomes | None,
    user: str,
    learning: bool,
    priors: Priors,
) -> dict[str, Any]:
    """The hazard that something is missing, and each way of searching that no cheaper one beats, as JSON."""

    def appraise(partitions: list[str], deep: bool) -> dict[str, Any]:
        prior = expected_success(leads, partitions, deep, priors)
        name = way_name(partitions, deep) or DIRECT
        change, tried = outcomes.correct(name, user, learning) if outcomes else (0.0, 0)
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
    weighed = {"missing": missing, "prior": direct["prior"], "ways": kept}
    # A retriever is not silent until it has been asked. The price of silence would overrule what was learned.
    return weighed | {"silent": False} if len(local) < len(leads) else weighed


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


def with_known(beliefs: Beliefs, known: float, rival: float, contests: float, named: float) -> Beliefs:
    """Move to `knowledge` what a partition explains better than the goals do.

    `known` is the chance that one bears on the request, and `rival` that it answers it outright. The goals'
    classifier has never seen the partitions, so a close match outweighs any goal that is not nearly certain.
    That happens only with the chance `contests`. Otherwise the goal stays, and the passages come with it.
    `named` is the chance that the message is about a documented code, whatever the classifier made of it.
    """
    top = max(beliefs.goals.values(), default=0.0)
    unsure = contests * max(known * (1 - 2 * top), rival * min((SURE_GOAL - top) / 0.05, 1.0), 0.0)
    unsure = max(unsure, named)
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
