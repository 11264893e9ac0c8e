"""What `retrieve` and rest do for an agent, each against the same agent with the policy switched off.

The updates to facts below are model-written.
"""

from collections import Counter
from itertools import groupby

import numpy as np
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver

from conation import Engine
from conation.embedding import OnnxEmbeddings
from conation_langgraph import chat_graph
from tests.benchmarks.bench_adaptive_rag import load
from tests.benchmarks.bench_locomo import conversations, line, questions, turns
from tests.benchmarks.support import PrecomputedEmbeddings

UPDATES = [
    ("I live in Leeds", "I moved to Bristol", "Where do I live?"),
    ("I work at Acme", "I've started working for Initech", "Where do I work?"),
    ("My phone number is 0113 496 0000", "My new number is 0113 496 0999", "What is my phone number?"),
    ("My email is sam@example.com", "My email is now s.reed@example.org", "What is my email?"),
    (
        "My favourite colour is green",
        "My favourite colour is orange these days",
        "What's my favourite colour?",
    ),
    ("I eat meat", "I don't eat meat any more", "Do I eat meat?"),
    ("I am 34 years old", "I'm 35 years old now", "How old am I?"),
    ("The review is on Monday", "The review has moved to Thursday", "When is the review?"),
    ("I drive a Skoda", "I swapped the Skoda for a Ford", "What do I drive?"),
    ("My manager is Priya", "I report to Tom now", "Who is my manager?"),
    ("My budget is 500 pounds", "My budget has changed to 800 pounds", "What is my budget?"),
    ("I am single", "I got married in June", "Am I single?"),
]


class OtherSpeaker(BaseChatModel):
    """Replies with the conversation's next line, and notes the size of each prompt."""

    reply: str = ""
    sizes: list[int] = []

    @property
    def _llm_type(self):
        return "transcript"

    def _generate(self, messages, stop=None, run_manager=None, **options):
        self.sizes.append(count_tokens_approximately(messages))
        return ChatResult(generations=[ChatGeneration(message=AIMessage(self.reply))])


def agent(embedder, disabled):
    return Engine({"database": "sqlite://", "disabled": disabled}, embedder=embedder)


def play(conversation, embedder, disabled):
    """One thread for the whole conversation. The first speaker is the user."""
    runs = groupby((turn for *_, turn in turns(conversation)), key=lambda turn: turn["speaker"])
    lines = [" ".join(turn["text"] for turn in run) for _, run in runs]
    model, thread = OtherSpeaker(), {"configurable": {"thread_id": "t", "user_id": "u"}}
    with agent(embedder, disabled) as engine:
        graph = chat_graph(engine, model, checkpointer=InMemorySaver())
        for said, model.reply in zip(lines[::2], lines[1::2], strict=False):
            messages = graph.invoke({"messages": [("user", said)]}, thread)["messages"]
        actions = Counter(logged.decision.policy.action for logged in engine.history(last=10_000))
    print(
        f"  reflect {'off' if disabled else 'on '}: largest prompt {max(model.sizes):6,} tokens, "
        f"{sum(model.sizes):9,} in all; transcript {len(messages)} of {len(lines) // 2 * 2} messages; {dict(actions)}"
    )


def ask(engine, question, user, session):
    decision = engine.decide(question, session=session, user=user)
    return decision.policy.action == "retrieve", engine.settle(decision).guidance.passages


def score_retrieval(scored, embedder, disabled, unrelated):
    shares, searched, needless = [], [], []
    with agent(embedder, disabled) as engine:
        for conversation in scored:
            user = conversation["id"]
            for _, at, turn in turns(conversation):
                engine.remember(line(turn), user=user, id=turn["id"], at=at)
            for _ in range(15):
                engine.decide("Hello?", session=f"{user} idle", user=user)
                engine.tick()
            for n, qa in enumerate(questions(conversation)):
                search, passages = ask(engine, qa["question"], user, f"{user} {n}")
                searched.append(search)
                shares.append(np.isin(qa["evidence"], [passage.id for passage in passages]).mean())
            needless += [ask(engine, text, user, f"{user} other {n}")[0] for n, text in enumerate(unrelated)]
    print(
        f"  {' and '.join(disabled) or 'nothing':8} off: evidence in the prompt {np.mean(shares):.3f}; searches for "
        f"{np.mean(searched):.0%} of its questions and {np.mean(needless):.0%} of unrelated ones"
    )


def score_updates(embedder, disabled):
    with agent(embedder, disabled) as engine:
        for version in (0, 1):
            for update in UPDATES:
                engine.remember(update[version], user="u")
        engine.decide("Hello?", session="idle", user="u")
        engine.tick()
        found = [[p.text for p in ask(engine, question, "u", question)[1]] for *_, question in UPDATES]
    current = sum(texts[:1] == [new] for texts, (_, new, _) in zip(found, UPDATES, strict=True))
    stale = sum(old in texts for texts, (old, *_) in zip(found, UPDATES, strict=True))
    print(f"  reflect {'off' if disabled else 'on '}: newer fact first {current}, older one shown {stale}")


if __name__ == "__main__":
    embeddings, dev = PrecomputedEmbeddings(OnnxEmbeddings()), conversations("dev")
    print(f"{len(UPDATES)} facts that change")
    for off in ([], ["reflect"]):
        score_updates(embeddings, off)
    print("LoCoMo's questions through `decide`, and trivia that its memories cannot answer")
    for off in ([], ["retrieve"], ["wander"]):
        score_retrieval(dev, embeddings, off, load("dev")[0][::4])
    for whole in dev:
        print(f"{whole['id']} through the graph (budget 2,000)")
        for off in ([], ["reflect"]):
            play(whole, embeddings, off)
