"""Tells without a language model whether one statement repeats or replaces another.

The rules are narrow on purpose: a fact that is wrongly replaced is worse than two that are both kept.
"""

from __future__ import annotations

import re

from conation.reading.words import QUESTION_MARKS, sentences
from conation_plugins.memory.words import split_speaker, terms

MAX_CHARACTERS = 200

_FILLER = re.compile(
    r"\b(?:actually|now|currently|just|recently|these days|nowadays|really|any ?more|still|new|current)\b"
)
_I = r"(?P<who>i|we|the user|user|(?:my |our )?(?!(?:he|she|they|it|you)\b)\w+)"
_BE = r"(?:'m|'re| am| are| is)"
_HAVE = r"(?:'ve| have| has)?"
_ONE_EACH = (
    r"name|address|e-?mail|phone|number|postcode|zip code|birthday|age|job|title|employer|manager|boss|doctor"
    r"|dentist|plan|budget|time ?zone|language|username|size|city|currency|deadline"
)
_MOMENT = r"(?:at |on |in |by |for )?(?:[$£€]?\d|(?:mon|tues|wednes|thurs|fri|satur|sun)day\b)"
_RULES = [
    (topic, re.compile(pattern))
    for topic, pattern in (
        (
            "home",
            rf"{_I}(?: lives? in|{_BE} (?:living|based) in|{_HAVE} (?:moved|relocated) to) (?P<value>.+)",
        ),
        ("employer", rf"{_I}(?: works?|{_BE} working|{_HAVE} started working) (?:at|for) (?P<value>.+)"),
        ("job", rf"{_I}(?: works?|{_BE} working) as (?P<value>.+)"),
        ("age", rf"{_I}{_BE} (?P<value>\d+) years old"),
        (
            "detail",
            rf"(?P<who>(?:my|our) (?:[\w']+ ){{0,3}}(?:{_ONE_EACH})) (?:is|has changed to) (?P<value>.+)",
        ),
        ("taste", r"(?P<who>(?:my|our) (?:favou?rite|preferred) [\w ]{1,30}?) is (?P<value>.+)"),
        (
            "when",
            rf"(?P<who>(?:the|my|our) [\w' ]{{1,40}}?) (?:is|(?:has |was )?moved to) (?P<value>{_MOMENT}.*)",
        ),
    )
]
_STANCE = re.compile(
    rf"{_I}{_BE}? (?P<negation>(?:no longer|don't|do not|doesn't|does not|not) )?(?P<matter>.+)"
)
_SEVERAL = re.compile(rf"[,;{QUESTION_MARKS}]| (?:and|but|with|because|also|too|if|when|until|as well)\b")
_WORD = re.compile(r"[^\W_]+")
_NAME = re.compile(r"(?<= )[A-Z][^\W_]*")
_EMPHASIS = re.compile(r"\b(?:the|really|actually|indeed)\b|[,.!](?= )")
_IDENTIFIER = re.compile(r"[+(#$£€]?\d|\S+[@\d]")
_UNIT = re.compile(r"\d (?![ap]\.?m\b|o'clock|at |on |of )([a-z]+)")
_PAST = re.compile(r" (?:in (?:19|20)\d\d|ago|as a (?:child|kid))\b")


def _tidy(text: str) -> str:
    return " ".join(text.casefold().replace("’", "'").split()).rstrip(".! ")


def gist(text: str) -> str:
    """What two copies of one statement share, whatever their case, emphasis and contractions."""
    text = _tidy(text)
    for short, full in (("n't", " not"), ("'m", " am"), ("'re", " are"), ("'ve", " have")):
        text = text.replace(short, full)
    return " ".join(_EMPHASIS.sub(" ", text).split())


def claim(text: str) -> tuple[str, str] | None:
    """The subject and value of a short statement about something that has one value at a time."""
    speaker, said = split_speaker(text)
    if len(said) > MAX_CHARACTERS or len(sentences(said)) != 1:
        return None
    # A long word in capitals is more likely shouted than a name.
    names = {name.casefold() for name in _NAME.findall(said) if len(name) < 4 or not name.isupper()}
    said = _tidy(_FILLER.sub("", _tidy(said.replace(" New ", " New_")))).strip(", ")
    # Replacing a statement of several things would lose the others.
    if _SEVERAL.search(said) or _PAST.search(said):
        return None
    for topic, rule in _RULES:
        if match := rule.fullmatch(said):
            kind = _kind(topic, match["value"], names)
            return None if kind is None else (f"{speaker}/{match['who']}/{topic} {kind}", match["value"])
    if (match := _STANCE.fullmatch(said)) and (matter := terms(match["matter"])):
        return f"{speaker}/{match['who']}/{' '.join(matter)}", "no" if match["negation"] else "yes"
    return None


def _kind(topic: str, value: str, names: set[str]) -> str | None:
    """What sort of value it is, as only like replaces like. None for a remark, such as "my address is wrong"."""
    words = _WORD.findall(value)
    if topic in ("home", "employer"):  # "I live in a flat" and "I work at night" name no place
        return None if names.isdisjoint(words) else "name"
    if topic in ("job", "age"):
        return ""
    # "My flight is 3 hours late" does not replace "my flight is at 9".
    units = " ".join(unit.removesuffix("s") for unit in _UNIT.findall(value) if unit not in names)
    if topic == "when":
        return units + ("day" if "day" in value else re.sub(r"[^$£€]", "", value))
    if _IDENTIFIER.match(value):
        return f"number {units}"
    if not names.isdisjoint(words[:1]):
        return "name"
    return "word" if topic == "taste" else None
