"""Words, sentences and question marks, in any script."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Mapping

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
# These letters have no accent to take off, and are typed so on a keyboard that lacks them.
_PLAIN_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "\u0131": "i", "æ": "ae", "œ": "oe", "þ": "th"}
)


def fold(text: str) -> str:
    """Without case or accents."""
    if text.isascii():
        return text.lower()
    return _OPTIONAL.sub("", unicodedata.normalize("NFKD", text).casefold()).translate(_PLAIN_LETTERS)


def split_words(text: str) -> list[str]:
    """A text's words in order, without case or accents."""
    if text.isascii():
        return _ASCII_WORD.findall(text.lower())
    text = unicodedata.normalize("NFC", fold(text))
    # `\w` leaves out combining marks, which are the vowels of Hindi and Thai.
    breaks = {ord(one): " " for one in set(text) if unicodedata.category(one)[0] not in "LMN"}
    return [pair or word for pair, word in _TERM.findall(text.translate(breaks))]


def sentences(text: str) -> list[str]:
    return [part for piece in SENTENCE_END.split(text) if (part := piece.strip())]


def count_tokens(text: str) -> int:
    """Roughly how many tokens a model would make of a text."""
    return len(text.encode(errors="replace")) // 4 + 1


def has_question_mark(text: str) -> bool:
    return _QUESTION_MARK.search(text) is not None


def leaves(value: object, *, keys: bool = False) -> Iterator[object]:
    """What nested mappings and lists hold, without the Nones. With `keys`, the mappings' keys too."""
    if isinstance(value, Mapping):
        value = [*(value if keys else ()), *value.values()]
    if isinstance(value, list | tuple):
        for item in value:
            yield from leaves(item, keys=keys)
    elif value is not None:
        yield value
