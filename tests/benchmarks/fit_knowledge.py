"""Fits the weights by which the memory plugin ranks passages and judges whether they answer a question.

It writes `weights.json` from both collections of IBM's MTRAG (Apache-2.0) and from `help_centres.yaml`.
"""

import json
import re
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import numpy as np
import yaml
from scipy.optimize import minimize
from sklearn.linear_model import LogisticRegression

from conation import Engine
from conation_plugins.memory import MemoryPlugin, answers
from conation_plugins.memory.answers import ANSWERED
from conation_plugins.memory.index import Shelf
from tests.benchmarks.catalogues import CATALOGUES, catalogue
from tests.benchmarks.stored_embeddings import stored_embeddings
from tests.benchmarks.support import DATA

COLLECTIONS = ("clapnq", "ibmcloud")
MEANING, WORDS = [1], [2, 3]
CENTRES = yaml.safe_load(Path(__file__).with_name("help_centres.yaml").read_text())


def collection(name):
    """Its files by name, and its questions."""
    if name in CATALOGUES:
        return catalogue(**CATALOGUES[name])
    if name in CENTRES:
        return help_centre(CENTRES[name])
    passages, questions = (
        [json.loads(line) for line in (DATA / "knowledge" / name / f"{part}.jsonl").read_text().splitlines()]
        for part in ("passages", "questions")
    )
    files = {passage["id"]: passage["text"] for passage in passages}
    return files, questions + with_change_of_subject(files, questions)


def with_change_of_subject(files, questions):
    """The longer questions again, each after one on another subject whose reply quotes its passage."""
    answered = [one for one in questions if one["label"] == "answerable"]
    return [
        {
            **one,
            "label": "changed",
            "history": [{"text": other["text"], "reply": files[other["passages"][0]][:600]}],
        }
        for one, other in zip(answered, answered[7:] + answered[:7], strict=True)
        if len(one["text"].split()) >= 8 and not re.search(r"\b(it|they|them|this|that|those)\b", one["text"])
    ]


def help_centre(pages):
    """A question with no history is also asked after one on another subject."""
    sections = [(page, *item) for page in pages if page != "unanswered" for item in pages[page].items()]
    files = {f"{page} {title}": f"# {page}\n## {title}\n{text}" for page, title, (text, _) in sections}
    rng, questions = np.random.default_rng(0), []
    for topic, title, (_, asked) in [*sections, (None, None, (None, pages["unanswered"]))]:
        for line in asked.split("; "):
            before, _, question = line.rpartition(" | ")
            others = [section[2] for section in sections if section[1] != title]
            reply, other = others[rng.integers(len(others))]
            switch = {"text": other.split("; ")[0], "reply": reply}
            named = next((words for page, _, (words, _) in sections if page in before), "Yes.")
            for history in [[{"text": before, "reply": named}]] if before else [[], [switch]]:
                label, passages = ("answerable", [f"{topic} {title}"]) if title else ("unanswerable", [])
                questions.append({"history": history, "text": question, "label": label, "passages": passages})
    return files, questions


@contextmanager
def agent(files, embedder):
    with tempfile.TemporaryDirectory() as folder:
        (folder := Path(folder, "help")).mkdir()
        for name, text in files.items():
            (folder / f"{name}.md").write_text(text)
        with Engine({"knowledge": [folder], "database": "sqlite://"}, embedder=embedder) as engine:
            yield engine


def file_of(passage_id):
    return Path(passage_id.rpartition("#")[0]).stem


@cache
def comparisons(name):
    """For each question: the passages' cues, and which of those are right."""
    (files, questions), rows = collection(name), []
    with agent(files, stored_embeddings()) as engine:
        memory = engine.plugin(MemoryPlugin)
        for question in (one for one in questions if one["label"] != "underspecified"):
            texts = [question["text"], *(text for turn in question["history"][-1:] for text in turn.values())]
            queries = list(map(memory._library.query, texts))
            compared = memory._documents.index.compare(queries, Shelf.DOCUMENTS)
            right = [file_of(compared.entries[row].key) in question["passages"] for row in compared.rows]
            cues = answers.passage_cues(compared)
            right = np.pad(right, (0, cues.shape[1] - len(right)))
            rows.append((cues, right, queries[0].leans, question["label"]))
    return rows


def fit(names, unused):
    """`unused` are the cues that say nothing of whether documents of this size hold an answer."""
    rows = [row for name in names for row in comparisons(name)]

    def loss(weights):
        found = [
            answers.posterior(weights, cues, leans)[right].sum()
            for cues, right, leans, _ in rows
            if right.any()
        ]
        return weights @ (np.array([0.01] * 6 + [0.1] * 2) * weights) - np.log(found).sum()

    passage = minimize(loss, [15, 5, 3, 5, 3, 3, 0, 1], bounds=[(0, 50)] * 6 + [(-5, 5)] * 2, tol=1e-5).x
    rows = [row for row in rows if row[3] != "changed"]
    cues = np.array(
        [answers.answer_cues(cues, answers.posterior(passage, cues, leans)) for cues, _, leans, _ in rows]
    )
    cues[:, unused] = 0
    answered = np.array([right.any() for _, right, *_ in rows])
    balance = np.where(answered, ANSWERED / answered.mean(), (1 - ANSWERED) / (1 - answered.mean()))
    model = LogisticRegression(C=30, fit_intercept=False).fit(cues, answered, balance)
    return {"passage": passage.round(2).tolist(), "answer": model.coef_[0].round(2).tolist()}


def fit_without(name=None):
    few, many = ([other for other in names if other != name] for names in (CENTRES, COLLECTIONS))
    return {"few": fit(few, unused=WORDS), "many": fit(many, unused=MEANING)}


if __name__ == "__main__":
    weights = json.dumps(fit_without())
    Path(answers.__file__).with_name("weights.json").write_text(weights + "\n")
    print(weights)
