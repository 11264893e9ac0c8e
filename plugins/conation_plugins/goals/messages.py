"""What a message says by itself: what kind it is, and which goals it asks for or only mentions."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from conation.config import Goal
from conation.dialogue import Evidence, GoalBelief
from conation.embedding import Embedder, Vectors
from conation.reading.words import sentences, split_words
from conation_plugins.goals.evidence import NEAREST, Match
from conation_plugins.goals.examples import Examples
from conation_plugins.goals.sentences import Sentences
from conation_plugins.goals.typos import Corrector
from conation_plugins.goals.wording import Wording

Classify = Callable[[str, Vectors], tuple[GoalBelief, Match | None]]

SMALL_TALK = ("greeting", "thanks", "farewell", "assent", "waiting", "identity", "abilities", "opening")
ASKING = ("opens", "unrelated", "follow_ups", "returns", "fails", "person")
PLEASANTRIES = (*SMALL_TALK, "background")
MAX_CHARACTERS, MAX_SENTENCES, MAX_CLAUSES = 4000, 24, 6
CLAIMED = 0.25
"""A goal keeps a kind of message for itself if this share of its examples are of that kind."""
SAMPLED = 12
"""How many of a goal's examples show how it is usually asked for."""
TELLING = 0.35
"""A sentence is kept if it has this share of the weight of a long message's weightiest."""
SAME_SENTENCE = 0.985
PLAIN = 0.7
"""The chance from which a clause counts as a request of its own."""
UNREQUESTED = {"negates": (0.5, 1.0), "complains": (0.17, 0.7), "inquires": (0.0, 0.5)}
"""The prior that a goal which is spoken of in such a stance is not wanted: for any goal, and for one that acts.
It shrinks where one of the goal's own examples has that stance."""


@dataclass(slots=True)
class Said:
    """A message, or a part of one."""

    text: str
    vector: Vectors
    kinds: dict[str, float]
    belief: GoalBelief
    """What it wants, if it is a request."""
    match: Match | None
    usual: Mapping[str, Mapping[str, float]]
    """For each goal, the share of each kind among its examples."""
    parts: Sequence[Said] = ()
    """The sentences of a long message."""

    def chance(self, kinds: Sequence[str]) -> float:
        return sum([self.kinds[kind] for kind in kinds])

    def unclaimed(self, *kinds: str) -> float:
        """Near 0 if the goal that it asks for is itself asked for in such words, as a goal named `greeting` is."""
        leading = [
            (self.usual.get(goal), chance) for goal, chance in self.belief.goals.items() if chance > 0.02
        ]
        share = sum([chance * shares[kind] for shares, chance in leading if shares for kind in kinds])
        return max(0.0, 1 - share / CLAIMED)

    def move(self, kind: str, prior: float = 1.0) -> float:
        """The chance of a move that no goal claims. `prior` is how much likelier the context makes it."""
        chance = plainly(self.kinds[kind], prior)
        return chance * self.unclaimed(kind) if chance > 0.02 else 0.0


@dataclass(slots=True)
class Requests:
    """What a message asks for, given that it is a request."""

    first: GoalBelief
    further: Sequence[GoalBelief] = ()
    mentions: float = 0.0
    negates: float = 0.0
    """The part of `mentions` that says not to do it."""


