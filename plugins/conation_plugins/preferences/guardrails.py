"""Checking replies and tool calls against the soul's guardrails."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Mapping
from functools import cached_property

from conation.config import Guardrail
from conation.embedding import Embedder, Vectors
from conation.plugin import ToolCall
from conation.reading.words import sentences

CLOSE_IN_MEANING = 0.7
# An apostrophe within a word neither opens nor closes a quotation.
_QUOTED = re.compile(r""""([^"]+)"|“([^”]+)”|`([^`]+)`|(?<!\w)['\u2018](.+?)['’](?!\w)""")
_BAN = re.compile(r"(?:never|do not|don['’]t)\s+(?:say|mention|write|use|call)\b", re.IGNORECASE)
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200c\u200d\u2060\ufeff*`"))


def _plain(text: str) -> str:
    """Without the differences that a reader would not see: case, width, spacing and Markdown emphasis."""
    return " ".join(
        unicodedata.normalize("NFKC", text).translate(_INVISIBLE).replace("’", "'").casefold().split()
    )


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, Mapping):
        value = [*value.keys(), *value.values()]
    if isinstance(value, list | tuple):
        for item in value:
            yield from _texts(item)
    elif value is not None:
        yield str(value)


class Check:
    """One guardrail, ready to apply."""

    def __init__(self, guardrail: Guardrail, embedder: Embedder) -> None:
        self.guardrail, self._embedder = guardrail, embedder
        quoted = (
            ["".join(match) for match in _QUOTED.findall(guardrail.rule)]
            if _BAN.match(guardrail.rule)
            else []
        )
        phrases = [re.escape(plain) for phrase in (*guardrail.phrases, *quoted) if (plain := _plain(phrase))]
        # Letters and digits of ASCII alone bound a phrase, since many scripts put no space between words.
        self._phrases = re.compile(rf"(?<![a-z0-9])(?:{'|'.join(phrases)})(?![a-z0-9])") if phrases else None
        self._tools = {name.casefold() for name in (*guardrail.tools, *quoted)}
        self.reads_replies = bool(phrases or guardrail.patterns or guardrail.examples)

    def is_broken_by(self, output: str | ToolCall) -> bool:
        if isinstance(output, ToolCall):
            return output.name.casefold() in self._tools or any(map(self._matches, _texts(output.arguments)))
        return self._matches(output) or self._resembles(output)

    def _matches(self, text: str) -> bool:
        if self._phrases is not None and self._phrases.search(_plain(text)):
            return True
        return any(pattern.search(text) for pattern in self.guardrail.patterns)

    def _resembles(self, reply: str) -> bool:
        if not self.guardrail.examples:
            return False
        vectors = self._embedder.documents(sentences(reply))
        return bool((vectors @ self._examples.T >= CLOSE_IN_MEANING).any())

    @cached_property
    def _examples(self) -> Vectors:
        return self._embedder.documents(self.guardrail.examples)
