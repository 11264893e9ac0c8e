"""Tells without a language model whether one statement repeats or replaces another.

The rules are narrow on purpose: a fact that is wrongly replaced is worse than two that are both kept.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from conation.reading.words import sentences
from conation_plugins.memory.words import ClaimWords, Lexicon, split_speaker

MAX_CHARACTERS = 200

_WORD = re.compile(r"[^\W_]+")
_NAME = re.compile(r"(?<= )[A-Z][^\W_]*")
_IDENTIFIER = re.compile(r"[+(#$£€]?\d|\S+[@\d]")


class Assertion(NamedTuple):
    subject: str
    value: str
    is_sole: bool = True
    """Whether it leaves no room for another value. A second order number does, and a second home does not."""

    def replaces(self, older: Assertion) -> bool:
        return self.is_sole and self.subject == older.subject and self.value != older.value


def _tidy(text: str) -> str:
    return " ".join(text.casefold().replace("’", "'").split()).rstrip(".! ")


def gist(text: str, lexicon: Lexicon) -> str:
    """What two copies of one statement share, whatever their case, emphasis and contractions."""
    text, words = _tidy(text), lexicon.words.claims
    for short, full in words.contractions.items():
        text = text.replace(short, full)
    return " ".join(words.emphasis.sub(" ", text).split())


def claim(text: str, lexicon: Lexicon) -> Assertion | None:
    """What a short statement of one thing says."""
    (speaker, said), words = split_speaker(text), lexicon.words.claims
    if len(said) > MAX_CHARACTERS or len(sentences(said)) != 1:
        return None
    # A long word in capitals is more likely shouted than a name.
    names = {name.casefold() for name in _NAME.findall(said) if len(name) < 4 or not name.isupper()}
    changes = bool(words.change.search(said.casefold()))
    said = _tidy(words.filler.sub("", said)).strip(", ")
    # Replacing a statement of several things would lose the others.
    if words.several.search(said):
        return None
    for rule in words.rules:
        if match := rule.pattern.fullmatch(said):
            kind = _kind(rule.value, match["value"], names, words)
            subject = f"{speaker}/{match['who']}/{rule.topic} {kind}"
            if kind is not None:
                return Assertion(subject, match["value"], changes or not rule.may_be_several)
    if (match := words.stance.fullmatch(said)) and (matter := lexicon.terms(match["matter"])):
        return Assertion(f"{speaker}/{match['who']}/{' '.join(matter)}", "no" if match["negation"] else "yes")
    return None


def are_apart(one: str, other: str, lexicon: Lexicon) -> bool:
    """Whether two statements are plainly about different people or things, so that they cannot conflict."""
    first, second = claim(one, lexicon), claim(other, lexicon)
    if not (first and second):
        return False
    if {first.value, second.value} <= {"yes", "no"}:  # no rule knows their topics
        return first.subject.split("/")[:2] != second.subject.split("/")[:2]
    return first.subject != second.subject


def _kind(expected: str, value: str, names: set[str], words: ClaimWords) -> str | None:
    """What sort of value it is, as only like replaces like. None for a remark, such as "my address is wrong"."""
    parts = _WORD.findall(value)
    if expected == "name":  # "I live in a flat" and "I work at night" name no place
        return None if names.isdisjoint(parts) else "name"
    if expected == "anything":
        return ""
    # "My flight is 3 hours late" does not replace "my flight is at 9".
    units = " ".join(unit.removesuffix("s") for unit in words.unit.findall(value) if unit not in names)
    if expected == "moment":
        return units + ("day" if words.day.search(value) else re.sub(r"[^$£€]", "", value))
    if _IDENTIFIER.match(value):
        return f"number {units}"
    if not names.isdisjoint(parts[:1]):
        return "name"
    return "word" if expected == "word" else None
