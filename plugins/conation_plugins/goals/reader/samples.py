"""A language's sample sentences, and the first layer that suits them and the embedder."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from conation.cache import cached
from conation.embedding import Embedder
from conation.errors import ConfigError
from conation.reading.language import ENGLISH, Language
from conation.tables import open_table
from conation_plugins.goals.reader.lexicon import HEADS, KINDS, Lexicon, Sample, fit_lexicon
from conation_plugins.goals.weights import is_shipped_for, shipped

PART_OF = {
    **dict.fromkeys(KINDS, "other"),
    **dict.fromkeys(("background", "greeting", "thanks", "farewell", "opening"), "padding"),
    **dict.fromkeys(("opens", "unrelated", "vague"), "request"),
}
FILES = [
    *(f"messages/{kind}.txt" for kind in KINDS),
    *(f"replies/{kind}.txt" for kind in HEADS["reply"]),
    "stance.tsv",
]


def load_lexicon(language: Language, embedder: Embedder, own: Mapping[str, Sequence[str]]) -> Lexicon:
    """`own` has the agent's further sentences for some kinds of message."""
    is_shipped = is_shipped_for(embedder) and all(language.path(name) == ENGLISH / name for name in FILES)
    if is_shipped and not own:
        return _shipped()
    samples = read_samples(language)
    samples["kind"] += [Sample(text, [kind]) for kind, texts in own.items() for text in texts]
    if is_shipped:
        return Lexicon(**_fit({"kind": samples["kind"]}, embedder, _shipped()))
    return Lexicon(**_fit(samples, embedder, None))


def read_samples(language: Language) -> dict[str, list[Sample]]:
    """By head."""
    kinds = [(text, kind) for kind in KINDS for text in language.lines(f"messages/{kind}.txt")]
    replies = [(text, kind) for kind in HEADS["reply"] for text in language.lines(f"replies/{kind}.txt")]
    stances = _read_stances(language)
    parts = [*((text, PART_OF[kind]) for text, kind in kinds), *((text, "request") for text, _ in stances)]
    heads = {"kind": kinds, "stance": stances, "part": parts, "reply": replies}
    return {head: [Sample(text, [label]) for text, label in rows] for head, rows in heads.items()}


def _read_stances(language: Language) -> list[tuple[str, str]]:
    known, rows = HEADS["stance"], []
    with open_table(path := language.path("stance.tsv"), required=["stance", "sentence"]) as table:
        for row in table:
            if (stance := row.required("stance").lower()) not in known:
                raise ConfigError(f"language: line {row.line} of {path} has {stance!r}. Use one of {known}.")
            rows.append((row.required("sentence"), stance))
    if lacking := [one for one in known if one not in {stance for _, stance in rows}]:
        raise ConfigError(f"language: {path} has no sentence that {lacking[0]}. Add some.")
    return rows


def _shipped() -> Lexicon:
    return Lexicon(shipped("by_term"), shipped("by_vector"), shipped("constant"))


@cached
def _fit(*arguments: Any) -> dict[str, Any]:
    return vars(fit_lexicon(*arguments))
