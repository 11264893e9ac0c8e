"""What the commit gate sees of an episode: how it is worded, and how new it was when it was said."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from conation.embedding import Vectors
from conation.reading.words import QUESTION_MARKS, has_question_mark, sentences
from conation_plugins.memory.words import Lexicon, MemoryWords

HISTORY = 300
"""How many earlier memories an episode is compared with."""

_NAME = re.compile(r"[a-z] [A-Z][a-z]")
_MARKS = (re.compile(f"[{QUESTION_MARKS}]"), re.compile(r"\d+"))


def describe(
    texts: Sequence[str], vectors: Vectors, turns: Sequence[int], lexicon: Lexicon
) -> list[list[float]]:
    """The features of the last `len(turns)` texts. Those before them are their history.

    `turns` gives each one's place in its conversation.
    """
    first = len(texts) - len(turns)
    stems = [set(lexicon.terms(text[:2000])) for text in texts]
    seen = Counter(stem for group in stems[:first] for stem in group)
    rows = []
    for place, turn in enumerate(turns, first):
        earlier = vectors[max(place - HISTORY, 0) : place]
        similar = np.vecdot(earlier, vectors[place]) if place else np.zeros(1)
        size = len(earlier) + 2
        rarity = [math.log(size / (seen[stem] + 1), size) for stem in stems[place]]
        context = [
            min(turn, 30),
            place > 0 and has_question_mark(texts[place - 1]),
            similar[-1],
            similar.max(),
            similar.mean(),
            sum(rarity) / max(len(rarity), 1),
            sum(seen[stem] <= size / 100 for stem in stems[place]),
            len(stems[place]),
        ]
        rows.append(
            [round(float(value), 3) for value in (*_wording(texts[place][:2000], lexicon.words), *context)]
        )
        seen.update(stems[place])
        if place >= HISTORY:
            seen.subtract(stems[place - HISTORY])
    return rows


def _wording(text: str, known: MemoryWords) -> list[float]:
    lower = text.lower()
    words = max(len(lower.split()), 1)
    own, other = len(known.speaker.findall(lower)), len(known.listener.findall(lower))
    return [
        own,
        other,
        (own - other) / words,
        lower.count("!") / words,
        len(known.padding.findall(lower)) / words,
        len(_NAME.findall(text)),
        sum(
            len(part.split())
            for part in sentences(lower)
            if part[-1] not in QUESTION_MARKS and known.speaker.search(part)
        ),
        *(len(pattern.findall(lower)) for pattern in (known.time_word, *_MARKS, *known.counted)),
    ]
