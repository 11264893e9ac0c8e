"""Text as search terms. Stemming and the word lists are English; other languages match on whole words."""

from __future__ import annotations

import re
import threading

import Stemmer

from conation.reading.words import QUESTION_MARKS, STOPS, has_question_mark, sentences, split_words

STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a an the and or but if of at by for with about to from in on is are was were be been being am do
        does did has have had i me my we our you your he him his she her it its they them their this that
        these those what which who whom when where why how s t m re ve d ll so as than too very can will
        would just not no there some any""",
    )
)
TIME_WORDS = re.compile(
    r"\b(?:tomorrow|tonight|ago|last|next|recently|week(?:end|s)?|months?|years?|\d{4}"
    r"|(?:to|yester|mon|tues|wednes|thurs|fri|satur|sun)day)\b"
)
_QUESTION = re.compile(
    r"\W*(?:wh(?:at|o|om|ose|en|ere|y|ich)|how|is|are|was|were|do|does|did|can|could|should|would|will"
    r"|tell me|remind me|explain)\b",
    re.IGNORECASE,
)
_LATER_QUESTION = re.compile(
    r"[,.;] (?:wh(?:at|en|ere|y)|how(?: \w+)?) (?:do|does|is|are|can|should)\b", re.I
)
_BEFORE_QUESTION = re.compile(
    r"(?:[,;]| [-\u2013\u2014]) (?:so |and |but )?"
    r"(?=(?:wh(?:at|o|en|ere|y|ich)|how|any|please|(?:can|could|would|should|do|is|are) (?:you|i|we|there|it))\b)",
    re.IGNORECASE,
)
SELF = re.compile(r"\b(?:i|my|me|mine|we|our|us)\b", re.IGNORECASE)
_REQUEST = re.compile(
    r"\b(?:please|help|need|want|would like|i'd like|(?:can|could) you|tell me|how)\b", re.IGNORECASE
)
_POLITE_ORDER = re.compile(
    r"\b(?:can|could|would|will) you (?!(?:please )?(?:tell|explain|remind))", re.IGNORECASE
)
_SPEAKER = re.compile(r"(?:[\[(][^\])]{0,60}[\])]\s*)?([^\W\d][\w.'-]{0,30})(?: [A-Z][\w.'-]{0,30})?:\s+")


class _Local(threading.local):
    def __init__(self) -> None:
        self.stemmer = Stemmer.Stemmer("english")


_local = _Local()


def terms(text: str) -> list[str]:
    """The stems of a text's content words, in order, without case or accents."""
    stems: list[str] = _local.stemmer.stemWords(
        [word for word in split_words(text) if word not in STOP_WORDS]
    )
    return stems


def split_speaker(text: str) -> tuple[str, str]:
    """The name and the words of a line such as "Ann: hello". The name is "" if there is none."""
    match = _SPEAKER.match(text)
    return (match[1], text[match.end() :]) if match else ("", text)


def is_question(text: str) -> bool:
    return bool(has_question_mark(text) or _QUESTION.match(text) or _LATER_QUESTION.search(text))


def seeks_information(text: str) -> bool:
    """Whether a message is a question, other than a polite order such as "can you cancel it?"."""
    return is_question(text) and not _POLITE_ORDER.search(text)


def only_asks(text: str) -> bool:
    asking = (p[-1] in QUESTION_MARKS or (p[-1] not in STOPS and _QUESTION.match(p)) for p in sentences(text))
    return all(asking) and not discloses(text)


def discloses(text: str) -> bool:
    """Whether the speaker says something of their own life, apart from any request."""
    clauses = (clause for part in sentences(text[:2000]) for clause in _BEFORE_QUESTION.split(part))
    return any(SELF.search(part) and not (is_question(part) or _REQUEST.search(part)) for part in clauses)


def count_tokens(text: str) -> int:
    """An estimate that needs no tokenizer: four bytes a token."""
    return len(text.encode(errors="replace")) // 4 + 1
