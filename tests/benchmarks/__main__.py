"""Runs every benchmark, or those whose names hold a given word, each in a process of its own."""

import os
import sys
import time
from pathlib import Path

failed = []
for path in sorted(Path(__file__).parent.glob("bench_*.py")):
    if sys.argv[1:] and not any(word in path.stem for word in sys.argv[1:]):
        continue
    print(f"\n== {path.stem} ==", flush=True)
    start = time.perf_counter()
    process = os.spawnv(os.P_NOWAIT, sys.executable, [sys.executable, "-m", f"tests.benchmarks.{path.stem}"])
    _, status, usage = os.wait4(process, 0)
    print(f"({time.perf_counter() - start:.0f} s, peak {usage.ru_maxrss / 1024:.0f} MB)")
    failed += [path.stem] if status else []
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
