"""What a plain yes is: one that adds no condition, change, delay or question. In doubt, a message is not one.

A clause passes if it holds only agreement, courtesy and the question's own words. So a hedge needs no listing to
be caught. Any other clause is judged by its meaning, against the samples in `consent.yaml`.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from re import Pattern
from typing import Literal

from pydantic import BaseModel, Field

from conation.config.base import Settings
from conation.embedding import Embedder
from conation.reading.gauge import Anchors, Gauge
from conation.reading.language import Language
from conation.reading.words import has_question_mark, sentences, split_words

Answer = Literal["yes", "no"]
MAX_CHARACTERS, MAX_JUDGED = 1500, 6
SUMMARY_WORDS = 25
"""A question this long is a summary, which users tend to say over again in their own words."""
SURE = 2.0
"""The log-likelihood ratio from which a clause is taken to mean what a kind of sample does."""
LEEWAY = 1.5
"""By how much a remark may lean towards the other kinds, once the user has given the order in so many words."""
KINDS = ("agrees", "aside", "refuses", "adds")
_CLAUSE_END = re.compile(r"[,;:.!](?!\w)|[,;!\n()\u2013\u2014\u2026\u3001\u3002\uff01\uff0c]|\s-\s")
_ENDING = re.compile(r"(?<=\w{3})(?:ication|ation|ate|at|ing|ed|ion|ment|er|est|[eisyl])+$")
_CODE = re.compile(r"\d{3}|[a-z]\d|^[a-z]$")
_HYPHENATED_ID = re.compile(r"(?<=[A-Za-z])-(?=\d)")
_EMOJI_STYLE = dict.fromkeys([*range(0x1F3FB, 0x1F400), 0xFE0F])


class ConsentWording(Settings):
    """`consent.yaml`. Its patterns see lower-case words with single spaces between."""

    emoji: dict[str, str]
    idioms: Pattern[str]
    hedges: Pattern[str]
    limits: Pattern[str]
    sequel: Pattern[str]
    giving_in: Pattern[str]
    redirects: Pattern[str]
    narrows: Pattern[str]
    order: Pattern[str]
    remark: Pattern[str]
    wish: Pattern[str]
    restating: str
    go_ahead: Pattern[str]
    refusal: Pattern[str]
    courtesy: Pattern[str]
    harmless: str
    mistyped: list[str] = []
    every: Pattern[str]
    again: Pattern[str]
    thanks_for: Pattern[str]
    offers: Pattern[str]
    joins: list[str]
    asks: Pattern[str]
    asks_in_general: Pattern[str]
    asks_for_detail: Pattern[str]
    asks_otherwise: Pattern[str]
    rules_out: Pattern[str]
    synonyms: list[str] = []
    samples: dict[Literal["agrees", "aside", "refuses", "adds"], str] = Field(min_length=4)

    @cached_property
    def filler(self) -> set[str]:
        """The stems of the words that name nothing of their own."""
        return stems(split_words(f"{self.harmless} {self.restating}"))


class _Picks(BaseModel):
    yes: str


class _YesWords(BaseModel):
    """What is needed of `wording.yaml`."""

    picks: _Picks


def spaced(text: str) -> str:
    return " ".join(split_words(text))


def stems(words: Iterable[str]) -> set[str]:
    """So that "cancel", "cancelled" and "cancellation" are one word."""
    return {_ENDING.sub("", word) for word in words}


class Consent:
    """Reads the reply to a question that asks for a yes."""

    def __init__(self, language: Language, embedder: Embedder) -> None:
        self._language, self._embedder = language, embedder

    @cached_property
    def wording(self) -> ConsentWording:
        return self._language.load("consent.yaml", ConsentWording)

    def read(self, text: str, question: str = "", verbs: Collection[str] = ()) -> Answer | None:
        """None for all but a plain yes or no. A clause that opens with one of the `verbs` orders what was asked."""
        text, wording, asked = self.answering(text), self.wording, spaced(question)
        if len(text) > MAX_CHARACTERS or has_question_mark(text) or "So" in map(unicodedata.category, text):
            return None
        parts = [clauses for part in sentences(text) if (clauses := self.clauses(part))]
        clauses = [clause for part in parts for clause in part]
        known = self._harmless | stems(asked.split())
        if clauses and wording.refusal.match(clauses[0]):
            if any(map(wording.order.match, clauses)):  # "no, that's fine, go ahead"
                return None
            rest = [wording.refusal.sub("", clause) for clause in clauses]
            rest = [clause for clause in rest if not self._is_known(clause, known)]
            return "no" if self._meanings(rest) <= {"refuses", "aside"} else None
        if any(wording.hedges.search(clause) for clause in clauses):
            return None
        opens_with_yes = bool(clauses and wording.go_ahead.match(clauses[0]))
        agrees, unknown, is_summary = False, [], len(asked.split()) >= SUMMARY_WORDS
        orders = (
            one for one in clauses if wording.order.search(one) or (is_summary and self._bids(one, verbs))
        )
        if is_order := any(not self._is_limited(one, asked) for one in orders):
            known |= wording.filler
        for part in parts:
            if (is_order or (agrees and is_summary)) and self._is_remark(" ".join(part)):
                continue
            for clause in part:
                if self._only_yes.fullmatch(clause) or (
                    is_summary and (agrees or is_order) and self._restates(clause, asked)
                ):
                    agrees = True
                elif self._is_limited(clause, asked):
                    return "no" if not opens_with_yes and self._meanings(clauses) == {"refuses"} else None
                elif self._is_known(wording.go_ahead.sub("", clause), known):
                    agrees |= bool(wording.go_ahead.search(clause)) or self._bids(clause, verbs)
                else:
                    unknown.append(clause)
        meanings = self._meanings(unknown)
        if meanings == {"refuses"} and not agrees:
            return "no"
        return "yes" if meanings <= {"agrees", "aside"} and (agrees or "agrees" in meanings) else None

    def answering(self, text: str) -> str:
        """The part of a message that answers, without a grumble that it gives up, or the next request."""
        parts = sentences(self.wording.giving_in.sub("", self.in_words(text[: MAX_CHARACTERS + 1])))
        for place, part in enumerate(parts[1:], start=1):
            if self.wording.sequel.match(spaced(part)) and not has_question_mark(text):
                return "\n".join(parts[:place])
        return "\n".join(parts) if len(text) <= MAX_CHARACTERS else text

    def hedges(self, text: str) -> bool:
        """Whether a text has a question, or a word of condition or delay."""
        said = self.wording.idioms.sub("", spaced(text[:MAX_CHARACTERS]))
        return has_question_mark(text) or self.wording.hedges.search(said) is not None

    def in_words(self, text: str) -> str:
        """The text with the emoji that answer a question put into words, whatever their colour."""
        return text if text.isascii() else text.translate(_EMOJI_STYLE).translate(self._emoji).strip(", ")

    def clauses(self, sentence: str) -> list[str]:
        """Those that are more than a courtesy, with common slips of the finger put right."""
        typed = map(split_words, _CLAUSE_END.split(_HYPHENATED_ID.sub("", sentence)))
        meant = (" ".join(self._typos.get(word, word) for word in words) for words in typed)
        parts = (self.wording.idioms.sub("it", part) for part in meant)
        return [part for part in parts if part and not self.wording.courtesy.fullmatch(part)]

    def _bids(self, clause: str, verbs: Collection[str]) -> bool:
        first, *more = self.wording.courtesy.sub("", clause).split() or [""]
        return bool(more) and stems([first]) <= {*verbs}

    def _is_limited(self, clause: str, asked: str) -> bool:
        """A word such as "only" limits the yes, unless the clause has it from the question."""
        pairs = [clause[found.start() :].split()[:2] for found in self.wording.limits.finditer(clause)]
        return any(len(pair) < 2 or f" {' '.join(pair)} " not in f" {asked} " for pair in pairs)

    def _restates(self, clause: str, asked: str) -> bool:
        """Whether a clause says a long summary over again, in mostly the same words and with nothing denied."""
        words, own = self.wording.go_ahead.sub("", clause).split(), stems(asked.split())
        if self._is_limited(self.wording.narrows.sub("", clause), asked):
            return False
        content = stems(words) - self.wording.filler
        is_redirected = (content - own) & stems(self.wording.redirects.findall(clause))
        return len(content & own) >= max(2, len(content - own)) and not is_redirected

    def _is_remark(self, sentence: str) -> bool:
        """A statement that wishes for nothing, and is no nearer to a refusal or an addition than to an aside."""
        wording = self.wording
        if (
            not wording.remark.match(sentence)
            or wording.wish.search(sentence)
            or wording.order.search(sentence)
        ):
            return False
        agrees, aside, refuses, adds = self._gauge(self._embedder.query(sentence))
        return max(agrees, aside) > max(refuses, adds) - LEEWAY

    def _is_known(self, clause: str, known: set[str]) -> bool:
        """Whether each word is harmless or the question's. Ids and numbers are for the gate to check."""
        words = self.wording.courtesy.sub("", clause).split()
        return stems(word for word in words if not _CODE.search(word)) <= known

    def _meanings(self, clauses: Sequence[str]) -> set[str | None]:
        if len(clauses) > MAX_JUDGED:
            return {None}
        best = [max(zip(self._gauge(self._embedder.query(one)), KINDS, strict=True)) for one in clauses]
        return {kind if ratio > SURE else None for ratio, kind in best}

    @cached_property
    def _gauge(self) -> Gauge:
        anchors = [
            Anchors(labels={kind: 1.0}, texts=[spaced(text) for text in re.split(r"[,\n]", texts.strip())])
            for kind, texts in self.wording.samples.items()
        ]
        return Gauge(self._embedder, anchors, flags=KINDS)

    @cached_property
    def _harmless(self) -> set[str]:
        return stems(split_words(self.wording.harmless))

    @cached_property
    def _typos(self) -> dict[str, str]:
        """Two letters swapped or, in a long word, an inner one dropped."""
        places = [(word, at) for word in self.wording.mistyped for at in range(1, len(word) - 1)]
        swapped = {word[:at] + word[at + 1] + word[at] + word[at + 2 :]: word for word, at in places}
        return swapped | {word[:at] + word[at + 1 :]: word for word, at in places if len(word) > 4}

    @cached_property
    def _only_yes(self) -> Pattern[str]:
        yes = self._language.load("wording.yaml", _YesWords).picks.yes
        word = f"(?:{yes}|{self.wording.go_ahead.pattern}|{self.wording.courtesy.pattern})"
        return re.compile(f"{word}(?: {word}){{0,5}}")

    @cached_property
    def _emoji(self) -> dict[int, str]:
        return {ord(one): f", {words}, " for words, emoji in self.wording.emoji.items() for one in emoji}
