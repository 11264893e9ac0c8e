"""Spots telling phrases, which a sentence vector misses when the topic drowns them out."""

from __future__ import annotations

import re
from collections import defaultdict
from itertools import product
from string import ascii_letters

READ_CHARACTERS = 2000
_LETTERS_ONLY = bytes(ord(chr(code).lower()) if chr(code) in ascii_letters else 32 for code in range(256))


class Phrases:
    """A set of phrases, separated by commas or lines. `a|b` is either word, and apostrophes are left out."""

    def __init__(self, listing: str) -> None:
        starting = defaultdict(list)
        for phrase in filter(str.strip, re.split(r"[,\n]", listing)):
            for words in product(*(word.split("|") for word in phrase.split())):
                starting[words[0].encode()].append(f" {' '.join(words)} ".encode())
        self._starting = dict(starting)
        self._first_words = frozenset(starting)
        self._last_words = frozenset(phrase.split()[-1] for group in starting.values() for phrase in group)

    def found_in(self, text: str) -> bool:
        words = text[:READ_CHARACTERS].encode("ascii", "ignore").translate(_LETTERS_ONLY, b"'").split()
        if self._first_words.isdisjoint(words) or self._last_words.isdisjoint(words):
            return False
        spaced = b" %b " % b" ".join(words)
        for word in self._first_words.intersection(words):
            for phrase in self._starting[word]:
                if phrase in spaced:
                    return True
        return False
