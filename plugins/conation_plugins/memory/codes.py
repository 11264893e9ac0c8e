"""Error codes and product numbers, which match however they are hyphenated, spaced or cased."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator

from conation.reading.words import split_words

MAX_PARTS, MAX_QUERY_PARTS = 8, 80
_RUN = re.compile(r"(?<![\w$€£¥.,])\w+(?:[-\u2010-\u2013./]\w+)*", re.ASCII)
_WORD_AND_NUMBER = re.compile(r"\b([^\W\d]+)[ \xa0]#?(\d\w*)\b(?![.,:]\d)")
_AMOUNT = re.compile(r"\d{1,2}|\d+00|(?:19|20)\d\d|\d+\.\d+|\d{1,2}\W\d{1,2}|[\d.]+-?[a-z]+")
"""Small and round numbers, years, ranges and quantities such as "30-day", which people say by coincidence."""
_PART = re.compile(r"\d+|\D+")
_DIGIT, _LONG_NUMBER = re.compile(r"\d"), re.compile(r"\d{4,}")


def documented_codes(text: str, stop_words: Container[str]) -> Iterator[str]:
    """The codes in a document's text, each as its bare letters and digits."""
    for run in _RUN.findall(text):
        is_constant = "_" in run.strip("_") or ("-" in run and run.isupper())
        if (is_constant or _DIGIT.search(run)) and not _AMOUNT.fullmatch(run):
            yield "".join(split_words(run))
            yield from (number for number in _LONG_NUMBER.findall(run) if not _AMOUNT.fullmatch(number))
    for word, number in _WORD_AND_NUMBER.findall(text):
        if word.lower() not in stop_words and (len(number) > 2 or not word.islower()):
            yield "".join(split_words(word + number))


def possible_codes(text: str) -> list[str]:
    """Each run of a message's letters and digits, joined as a documented code would be."""
    parts = [part for word in split_words(text) for part in _PART.findall(word)][:MAX_QUERY_PARTS]
    return [
        "".join(parts[start:end])
        for start in range(len(parts))
        for end in range(start + 1, min(start + MAX_PARTS, len(parts)) + 1)
    ]
