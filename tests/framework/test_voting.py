import json

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier

from conation.errors import InputError
from conation.voting.gate import CommitGate, verdict
from conation.voting.outliers import Outliers


@pytest.mark.parametrize(
    ("share", "expected"), [(0.6, "committed"), (0.59, "held"), (0.4, "held"), (0.39, "archived")]
)
def test_a_share_of_votes_has_one_verdict(share, expected):
    assert verdict(share) == expected


def test_the_gate_holds_everything_until_it_has_evidence():
    features = np.random.default_rng(0).normal(size=(500, 3))
    gate = CommitGate.from_json(CommitGate.fit(features, np.arange(500) < 5).to_json())
    assert {verdict(share) for share in gate.shares(features)} == {"held"}


def test_the_stored_forest_votes_as_scikit_learn_does():
    rng = np.random.default_rng(0)
    features, unseen = rng.normal(size=(2, 600, 5))
    useful = features[:, 0] + rng.normal(size=600) > 0.7
    gate = CommitGate.from_json(json.loads(json.dumps(CommitGate.fit(features, useful).to_json())))
    forest = RandomForestClassifier(
        64, max_depth=8, min_samples_leaf=10, class_weight="balanced", random_state=0
    )
    votes = [tree.predict(unseen) for tree in forest.fit(features, useful).estimators_]
    assert gate.shares(unseen) == pytest.approx(np.mean(votes, axis=0))


def test_heavy_tails_widen_the_cutoff():
    rng = np.random.default_rng(0)
    sample, unseen = rng.normal(size=(2, 1000, 64)) * rng.uniform(0.5, 1.5, size=(2, 1000, 1))
    assert Outliers.fit(sample).flags(unseen).mean() > 0.1
    assert Outliers.fit(sample, heavy_tails=True).flags(unseen).mean() < 0.01


def test_the_cutoff_is_three_in_one_dimension():
    assert Outliers.fit(np.random.default_rng(0).normal(size=(100, 1))).cutoff == pytest.approx(3)


@pytest.mark.parametrize("size", [100, 2000])
def test_ordinary_points_in_128_dimensions_are_not_flagged(size):
    rng = np.random.default_rng(0)
    units = rng.uniform(0.01, 100, size=128)
    outliers = Outliers.fit(rng.normal(size=(size, 128)) * units)
    ordinary = rng.normal(size=(1000, 128)) * units
    assert (outliers.distances(ordinary) > 3).all()
    assert outliers.flags(ordinary).mean() < 0.03
    assert outliers.flags(ordinary + 1.5 * units).all()


def test_a_constant_column_is_allowed_and_a_gap_is_not():
    sample = np.column_stack([np.arange(50.0), np.ones(50)])
    assert Outliers.fit(sample).flags([[20, 1], [20, 2]]).tolist() == [False, True]
    with pytest.raises(InputError, match="finite"):
        Outliers.fit([[1.0], [np.nan], [2.0]])
