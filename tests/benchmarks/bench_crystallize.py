"""STAR replayed through the engine: is the person's next action the one advised?

First the task is given: its goal, and that a dialogue is one task. Then only the goal is, and a turn that
Conation takes for small talk or asks about gets no advice. Each assistant action is reported as a tool, and
each dialogue ends with good feedback.
"""

import gzip
import json
from collections import Counter

from conation import Engine
from conation.decision import ToolUse
from conation.plugin import GoalBelief, Heard, Plugin, Reading, hookimpl
from conation_plugins.procedures import ProceduresPlugin
from tests.benchmarks.bench_star import label_of
from tests.benchmarks.stored_embeddings import stored_embeddings
from tests.benchmarks.support import DATA

TRAIN_DIALOGUES = 30
"""For each task."""


class GivenTask(Plugin):
    @hookimpl(tryfirst=True)
    def read(self, turn):
        reading = Reading(continues=1.0) if turn.conversation.turn else Reading(opens=1.0)
        return Heard(reading, GoalBelief({turn.observation.context["task"]: 1.0}))


class GivenGoal(Plugin):
    @hookimpl
    def classify(self, turn):
        return {turn.observation.context["task"]: 1.0}


def dialogues(split, most=None):
    seen = Counter()
    with gzip.open(DATA / "star" / f"{split}.jsonl.gz", "rt", encoding="utf-8") as lines:
        for dialogue in map(json.loads, lines):
            task, turns = dialogue["tasks"][0], []
            seen[task] += not dialogue["multi_task"]
            if dialogue["multi_task"] or (most and seen[task] > most):
                continue
            for event in dialogue["events"]:
                if event["role"] == "user":
                    turns.append({"message": event["text"].strip() or "...", "tools": [], "reply": ""})
                elif event["role"] == "assistant":
                    turns[-1]["tools"].append(ToolUse(name=event["action"]))
                    turns[-1]["reply"] = event.get("text", "")
                else:
                    turns[-1]["tools"][-1] = ToolUse(
                        name=turns[-1]["tools"][-1].name, outcome=label_of(event["item"])
                    )
            yield str(dialogue["id"]), task, turns


def replay(engine, played):
    counts = Counter()
    for who, task, turns in played:
        for turn in turns:
            decision = engine.settle(
                engine.decide(turn["message"], session=who, user=who, context={"task": task})
            )
            advised = decision.guidance.steps[:1]
            counts.update(
                turns=1, advised=len(advised), right=advised == [tool.name for tool in turn["tools"][:1]]
            )
            counts["crystallized"] += "crystallize" in decision.state.performed
            engine.report(decision, reply=turn["reply"], tools=turn["tools"])
        engine.feedback(decision, success=True)
    return counts


def main():
    train, dev = list(dialogues("train", TRAIN_DIALOGUES)), list(dialogues("dev"))
    tasks = sorted({task for _, task, _ in train + dev})
    goals = [{"name": task, "description": task, "tool": task} for task in tasks]
    print(
        f"{len(train)} train dialogues, then {len(dev)} dev dialogues, each scored before it is learned from"
    )
    config = {"goals": goals, "database": "sqlite://", "plugins": {"memory": False}}
    for name, given in (("task given", GivenTask), ("goal given", GivenGoal)):
        with Engine(config, embedder=stored_embeddings(), plugins=[given]) as engine:
            replay(engine, train)
            counts = replay(engine, dev)
            stored = len(engine.plugin(ProceduresPlugin).procedures())
        share = {key: counts[key] / counts["turns"] for key in ("advised", "right", "crystallized")}
        print(
            f"{name}: {stored} procedures; of {counts['turns']} dev turns, {share['advised']:.1%} advised, "
            f"{share['right']:.1%} rightly, {share['crystallized']:.1%} crystallized",
            flush=True,
        )


if __name__ == "__main__":
    main()
