"""The peers of the intent benchmark, each with the settings that cost least on the calibration file."""

import itertools
import random
from collections import defaultdict

import numpy as np
from semantic_router import IndexedRouter, Route
from semantic_router.encoders import DenseEncoder

WRONG, QUESTION, HANDOFF, OPTIONS, SLIP = 10, 1, 4, 3, 0.05


def semantic_router(examples, embeddings, **settings):
    class Encoder(DenseEncoder):
        def __call__(self, docs):
            return embeddings.embed_documents(docs)

        async def acall(self, docs):
            return self(docs)

    utterances = defaultdict(list)
    for text, goal in examples:
        utterances[goal].append(text)
    routes = [Route(name=goal, utterances=texts) for goal, texts in utterances.items() if goal]
    return IndexedRouter(Encoder(name="local"), routes, **settings)


def rank(router, requests):
    """Each request's six best (goal, score), as semantic-router ranks them."""
    return [[(choice.name, choice.confidence) for choice in router(text, limit=6)] for text, _ in requests]


def ending(goal, truth):
    return 0 if goal == truth else HANDOFF if goal is None else WRONG


def menus(ranked, truth, questions, number=None):
    """The cost of offering the ranking three at a time: in expectation, or for the scripted user of that number."""
    options = [goal for goal, _ in ranked[:OPTIONS]]
    meant = truth if truth in options else None

    def after(pick, rng):
        if pick is None and questions > 1:
            return menus(ranked[OPTIONS:], truth, questions - 1, rng)
        return ending(pick, truth)

    if number is None:
        slipped = np.mean([after(pick, None) for pick in (*options, None)])
        return QUESTION + (1 - SLIP) * after(meant, None) + SLIP * slipped
    rng = number if isinstance(number, random.Random) else random.Random(str(number))
    return QUESTION + after(rng.choice([*options, None]) if rng.random() < SLIP else meant, rng)


class Thresholds:
    """Hand off under `low`; answer from `high` with a lead of `margin`; otherwise ask. With no questions, no menu."""

    def __init__(self, rankings, requests, questions, scope=None):
        """`scope`, where given, is compared with `low` in place of the best score."""
        self.questions = questions
        best, lead, scope, costs = self._table(rankings, requests, scope, scripted=False)
        lows, highs = (
            np.append(np.quantile(x, np.linspace(0, 1, 41)), [-np.inf, np.inf]) for x in (scope, best)
        )
        margins = np.append(np.quantile(lead, np.linspace(0, 0.8, 9)), 0)
        grid = itertools.product(lows, highs, margins) if questions else ((low, -np.inf, 0) for low in lows)
        self.tuned_cost, self.settings = min((self._cost(s, best, lead, scope, costs), s) for s in grid)

    def cost(self, rankings, requests, scope=None):
        return self._cost(self.settings, *self._table(rankings, requests, scope, scripted=True))

    def _table(self, rankings, requests, scope, scripted):
        best, second = np.array([[ranked[0][1], ranked[1][1]] for ranked in rankings]).T
        costs = [
            (
                ending(None, truth),
                ending(ranked[0][0], truth),
                menus(ranked, truth, self.questions, n if scripted else None),
            )
            for n, (ranked, (_, truth)) in enumerate(zip(rankings, requests, strict=True))
        ]
        return best, best - second, best if scope is None else np.array(scope), np.array(costs).T

    @staticmethod
    def _cost(settings, best, lead, scope, costs):
        (low, high, margin), (handoff, answer, ask) = settings, costs
        return np.where(scope < low, handoff, np.where((best >= high) & (lead >= margin), answer, ask)).mean()
