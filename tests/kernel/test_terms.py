import math
import subprocess
import sys

import numpy as np
import pytest
from scipy import integrate, special, stats

from conation import kernel
from tests.kernel.reference import assert_close, dirichlet_gain, random_table

pytestmark = pytest.mark.filterwarnings("error")


def test_scipy_is_not_imported_until_novelty_needs_it():
    code = (
        "import sys; from conation.kernel import GenerativeModel;"
        "GenerativeModel([[[1, 0], [0, 1]]]).score([[1, 0]]).risk; assert 'scipy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-12)])
def test_terms_broadcast_and_match_scipy(dtype, tolerance):
    rng = np.random.default_rng(0)
    likelihood = random_table(rng, (3, 5, 4), 0.3, dtype).transpose(1, 0, 2)
    belief, preferred = random_table(rng, (4, 1, 2), 0.3, dtype).T, random_table(rng, (3,), dtype=dtype)
    outcomes = kernel.predict_outcomes(likelihood, belief)
    joint = likelihood * belief[..., None, :]
    gain = kernel.information_gain(likelihood, belief)
    assert (gain.shape, gain.dtype) == ((2, 5), dtype)
    assert_close(
        gain, special.rel_entr(joint, outcomes[..., None] * belief[..., None, :]).sum((-1, -2)), tolerance
    )
    assert_close(kernel.entropy(likelihood, axis=1), stats.entropy(likelihood, axis=1), tolerance)
    risk = kernel.risk(outcomes, np.log(preferred))
    assert_close(risk, stats.entropy(outcomes, preferred, axis=-1), tolerance)
    other_reading = kernel.cross_entropy(outcomes, np.log(preferred)) - gain
    assert_close(risk + kernel.ambiguity(likelihood, belief), other_reading, tolerance)


def test_zeros_are_exact():
    assert kernel.entropy([1, 0]) == 0
    assert kernel.risk([1, 0], [0, -np.inf]) == 0
    assert kernel.kl_divergence([0.5, 0.5], [1, 0]) == np.inf
    assert_close(kernel.bayes_update([0.5, 0.5, 0], [-5000, -5000 - math.log(3), 0]), [0.75, 0.25, 0])


def test_novelty_is_the_expected_divergence_of_the_update():
    counts = np.array([[1, 0.01, 40, 0], [1, 2, 3, 5], [0, 0.3, 7, 0]])
    assert_close(kernel.novelty(counts, np.eye(4)), [dirichlet_gain(column) for column in counts.T], 1e-12)
    many = np.full((3, 1), 1e6, np.float32)
    assert kernel.novelty(many, [1]) == pytest.approx((3 - 1) / (2 * 3e6), rel=1e-4)


def test_precision_follows_affect_and_is_never_negative():
    assert kernel.precision(0, 0) == 1
    assert kernel.precision(1, -1, base=2) == pytest.approx(2.4)
    assert kernel.precision(-1, -1, arousal_gain=2) == 0


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("scale", [1, 10, 1000])
def test_policy_posterior_is_a_softmax(dtype, scale):
    rng = np.random.default_rng(0)
    efe, habit = (scale * rng.normal(size=(20, 6))).astype(dtype), rng.normal(size=6).astype(dtype)
    posterior = kernel.policy_posterior(efe, 1.3, habit)
    assert posterior.dtype == dtype
    assert_close(posterior, special.softmax(habit - 1.3 * efe.astype(float), axis=-1), 1e-5)


@pytest.mark.parametrize(
    ("efe", "precision", "habit", "expected"),
    [
        ([1, 9], 0, [0.75, 0.25], [0.75, 0.25]),
        ([1, np.inf], 0, None, [1, 0]),
        ([1e308, -1e308], 0, None, [0.5, 0.5]),
        ([1e308, -1e308], 16, None, [0, 1]),
        ([1e300, 1e300], 1, [0.75, 0.25], [0.75, 0.25]),
        ([np.inf, np.inf], 1, [0.75, 0.25], [0.75, 0.25]),
        ([0, np.inf], 1, [0, 1], [0, 1]),
        (np.float32([0, 0]), 1e300, None, [0.5, 0.5]),
    ],
)
def test_policy_posterior_at_the_extremes(efe, precision, habit, expected):
    with np.errstate(divide="ignore"):
        log_habit = habit and np.log(habit)
    assert_close(kernel.policy_posterior(efe, precision, log_habit), expected)


def test_gaussian_terms_match_integration():
    predicted, preferred = stats.norm(0.3, math.sqrt(0.7)), stats.norm(-1, math.sqrt(2))
    divergence, _ = integrate.quad(
        lambda x: predicted.pdf(x) * (predicted.logpdf(x) - preferred.logpdf(x)), -12, 12
    )
    assert_close(kernel.gaussian_risk(0.3, 0.7, -1, 2), divergence)
    assert_close(kernel.gaussian_ambiguity([0.7, 2]), predicted.entropy() + preferred.entropy())
    assert_close(kernel.gaussian_information_gain([1.3], 0.7), preferred.entropy() - predicted.entropy())


@pytest.mark.parametrize("variance", [1e-30, 1e-3, 1e30])
def test_gaussian_terms_are_stable_at_1024_dimensions(variance):
    means = np.random.default_rng(0).normal(size=(3, 1024)).astype(np.float32)
    variances = np.full(1024, variance, np.float32)
    assert kernel.gaussian_risk(means, variances, means, variances).tolist() == [0, 0, 0]
    assert_close(kernel.gaussian_risk(means, 2 * variance, means, variance), [512 * (1 - math.log(2))] * 3)
    nearly = kernel.gaussian_risk(means[0], variance * (1 + 1e-6), means[0], variance)
    assert nearly == pytest.approx(256e-12, rel=1e-4)
    assert kernel.gaussian_ambiguity(variances) == pytest.approx(
        1024 * stats.norm(0, variance**0.5).entropy()
    )
