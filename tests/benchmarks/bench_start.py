"""The time from launching Python to a first decision, with 150 goals and the model already on disk."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from tests.benchmarks.support import DATA

EXAMPLES = (DATA / "intents" / "clinc150" / "examples.csv").resolve()
DECIDE = "import conation, os; conation.Engine.from_file('agent.yaml').decide('hi', session='s', user='u'); os._exit(0)"


def seconds(folder, cache, *arguments):
    """Wall and CPU time. Bytecode is kept, as it is after `pip install`, whatever this environment says."""
    settings = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": f"{folder}/bytecode"}
    environment = os.environ | settings | {"CONATION_CACHE": f"{folder}/{cache}"}
    wall, cpu = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(
        [sys.executable, "-c", *arguments], cwd=folder, env=environment, check=True, capture_output=True
    )
    return time.perf_counter() - wall, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu


def main():
    usage = ("from conation_cli.main import main; main()", "--help")
    print("| Median of three, s | Time | CPU |\n|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "agent.yaml").write_text(f"goals: {{file: {EXAMPLES}}}\ndatabase: sqlite:///agent.db")
        seconds(folder, "kept", DECIDE), seconds(folder, "kept", *usage)
        for name, runs in {
            "A first start, which embeds and fits": [(f"empty{n}", DECIDE) for n in range(3)],
            "Any later start": [("kept", DECIDE)] * 3,
            "`conation --help`": [("kept", *usage)] * 3,
        }.items():
            wall, cpu = np.median([seconds(folder, *run) for run in runs], axis=0)
            print(f"| {name} | {wall:.2f} | {cpu:.2f} |", flush=True)


if __name__ == "__main__":
    main()
