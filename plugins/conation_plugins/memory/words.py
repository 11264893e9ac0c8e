"""Text as search terms. Stemming and the word lists are English; other languages match on whole words."""

from __future__ import annotations

import re
import threading
import unicodedata

import Stemmer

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
SELF = re.compile(r"\b(?:i|my|me|mine|we|our|us)\b", re.IGNORECASE)
_REQUEST = re.compile(
    r"\b(?:please|help|need|want|would like|i'd like|(?:can|could) you|tell me|how)\b", re.IGNORECASE
)
_POLITE_ORDER = re.compile(
    r"\b(?:can|could|would|will) you (?!(?:please )?(?:tell|explain|remind))", re.IGNORECASE
)
_SPEAKER = re.compile(r"(?:[\[(][^\])]{0,60}[\])]\s*)?([^\W\d][\w.'-]{0,30})(?: [A-Z][\w.'-]{0,30})?:\s+")
# Beside ours: Chinese and Japanese, Arabic and Greek question marks, and Devanagari and Urdu stops.
_WIDE_ENDS = "\u3002\uff01\uff1f"
QUESTION_MARKS = "?\uff1f\u061f\u037e"
STOPS = ".!\u3002\uff01\u0964\u0965\u06d4"
_QUESTION_MARK = re.compile(f"[{QUESTION_MARKS}]")
SENTENCE_END = re.compile(rf"(?<=[{STOPS}{QUESTION_MARKS}])\s|(?<=[{_WIDE_ENDS}])(?![{_WIDE_ENDS}」』”])|\n")
# Some scripts put no spaces between words. A term is then one Chinese or Japanese character, or two of the others.
_IDEOGRAPHS, _UNSPACED = "\u3040-\u30ff\u3400-\u9fff", "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
_TERM = re.compile(rf"(?=([{_UNSPACED}]{{2}})).|([{_IDEOGRAPHS}]|[^ {_IDEOGRAPHS}{_UNSPACED}]+)")
_ASCII_WORD = re.compile(r"[a-z\d]+")
# Accents, Hebrew and Arabic vowel points, and invisible joiners, all of which writers may leave out.
_OPTIONAL = re.compile(r"[\u0300-\u036f\u0591-\u05bd\u0640\u064b-\u065f\xad\u200c\u200d\ufe00-\ufe0f]")


class _Local(threading.local):
    def __init__(self) -> None:
        self.stemmer = Stemmer.Stemmer("english")


_local = _Local()


def terms(text: str) -> list[str]:
    """The stems of a text's content words, in order, without case or accents."""
    if text.isascii():
        words = _ASCII_WORD.findall(text.lower())
    else:
        text = unicodedata.normalize("NFC", _OPTIONAL.sub("", unicodedata.normalize("NFKD", text).casefold()))
        # `\w` leaves out combining marks, which are the vowels of Hindi and Thai.
        breaks = {ord(one): " " for one in set(text) if unicodedata.category(one)[0] not in "LMN"}
        words = [pair or word for pair, word in _TERM.findall(text.translate(breaks))]
    stems: list[str] = _local.stemmer.stemWords([word for word in words if word not in STOP_WORDS])
    return stems


def split_speaker(text: str) -> tuple[str, str]:
    """The name and the words of a line such as "Ann: hello". The name is "" if there is none."""
    match = _SPEAKER.match(text)
    return (match[1], text[match.end() :]) if match else ("", text)


def has_question_mark(text: str) -> bool:
    return _QUESTION_MARK.search(text) is not None


def is_question(text: str) -> bool:
    return bool(has_question_mark(text) or _QUESTION.match(text) or _LATER_QUESTION.search(text))


def seeks_information(text: str) -> bool:
    """Whether a message is a question, other than a polite order such as "can you cancel it?"."""
    return is_question(text) and not _POLITE_ORDER.search(text)


def only_asks(text: str) -> bool:
    return all(
        part[-1] in QUESTION_MARKS or (part[-1] not in STOPS and _QUESTION.match(part))
        for part in sentences(text)
    )


def discloses(text: str) -> bool:
    """Whether the speaker says something of their own life, apart from any request."""
    return any(
        SELF.search(part) and not (is_question(part) or _REQUEST.search(part))
        for part in sentences(text[:2000])
    )


def count_tokens(text: str) -> int:
    """An estimate that needs no tokenizer: four bytes a token."""
    return len(text.encode(errors="replace")) // 4 + 1


def sentences(text: str) -> list[str]:
    return [part for piece in SENTENCE_END.split(text) if (part := piece.strip())]
