"""What affect changes: the same requests in different tones and after failures, and the cost when all is calm.

"Off" is the same agent with `precision.caution`, `haste` and both gains at 0.
"""

import argparse
from collections import defaultdict
from functools import partial

import numpy as np

from conation import Config
from conation.evaluation.trial import answer_questions, trial_engine, true_pick
from conation.step.outlook import DISCOUNT
from tests.benchmarks import bench_conversations, bench_intents
from tests.benchmarks.bench_conversations import read_asides, read_conversations, read_rows
from tests.benchmarks.stored_embeddings import stored_embeddings
from tests.benchmarks.support import DATA

EMBEDDINGS = stored_embeddings()
NO_COSTS, NO_GAMMA = {"caution": 0, "haste": 0}, {"arousal_gain": 0, "dominance_gain": 0}
OFF = NO_COSTS | NO_GAMMA
REQUESTS = 400
TONES = {
    "as written": "{}",
    "urgent": "{} Please hurry, it's urgent.",
    "furious": "{} This is ridiculous, you are useless!",
    "after two failures": "{}",
}


def agents(settings=({}, OFF), **goals):
    for precision in settings:
        with trial_engine(
            Config.from_mapping({"goals": goals, "precision": precision}), EMBEDDINGS
        ) as engine:
            yield engine


def first_replies(engine, tone, requests):
    for number, text in enumerate(requests):
        who = {"session": f"{tone}{number}", "user": f"{tone}{number}"}
        for earlier in (
            ("how do I activate my card", "what is the exchange rate") if "failures" in tone else ()
        ):
            engine.feedback(engine.settle(engine.decide(earlier, **who)), success=False)
        yield engine.settle(engine.decide(TONES[tone].format(text), **who))


def pairs():
    folder = DATA / "intents" / "banking77"
    rows = read_rows(folder / "dev.csv")
    requests = [rows[row][0] for row in np.random.default_rng(0).permutation(len(rows))[:REQUESTS]]
    files = {"file": folder / "examples.csv", "calibration": folder / "calibration.csv"}
    off, *others = (
        {tone: [one.policy.action for one in first_replies(engine, tone, requests)] for tone in TONES}
        for engine in agents((OFF, NO_COSTS, NO_GAMMA, {}), **files)
    )
    print(f"moves changed, of {REQUESTS} banking77 requests: by γ, by the costs, by both")
    for tone in TONES:
        print(f"{tone:22}", *(f"{np.sum(np.array(one[tone]) != off[tone]):5}" for one in others), flush=True)


def habit():
    """An agent hears how each request went. A move has changed if the same plans would lose with the first habit."""
    folder = DATA / "intents" / "banking77"
    rows = read_rows(folder / "dev.csv")
    rows = [rows[row] for row in np.random.default_rng(0).permutation(len(rows))[: 2 * REQUESTS]]
    config = Config.from_mapping({"goals": {"file": folder / "examples.csv"}})
    with trial_engine(config, EMBEDDINGS, learning=True) as engine:
        for number, (text, goal) in enumerate(rows[:REQUESTS]):
            first = engine.decide(text, session=str(number), user=str(number), settle=True)
            last = answer_questions(engine, first, partial(true_pick, config, wanted=[goal]))[-1]
            engine.feedback(last, success=last.policy.goal == goal)
        print(f"\nmoves changed by the habit that {REQUESTS} rated requests taught, of {REQUESTS} others")
        for dominance in (0, -1):
            changed = 0
            for text, _ in rows[REQUESTS:]:
                made = engine.decide(
                    text, session="new", user="new", commit=False, affect={"dominance": dominance}
                )
                usual = min(
                    made.candidates,
                    key=lambda c: (
                        made.precision * c.efe - np.log(config.precision.habit.get(c.policy.type, 1))
                    ),
                )
                changed += usual.policy != made.policy
            print(f"  at a dominance of {dominance:2}: {changed}")


def calm(count):
    print("\ncost when calm     off     on  change")

    def show(name, on, off):
        print(f"{name:15} {off:6.3f} {on:6.3f} {on / off - 1:+7.1%}", flush=True)

    for name in bench_intents.SETS:
        folder = DATA / "intents" / name
        engines = agents(file=folder / "examples.csv", calibration=folder / "calibration.csv")
        dev = folder / "dev.csv"
        show(
            name,
            *(bench_intents.score(one, bench_intents.read_requests(dev, one))["cost"] for one in engines),
        )
    for name in bench_conversations.SETS:
        played = read_conversations(name, "dev", count), read_asides("dev")
        engines = agents(file=DATA / "conversations" / name / "examples.csv")
        show(name, *(bench_conversations.play(one, *played)["cost"] for one in engines))


def outlook(split, count):
    """`beliefs.turns_expected` beside the discounted number of turns that did follow."""
    found = defaultdict(list)
    for name in bench_conversations.SETS:
        config = Config.from_mapping({"goals": {"file": DATA / "conversations" / name / "examples.csv"}})
        with trial_engine(config, EMBEDDINGS) as engine:
            for number, turns in enumerate(read_conversations(name, split, count)):
                for place, turn in enumerate(turns):
                    first = engine.settle(engine.decide(turn["text"], session=str(number), user=str(number)))
                    last = answer_questions(engine, first, partial(true_pick, config, wanted=[turn["goal"]]))[
                        -1
                    ]
                    engine.report(last, reply=turn["reply"] or "")
                    dialogue = first.state.dialogue
                    situation = dialogue.chat or f"task, {min(dialogue.active.answers, 5)} answers"
                    followed = sum(DISCOUNT**later for later in range(1, len(turns) - place))
                    found[situation].append((first.beliefs.turns_expected, followed))
    print(f"\nturns to come, {split}  turns  expected  followed")
    for situation, rows in sorted(found.items()):
        print(f"{situation:20} {len(rows):6}", *(f"{mean:9.2f}" for mean in np.mean(rows, axis=0)))
    expected, followed = np.concatenate(list(found.values())).T
    guesses = {"the estimate": expected, "a constant 2": 2, "the best constant": followed.mean()}
    for name, guess in guesses.items():
        print(f"RMS error of {name}: {np.sqrt(np.mean((guess - followed) ** 2)):.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=250, help="How many to play of each set.")
    parser.add_argument(
        "--outlook", choices=("train", "dev"), help="Only score the turns to come, on this split."
    )
    options = parser.parse_args()
    if not options.outlook:
        pairs()
        habit()
        calm(options.conversations)
    outlook(options.outlook or "dev", options.conversations)


if __name__ == "__main__":
    main()
