"""An interest-rate adviser: `python -m conation_cli.examples.monitor.adviser [QUARTERS.csv]`.

The file has the columns year, quarter, inflation (or infl) and unemployment (or unemp), in percent.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from conation.config import Config
from conation.engine import Engine
from conation.errors import InputError
from conation.tables import open_table
from conation_plugins.monitor import MonitorPlugin

SIGNALS = {"inflation": ["infl"], "unemployment": ["unemp"]}
Quarters = Iterator[tuple[str, list[float]]]


def invented() -> Quarters:
    """Four years each of calm, a boom, a slump and calm again."""
    eras = np.repeat([(2.2, 5.2), (7.0, 4.2), (1.5, 8.8), (2.4, 5.4)], 16, axis=0)
    for number, values in enumerate(np.random.default_rng(0).normal(eras, (0.8, 0.3)).tolist()):
        yield f"year {number // 4 + 1} Q{number % 4 + 1}", values


def read(path: str) -> Quarters:
    with open_table(path, required=["year", "quarter", *SIGNALS], aliases=SIGNALS) as table:
        for row in table:
            yield f"{row.required('year')} Q{row.required('quarter').lstrip('Qq')}", row.numbers(SIGNALS)


def main(path: str | None = None) -> None:
    config = Config.from_file(Path(__file__).with_suffix(".yaml"), database="sqlite://")
    with Engine(config) as engine:
        monitor = engine.plugin(MonitorPlugin)
        for quarter, (inflation, unemployment) in read(path) if path else invented():
            advice = monitor.observe({"inflation": inflation, "unemployment": unemployment}, stream="economy")
            if advice.changed:
                print(f"{quarter}: inflation {inflation:.1f}%, unemployment {unemployment:.1f}%.")
                print(f"  {monitor.describe(advice)}")


if __name__ == "__main__":
    try:
        main(*sys.argv[1:2])
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
