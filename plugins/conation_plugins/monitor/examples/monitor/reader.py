"""A research reader: `python -m conation_cli.examples.monitor.reader [PAPERS [RESULTS...]]`.

It commits the claims of some documents to memory, weighs later results against them, and names the experiment
that would teach most. Each argument is a Markdown, text or HTML file, or a folder of them.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from math import hypot, log
from pathlib import Path

from conation.config import Config
from conation.engine import Engine
from conation.errors import InputError
from conation.reading.words import sentences, split_words
from conation_cli.display import plain
from conation_plugins.memory.passages import SUFFIXES, read_passages
from conation_plugins.monitor import MonitorPlugin

HERE = Path(__file__).parent
LIBRARY = "library"
SAME_SUBJECT = 0.55
"""The cosine from which two sentences are taken to be about one thing."""
UNSTATED_ERROR = 0.02
"""The standard error of a figure that gives none, as a share of it."""
_PREFIXES = {"G": 1e9, "M": 1e6, "k": 1e3, "": 1.0, "c": 1e-2, "m": 1e-3, "µ": 1e-6, "μ": 1e-6, "n": 1e-9}
_UNITS: dict[str, tuple[str, float, float]] = {
    **{
        prefix + base: (base, factor, 0)
        for base in ("Pa", "m", "g", "s", "N", "J", "W", "V", "A", "Hz", "L", "mol", "eV", "Ω")
        for prefix, factor in _PREFIXES.items()
    },
    **dict.fromkeys(("°C", "° C", "℃", "degrees Celsius"), ("K", 1, 273.15)),
    **dict.fromkeys(("h", "hour", "hours"), ("s", 3600, 0)),
    **dict.fromkeys(("min", "minutes"), ("s", 60, 0)),
    **dict.fromkeys(("%", "percent"), ("%", 1, 0)),
    "K": ("K", 1, 0),
    "bar": ("Pa", 1e5, 0),
}
"""Each unit's base unit, factor and offset. A compound unit, such as g/cm3, matches only itself."""
_NUMBER = r"\d+(?:,\d{3})*(?:\.\d+)?(?:e-?\d+)?"
_UNIT = rf"[^\W\d]+/[\w²³]+|{'|'.join(map(re.escape, sorted(_UNITS, key=len, reverse=True)))}"
_QUANTITY = re.compile(
    rf"(?P<condition>\b(?i:at|after|for|within) )?(?<![\w.,-])(?P<value>[-−]?{_NUMBER})"
    rf"(?:(?: ?(?:{_UNIT}))? ?\(?(?:±|\+/-) ?(?P<error>{_NUMBER})\)?)? ?(?P<unit>{_UNIT})(?!\w)"
)
_PRONOUN = re.compile(r"It(s)?\b")
_LABEL = re.compile(r"(?<= )[A-HJ-Z]\b|\b\w*\d\w*")


@dataclass(frozen=True)
class Statement:
    """A sentence's figure and standard error, in base units, and what it is a figure of."""

    text: str
    source: str
    subject: str
    """The sentence without its quantities."""
    value: float
    error: float
    unit: str
    conditions: frozenset[tuple[str, float]]

    def may_test(self, claim: Statement) -> bool:
        """Embeddings hardly tell Alloy A from Alloy B, or yield strength from tensile strength. This does."""
        if (self.unit, self.conditions) != (claim.unit, claim.conditions):
            return False
        ours, theirs = (_qualifiers(each.subject) for each in (self, claim))
        same_labels = {*_LABEL.findall(self.subject)} == {*_LABEL.findall(claim.subject)}
        return same_labels and all(ours[word] == theirs[word] for word in ours.keys() & theirs.keys())


def read_statements(path: Path) -> Iterator[Statement]:
    """From a Markdown, text or HTML file, or from those in a folder in the order of their names."""
    files = (
        sorted(file for file in path.rglob("*") if file.suffix.lower() in SUFFIXES)
        if path.is_dir()
        else [path]
    )
    if not files:
        raise InputError(f"{path}: it holds no documents. Give files that end in {', '.join(SUFFIXES)}.")
    for file in files:
        for _, passage in read_passages(file):
            for paragraph in re.split(r"\n\s*\n|^\s*(?:[-*+]|\d+\.) ", passage, flags=re.MULTILINE):
                topic = ""
                for sentence in sentences(" ".join(paragraph.replace("*", "").split())):
                    # "It" stands for the subject of the sentence before, which is taken to be its first two words.
                    if pronoun := topic and _PRONOUN.match(sentence):
                        sentence = topic + ("'s" if pronoun[1] else "") + sentence[pronoun.end() :]
                    topic = " ".join(sentence.split()[:2]).removesuffix("'s")
                    if statement := parse_statement(sentence, file.name):
                        yield statement


