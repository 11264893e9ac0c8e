"""Fits the weights that every agent starts from, and writes them to the goals plugin's `weights.npz`.

Nothing that a benchmark scores is read: only `corpus/`, and the public sets' training and calibration files.
"""

import argparse
import random
from functools import cache
from itertools import chain

import numpy as np
from sklearn.linear_model import LogisticRegression

from conation.config import Goal
from conation.embedding import Embedder
from conation.reading.language import Language
from conation_plugins.goals import weights
from conation_plugins.goals.classifier import calibration
from conation_plugins.goals.classifier.evidence import REGRESSION, Requests, gather
from conation_plugins.goals.classifier.regression import Fit
from tests.benchmarks import fit_reader, labelled
from tests.benchmarks.bench_conversations import SETS, read_asides, read_conversations, read_rows
from tests.benchmarks.stored_embeddings import stored_embeddings
from tests.benchmarks.support import DATA

CREDIT = (
    "Fitted on model-written conversations, and on the training splits of Schema-Guided Dialogue (Google, "
    "CC BY-SA 4.0), STAR (Rasa, MIT), BANKING77 (PolyAI, CC BY 4.0), CLINC150 (CC BY 3.0) and recorded runs on "
    "tau-bench and tau2-bench (Sierra, MIT)."
)
AGENTS = {"banking77": 50, "clinc150": 50, "sgd_a": 10, "sgd_b": 10, "star": 12}


@cache
def labelled_requests(name):
    """A public set's examples by goal, and its other requests."""
    if name not in SETS:
        folder = DATA / "intents" / name
        return labelled.examples_of(folder / "examples.csv"), read_rows(folder / "calibration.csv")
    turns = [turn for turns in read_conversations(name, "train") for turn in turns]
    others = [(turn["text"], turn["goal"]) for turn in turns if turn["kind"] == "opens"]
    return labelled.examples_of(DATA / "conversations" / name / "examples.csv"), others


def requests_of(business):
    turns = [turn for talk in business.talks for turn in talk if turn.act == "opens"]
    return [(turn.text, turn.goals[0]) for turn in turns if not (turn.also or turn.mentions)]


def fit_styles(businesses, embedder, without=None):
    """The weights that tell situations and remote requests from plain ones, without one fold's businesses."""
    kept = [one for one in businesses if one.fold(None) != without]
    situations = [text for one in kept for goal in one.goals for text in goal["drafted"]]
    situations += [text for one in kept for text, goal in requests_of(one) if goal]
    plain = [text for one in kept for goal in one.goals for text in goal["examples"]]
    plain += [text for one in kept for text, goal in requests_of(one) if not goal]
    plain += [
        text
        for name in ("banking77", "clinc150", "star")
        for text, goal in labelled_requests(name)[1]
        if goal
    ]
    styles = plain, situations, Language().lines("messages/unrelated.txt")
    fitted = LogisticRegression(C=1.5, class_weight="balanced", max_iter=300)
    fitted.fit(embedder.documents([*chain(*styles)]), np.repeat(range(3), [*map(len, styles)]))
    rows = np.column_stack((fitted.coef_, fitted.intercept_))
    return (rows[1:] - rows[0]).astype(np.float32)


def design(examples, pools, rng, embedder, general):
    """One agent's, on requests that it was not given. A pool is (requests, how many to draw, their share)."""
    names = [name for name in examples if name]
    rows = [(text, names.index(goal) if goal else len(names)) for goal in examples for text in examples[goal]]
    texts, labels = [text for text, _ in rows], np.array([label for _, label in rows])
    vectors = embedder.documents(texts)
    exemplars = gather(texts, vectors, labels, len(names), general)
    regression, held = Fit(vectors, labels, len(names), exemplars.shift).regression, []
    for pool, count, share in pools:
        unseen = [row for row in pool if row[0] not in texts]
        for text, goal in (picked := rng.sample(unseen, min(count, len(unseen)))):
            match = exemplars.match(text, vector := embedder.query(text))
            match.features[REGRESSION] = regression.scores(vector, match.classes)
            label = names.index(goal) if goal in names else len(names)
            held.append(calibration.HeldOut(match, label, share / len(picked)))
    logits, barred, truths = calibration.design(held, len(names))
    by_size = logits @ calibration.size_terms(len(names), int((labels < len(names)).sum()))
    return np.concatenate((logits, by_size), axis=2), barred, truths, np.array([row.share for row in held])


