"""A reader that checks new findings against stored claims: `python -m conation_cli.examples.monitor.reader`."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from conation.config import Config
from conation.engine import Engine
from conation_plugins.monitor import MonitorPlugin

CLAIMS = {
    "strength": ("The alloy has a tensile strength of 520 MPa.", 520),
    "melting": ("The polymer melts at 240 degrees Celsius.", 240),
}


def findings() -> Iterator[tuple[str, float, float]]:
    """Each paper's sentence, value and standard error. The alloy is weaker than claimed."""
    rng = np.random.default_rng(3)
    for _ in range(3):
        strength, melting = rng.normal(485, 6), rng.normal(240, 3)
        yield f"Alloy bars broke under a tensile load of {strength:.0f} MPa.", strength, 12
        yield f"Our polymer samples turned liquid at {melting:.0f} degrees.", melting, 3


def main() -> None:
    config = Config.from_file(Path(__file__).with_suffix(".yaml"), database="sqlite://")
    with Engine(config) as engine:
        monitor = engine.plugin(MonitorPlugin)
        for name, (sentence, _) in CLAIMS.items():
            engine.remember(sentence, user="library", id=name)
        for sentence, value, error in findings():
            [claim] = engine.recall(sentence, user="library", k=1)
            gap = (value - CLAIMS[claim.id][1]) / error
            advice = monitor.observe({"gap": gap}, text=sentence, stream=claim.id)
            print(f"{sentence}\n  Claim: {claim.text}\n  {monitor.describe(advice)}")


if __name__ == "__main__":
    main()