def parse_statement(sentence: str, source: str) -> Statement | None:
    """Of several quantities, the figure is one with an error, or else one that is no condition."""
    quantities = list(_QUANTITY.finditer(sentence))
    if not quantities:
        return None
    figure = max(quantities, key=lambda found: (bool(found["error"]), not found["condition"]))
    unit, value, factor = _in_base_unit(figure)
    error = _number(figure["error"] or "0") or UNSTATED_ERROR * abs(_number(figure["value"])) or 1.0
    others = (_in_base_unit(found) for found in quantities if found is not figure)
    conditions = frozenset((base, float(f"{amount:.3g}")) for base, amount, _ in others)
    subject = " ".join(_QUANTITY.sub("", sentence).split())
    return Statement(sentence, source, subject, value, error * factor, unit, conditions)


def _number(text: str) -> float:
    return float(text.replace(",", "").replace("−", "-"))


def _in_base_unit(quantity: re.Match[str]) -> tuple[str, float, float]:
    base, factor, offset = _UNITS.get(quantity["unit"], (quantity["unit"], 1, 0))
    return base, _number(quantity["value"]) * factor + offset, factor


def _qualifiers(subject: str) -> dict[str, str]:
    """For each long word that follows another, that other."""
    return {
        word: before for before, word in pairwise(split_words(subject)) if min(len(before), len(word)) > 4
    }


class ClaimReader:
    """Each claim is a memory, and a stream that observes how far each result lies from it."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self._monitor = engine, engine.plugin(MonitorPlugin)
        self._claims: dict[str, Statement] = {}
        self._tested: dict[str, str] = {}

    def read(self, statement: Statement) -> str:
        """Weigh a statement against the claim that it tests, or else keep it as a claim."""
        name = self._tested_by(statement)
        if name is None:
            name = f"claim {len(self._claims) + 1}"
            self._claims[name] = statement
            self._engine.remember(statement.text, user=LIBRARY, id=name)
            self._monitor.observe(text=statement.text, stream=name)
            return f"New claim in {statement.source}: {statement.text}"
        claim = self._claims[name]
        gap = (statement.value - claim.value) / hypot(statement.error, claim.error)
        advice = self._monitor.observe({"gap": gap}, text=statement.text, stream=name)
        verdict = self._monitor.describe(advice)
        self._tested[name] = advice.action
        return f"Result in {statement.source}: {statement.text}\n  It tests: {claim.text}\n  {verdict}"

    def summary(self) -> str:
        doubted = [self._claims[name].text for name, action in self._tested.items() if action != "wait"]
        best = self._monitor.experiments()[0]
        return "\n".join(
            [
                f"Of {len(self._claims)} claims, results test {len(self._tested)} and put {len(doubted)} in doubt.",
                *(f"  {text}" for text in doubted),
                f"The experiment that would teach most is to test this claim: {self._claims[best.stream].text}",
                f"  It is worth {best.information / log(2):.0%} of a clear answer to an open yes-or-no question.",
            ]
        )

    def _tested_by(self, statement: Statement) -> str | None:
        recalled = self._engine.recall(statement.text, user=LIBRARY, k=20)
        names = [memory.id for memory in recalled if statement.may_test(self._claims[memory.id])]
        if not names:
            return None
        own, *others = self._monitor.embed(
            [statement.subject, *(self._claims[name].subject for name in names)]
        )
        cosine, name = max(zip((float(own @ other) for other in others), names, strict=True))
        return name if cosine >= SAME_SUBJECT else None


def main(*paths: str) -> None:
    sources = [Path(path) for path in paths] or [HERE / "papers", HERE / "results.md"]
    statements = [statement for source in sources for statement in read_statements(source)]
    if not statements:
        raise InputError("no sentence states a quantity. Give documents with figures such as 520 ± 8 MPa.")
    with Engine(Config.from_file(HERE / "reader.yaml", database="sqlite://")) as engine:
        reader = ClaimReader(engine)
        steps = [reader.read(statement) for statement in statements]
        for line in "\n".join([reader.summary(), "", *steps]).splitlines():
            print(plain(line).plain)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
