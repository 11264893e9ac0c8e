import numpy as np
import pytest
from sklearn.linear_model import Ridge

from conation.plugin import Record
from conation_plugins.memory.outcomes import (
    PRIOR_OUTCOMES,
    PRIOR_OUTCOMES_BY_TOPIC,
    Correction,
    Outcomes,
    features,
)


def test_adding_and_taking_out_outcomes_matches_a_fit_on_those_that_remain():
    rng = np.random.default_rng(0)
    vectors, surprises = (rng.normal(size=(300, 384)) / 20).astype(np.float32), rng.normal(size=300)
    correction = Correction()
    correction.update(list(vectors[:299]), surprises[:299])
    correction.update(list(vectors[299:]), surprises[299:])
    correction.update(list(vectors[:2]), surprises[:2], sign=-1)
    scaled = features(vectors) / np.sqrt([PRIOR_OUTCOMES, *[PRIOR_OUTCOMES_BY_TOPIC] * 384])
    expected = Ridge(alpha=1, fit_intercept=False).fit(scaled[2:], surprises[2:]).predict(scaled[:5])
    assert [correction.predict(row) for row in features(vectors[:5])] == pytest.approx(expected)


def test_a_user_shares_one_outcome_and_keeps_the_rest_until_feedback_replaces_them():
    vector = np.full(384, 384**-0.5, np.float32)

    def outcomes(view, success):
        data = {"way": "direct", "expected": 0.5, "success": success}
        return Outcomes.fold(view, [Record(str(n), data, "?", vector, "ann") for n in range(30)])

    def changes(view):
        return [view.correct("direct", user, features(vector), learning=False) for user in ("ann", "bo")]

    view = outcomes(None, success=True)
    (own, own_count), (others, others_count) = changes(view)
    assert (own_count, others_count) == (30, 1)
    assert own > 0.45 > 0.15 > others > 0
    assert np.array(changes(outcomes(view, False))) == pytest.approx(np.array([(-own, 30), (-others, 1)]))
