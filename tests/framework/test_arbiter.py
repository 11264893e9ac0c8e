import pytest

from conation.errors import InputError
from conation.voting.arbiter import Reliability, Rules, Vote, rule

RULES = Rules()


def test_confidence_is_weighed_by_reliability():
    votes = {"a": Vote("x", 0.9), "b": Vote("y", 0.6)}
    assert rule(votes, {}, Rules()).choice == "x"
    assert rule(votes, {"a": 0.5}, Rules()).choice == "y"
    assert rule(votes | {"c": Vote("y", 0.5)}, {}, Rules()).choice == "y"


def test_only_different_choices_can_tie():
    assert rule({"a": Vote("x", 0.8), "b": Vote("y", 0.78)}, {}, Rules()).deadlock
    assert rule({"a": Vote("x", 0), "b": Vote("y", 0)}, {}, Rules(tie=0)).deadlock
    assert not rule({"a": Vote("x", 0.8), "b": Vote("x", 0.8)}, {}, Rules()).deadlock


@pytest.mark.parametrize(("conflicts", "weight"), [(5, 1.0), (45, 0.96), (100, 0.905)])
def test_a_weight_decays_by_the_formula_once(conflicts, weight):
    reliability = Reliability()
    for event in range(100):
        reliability.record({"a": "x", "b": "x", "odd": "y" if event < conflicts else "x"}, RULES)
    for _ in range(2):
        reliability.recalibrate(RULES)
        assert reliability.weights == pytest.approx({"a": 1, "b": 1, "odd": weight})


def test_a_weight_recovers_with_accuracy():
    reliability = Reliability({"a": 0.5, "b": 0.5, "c": 0.5})
    reliability.judge("1", {"a": "x", "b": "y"}, "y", right=True)
    reliability.judge("1", {"a": "x", "b": "y"}, "x", right=True)
    reliability.judge("2", {"b": "y", "c": "z"}, "y", right=False)
    reliability.recalibrate(RULES)
    assert reliability.weights == pytest.approx({"a": 0.55, "b": 0.45, "c": 0.5})


@pytest.mark.parametrize("confidence", [1.5, -1, float("nan"), "high"])
def test_a_bad_confidence_is_refused(confidence):
    with pytest.raises(InputError, match="confidence"):
        Vote("x", confidence)
