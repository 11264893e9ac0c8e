"""All the labelled conversations that weights are fitted on, in one form. No benchmark scores any of them."""

import gzip
import json
import random
import zlib
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from tests.benchmarks import corpus
from tests.benchmarks.bench_conversations import SETS, read_conversations, read_rows
from tests.benchmarks.support import DATA

FOLDS = 4
GOING_ON = ("details", "confirms", "follow_ups", "corrects")
CHATTY = {
    *("greeting", "goodbye", "thank_you", "yes", "no", "maybe", "repeat", "cancel", "are_you_a_bot"),
    *("what_can_i_ask_you", "what_is_your_name", "who_made_you", "who_do_you_work_for"),
}
"""CLINC150's goals that are moves in a dialogue to any other agent."""


class Turn(NamedTuple):
    text: str
    act: str | None
    """One of the corpus's; or `continues`, `chat` or `ordinary`, which say less. None says nothing."""
    goals: tuple = ()
    """Any of these is right. None is no goal."""
    reply: str = ""
    also: tuple = ()
    mentions: bool = False


def fold_of(text):
    return zlib.crc32(text.encode()) % FOLDS


@dataclass
class Source:
    """An agent's goals, and conversations with it."""

    name: str
    goals: list
    talks: list
    share: float
    """How much a turn counts."""
    probed: float
    """The share of its turns at which other messages are tried too."""

    @property
    def is_business(self):
        """Whether it is of the corpus."""
        return "drafted" in self.goals[0] and self.talks[0][0].act != "ordinary"

    def fold(self, talk):
        """A business is held aside whole."""
        return fold_of(self.name if self.is_business else talk[0].text)

    def agents(self):
        """The goals and the conversations of each form of the agent: plain, with drafted examples, with no goals."""
        plain = [{key: value for key, value in goal.items() if key != "drafted"} for goal in self.goals]
        yield plain, self.talks
        if self.is_business:
            drafted = [
                goal | {"examples": [*goal["examples"], *own["drafted"]]}
                for goal, own in zip(plain, self.goals, strict=True)
            ]
            yield drafted, self.talks
            yield [], self.talks[::5]


def businesses():
    for business in corpus.load():
        goals = [
            goal | {"drafted": own.drafted}
            for goal, own in zip(business.config()["goals"], business.goals, strict=True)
        ]
        talks = [[_turn(turn) for turn in turns] for turns in business.conversations]
        yield Source(business.name, goals, talks, 1.0, 0.4)


def _turn(turn):
    goals = tuple(None if goal in corpus.NO_GOAL else goal for goal in turn.goals)
    return Turn(turn.user, turn.act, goals, turn.reply, turn.also, bool(turn.mentions))


def examples_of(path):
    examples = defaultdict(list)
    for text, goal in read_rows(path):
        examples[goal].append(text)
    return {goal: texts for goal, texts in examples.items() if goal}


def public():
    for name in SETS:
        examples = examples_of(DATA / "conversations" / name / "examples.csv")
        talks = [
            [
                Turn(
                    t["text"], None if t["kind"] == "unscored" else t["kind"], (t["goal"],), t["reply"] or ""
                )
                for t in turns
            ]
            for turns in read_conversations(name, "train")
        ]
        yield Source(
            name, [{"name": n, "examples": texts} for n, texts in examples.items()], talks, 2.5, 0.25
        )


def first_requests():
    """Small agents drawn from the sets of intents, each with the examples that it was not given."""
    rng = random.Random(0)
    for name in ("banking77", "clinc150"):
        examples = examples_of(DATA / "intents" / name / "examples.csv")
        names = rng.sample(sorted(examples.keys() - CHATTY), len(examples.keys() - CHATTY))
        for start in range(0, len(names), 20):
            own = names[start : start + 20]
            talks = [[Turn(text, "opens", (goal,))] for goal in own for text in examples[goal][5:]]
            yield Source(name, [{"name": n, "examples": examples[n][:5]} for n in own], talks, 0.5, 0.2)


def recorded(goals):
    """Turns with a capable model, of which it is known only that nothing out of the ordinary happened."""
    for name in ("airline", "retail_a", "retail_b"):
        with gzip.open(DATA / "agents" / name / "train.jsonl.gz", "rt") as lines:
            conversations = [json.loads(line)["messages"] for line in lines]
        talks = []
        for messages in conversations:
            talks.append(talk := [])
            for message in messages:
                if "transfer_to_human" in str(message.get("tool_calls")):
                    talk.pop()
                    break
                if message["role"] == "user" and "###" not in message["content"]:
                    talk.append(Turn(message["content"], "ordinary"))
                elif talk and message["role"] == "assistant" and message.get("content"):
                    talk[-1] = talk[-1]._replace(reply=message["content"])
        yield Source(name, goals, [talk for talk in talks if talk], 0.5, 0.0)


def sources():
    own = list(businesses())
    return [
        *own,
        *public(),
        *first_requests(),
        *recorded(next(one.goals for one in own if one.name == "shop")),
    ]
