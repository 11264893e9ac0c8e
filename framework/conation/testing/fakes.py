"""Stand-ins that need no download, key or waiting."""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterable
from itertools import cycle

import numpy as np

from conation.embedding import Vectors


class FakeEmbeddings:
    """Texts are as close as the words that they share."""

    def __init__(self, dimensions: int = 128) -> None:
        self.dimensions = dimensions

    def embed_documents(self, texts: list[str]) -> list[Vectors]:
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text: str) -> Vectors:
        vector = np.zeros(self.dimensions, dtype=np.float32)
        for word in re.findall(r"\w+", text.casefold()) or [text]:
            vector += np.random.default_rng(zlib.crc32(word.encode())).standard_normal(self.dimensions)
        return vector / np.linalg.norm(vector)


class FakeModel:
    """For `llm=`: gives its replies in turn, round and round, and keeps the prompts."""

    def __init__(self, replies: Iterable[str] = ("OK.",)) -> None:
        self._replies = cycle(replies)
        self.prompts: list[str] = []

    def __call__(self, prompt: str) -> str:
        self.prompts.append(prompt)
        return next(self._replies)


class FakeClock:
    """For `clock=`: stands still until it is advanced."""

    def __init__(self, now: float = 1_800_000_000.0) -> None:
        self.now = now

    def __call__(self) -> float:
        return self.now

    def advance(self, seconds: float) -> None:
        self.now += seconds
