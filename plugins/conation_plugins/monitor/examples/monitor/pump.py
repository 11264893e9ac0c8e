"""A pump on a production line: `python -m conation_cli.examples.monitor.pump`."""

from pathlib import Path

import numpy as np

from conation.config import Config
from conation.engine import Engine
from conation_plugins.monitor import Advice, MonitorPlugin, Sample

START = 1_767_225_600


def shift() -> list[Sample]:
    """Half an hour of readings. The pump warms up throughout, its inlet blocks, and later a bearing wears."""
    second = np.arange(1800)
    blocked, worn = (second >= 600) & (second < 900), second >= 1400
    noise = np.random.default_rng(0).normal(size=(4, len(second)))
    signals = {
        "flow": 32 + 0.4 * noise[0] - 3 * blocked,
        "pressure": 2 + 0.05 * noise[1] - 0.4 * blocked,
        "vibration": 0.03 + 0.002 * noise[2] + 0.015 * worn,
        "temperature": 60 + 0.005 * second + 0.1 * noise[3],
    }
    return [Sample(values={name: x[n] for name, x in signals.items()}, at=START + int(n)) for n in second]


def main() -> None:
    config = Config.from_file(Path(__file__).with_name("agent.yaml"), database="sqlite://")
    with Engine(config) as engine:
        monitor = engine.plugin(MonitorPlugin)

        def tell_operator(advice: Advice) -> None:
            print(f"{advice.at - START:4.0f} s  {monitor.describe(advice)}")

        def slow_motor(advice: Advice) -> None:
            print(f"        Motor set to {advice.parameters['speed']:.0%}.")

        monitor.add_handler(tell_operator)
        monitor.add_handler(slow_motor, action="slow_down")
        monitor.observe_many(shift(), stream="pump", explain=False)


if __name__ == "__main__":
    main()
