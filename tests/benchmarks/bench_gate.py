"""How many of the recorded agents' writes the gate asks about again, when every write needs a yes."""

import argparse

from conation import Config, Engine
from conation.plugin import Plugin, hookimpl
from tests.benchmarks.bench_agents import SETS, TRANSFER, read_conversations, read_tools, replayer
from tests.benchmarks.stored_embeddings import stored_embeddings
from tests.benchmarks.support import CASES


class Questions(Plugin):
    name, held = "questions", 0

    @hookimpl
    def decided(self, decision):
        self.held += len(decision.policy.arguments.get("calls", ()))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--split", default="dev")
    options, totals = parser.parse_args(), []
    print("set       writes  asked about again  never run")
    for name, agent in SETS.items():
        tools = read_tools(name)
        writing = [tool["name"] for tool in tools if not tool["reads"] and tool["name"] != TRANSFER]
        stated = [{"name": t["name"], "reads": t["reads"], "confirm": t["name"] in writing} for t in tools]
        config = Config.from_file(CASES / "agents" / f"{agent}.yaml", database="sqlite://", tools=stated)
        conversations, questions = read_conversations(name, options.split), Questions()
        calls = [
            call for messages in conversations for one in messages for call in one.get("tool_calls") or ()
        ]
        with Engine(config, embedder=stored_embeddings(), plugins=[questions]) as engine:
            stopped = [
                call for replay in replayer(name).play(conversations, engine) for call in replay.stopped
            ]
        writes = sum(call["function"]["name"] in writing for call in calls)
        totals.append((writes, questions.held))
        print(f"{name:9} {writes:6} {questions.held:10} {questions.held / writes:7.1%} {len(stopped):10}")
    writes, held = map(sum, zip(*totals, strict=True))
    print(f"{'all':9} {writes:6} {held:10} {held / writes:7.1%}")


if __name__ == "__main__":
    main()
