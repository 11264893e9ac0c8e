"""The vectorized plan scorer against a plain recursion over the same plans."""

import itertools

import numpy as np
import pytest

from conation.kernel import dialogue, information_gain
from conation.kernel.dialogue import EFE, InwardChoices, QuestionTree, read_terms

BETA = 3.0


def best(belief, endings, tables, prices, depth, barred=None):
    options = [BETA * (endings @ belief).min()]
    if depth:
        options += [ask(belief, endings, tables, prices, depth, q) for q in range(len(tables)) if q != barred]
    return min(options)


def ask(belief, endings, tables, prices, depth, question):
    total = BETA * prices[question] - information_gain(tables[question], belief)
    for row in tables[question]:
        if chance := row @ belief:
            total += chance * best(row * belief / chance, endings, tables, prices, depth - 1, question)
    return total


@pytest.mark.parametrize("depth", [1, 2])
@pytest.mark.parametrize("seed", range(15))
def test_agrees_with_recursion(seed, depth):
    rng = np.random.default_rng(seed)
    tables = [rng.dirichlet(np.full(rng.integers(2, 5), 0.3), size=6).T for _ in range(3)]
    tables.append(np.eye(2)[[0, 1, 1, 1, 1, 1]].T)  # exact zeros
    belief, prices = rng.dirichlet(np.full(6, 0.5)), rng.uniform(0.1, 1.5, 4).tolist()
    endings = rng.uniform(3, 10, (2, 6, 6)) * (1 - np.eye(6))
    terms = QuestionTree(tables).score(belief, endings, prices, BETA, depth)
    for context, costs in enumerate(endings):
        expected = [best(belief, costs, tables, prices, 0)]
        expected += [ask(belief, costs, tables, prices, depth, q) for q in range(4)]
        np.testing.assert_allclose(terms[EFE, context], expected, atol=1e-9)


def test_both_readings_of_a_confirmation():
    table, belief = np.array([[0.9, 0.1], [0.1, 0.9]]), np.array([0.5, 0.5])
    terms = QuestionTree([table]).score(belief, 10 * (1 - np.eye(2))[None], [1.0], BETA, 1)
    read = read_terms(terms[:, 0, 1], BETA)
    assert read["expected_cost"] == pytest.approx(2.0)
    assert read["information_gain"] == pytest.approx(0.368064, abs=1e-6)
    assert read["risk"] + read["ambiguity"] == pytest.approx(read["pragmatic"] - read["information_gain"])


def test_a_withheld_question_is_never_planned_second():
    tree = QuestionTree([np.full((2, 2), 0.5), np.eye(2)])
    terms = tree.score(np.array([0.5, 0.5]), 10 * (1 - np.eye(2))[None], [1.0, np.inf], BETA, 2)
    assert terms[EFE, 0, 1] == pytest.approx(BETA * 6)


def test_acts_that_pay_only_together_are_planned_together():
    def step(hazard, cost):
        after = np.full((2, 2), np.nan)
        after[1, hazard] = 0
        return InwardChoices(np.arange(2), np.ones(2), np.array([0, cost]), np.zeros(2), after)

    paths = dialogue.expand(np.array([0.9, 0.9]), [step(0, 1.0), step(1, 2.0)])
    assert paths.hazards.tolist() == [list(pair) for pair in itertools.product([0.9, 0], repeat=2)]
    costs = 10 * (1 - (1 - paths.hazards).prod(axis=1))
    outward = np.array([dialogue.ending_terms(cost, BETA) for cost in costs]).T
    terms, taken = dialogue.best_plans(paths, outward, BETA)
    assert terms[EFE].tolist() == pytest.approx([9, 9])
    assert taken.tolist() == [1, 1]


@pytest.mark.parametrize("table", [[[0.5, 0.5], [0.4, 0.5]], [[np.nan, 1], [0, 0]], [[1.5, 0], [-0.5, 1]]])
def test_a_table_that_is_not_a_likelihood_is_refused(table):
    with pytest.raises(ValueError, match="sum to 1"):
        QuestionTree([table])


@pytest.mark.parametrize("depth", [1, 2])
def test_withholding_questions_is_the_same_as_never_having_them(depth):
    rng = np.random.default_rng(0)
    tables = [rng.dirichlet(np.ones(replies), 5).T for replies in (2, 3, 4, 2)]
    belief, endings, tree = rng.dirichlet(np.ones(5)), 10 * rng.random((2, 4, 5)), QuestionTree(tables)
    for kept in ([0, 1, 2, 3], [1, 3], [2], [], [1, 3]):
        costs = [0.1 if place in kept else np.inf for place in range(4)]
        terms = tree.score(belief, endings, costs, 3.0, depth)
        alone = QuestionTree([tables[i] for i in kept], 5).score(
            belief, endings, [0.1] * len(kept), 3.0, depth
        )
        assert terms[:, :, [0, *(place + 1 for place in kept)]] == pytest.approx(alone)
        assert (terms[0, :, 1:] > 1e20).sum() == 2 * (4 - len(kept))
