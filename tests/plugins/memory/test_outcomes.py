import numpy as np
import pytest
from sklearn.linear_model import Ridge

from conation_plugins.memory.outcomes import PRIOR_OUTCOMES, PRIOR_OUTCOMES_BY_TOPIC, Correction, features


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