def drawn_agent(name, rng, far):
    """Of a random size, from a public set."""
    every, others = labelled_requests(name)
    size = min(rng.choice((1, 2, 4, 6, 12, 12, 12, 12, 20, 20, 40, 150)), len(every))
    each, names = rng.choice((0, 2, 3, 4, 4, 4, 5, 5, 10)), rng.sample(sorted(every), size)
    spare = [(text, goal) for goal in every for text in every[goal]] + others
    each, examples = rng.choice((each, 25)) if name in SETS else each, {}
    for goal in names:
        own = [text for text, label in spare if label == goal]
        examples[goal] = [Goal(name=goal).spoken_name, *rng.sample(own, min(each, len(own) * 5 // 6))]
    inside, near = ([row for row in spare if (row[1] in names) == side] for side in (True, False))
    if rng.random() < 0.3:
        examples[None] = [text for text, _ in rng.sample(near + far, rng.choice((5, 15, 30)))]
    return examples, [(inside, 80, 84), (near, 30, 12), (far, 10, 4)]


def business_agent(business, rng, far, *, drafted):
    examples = {
        goal["name"]: [goal["title"], *goal["examples"], *(goal["drafted"] if drafted else ())]
        for goal in business.goals
    }
    for text, goal in requests_of(business)[rng.randrange(3) :: 3] if drafted else ():
        examples.get(goal, []).append(text)
    if drafted and rng.random() < 0.5:
        examples[None] = [text for text, _ in rng.sample(far, 20)]
    situations = [(text, goal["name"]) for goal in business.goals for text in goal["drafted"]]
    inside, near = ([row for row in requests_of(business) if bool(row[1]) == side] for side in (True, False))
    return examples, [(inside, 80, 45), (situations, 30, 10), (near, 30, 3), (far, 20, 6)]


def fit_classifier(businesses, embedder):
    rng, language = random.Random(0), Language()
    unrelated = language.lines("messages/unrelated.txt")
    mean = embedder.documents([*language.lines("messages/opens.txt"), *unrelated]).mean(axis=0)
    folds = [Requests(mean, fit_styles(businesses, embedder, fold)) for fold in range(labelled.FOLDS)]
    far = [(text, None) for text in read_asides("train")]
    far += [row for one in businesses for row in requests_of(one) if row[1] is None][::6]
    agents = [
        design(*drawn_agent(name, rng, far), rng, embedder, rng.choice(folds))
        for name, count in AGENTS.items()
        for _ in range(count)
    ]
    agents += [
        design(*business_agent(one, rng, far, drafted=drafted), rng, embedder, folds[one.fold(None)])
        for one in businesses
        for drafted in (False, True, True)
    ]
    size = agents[0][0].shape[2]
    columns = map(np.concatenate, zip(*agents, strict=True))
    goals = calibration.most_probable(*columns, np.zeros(size), np.full(size, 0.7))
    return {
        "probes": embedder.probes,
        "mean": mean,
        "styles": fit_styles(businesses, embedder),
        "goals": goals,
    }


def save(**arrays):
    with np.load(weights.PATH) as stored:
        arrays = {**stored, **arrays, "credit": np.array(CREDIT)}
    np.savez_compressed(weights.PATH, **arrays)
    weights.shipped.cache_clear()


def save_lexicon(lexicon):
    # In steps of a sixteenth the words' weights compress to a quarter of their size.
    by_term = (lexicon.by_term * 16).round() / 16 + 0.0
    save(by_term=by_term.astype("f2"), by_vector=lexicon.by_vector.astype("f2"), constant=lexicon.constant)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hidden", type=int, default=48, help="With 0 the network is log-linear.")
    parser.add_argument(
        "--aside", nargs="+", default=[], help="Businesses to leave out, and give the loss on."
    )
    options = parser.parse_args()
    embeddings, sources = stored_embeddings(), labelled.sources()
    embedder, network, rows = Embedder(embeddings), None, []
    save(**fit_classifier(list(labelled.businesses()), embedder))
    lexicon, lexicons = fit_reader.fit_lexicons(sources, embedder)
    save_lexicon(lexicon)
    for _ in range(3):
        rows = [*rows[-1:], fit_reader.play_all(sources, embeddings, lexicons, network)]
        joined = [np.concatenate(column) for column in zip(*rows, strict=True)]
        fits = [fit_reader.fit_network(joined, options.hidden, seed, options.aside) for seed in range(3)]
        network, held = fit_reader.averaged([network for network, _ in fits]), fits[0][1]
    save(**{name: array.astype("f4") for name, array in vars(network).items()})
    print(f"{len(joined[0]):,} turns, {weights.PATH.stat().st_size / 1e6:.2f} MB", held or "")


if __name__ == "__main__":
    main()
