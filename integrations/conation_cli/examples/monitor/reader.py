"""A research reader: `python -m conation_cli.examples.monitor.reader [PAPERS [RESULTS...]]`.

It commits the claims of some documents to memory, weighs later results against them, and names the experiment
that would teach most. Each argument is a Markdown, text or HTML file, or a folder of them.
"""

import sys
from math import hypot, log
from pathlib import Path

from conation.config import Config
from conation.engine import Engine
from conation.errors import InputError
from conation_cli.display import plain
from conation_cli.examples.monitor.statements import Statement, read_statements
from conation_plugins.monitor import MonitorPlugin

HERE = Path(__file__).parent
LIBRARY = "library"
SAME_SUBJECT = 0.55
"""The cosine from which two sentences are taken to be about one thing."""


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
