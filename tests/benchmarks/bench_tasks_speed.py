"""How fast the next task is scored and chosen, beside catsim's MaxInfoSelector, and how long the study takes."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from catsim.item_bank import ItemBank
from catsim.selection import MaxInfoSelector
from fastapi.testclient import TestClient

from conation import Engine
from conation.registry import installed
from conation_plugins.next_task import NextTaskPlugin, beliefs
from conation_plugins.next_task.records import Signals
from conation_plugins.next_task.safety import cheapest_allowed, forbidden
from conation_plugins.next_task.scoring import score
from conation_plugins.next_task.selector import Selector, situation_of
from conation_plugins.next_task.settings import NextTaskSettings
from conation_plugins.next_task.study.cohort import make_library
from conation_server import ServerSettings, create_app
from tests.benchmarks.support import time_calls


def medians(calls, repeats):
    """In milliseconds. The calls take turns, so that a busy spell slows them all."""
    rounds = [[np.median(time_calls(call, range(repeats))) for call in calls.values()] for _ in range(7)]
    return dict(zip(calls, np.median(rounds, axis=0), strict=True))


def compare(size, folder):
    rng, settings = np.random.default_rng(0), NextTaskSettings()
    library, fitted = (make_library(size, np.random.default_rng(0))[0] for _ in range(2))
    fitted.use(fitted.stated + rng.normal(0, 0.1, fitted.stated.shape))
    selector, rules = Selector(library, settings), settings.safety
    learner, signals = selector.newcomer("a"), Signals(flags=["dissociation"], rmssd_ms=40)
    for turn in range(10):
        made = selector.choose(learner, signals, rules, 0, "id")
        selector.observe(learner, made, ("correct", "incorrect")[turn % 2], rules, 0)
    state, situation = (
        beliefs.to_arrays(learner.beliefs, library),
        situation_of(library, made.conditions, learner),
    )

    def scoring(tasks):
        costs = score(tasks, settings.scoring, state, situation).efe
        return cheapest_allowed(costs, forbidden(tasks, rules, situation))

    bank = ItemBank(np.column_stack([np.ones(size), -library.ease, np.zeros(size), np.ones(size)]))
    peer, given = MaxInfoSelector(), situation.recent[0, 1:].tolist()
    plugins = {**dict.fromkeys(installed(), False), "next_task": {"tasks": library.tasks}}
    with (
        Engine({"database": f"sqlite:///{folder}/{size}.db", "plugins": plugins}) as engine,
        TestClient(create_app(engine, ServerSettings()), base_url="http://localhost") as http,
    ):
        tasks = engine.plugin(NextTaskPlugin)
        found = medians(
            {
                "catsim": lambda _: peer.select(item_bank=bank, administered_items=given, est_theta=0.3),
                "scoring with the safety rules": lambda _: scoring(library),
                "the same, after a fit": lambda _: scoring(fitted),
                "with the decision record": lambda _: selector.choose(learner, signals, rules, 0, "id"),
                "next_task, committed to SQLite": lambda _: tasks.next_task(user="a"),
                "next_task by HTTP, in process": lambda _: http.post(
                    "/v1/tasks/next", json={"user": "a"}
                ).raise_for_status(),
                "next_task and respond": lambda _: (
                    tasks.next_task(user="a"),
                    tasks.respond("correct", user="a"),
                ),
            },
            repeats=max(3, min(60, 200_000 // size)),
        )
    print(f"{size:,} tasks")
    for name, milliseconds in found.items():
        print(f"  {name:32} {milliseconds:8.3f} ms  {found['catsim'] / milliseconds:5.2f} × catsim's speed")


if __name__ == "__main__":
    print("Targets: scoring under 0.2 ms at 150 tasks, twice catsim's speed at 10,000; the study under 30 s.")
    with tempfile.TemporaryDirectory() as name:
        for size in (150, 10_000, 100_000):
            compare(size, name)
        if "--no-study" not in sys.argv:
            start = time.perf_counter()
            command = [Path(sys.executable).with_name("conation"), "tasks", "simulate", "--out", name]
            subprocess.run(command, check=True, capture_output=True)
            print(f"conation tasks simulate, with its plots: {time.perf_counter() - start:.1f} s")
