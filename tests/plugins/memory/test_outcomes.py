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


VECTOR = np.full(384, 384**-0.5, np.float32)


def outcomes(view, user, count, success=True):
    data = {"way": "direct", "expected": 0.5, "success": success}
    return Outcomes.fold(view, [Record(f"{user} {n}", data, "?", VECTOR, user) for n in range(count)])


def learned(view, user):
    return view.correct("direct", user, features(VECTOR), learning=False)


def test_a_user_shares_as_many_outcomes_as_the_third_busiest_and_keeps_the_rest():
    view = outcomes(outcomes(None, "ann", 30), "bo", 5)
    assert learned(view, "stranger") == (0, 0)
    view = outcomes(view, "cy", 2)
    (own, own_count), (others, others_count) = learned(view, "ann"), learned(view, "stranger")
    assert (own_count, others_count) == (34, 6)
    assert own > 0.45 > others > 0
    for user, count in (("ann", 30), ("bo", 5), ("cy", 2)):
        view = outcomes(view, user, count, success=False)
    assert learned(view, "ann") == pytest.approx((-own, 34))


def test_anonymous_conversations_teach_only_themselves():
    view = None
    for number in range(10):
        view = outcomes(view, f"anonymous:{number}", 3)
    assert learned(view, "stranger") == (0, 0)
    assert learned(view, "anonymous:0")[1] == 3
