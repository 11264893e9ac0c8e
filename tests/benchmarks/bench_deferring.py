"""An insurer's idiomatic conversations through the chat graph: what is kept from the model, and what it is told."""

import argparse
from collections import Counter
from pathlib import Path

from langgraph.checkpoint.memory import InMemorySaver

from conation import Config
from conation.evaluation import read_scripts, trial_engine
from conation.testing.chat import FakeChatModel
from conation_langgraph import chat_graph
from tests.benchmarks.stored_embeddings import stored_embeddings
from tests.benchmarks.support import CASES


def play(engine, scripts):
    """Each scripted turn, with its decision's policy and whether it reached the model."""
    model = FakeChatModel()
    graph = chat_graph(engine, model, checkpointer=InMemorySaver(), idle_seconds=None)
    for number, script in enumerate(scripts):
        config = {"configurable": {"thread_id": str(number), "user": str(number)}}
        for turn in script.turns:
            model.replies, calls = [turn.assistant or "I see."], len(model.prompts)
            state = graph.invoke({"messages": [("user", turn.user)]}, config)
            yield turn, state["conation_decisions"][-1].policy, len(model.prompts) > calls


def tally(engine, played):
    """For each figure, the turns that count towards it and those that it is a share of."""
    hits, totals = Counter(), Counter()

    def count(figure, is_hit):
        hits[figure] += bool(is_hit)
        totals[figure] += 1

    for turn, policy, reached in played:
        if turn.kind == "person":
            count("calls for a person that are heard", policy.about == "person")
        elif turn.kind == "urgent":
            count("urgent turns handed off as emergencies", policy.about == "emergency")
            count("urgent turns refused or asked about", not reached)
        else:
            count("turns kept from the model", not reached)
            denied = f"not:{policy.goal}" in turn.expect
            count(
                "turns that name a wrong goal",
                policy.goal
                and (
                    denied or (turn.wanted and policy.goal not in turn.wanted and "answer" not in turn.wanted)
                ),
            )
            if turn.wanted and turn.wanted[0] in engine.goals:
                count("turns of a goal that name it", policy.goal in turn.wanted)
    return {figure: (hits[figure], total) for figure, total in totals.items()}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", nargs="?", type=Path, default=CASES / "insurance")
    folder = parser.parse_args().folder
    scripts, config = read_scripts(folder / "conversations.yaml"), Config.from_file(folder / "agent.yaml")
    agents = {"as written": config}
    if (drafted := folder / "drafted.csv").exists():
        goals = config.goals.model_copy(update={"file": drafted})
        agents["with drafted examples"] = config.model_copy(update={"goals": goals})
    for name, agent in agents.items():
        print(name)
        with trial_engine(agent, stored_embeddings()) as engine:
            for figure, (hits, total) in tally(engine, play(engine, scripts)).items():
                print(f"  {figure:42} {hits:3} of {total:3} {hits / total:6.1%}")


if __name__ == "__main__":
    main()
