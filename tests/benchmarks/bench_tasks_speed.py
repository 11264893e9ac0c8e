"""How fast the next task is scored and chosen, beside catsim's MaxInfoSelector, and how the commands grow."""

import asyncio
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
from catsim.item_bank import ItemBank
from catsim.selection import MaxInfoSelector
from fastapi.testclient import TestClient

from conation import Engine
from conation.plugin.registry import installed
from conation.tables import write_table
from conation_plugins.next_task import NextTaskPlugin, beliefs, outcomes
from conation_plugins.next_task.inputs import Attempt, Signals
from conation_plugins.next_task.safety import cheapest_allowed, forbidden
from conation_plugins.next_task.scoring import score
from conation_plugins.next_task.selector import Selector, experience_of, situation_of
from conation_plugins.next_task.settings import NextTaskSettings
from conation_plugins.next_task.study.cohort import make_library
from conation_server import ServerSettings, create_app
from tests.benchmarks.support import time_calls, time_command

SIZES = (150, 1500, 10_000, 100_000)


def medians(calls, repeats):
    """In milliseconds. The calls take turns, so that a busy spell slows them all."""
    rounds = [[np.median(time_calls(call, range(repeats))) for call in calls.values()] for _ in range(7)]
    return dict(zip(calls, np.median(rounds, axis=0), strict=True))


def compare(size):
    rng, settings = np.random.default_rng(0), NextTaskSettings()
    library, fitted = (make_library(size, np.random.default_rng(0))[0] for _ in range(2))
    fitted.use(fitted.stated + rng.normal(0, 0.1, fitted.stated.shape))
    selector, rules = Selector(library, settings), settings.safety
    learner, signals = selector.newcomer("a"), Signals(flags=["dissociation"], rmssd_ms=40)
    for turn in range(10):
        made = selector.choose(learner, signals, rules, 0, "id")
        outcomes.observe(
            selector.library, selector.settings, learner, made, Attempt(outcome=turn % 2), rules, 0
        )
    retained = np.ones(len(library.axes))
    state, situation = (
        beliefs.to_arrays(learner.beliefs, library, retained),
        situation_of(library, made.conditions),
    )
    experience = experience_of(library, learner, 0, retained < 1)

    def scoring(tasks):
        costs = score(tasks, settings.scoring, state, situation, experience).efe
        return cheapest_allowed(costs, forbidden(tasks, rules, situation))

    bank = ItemBank(np.column_stack([np.ones(size), -library.ease, np.zeros(size), np.ones(size)]))
    peer, given = MaxInfoSelector(), experience.recent[0, 1:].tolist()
    plugins = {**dict.fromkeys(installed(), False), "next_task": {"tasks": library.tasks}}
    with (
        Engine({"database": "sqlite:///tasks.db", "plugins": plugins}) as engine,
        TestClient(create_app(engine, ServerSettings()), base_url="http://localhost") as http,
        asyncio.Runner() as loop,
    ):
        tasks = engine.plugin(NextTaskPlugin)
        found = medians(
            {
                "catsim's MaxInfoSelector": lambda _: peer.select(
                    item_bank=bank, administered_items=given, est_theta=0.3
                ),
                "scoring with the safety rules": lambda _: scoring(library),
                "the same, after a fit": lambda _: scoring(fitted),
                "with the decision record": lambda _: selector.choose(learner, signals, rules, 0, "id"),
                "next_task, committed to SQLite": lambda _: tasks.next_task(user="a"),
                "anext_task": lambda _: loop.run(tasks.anext_task(user="a")),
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
    return {name: f"{milliseconds:.3f}" for name, milliseconds in found.items()}


def commands(times):
    """The commands in the current folder, on files of `times` the usual size."""
    rng, rows = np.random.default_rng(0), 50_000 * times
    with write_table("tasks.csv", ["id", "axis", "difficulty"]) as write:
        for task in make_library(10_000 * times, rng)[0].tasks:
            write([task.id, *task.axes, task.difficulty])
    with write_table("log.csv", ["learner", "item", "skill", "correct"]) as write:
        for row, (item, correct) in enumerate(rng.integers([2000, 2], size=(rows, 2)).tolist()):
            write([row // 100, item, item % 50, correct])
    np.savetxt("rr.txt", rng.normal(850, 30, 100_000 * times), "%d")
    Path("agent.yaml").write_text("plugins: {next_task: {tasks: [{id: a, axis: a, difficulty: 9}]}}")
    with Engine.from_file("agent.yaml") as engine:
        for turn in range(1000 * times):
            engine.plugin(NextTaskPlugin).next_task(user=str(turn // 50))
    return {
        "`tasks audit`, 1,000 decisions": time_command("tasks", "audit"),
        "`tasks next`, 10,000 tasks": time_command("tasks", "next", "tasks.csv"),
        "`tasks predict`, 50,000 + 50,000 rows": time_command(
            "tasks", "predict", "log.csv", "--train", "log.csv", "--out", "out.csv"
        ),
        "`hrv`, 100,000 intervals": time_command("hrv", "rr.txt"),
        "`tasks simulate`, 100 learners": time_command("tasks", "simulate", "--learners", 100 * times),
    }


def print_columns(title, columns):
    print(f"\n| {title} | {' | '.join(columns)} |", "|---" * (len(columns) + 1) + "|", sep="\n")
    for name in next(iter(columns.values())):
        print(f"| {name} | {' | '.join(column[name] for column in columns.values())} |")


def in_a_new_folder(job, size):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        return job(size)


if __name__ == "__main__":
    print_columns("Milliseconds", {f"{size:,} tasks": in_a_new_folder(compare, size) for size in SIZES})
    print_columns(
        "Command", {"That size": in_a_new_folder(commands, 1), "Ten times it": in_a_new_folder(commands, 10)}
    )
