"""Correcting typos toward the words that the agent knows."""

from __future__ import annotations

import re
from collections import Counter
from functools import cache, lru_cache

from spellchecker import SpellChecker

from conation.errors import ConfigError
from conation.reading.language import Language
from conation_plugins.goals.examples import Examples
from conation_plugins.goals.reader.lexicon import KINDS

_WORD = re.compile(r"(?<![\w@/'\u2019])[^\W\d_]{3,20}(?![\w@'\u2019])")
COMMON = 1e-6
"""A word with this share of the language is taken as meant."""
SLIP = 3e-4
"""The chance of any one slip of a finger."""
MAX_CORRECTIONS = 40


@cache
def _dictionary(language: str) -> SpellChecker:
    if language not in SpellChecker.languages():
        known = ", ".join(SpellChecker.languages())
        raise ConfigError(
            f"language: wording.yaml has the dictionary {language!r}. Use null or one of {known}."
        )
    return SpellChecker(language, distance=1)


class Corrector:
    """Takes a rare word for the likeliest one that is a slip away, if that explains it better."""

    def __init__(self, dictionary: str, examples: Examples, language: Language) -> None:
        own = [text for text, _ in (*examples.described, *examples.written, *examples.calibration)]
        general = [text for kind in KINDS for text in language.lines(f"messages/{kind}.txt")]
        self._checker = _dictionary(dictionary)
        self._counts, self._total = (
            self._checker.word_frequency.dictionary,
            self._checker.word_frequency.total_words,
        )
        self._shares: Counter[str] = Counter()
        for weight, texts in ((1.0, own), (0.1, general)):
            counts = Counter(_WORD.findall("\n".join(texts).lower()))
            total = counts.total() + 200
            # The general sentences have typos of their own, on purpose.
            words = (
                w for w in counts if texts is own or counts[w] > 2 or self._counts[w] > COMMON * self._total
            )
            self._shares.update({word: weight * counts[word] / total for word in words})
        self._own = {*_WORD.findall("\n".join(own).lower())}
        self._meant = lru_cache(4096)(self._likeliest)

    def __call__(self, text: str) -> str:
        shares, counts, common = self._shares, self._counts, COMMON * self._total
        rare = [w for w in _WORD.findall(text) if (low := w.lower()) not in shares and counts[low] < common]
        # A capital marks a name or an abbreviation, unless it opens the message.
        doubted = [word for word in rare if word.islower() or (word.istitle() and text.startswith(word))]
        meant = {word: other for word in doubted[:MAX_CORRECTIONS] if (other := self._meant(word.lower()))}
        return _WORD.sub(lambda found: meant.get(found[0], found[0]), text) if meant else text

    def _share(self, word: str) -> float:
        return self._shares[word] + 0.1 * float(self._counts[word] / self._total)

    def _likeliest(self, word: str) -> str | None:
        def chance(other: str) -> float:
            # Any short word is one letter from another, so a letter that was replaced or added says less.
            is_replaced = len(other) <= len(word) and sorted(other) != sorted(word)
            if is_replaced and len(word) < (5 if other in self._own else 6):
                return 0.0
            return SLIP * self._share(other) * (0.1 if is_replaced else 1)

        near = self._checker.edit_distance_1(word) - {word}
        best = max(
            sorted((near & self._shares.keys()) | (near & self._counts.keys())), key=chance, default=None
        )
        as_typed = self._share(word) + 3e-8 * 0.1 ** (len(word) - 3)
        return best if best and chance(best) > as_typed else None
