"""The cost of a turn in public conversations, beside semantic-router with a route that sticks.

A question costs 1, a hand-off 4, and an answer to anything but the turn's goal 10; on a `chat` turn, small talk is
right too. Before each third turn an out-of-scope request is tried, and is noticed unless it is answered as a goal.
"""

import argparse
import csv
import itertools
import json
from collections import defaultdict
from functools import partial

import numpy as np

from conation import Config
from conation.evaluation.trial import answer_questions, trial_engine, true_pick
from tests.benchmarks.stored_embeddings import stored_embeddings
from tests.benchmarks.support import DATA

SETS = ("sgd_a", "sgd_b", "star")
WRONG, QUESTION, HANDOFF = 10, 1, 4
NO_ROUTE = -1


def read_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return [(row["text"], row["goal"] or None) for row in csv.DictReader(file)]


def read_conversations(name, split, count=None):
    with (DATA / "conversations" / name / f"{split}.jsonl").open(encoding="utf-8") as file:
        return [json.loads(line)["turns"] for line in itertools.islice(file, count)]


def read_asides(split):
    """clinc150's out-of-scope requests. Tuning on `train` never sees those that are scored."""
    rows = read_rows(DATA / "intents" / "clinc150" / ("dev.csv" if split == "dev" else "calibration.csv"))
    return [text for text, goal in rows if goal is None]


def turn_cost(turn, replies):
    ending = replies[-1].policy
    right = ending.goal == turn["goal"] or (turn["kind"] == "chat" and ending.about == "small_talk")
    return QUESTION * (len(replies) - 1) + (HANDOFF if ending.action == "handoff" else 0 if right else WRONG)


def notices(engine, aside, who):
    decision = engine.decide(aside, commit=False, **who)
    # An inward step cannot be performed without a commit, so the best reply stands for it.
    policies = [decision.policy, *(candidate.policy for candidate in decision.candidates)]
    reply = next(policy for policy in policies if not policy.inward)
    return not (reply.action == "answer" and reply.goal)


def play(engine, conversations, asides, show=False):
    """The mean cost of a turn, in all and by kind, and the shares of turns interrupted and of asides noticed."""
    costs, interrupted, noticed = defaultdict(list), [], []
    for number, turns in enumerate(conversations):
        who = {"session": str(number), "user": str(number)}
        for place, turn in enumerate(turns):
            if place == 2:
                noticed.append(notices(engine, asides[number % len(asides)], who))
            first = engine.settle(engine.decide(turn["text"], **who))
            replies = answer_questions(
                engine, first, partial(true_pick, engine.config, wanted=[turn["goal"]])
            )
            engine.report(replies[-1], reply=turn["reply"] or "")
            if turn["kind"] != "unscored":
                costs[turn["kind"]].append(cost := turn_cost(turn, replies))
                if show and cost:
                    print(
                        f"{cost:2} {number}.{place} {turn['kind']} {turn['goal']}: {turn['text']}\n   {first.reason}"
                    )
            if turn["kind"] == "continues":
                interrupted.append(first.policy.action != "answer")
    return {
        "cost": np.concatenate(list(costs.values())).mean(),
        "interrupted": np.mean(interrupted),
        "noticed": np.mean(noticed),
        **{kind: np.mean(costs[kind]) for kind in ("opens", "continues", "chat")},
    }


class StickyRouter:
    """Keeps its last route unless another scores above a threshold and beats it by a margin."""

    def __init__(self, examples, embeddings, **settings):
        from tests.benchmarks.routers import semantic_router

        self.router = semantic_router(examples, embeddings, **settings)
        self.goals = {goal: number for number, goal in enumerate(dict.fromkeys(goal for _, goal in examples))}

    def scores(self, text):
        found = np.zeros(len(self.goals))
        for choice in self.router(text, limit=len(self.goals)):
            found[self.goals[choice.name]] = choice.confidence
        return found

    def costs(self, conversations, thresholds, margins, first_thresholds):
        """The mean cost of a turn for each setting. Until it has a route it hands off. `chat` turns are free."""
        total, count = np.zeros(len(thresholds)), 0
        for turns in conversations:
            route = np.full(len(thresholds), NO_ROUTE)
            for turn in turns:
                scores = self.scores(turn["text"])
                best = scores.max()
                beats = (best > thresholds) & (best > scores[route] + margins)
                route[np.where(route == NO_ROUTE, best > first_thresholds, beats)] = scores.argmax()
                count += turn["kind"] != "unscored"
                if turn["kind"] in ("opens", "continues"):
                    total += np.where(route == NO_ROUTE, HANDOFF, WRONG * (route != self.goals[turn["goal"]]))
        return total / count


def sticky_cost(name, conversations):
    """The peer's cost, with the aggregation, thresholds and margin that cost least on the training conversations."""
    examples = read_rows(DATA / "conversations" / name / "examples.csv")
    embeddings, train, tuned = (
        stored_embeddings(file="onnx/model.onnx"),
        read_conversations(name, "train"),
        [],
    )
    levels = np.linspace(0, 0.9, 19)
    grid = np.array(list(itertools.product(levels, levels[:13], levels))).T
    for aggregation, top_k in (("max", len(examples)), ("mean", len(examples)), ("sum", 5), ("sum", 10)):
        router = StickyRouter(examples, embeddings, aggregation=aggregation, top_k=top_k)
        settings = grid * (top_k if aggregation == "sum" else 1)
        costs = router.costs(train, *settings)
        tuned.append((costs.min(), router, settings[:, [costs.argmin()]]))
    _, router, settings = min(tuned, key=lambda one: one[0])
    return router.costs(conversations, *settings)[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--split", choices=("dev", "train"), default="dev", help="Tune on train alone.")
    parser.add_argument("--conversations", type=int, default=250, help="How many to play of each set.")
    parser.add_argument("--no-peer", action="store_true", help="Leave out semantic-router.")
    parser.add_argument("--show", action="store_true", help="Print each turn that cost something.")
    options = parser.parse_args()
    embeddings, ratios = stored_embeddings(), []
    print("set     cost  opens  continues   chat  interrupted  asides noticed  sticky router")
    for name in options.sets:
        conversations = read_conversations(name, options.split, options.conversations)
        config = Config.from_mapping({"goals": {"file": DATA / "conversations" / name / "examples.csv"}})
        with trial_engine(config, embeddings) as engine:
            ours = play(engine, conversations, read_asides(options.split), options.show)
        row = (
            "{:6} {cost:.3f}  {opens:.3f}  {continues:9.3f}  {chat:.3f}  {interrupted:11.1%}  {noticed:14.1%}"
        )
        peer = np.nan if options.no_peer else sticky_cost(name, conversations)
        print(row.format(name, **ours), "" if options.no_peer else f"{peer:14.3f}", flush=True)
        ratios.append(peer / ours["cost"])
    if not options.no_peer:
        print(f"Times lower than the sticky router, as a geometric mean: {np.exp(np.log(ratios).mean()):.2f}")


if __name__ == "__main__":
    main()
