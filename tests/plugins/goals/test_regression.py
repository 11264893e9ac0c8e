import numpy as np

from conation.embedding import unit
from conation_plugins.goals.classifier import regression


def test_hiding_rows_equals_a_fit_that_lacks_them():
    rng = np.random.default_rng(0)
    vectors, labels = unit(rng.normal(size=(40, 16)).astype(np.float32)), rng.integers(0, 4, 40)
    hidden, classes = np.arange(40) % 5 == 0, np.arange(4)
    lacking = regression.Fit(vectors[~hidden], labels[~hidden], 3, 0).regression
    found = regression.Fit(vectors, labels, 3, 0).scores_without(hidden, np.flatnonzero(hidden))
    assert np.allclose(found, [lacking.scores(vector, classes) for vector in vectors[hidden]], atol=1e-3)


def test_too_many_goals_leave_it_silent(monkeypatch):
    monkeypatch.setattr(regression, "MAX_POINTS", 4)
    vectors, labels = np.eye(6, dtype=np.float32), np.arange(6) % 3
    fit = regression.Fit(vectors, labels, 3, 0)
    assert not fit.regression.scores(vectors[0], np.arange(4)).any()
    assert not fit.scores_without(labels == 0, np.array([0, 3])).any()
