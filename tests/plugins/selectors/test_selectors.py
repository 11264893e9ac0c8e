import pytest

from tests.framework.support import BARE, Stated


def test_sampling_follows_q_and_logs_its_propensity(make_engine):
    engine = make_engine({"plugins": BARE | {"selectors": {"mode": "sample"}}}, plugins=[Stated], seed=0)
    decisions = [engine.decide("0.88", session="s", user="u", commit=False) for _ in range(300)]
    chances = {candidate.policy.action: candidate.probability for candidate in decisions[0].candidates}
    assert 0.2 < chances["ask"] < 0.8
    assert sum(d.policy.action == "ask" for d in decisions) / 300 == pytest.approx(chances["ask"], abs=0.08)
    assert all(d.propensity == pytest.approx(chances[d.policy.action]) for d in decisions)
