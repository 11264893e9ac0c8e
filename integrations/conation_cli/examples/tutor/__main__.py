"""Talk to the tutor in a terminal. What it learns is kept in ./tutor.db."""

import sys
from itertools import chain
from pathlib import Path

from langchain_core.messages import HumanMessage
from langgraph.checkpoint.memory import InMemorySaver

from conation import Engine
from conation.config import Config
from conation_cli.examples.tutor.graph import AGENT, Sitting, build_graph
from conation_plugins.next_task import NextTaskPlugin


def main() -> None:
    with Engine(Config.from_file(AGENT, database=f"sqlite:///{Path('tutor.db').absolute()}")) as engine:
        tasks, graph = engine.plugin(NextTaskPlugin), build_graph(engine, InMemorySaver())
        if "you" not in tasks.learners():
            tasks.update_learner(user="you", goal=["fractions", "percentages", "algebra"])
        print("Answer each question, or say skip. End with Ctrl-D.")
        for line in chain(["hello"], filter(str.strip, sys.stdin)):
            for update in graph.stream(
                {"messages": [HumanMessage(line.strip())]},
                {"configurable": {"thread_id": "terminal"}},
                context=Sitting("you"),
                stream_mode="updates",
            ):
                for change in update.values():
                    for message in change.get("messages", ()):
                        print(message.text, flush=True)


if __name__ == "__main__":
    main()
