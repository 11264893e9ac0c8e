"""Checking replies and tool calls against the soul's guardrails."""

from __future__ import annotations

import re
import unicodedata

from conation.config import Guardrail
from conation.plugin import Host, ToolCall
from conation.reading.bans import banned_tools, quoted_bans
from conation.reading.likeness import Likeness
from conation.reading.words import leaves, sentences

_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200c\u200d\u2060\ufeff*`"))


def _plain(text: str) -> str:
    """Without the differences that a reader would not see: case, width, spacing and Markdown emphasis."""
    return " ".join(
        unicodedata.normalize("NFKC", text).translate(_INVISIBLE).replace("’", "'").casefold().split()
    )


class GuardrailCheck:
    """One guardrail, ready to apply."""

    def __init__(self, guardrail: Guardrail, host: Host) -> None:
        self.guardrail, self._embedder = guardrail, host.embedder
        self.tools = banned_tools(guardrail, host.language)
        self._examples = (
            Likeness(guardrail.examples, host.embedder, host.language) if guardrail.examples else None
        )
        quoted = quoted_bans(guardrail, host.language)
        phrases = [re.escape(plain) for phrase in (*guardrail.phrases, *quoted) if (plain := _plain(phrase))]
        # Letters and digits of ASCII alone bound a phrase, since many scripts put no space between words.
        self._phrases = re.compile(rf"(?<![a-z0-9])(?:{'|'.join(phrases)})(?![a-z0-9])") if phrases else None
        self.reads_replies = bool(phrases or guardrail.patterns or guardrail.examples)

    def is_broken_by(self, output: str | ToolCall) -> bool:
        if isinstance(output, ToolCall):
            texts = map(str, leaves(output.arguments, keys=True))
            return output.name.casefold() in self.tools or any(map(self._matches, texts))
        return self._matches(output) or self._resembles(output)

    def _matches(self, text: str) -> bool:
        if self._phrases is not None and self._phrases.search(_plain(text)):
            return True
        return any(pattern.search(text) for pattern in self.guardrail.patterns)

    def _resembles(self, reply: str) -> bool:
        if self._examples is None:
            return False
        likeness = self._examples(self._embedder.documents(sentences(reply)))
        return bool((likeness >= self._examples.same_meaning).any())
