"""ClariQ: how often the hidden facet is the likeliest goal after one and two questions from the bank.

Facets are goals known by description alone. The user's replies are those that people wrote. Where a person did not
answer a question, the user says "I don't know". Pass `train` to score that file instead of dev.
"""

import json
import sys

import numpy as np

from conation import Engine
from conation.embedding import OnnxEmbeddings
from conation.plugin import Plugin, hookimpl
from tests.benchmarks.support import DATA, PrecomputedEmbeddings


class EvenStart(Plugin):
    """Every facet of a topic shares its request, and is equally likely."""

    @hookimpl
    def classify(self, turn):
        return dict.fromkeys(self.host.goals, 1.0) if turn.conversation.turn == 0 else None


def found_after_each_question(topic, embedder, plugins):
    ids = {text: id for id, text in topic["questions"].items() if text}
    goals = [{"name": facet["facet_id"], "description": facet["desc"]} for facet in topic["facets"]]
    config = {
        "goals": {"items": goals, "questions": list(ids)},
        "limits": {"options": 0},
        "costs": {"wrong": 1000, "handoff": 1000},  # so that both questions are used
        "learning": False,
        "database": "sqlite://",
    }
    with Engine(config, embedder=embedder, plugins=plugins) as engine:
        for facet in topic["facets"]:
            answers = {answer["question_id"]: answer["answer"] for answer in facet["answers"]}
            who, found = {"session": facet["facet_id"], "user": facet["facet_id"]}, []
            decision = engine.settle(engine.decide(topic["request"], **who))
            for _ in range(2):
                if decision.policy.action == "ask":
                    reply = answers.get(ids[decision.policy.text]) or "I don't know"
                    decision = engine.settle(engine.decide(reply, **who))
                found.append(next(iter(decision.beliefs.goals), None) == facet["facet_id"])
            yield found


def main(part="dev"):
    embedder = PrecomputedEmbeddings(OnnxEmbeddings())
    topics = [json.loads(line) for line in (DATA / "clariq" / f"{part}.jsonl").read_text().splitlines()]
    for start, plugins in (("an even start", [EvenStart]), ("the request classified as any other", [])):
        found = np.array(
            [row for topic in topics for row in found_after_each_question(topic, embedder, plugins)]
        )
        one, two = found.mean(axis=0)
        print(f"{len(found)} facets, {start}: {one:.3f} after one question, {two:.3f} after two")


if __name__ == "__main__":
    main(*sys.argv[1:])
