"""Questions in conversations about documents: what reaches the prompt.

Each passage is a file. A question's history is played first, through `decide` and `report`.
"""

import json
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from conation import Engine
from conation.replies import system_prompt
from tests.benchmarks.stored_embeddings import stored_embeddings
from tests.benchmarks.support import DATA

COLLECTIONS = ("clapnq", "ibmcloud")


def rows(collection, name):
    return [json.loads(line) for line in (DATA / "knowledge" / collection / f"{name}.jsonl").open()]


@contextmanager
def agent(collection, embedder, suffix=".md", **settings):
    with tempfile.TemporaryDirectory() as folder:
        (folder := Path(folder, "help")).mkdir()
        for passage in rows(collection, "passages"):
            (folder / f"{passage['id']}{suffix}").write_text(passage["text"])
        config = {"knowledge": [folder], "database": "sqlite://", "plugins": {"memory": settings}}
        with Engine(config, embedder=embedder) as engine:
            yield engine


def ask(engine, question):
    who = {"session": question["id"], "user": question["id"]}
    for turn in question["history"]:
        engine.report(engine.settle(engine.decide(turn["text"], **who)), reply=turn["reply"])
    return engine.settle(engine.decide(question["text"], **who))


def score(collection, embedder, **options):
    right, silent, sizes = [], [], []
    with agent(collection, embedder, **options) as engine:
        for question in rows(collection, "questions"):
            decision = ask(engine, question)
            files = {Path(p.id.rpartition("#")[0]).stem for p in decision.guidance.passages}
            if question["label"] in ("answerable", "partial"):
                right.append(not files.isdisjoint(question["passages"]))
            elif question["label"] == "unanswerable":
                silent.append(not files)
            sizes.append(len(system_prompt(engine.config, decision)))
    return right, silent, sizes


def show(name, right, silent, sizes):
    print(f"| {name} | {np.mean(right):.3f} of {len(right)} | {np.mean(silent):.3f} of {len(silent)} | {np.mean(sizes):,.0f} |")


if __name__ == "__main__":
    embedder = stored_embeddings()
    for suffix in (".md", ".txt"):
        results = [score(collection, embedder, suffix=suffix) for collection in COLLECTIONS]
        for collection, result in zip(COLLECTIONS, results, strict=True):
            show(collection, *result)
        show("both", *map(np.concatenate, zip(*results, strict=True)))
