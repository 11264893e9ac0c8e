"""What the plugin knows of a language, as its `memory.yaml` gives it. Words of any other match whole."""

from __future__ import annotations

import re
import threading
from re import Pattern
from typing import Any, Literal

import Stemmer
from pydantic import field_validator, model_validator

from conation.plugin import Settings
from conation.reading.language import Language
from conation.reading.questions import Phrasing
from conation.reading.words import QUESTION_MARKS, STOPS, sentences, split_words

_SPEAKER = re.compile(r"(?:[\[(][^\])]{0,60}[\])]\s*)?([^\W\d][\w.'-]{0,30})(?: [A-Z][\w.'-]{0,30})?:\s+")
_PART = re.compile(r"(?<!\?P)<(\w+)>")


class ClaimRule(Settings):
    topic: str
    value: Literal["name", "moment", "detail", "word", "anything"]
    pattern: Pattern[str]
    may_be_several: bool = False


class ClaimWords(Settings):
    contractions: dict[str, str]
    emphasis: Pattern[str]
    filler: Pattern[str]
    several: Pattern[str]
    change: Pattern[str]
    unit: Pattern[str]
    day: Pattern[str]
    stance: Pattern[str]
    rules: list[ClaimRule]


class MemoryWords(Settings):
    stemmer: str
    stop_words: str
    speaker: Pattern[str]
    listener: Pattern[str]
    request: Pattern[str]
    before_question: Pattern[str]
    refers_back: Pattern[str]
    recollects: Pattern[str]
    asks_to_remember: Pattern[str]
    time_word: Pattern[str]
    asks_when: Pattern[str]
    asks_of_the_past: Pattern[str]
    padding: Pattern[str]
    counted: tuple[Pattern[str], Pattern[str], Pattern[str]]
    months: list[str]
    date: Pattern[str]
    year: Pattern[str]
    days_back: dict[str, tuple[float, float]]
    has: Pattern[str]
    lacks: Pattern[str]
    acquires: Pattern[str]
    claims: ClaimWords

    @field_validator("stemmer")
    @classmethod
    def _known(cls, name: str) -> str:
        if name not in (known := Stemmer.algorithms()):
            raise ValueError(f"got {name!r}. Give one of {', '.join(known)}.")
        return name

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, data: dict[str, Any]) -> Any:
        parts = data.get("parts", {})

        def filled(value: Any) -> Any:
            if isinstance(value, dict):
                return {name: filled(one) for name, one in value.items() if name != "parts"}
            if isinstance(value, str):
                return _PART.sub(
                    lambda part: f"(?:{filled(parts[part[1]])})" if part[1] in parts else part[0], value
                )
            return list(map(filled, value)) if isinstance(value, list) else value

        return filled(data)


class MemoryReplies(Settings):
    recalled: str
    on_record: str
    forgotten: str
    nothing_to_forget: str


class PersonalWords(Settings):
    order: Pattern[str]
    supposes: Pattern[str]
    supersedes: Pattern[str]
    forget: list[Pattern[str]]
    of_memory: Pattern[str]
    framing: str
    topic: Pattern[str]
    topic_question: str
    topics: list[str]
    replies: MemoryReplies


class Lexicon(threading.local):
    """Reads text by those words. It is local to each thread, as a stemmer cannot be shared."""

    def __init__(self, language: Language) -> None:
        self.words = language.load("memory.yaml", MemoryWords)
        self.personal = language.load("personal.yaml", PersonalWords)
        self.phrasing = language.load("questions.yaml", Phrasing)
        self.stop_words = frozenset(split_words(self.words.stop_words))
        self._stemmer = Stemmer.Stemmer(self.words.stemmer)

    def terms(self, text: str) -> list[str]:
        """The stems of a text's content words, in order, without case or accents."""
        stop_words = self.stop_words
        stems: list[str] = self._stemmer.stemWords([w for w in split_words(text) if w not in stop_words])
        return stems

    def only_asks(self, text: str) -> bool:
        opens = self.phrasing.opens_question.match
        asking = (p[-1] in QUESTION_MARKS or (p[-1] not in STOPS and opens(p)) for p in sentences(text))
        return all(asking) and not self.discloses(text)

    def statements(self, text: str) -> list[str]:
        """The clauses in which the speaker says something of themselves."""
        words = self.words
        clauses = (clause for part in sentences(text[:2000]) for clause in words.before_question.split(part))
        return [
            part
            for part in clauses
            if words.speaker.search(part)
            and not (self.phrasing.is_question(part) or self.personal.order.search(part))
        ]

    def to_forget(self, text: str) -> str | None:
        """The words that name what the speaker asks to have forgotten. None if they ask no such thing."""
        for part in sentences(text[:2000].replace("’", "'")):
            for pattern in self.personal.forget:
                if request := pattern.search(part.rstrip(STOPS + QUESTION_MARKS)):
                    return request["what"]
        return None

    def discloses(self, text: str) -> bool:
        """Whether the speaker says something of their own life, apart from any request."""
        return not all(map(self.words.request.search, self.statements(text)))


def split_speaker(text: str) -> tuple[str, str]:
    """The name and the words of a line such as "Ann: hello". The name is "" if there is none."""
    match = _SPEAKER.match(text)
    return (match[1], text[match.end() :]) if match else ("", text)
