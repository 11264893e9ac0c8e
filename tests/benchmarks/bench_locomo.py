"""Long conversations: what recall finds before and after rest, and what the commit gate keeps.

Pass `train` to score recall on the conversations that the search's weights were chosen on.
"""

import json
import sys
from collections import Counter
from datetime import UTC, datetime

import numpy as np
from langgraph.store.memory import InMemoryStore

from conation import Engine
from conation.embedding import OnnxEmbeddings
from conation_plugins.memory import MemoryPlugin
from tests.benchmarks.support import DATA, PrecomputedEmbeddings

UNANSWERABLE = 5


def conversations(split):
    return [json.loads(line) for line in (DATA / "locomo" / f"{split}.jsonl").read_text().splitlines()]


def turns(conversation):
    """Each turn with its session's number and time."""
    for number, session in enumerate(conversation["sessions"]):
        at = datetime.strptime(session["when"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
        for turn in session["turns"]:
            yield number, at, turn


def line(turn):
    return f"{turn['speaker']}: {turn['text']}"


def questions(conversation):
    return [qa for qa in conversation["qa"] if qa["category"] != UNANSWERABLE and qa["evidence"]]


def recall_at_ten(scored, find):
    shares = []
    for conversation in scored:
        for qa in questions(conversation):
            found = find(qa["question"], conversation["id"])
            shares.append(np.mean([id in found for id in qa["evidence"]]))
    return np.mean(shares)


def score_recall(scored, embedder):
    store = InMemoryStore(index={"embed": embedder.embed_documents, "dims": 384, "fields": ["text"]})
    with Engine({"database": "sqlite://"}, embedder=embedder) as engine:
        for conversation in scored:
            for _, at, turn in turns(conversation):
                engine.remember(line(turn), user=conversation["id"], id=turn["id"], at=at)
                store.put((conversation["id"],), turn["id"], {"text": line(turn)})

        def recall(question, user):
            return [memory.id for memory in engine.recall(question, user=user, k=10)]

        peer = recall_at_ten(scored, lambda q, user: [item.key for item in store.search((user,), query=q)])
        print(f"recall@10, LangGraph's store  {peer:.3f}")
        print(f"recall@10, Conation           {recall_at_ten(scored, recall):.3f}")
        changed = sum((Counter(engine.plugin(MemoryPlugin).rest(user=c["id"])) for c in scored), Counter())
        print(f"recall@10, after rest         {recall_at_ten(scored, recall):.3f}  {dict(changed)}")


def play(engine, conversation):
    """Send every turn through `decide`, and say of each episode whether a question needs it."""
    user = conversation["id"]
    for number, _, turn in turns(conversation):
        engine.decide(line(turn), session=f"{user}/{number}", user=user)
        if turn["id"].endswith("0"):
            engine.plugin(MemoryPlugin).flush()
    evidence = {id for qa in conversation["qa"] for id in qa["evidence"]}
    needed = np.array([turn["id"] in evidence for *_, turn in turns(conversation)])
    return engine.plugin(MemoryPlugin).episodes(user=user), needed


def score_gate(training, scored, embedder):
    with Engine({"database": "sqlite://"}, embedder=embedder) as engine:
        for conversation in training:
            episodes, needed = play(engine, conversation)
            useful = [episode.id for episode, used in zip(episodes, needed, strict=True) if used]
            engine.plugin(MemoryPlugin).credit(useful, user=conversation["id"])
        engine.plugin(MemoryPlugin).flush()
        kept, longest, verdicts, evidence, outliers = [], [], Counter(), Counter(), 0
        for conversation in scored:
            episodes, needed = play(engine, conversation)
            for shares, scores in (
                (kept, [e.score for e in episodes]),
                (longest, [len(e.text) for e in episodes]),
            ):
                best = np.argsort(-np.array(scores), kind="stable")[: int(0.6 * len(episodes))]
                shares.append((needed[best].sum(), needed.sum()))
            verdicts.update(episode.verdict for episode in episodes)
            evidence.update(e.verdict for e, used in zip(episodes, needed, strict=True) if used)
            outliers += sum(episode.outlier for episode in episodes)
    print(f"evidence in the gate's top 60%     {np.divide(*np.sum(kept, axis=0)):.3f}")
    print(f"evidence in the longest 60%        {np.divide(*np.sum(longest, axis=0)):.3f}")
    for verdict, count in verdicts.most_common():
        share = evidence[verdict] / evidence.total()
        print(f"  {verdict:9} {count / verdicts.total():.0%} of turns, {share:.0%} of evidence")
    print(f"  flagged as outliers: {outliers / verdicts.total():.1%}")


if __name__ == "__main__":
    split = sys.argv[1] if sys.argv[1:] else "dev"
    embeddings = PrecomputedEmbeddings(OnnxEmbeddings())
    score_recall(conversations(split), embeddings)
    if split != "train":
        score_gate(conversations("train"), conversations(split), embeddings)
