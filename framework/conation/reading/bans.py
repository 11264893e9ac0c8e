"""What a guardrail bans by the wording of its rule, as in `Never say "guaranteed"`."""

from __future__ import annotations

import re

from conation.config import Guardrail, Settings
from conation.reading.language import Language
from conation.reading.phrases import Phrases, words_of

# An apostrophe within a word neither opens nor closes a quotation.
_QUOTED = re.compile(r""""([^"]+)"|“([^”]+)”|`([^`]+)`|(?<!\w)['\u2018](.+?)['’](?!\w)""")


class BanWording(Settings):
    """`guardrails.yaml`."""

    bans: str


def quoted_bans(guardrail: Guardrail, language: Language) -> list[str]:
    """The phrases, or names of tools, that the rule quotes in order to ban them."""
    if not Phrases(language.load("guardrails.yaml", BanWording).bans).opens(words_of(guardrail.rule)):
        return []
    return ["".join(match) for match in _QUOTED.findall(guardrail.rule)]


def banned_tools(guardrail: Guardrail, language: Language) -> set[str]:
    """The names, without case, of the tools that it forbids."""
    return {name.casefold() for name in (*guardrail.tools, *quoted_bans(guardrail, language))}
