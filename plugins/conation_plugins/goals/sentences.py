"""The language's sample sentences, and the recognisers that are fitted on them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from conation.embedding import Embedder
from conation.errors import ConfigError
from conation.reading.language import ENGLISH, Language
from conation.tables import open_table
from conation_plugins.goals.recogniser import Recogniser

STANCES = ("requests", "negates", "complains", "inquires")


class Sentences:
    def __init__(self, language: Language, embedder: Embedder, own: Mapping[str, Sequence[str]]) -> None:
        """`own` has the agent's further sentences for some kinds of message."""
        listed = _read(language, "messages")
        self.texts = [text for texts in listed.values() for text in texts]
        self.for_a_person = listed["person"]
        self.general = embedder.fixed([*listed["opens"], *listed["unrelated"]])
        """Requests that people make of any agent."""
        self.kind = Recogniser(
            {kind: [*texts, *own.get(kind, ())] for kind, texts in listed.items()}, embedder
        )
        self.reply = Recogniser(_read(language, "replies"))
        stances: dict[str, list[str]] = {stance: [] for stance in STANCES}
        with open_table(path := language.path("stance.tsv"), required=["stance", "sentence"]) as table:
            for row in table:
                if (stance := row.required("stance").lower()) not in stances:
                    raise ConfigError(
                        f"language: line {row.line} of {path} has {stance!r}. Use one of {STANCES}."
                    )
                stances[stance].append(row.required("sentence"))
        if lacking := [stance for stance, texts in stances.items() if not texts]:
            raise ConfigError(f"language: {path} has no sentence that {lacking[0]}. Add some.")
        self.stance = Recogniser(stances, embedder)


def _read(language: Language, folder: str) -> dict[str, list[str]]:
    kinds = sorted(file.stem for file in (ENGLISH / folder).glob("*.txt"))
    return {kind: language.lines(f"{folder}/{kind}.txt") for kind in kinds}