class Listener:
    def __init__(self, examples: Examples, known: Sentences, wording: Wording, embedder: Embedder) -> None:
        self._known, self._wording, self._embedder, self._goals = known, wording, embedder, examples.goals
        # A folder may replace the sentences and leave the wording in English.
        self._knows_someone = fmean(bool(wording.someone.search(text)) for text in known.for_a_person) > 0.5
        self._texts: dict[str | None, list[str]] = {}
        for text, goal in (*examples.written, *examples.calibration):
            self._texts.setdefault(goal, []).append(text)
        own = [text for text, _ in (*examples.described, *examples.written, *examples.calibration)]
        self._correct = Corrector(wording.dictionary, own, known.texts) if wording.dictionary and own else str
        sampled = {goal: texts[:: -(-len(texts) // SAMPLED)] for goal, texts in self._texts.items() if goal}
        self._usual: dict[str, dict[str, float]] = {}
        vectors = iter(embedder.fixed([text for texts in sampled.values() for text in texts]))
        for goal, texts in sampled.items():
            sample = list(zip(texts, vectors, strict=False))
            kinds, stances = [known.kind(*one) for one in sample], [known.stance(*one) for one in sample]
            self._usual[goal] = {kind: fmean(one[kind] for one in kinds) for kind in kinds[0]}
            self._usual[goal] |= {stance: max(one[stance] for one in stances) for stance in UNREQUESTED}

    def hear(self, text: str, vector: Vectors | None, classify: Classify) -> Said:
        """The message with its typos mended and, if it is long, cut down to the sentences that matter."""
        cut = (
            text
            if len(text) <= MAX_CHARACTERS
            else f"{text[: MAX_CHARACTERS // 2]}\n{text[-MAX_CHARACTERS // 2 :]}"
        )
        mended = self._correct(cut)
        listed = sentences(mended)
        if len(listed) < 3:
            return self._part(mended, classify, vector if mended == text else None)
        if len(listed) > MAX_SENTENCES:
            listed = listed[: MAX_SENTENCES // 2] + listed[-MAX_SENTENCES // 2 :]
        parts = [self._part(sentence, classify) for sentence in listed]
        asks = [1 - part.chance(PLEASANTRIES) - 0.6 * part.kinds["details"] for part in parts]
        weights = [
            ask**2 * (1.1 - part.belief.none) * (part.chance(ASKING) + 0.2)
            for ask, part in zip(asks, parts, strict=True)
        ]
        kept = [part for part, weight in zip(parts, weights, strict=True) if weight >= TELLING * max(weights)]
        is_padded = len(parts) > 5 or any(part.chance(PLEASANTRIES) > 0.6 for part in parts)
        if max(asks) < 0.2 or len(kept) == len(parts) or not is_padded:
            said = self._part(mended, classify, vector if mended == text else None)
        else:
            said = self._joined(kept, classify)
        return replace(said, parts=parts)

    def names_someone(self, text: str) -> bool:
        return not self._knows_someone or self._wording.someone.search(text) is not None

    def clauses(self, said: Said, classify: Classify) -> list[Said]:
        """Those of two words or more, if there are several."""
        found = [one.strip() for one in self._wording.clause_break.split(said.text) if len(one.split()) > 1]
        return [self._part(one, classify) for one in found] if 1 < len(found) <= MAX_CLAUSES else []

    def requests(self, said: Said, classify: Classify) -> Requests:
        asked = self._stated(said, classify)
        # A vague message names a topic, which favours the nearest goal far less than a request would.
        if said.match and not asked.further and (vague := said.move("vague")) > 0.1:
            was = asked.first
            flat = {goal: chance ** (1 - 0.85 * vague) for goal, chance in was.goals.items()}
            scale = (sum(was.goals.values()) + was.none * vague / 2) / (sum(flat.values()) or 1)
            goals = {goal: chance * scale for goal, chance in flat.items()}
            asked.first = GoalBelief.of(goals, was.other, was.none * (1 - vague / 2), was.knowledge)
        return asked

    def _stated(self, said: Said, classify: Classify) -> Requests:
        wording, belief = self._wording, said.belief
        if not belief.goals:
            return Requests(belief)
        is_negated = wording.negation.search(said.text)
        if is_negated and (contrast := wording.contrast.search(said.text)):
            said = self._part(said.text.replace(contrast[1], "", 1), classify)
            named = [goal for goal in said.belief.goals if self._is_named(goal, contrast[1])]
            return Requests(said.belief.given(Evidence(dict.fromkeys(named, 0.05))))
        may_be_several = (
            wording.further_request.search(said.text) or len(said.parts) > 2 or said.text.count("?") > 1
        )
        clauses = self.clauses(said, classify) if is_negated or may_be_several else []
        stances = [self._by_stance(clause) for clause in clauses]
        kept = [clause for clause, stance in zip(clauses, stances, strict=True) if stance.negates < 0.5]
        if kept and len(kept) < len(clauses):
            denied = {
                c.belief.best[0] or "" for c, s in zip(clauses, stances, strict=True) if s.negates >= 0.5
            }
            rest = self._by_stance(self._joined(kept, classify))
            if rest.first.best[1] > 0.3 and rest.first.best[0] not in denied:
                return Requests(rest.first.given(Evidence(dict.fromkeys(denied, 0.05))))
        if (
            is_negated and clauses
        ):  # "I don't use it, so close my account" denies one thing and asks for another
            clause, stance = max(zip(clauses, stances, strict=True), key=lambda one: one[0].belief.best[1])
            is_plain = stance.mentions < 0.1 and not wording.negation.search(clause.text)
            if is_plain and not may_be_several and stance.first.best[0] == belief.best[0]:
                return Requests(belief)
        if may_be_several and len(several := self._several(clauses, stances)) > 1:
            # What comes before a plain request may only be its background.
            goal, chance = belief.best
            first = several.pop(goal if chance > 0.93 and goal in several else next(iter(several)))
            return Requests(first, list(several.values()))
        return self._by_stance(said)

    def _several(self, clauses: Sequence[Said], stances: Sequence[Requests]) -> dict[str | None, GoalBelief]:
        """The clauses that each plainly ask for a goal of their own."""
        found: dict[str | None, GoalBelief] = {}
        for clause, stance in zip(clauses, stances, strict=True):
            goal, chance = stance.first.best
            if chance > PLAIN and clause.chance(ASKING) > 0.4:
                found.setdefault(goal, stance.first)
        return found

    def _by_stance(self, said: Said) -> Requests:
        """Takes from each goal the chance that it is only mentioned, or only hinted at."""
        belief, stance = said.belief, self._known.stance(said.text, said.vector)
        if not self._wording.negation.search(said.text):
            stance["negates"] *= 0.3
        # A lesson or an example in all but the same words says how the goal is asked for.
        if said.match and said.match.features[NEAREST, 0] > SAME_SENTENCE:
            return Requests(belief)
        goals, negates, mentions = dict(belief.goals), 0.0, 0.0
        for name, chance in belief.goals.items():
            if chance < 0.02:
                break
            usual, acts = self._usual.get(name, {}), name in self._goals and _acts(self._goals[name])
            for kind, priors in UNREQUESTED.items():
                share = plainly(stance[kind], priors[acts] * (1 - usual.get(kind, 0.0)) ** 2)
                goals[name] -= chance * share
                mentions += chance * share
                negates += chance * share * (kind == "negates")
        if mentions < 0.01:
            return Requests(belief)
        return Requests(GoalBelief.of(goals, belief.other, belief.none + mentions), (), mentions, negates)

    def _is_named(self, goal: str, phrase: str) -> bool:
        """Whether a phrase has a word of a goal's name, and that name is not itself a denial."""
        name = (
            f"{self._goals[goal].spoken_name} {self._goals[goal].title or ''}"
            if goal in self._goals
            else goal
        )
        shared = {word for word in split_words(phrase) if len(word) > 3} & {*split_words(name)}
        return bool(shared) and not self._wording.negation.search(name)

    def _joined(self, parts: Sequence[Said], classify: Classify) -> Said:
        return parts[0] if len(parts) == 1 else self._part(" ".join(part.text for part in parts), classify)

    def _part(self, text: str, classify: Classify, vector: Vectors | None = None) -> Said:
        vector = self._embedder.query(text) if vector is None else vector
        return Said(text, vector, self._known.kind(text, vector), *classify(text, vector), self._usual)


def _acts(goal: Goal) -> bool:
    return bool(goal.tool or goal.confirm or goal.stakes > 1)


def plainly(chance: float, prior: float = 1.0) -> float:
    """A recogniser's chance, with its odds times a prior and squared: its samples make rare moves look common."""
    weight = (chance * prior) ** 2
    return weight / (weight + (1 - chance) ** 2 + 1e-12)
