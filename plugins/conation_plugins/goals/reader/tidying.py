"""Cutting a message down to what the user is saying now, before it is embedded."""

from __future__ import annotations

import re
from collections.abc import Callable

import quotequail

from conation.reading.words import sentences
from conation_plugins.goals.reader.lexicon import PART, Lexicon

MAX_CHARACTERS, MAX_SENTENCES = 4000, 24
PADDING = 0.6
"""The chance of being a mere pleasantry from which a long message's sentence is left out."""
_QUOTE_OR_SIGNATURE = re.compile(r"^> .*|^-- ?\r?$(?s:.*)", re.MULTILINE)


def unquoted(text: str) -> str:
    """An email without its quoted history, or the signature below a `--` line."""
    if "\n" in text:
        parts = quotequail.unwrap(text[: 2 * MAX_CHARACTERS])
        own = f"{parts.get('text_top', '')}\n{parts.get('text_bottom', '')}" if parts else text
        text = _QUOTE_OR_SIGNATURE.sub("", own).strip() or text
    half = MAX_CHARACTERS // 2
    return text if len(text) <= MAX_CHARACTERS else f"{text[:half]}\n{text[-half:]}"


def tidy(text: str, lexicon: Lexicon, hesitation: re.Pattern[str], correct: Callable[[str], str]) -> str:
    """Without quotations, fillers or typos and, if it is long, without its pleasantries."""
    text = unquoted(text)
    text = correct(hesitation.sub("", text).strip() or text)
    if len(listed := sentences(text)) < 3:
        return text
    del listed[MAX_SENTENCES // 2 : -MAX_SENTENCES // 2]
    return " ".join([one for one in listed if lexicon(one)[PART.start] < PADDING]) or text
