"""What a guardrail bans by the wording of its rule, as in `Never say "guaranteed"`."""

from __future__ import annotations

import re
from re import Pattern

from conation.config import Guardrail, Settings
from conation.reading.language import Language
from conation.reading.phrases import Phrases, words_of

# An apostrophe within a word neither opens nor closes a quotation.
_QUOTED = re.compile(r""""([^"]+)"|“([^”]+)”|`([^`]+)`|(?<!\w)['\u2018](.+?)['’](?!\w)""")
_IDENTIFIER = re.compile(r"\b(?:[^\W_]+(?:_[^\W_]+)+|[A-Za-z][a-z]+(?:[A-Z][a-z\d]+)+)\b")
_ONLY_WORD = re.compile(r"^([\w-]+)(?= tool\b|\(\)|\W*$)")


class BanWording(Settings):
    """`guardrails.yaml`."""

    bans: str
    calls: Pattern[str] = re.compile("$^")


def quoted_bans(guardrail: Guardrail, language: Language) -> list[str]:
    """The phrases, or names of tools, that the rule quotes in order to ban them."""
    if not Phrases(language.load("guardrails.yaml", BanWording).bans).opens(words_of(guardrail.rule)):
        return []
    return ["".join(match) for match in _QUOTED.findall(guardrail.rule)]


def banned_tools(guardrail: Guardrail, language: Language) -> set[str]:
    """The names, without case, of the tools that it forbids."""
    names = [*guardrail.tools, *quoted_bans(guardrail, language)]
    if call := language.load("guardrails.yaml", BanWording).calls.match(guardrail.rule):
        rest = guardrail.rule[call.end() :]
        names += [*_IDENTIFIER.findall(rest), *_ONLY_WORD.findall(rest)]
    return {name.casefold() for name in names}
