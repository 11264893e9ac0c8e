"""Spots telling phrases, which a sentence vector misses when the topic drowns them out."""

from __future__ import annotations

import re
from itertools import product

from conation.reading.words import split_words

READ_CHARACTERS = 2000


def words_of(text: str) -> list[str]:
    """The opening words of a text, as `Phrases` reads them: "You're" is "youre"."""
    return split_words(text[:READ_CHARACTERS].replace("'", "").replace("’", ""))


class Phrases:
    """A set of phrases, separated by commas or lines, in which `a|b` is either word."""

    def __init__(self, listing: str) -> None:
        self._starting: dict[str, list[str]] = {}
        for phrase in re.split(r"[,\n]", listing):
            for choice in product(*(word.split("|") for word in phrase.split())):
                if words := words_of(" ".join(choice)):
                    self._starting.setdefault(words[0], []).append(f" {' '.join(words)} ")
        self._first_words = frozenset(self._starting)
        self._last_words = frozenset(one.split()[-1] for group in self._starting.values() for one in group)

    def found_in(self, words: list[str]) -> bool:
        """Whether any of them is among the `words_of` a text."""
        if self._last_words.isdisjoint(words):
            return False
        spaced = f" {' '.join(words)} "
        for word in self._first_words.intersection(words):
            for phrase in self._starting[word]:
                if phrase in spaced:
                    return True
        return False

    def opens(self, words: list[str]) -> bool:
        """Whether the words begin with one of them."""
        return bool(words) and f" {' '.join(words)} ".startswith(tuple(self._starting.get(words[0], ())))
