"""What kind of thing a user said, from a fixed vocabulary, so that a procedure holds no user's words."""

from __future__ import annotations

import re

from pydantic import BaseModel

from conation.plugin import Settings
from conation.reading.language import Language
from conation.reading.phrases import READ_CHARACTERS
from conation.reading.words import has_question_mark, split_words

BRIEF_WORDS = 3
DETAILS = frozenset({"gives a name", "gives a day", "gives a time", "gives a number", "gives a long number"})
"""Cues that stay true for the rest of a run: a detail once given need not be asked for."""
_NUMBER = re.compile(r"\d+")


class CueWords(Settings):
    """`cues.yaml`."""

    words: dict[str, str]
    ignored: list[str] = []


class _YesAndNo(BaseModel, defer_build=True):
    """The part of `wording.yaml` that is read here."""

    picks: dict[str, object]

    def pattern(self, name: str) -> re.Pattern[str]:
        parts = re.sub(r"\{(yes|polite)\}", lambda part: f"(?:{self.picks[part[1]]})", str(self.picks[name]))
        return re.compile(parts)


class CueReader:
    """From a message to the kinds of thing that it does, each worded to follow "the user"."""

    def __init__(self, language: Language) -> None:
        listed, closed = language.load("cues.yaml", CueWords), language.load("wording.yaml", _YesAndNo)
        self._cue_of = {word: cue for cue, words in listed.words.items() for word in split_words(words)}
        self._ignored = [f" {' '.join(split_words(phrase))} " for phrase in listed.ignored]
        self._yes, self._no = closed.pattern("opens_with_yes"), closed.pattern("refuse")

    def __call__(self, text: str) -> list[str]:
        text = text[:READ_CHARACTERS]
        said = f" {' '.join(split_words(text))} "
        cues = {"gives a number" if len(n) < 4 else "gives a long number" for n in _NUMBER.findall(said)}
        for phrase in self._ignored:
            said = said.replace(phrase, " ")
        words = _NUMBER.sub(" 0 ", said).split()  # "3pm" is two words
        cues.update(self._cue_of[word] for word in words if word in self._cue_of)
        if self._no.match(said[1:]):
            cues.add("declines")
        elif self._yes.match(said[1:]):
            cues.add("agrees")
        if asks := has_question_mark(text):
            cues.add("asks a question")
        if len(words) + asks <= BRIEF_WORDS:
            cues.add("is brief")
        return sorted(cues)
