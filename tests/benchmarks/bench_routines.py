"""Model calls that routines save recorded agents (τ-bench and τ²-bench, Sierra, MIT). No goals are written."""

import argparse
import time

from conation import Config
from conation.evaluation import trial_engine
from conation_cli.evaluation.comparing import summarise
from conation_cli.recordings import with_tools
from conation_langgraph.replaying import Replayer
from tests.benchmarks.bench_agents import SETS, TRANSFER, read_conversations, read_tools
from tests.benchmarks.stored_embeddings import stored_embeddings
from tests.benchmarks.support import CASES, DATA

STRETCHES = ((0, 5), (5, 10), (10, 20), (20, 40), (40, 80), (80, 200))


def show(label, plain, steered):
    found = summarise(plain, steered)
    calls, tokens, look_ups = found["model_calls"], found["tokens"], found["look_ups"]
    print(
        f"{label:10} {calls['plain']:5} calls, {calls['saved'] / calls['plain']:5.1%} saved; "
        f"{look_ups['early']:5} early look-ups, {look_ups['unneeded'] / max(1, look_ups['early']):5.1%} unneeded; "
        f"billed {tokens['conation'] / tokens['plain']:.3f}; {found['turns_overruled']} overruled",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument(
        "--tuning", action="store_true", help="score a third of train's tasks in place of dev"
    )
    parser.add_argument("--live", action="store_true", help="go on learning during the replay")
    parser.add_argument(
        "--curve", action="store_true", help="learn only as it goes, through train and then dev"
    )
    parser.add_argument("--goals", action="store_true", help="with first-day goals")
    options = parser.parse_args()
    results = []
    for name, agent in SETS.items():
        tools, train = read_tools(name), read_conversations(name, "train")
        scored = train[2 * len(train) // 3 :] if options.tuning else read_conversations(name, "dev")
        taught = train[: 2 * len(train) // 3] if options.tuning else train
        replayer = Replayer(tools, (DATA / "agents" / name / "policy.md").read_text(), [TRANSFER], train)
        config = Config.from_file(CASES / "agents" / f"{agent}.yaml") if options.goals else Config()
        learning = options.live or options.curve
        with trial_engine(with_tools(config, tools), stored_embeddings(), learning=learning) as engine:
            started = time.process_time()
            if options.curve:
                scored = taught + scored
            else:
                engine.learn(taught)
                print(f"learned from {len(taught)} in {time.process_time() - started:.1f} s of CPU")
            results.append((list(replayer.play(scored)), list(replayer.play(scored, engine))))
            writes = {tool["name"] for tool in tools if not tool["reads"]}
            assert not [
                call for one in results[-1][1] for call in one.early if call.partition("(")[0] in writes
            ]
        show(name, *results[-1])
    for start, end in [(0, None), *(STRETCHES if options.curve else ())]:
        sides = [[one for pair in results for one in pair[side][start:end]] for side in (0, 1)]
        if sides[0]:
            show(f"{start + 1} to {end}" if end else "all", *sides)


if __name__ == "__main__":
    main()
