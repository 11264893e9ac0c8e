"""Questions about documents, asked in conversations: what reaches the prompt.

Each passage is a file. A question's history is played first, through `decide` and `report`. Each collection is
scored with weights that were fitted without it.
"""

from unittest.mock import patch

import numpy as np

from conation.replies import system_prompt
from conation_plugins.memory import answers
from tests.benchmarks.catalogues import CATALOGUES
from tests.benchmarks.fit_knowledge import CENTRES, COLLECTIONS, agent, collection, file_of, fit_without
from tests.benchmarks.stored_embeddings import stored_embeddings


def ask(engine, question, who):
    for turn in question["history"]:
        engine.report(engine.settle(engine.decide(turn["text"], session=who, user=who)), reply=turn["reply"])
    return engine.settle(engine.decide(question["text"], session=who, user=who))


def score(name, embedder):
    """Whether each answerable question got a right passage and each unanswerable one none, and the prompts' sizes."""
    (files, questions), right, silent, changed, sizes = collection(name), [], [], [], []
    with patch.dict(answers.WEIGHTS, fit_without(name)), agent(files, embedder) as engine:
        for number, question in enumerate(questions):
            decision = ask(engine, question, str(number))
            found = {file_of(passage.id) for passage in decision.guidance.passages}
            if question["label"] == "changed":
                changed.append(not found.isdisjoint(question["passages"]))
                continue
            if question["label"] in ("answerable", "partial"):
                right.append(not found.isdisjoint(question["passages"]))
            elif question["label"] == "unanswerable":
                silent.append(not found)
            sizes.append(len(system_prompt(engine.config, decision)))
    return right, silent, changed, sizes


def show(name, *results):
    *results, sizes = map(np.concatenate, zip(*results, strict=True))
    shares = " | ".join(f"{hits.mean():.3f} of {len(hits)}" if len(hits) else "" for hits in results)
    print(f"| {name} | {shares} | {sizes.mean():,.0f} | {sizes.max():,} |")


if __name__ == "__main__":
    embeddings = stored_embeddings()
    columns = [
        "Right passage",
        "None if unanswerable",
        "Right after a change of subject",
        "Mean prompt",
        "Longest",
    ]
    print("| |", " | ".join(columns), "|\n" + "|---" * 6 + "|")
    scored = {name: score(name, embeddings) for name in COLLECTIONS}
    for name, result in scored.items():
        show(name, result)
    show("Both", *scored.values())
    show("Small help centres", *(score(name, embeddings) for name in CENTRES))
    for name in CATALOGUES:
        show(name, score(name, embeddings))
