"""The cost of a request to an agent on its first day: 12 goals, 4 examples each and no calibration file.

Eight agents are drawn from each of banking77 and clinc150. Each gets up to 80 requests of its goals and a quarter as
many from outside them: as written, with two typos, and inside five sentences of pleasantries. Picks are truthful.
"""

import argparse
import random
import re
from collections import defaultdict

import numpy as np

from conation import Config
from conation.evaluation import trial_engine
from conation_cli.evaluation.scripted import Request, play, summarise
from tests.benchmarks.bench_conversations import read_rows
from tests.benchmarks.stored_embeddings import stored_embeddings
from tests.benchmarks.support import DATA

SETS = ("banking77", "clinc150")
GOALS, EXAMPLES, REQUESTS = 12, 4, 80
OPENINGS = (
    "Hello there, I hope you are having a good week.",
    "Good afternoon to the whole team.",
    "I have been a customer of yours for a long time now.",
    "Sorry to bother you, I know how busy you must be.",
    "A friend of mine said that you were always very helpful.",
    "I have been meaning to write for a few days.",
    "We only got back from visiting family last night, so forgive the late message.",
    "I am not very good with these things, so please bear with me.",
)
CLOSINGS = (
    "Thank you so much in advance for your time.",
    "I look forward to hearing from you.",
    "I really do appreciate all that you do.",
    "Have a lovely rest of the day.",
    "Kind regards, and best wishes to everyone there.",
)


def with_typos(text, rng):
    """A letter dropped, or swapped with the next, in each of the two longest words."""
    longest = sorted(re.finditer(r"[^\W\d_]{3,}", text), key=lambda word: -len(word[0]))[:2]
    for word in sorted(longest, key=lambda word: -word.start()):
        at = rng.randrange(word.start() + 1, word.end() - 1)
        text = text[:at] + text[at + 1] + rng.choice(("", text[at])) + text[at + 2 :]
    return text


def with_pleasantries(text, rng):
    sentence = text.strip() if text.strip().endswith((".", "?", "!")) else f"{text.strip()}."
    return " ".join([*rng.sample(OPENINGS, 3), sentence, *rng.sample(CLOSINGS, 2)])


FORMS = {"clean": lambda text, _: text, "typos": with_typos, "long": with_pleasantries}


def draw(name, number, seed=0, split="dev"):
    """One agent's config, and the requests that it is scored on.

    With the split `calibration`, the requests are that file's rows and the examples that the agent was not given.
    """
    rng, examples = random.Random(f"{name} {number} {seed}"), defaultdict(list)
    for text, goal in read_rows(DATA / "intents" / name / "examples.csv"):
        examples[goal].append(text)
    names = rng.sample(sorted(filter(None, examples)), GOALS)
    goals = [{"name": goal, "examples": rng.sample(examples[goal], EXAMPLES)} for goal in names]
    rows = read_rows(DATA / "intents" / name / f"{split}.csv")
    if split == "calibration":
        rows += [
            (t, goal["name"]) for goal in goals for t in examples[goal["name"]] if t not in goal["examples"]
        ]
    inside = [Request(text, goal) for text, goal in rows if goal in names]
    inside = rng.sample(inside, min(REQUESTS, len(inside)))
    outside = rng.sample([Request(text, None) for text, goal in rows if goal not in names], len(inside) // 4)
    return Config.from_mapping({"goals": goals}), inside + outside


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=list(FORMS))
    parser.add_argument("--agents", type=int, default=8, help="How many to draw from each set.")
    parser.add_argument("--seed", type=int, default=0, help="Another seed draws other agents.")
    parser.add_argument("--split", choices=("dev", "calibration"), default="dev", help="Never tune on dev.")
    options = parser.parse_args()
    embeddings, played = stored_embeddings(), {form: defaultdict(list) for form in options.forms}
    for name in options.sets:
        for number in range(options.agents):
            config, requests = draw(name, number, options.seed, options.split)
            with trial_engine(config, embeddings) as engine:
                for form, by_set in played.items():
                    for place, (text, goal) in enumerate(requests):
                        request = Request(FORMS[form](text, random.Random(text)), goal)
                        by_set[name].append(play(engine, request, f"{form}{place}", slip=0))
    print("form    cost  wrong  questions  needless hand-offs  ECE    ", *options.sets)
    for form, by_set in played.items():
        row = "{:6} {cost:.3f}  {wrong:5.1%}  {questions:9.2f}  {needless_handoffs:18.1%}  {calibration_error:.3f}"
        costs = [f"{np.mean([one.cost for one in each]):9.3f}" for each in by_set.values()]
        print(row.format(form, **summarise([one for each in by_set.values() for one in each])), *costs)


if __name__ == "__main__":
    main()
