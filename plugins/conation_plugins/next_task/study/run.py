"""The whole study: every selector under every learner model, then the sensitivity checks."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from conation.errors import InputError, suggest
from conation.kernel.tasks import Floats
from conation_cli.display import progress
from conation_plugins.next_task.precision import NORM_WEIGHT
from conation_plugins.next_task.settings import Scoring
from conation_plugins.next_task.study import hypotheses
from conation_plugins.next_task.study.cohort import make_cohort, make_library
from conation_plugins.next_task.study.learner_models import LEARNER_MODELS
from conation_plugins.next_task.study.selectors import (
    BASELINES,
    SELECTORS,
    Chooser,
    free_energy,
    sampled_free_energy,
)
from conation_plugins.next_task.study.statistics import (
    Bootstrap,
    Estimate,
    goal_weighted_gain,
    measures,
    ratio,
)
from conation_plugins.next_task.study.trial import CohortTrial, TrialRecord

MAX_LEARNER_DAYS = 1_000_000


@dataclass(frozen=True, slots=True)
class Design:
    """The defaults are the paper's."""

    learners: int = 1000
    days: int = 28
    tasks: int = 150
    resamples: int = 10_000
    seed: int = 0
    models: tuple[str, ...] = tuple(LEARNER_MODELS)
    sensitivity: bool = True

    def __post_init__(self) -> None:
        if self.learners * self.days > MAX_LEARNER_DAYS:
            raise InputError(f"learners × days is over {MAX_LEARNER_DAYS:,}. Give fewer of either.")
        for name in self.models:
            if name not in LEARNER_MODELS:
                raise InputError(f"There is no learner model {name!r}. {suggest(name, LEARNER_MODELS)}")


@dataclass(frozen=True, slots=True)
class SelectorComparison:
    """The selectors under one learner model."""

    selectors: dict[str, dict[str, Estimate]]
    best_baseline: str
    gain_ratio: dict[str, Estimate]
    """Goal-weighted gain, over that of the best baseline."""
    p_values: dict[str, float]
    """Teaching against each baseline in goal-weighted gain: Mann–Whitney U, with Bonferroni's correction."""
    hypotheses: dict[str, hypotheses.Finding]


@dataclass(frozen=True, slots=True)
class Results:
    design: Design
    models: dict[str, SelectorComparison]
    sensitivity: dict[str, dict[str, Estimate]]
    """The paper's rule under the first learner model, with one thing changed."""


class _World:
    def __init__(self, design: Design) -> None:
        self.seed = design.seed
        library, cohort, resampling = np.random.default_rng(design.seed).spawn(3)
        self.library, self.difficulties = make_library(design.tasks, library)
        self.cohort = make_cohort(design.learners, design.days, cohort)
        self.bootstrap = Bootstrap(design.learners, design.resamples, resampling)

    def trial(self, model: str, selector: Chooser, norm_weight: float = NORM_WEIGHT) -> TrialRecord:
        truth = LEARNER_MODELS[model](self.cohort, self.library.main_axis, self.difficulties)
        return CohortTrial(truth, self.library, selector, self.seed, norm_weight).run()

    def estimates(
        self, model: str, selector: Chooser, norm_weight: float = NORM_WEIGHT
    ) -> dict[str, Estimate]:
        return _estimates(measures(self.trial(model, selector, norm_weight), self.bootstrap))


def _estimates(draws: dict[str, Floats]) -> dict[str, Estimate]:
    return {name: Estimate.of(values) for name, values in draws.items()}


def _compare(world: _World, model: str) -> SelectorComparison:
    from scipy.stats import mannwhitneyu

    outcomes = {name: world.trial(model, selector) for name, selector in progress(SELECTORS.items(), model)}
    draws = {name: measures(outcome, world.bootstrap) for name, outcome in outcomes.items()}
    gains = {name: values["goal_weighted_gain"] for name, values in draws.items()}
    best = max(BASELINES, key=lambda name: gains[name][0])
    tests = {
        name: mannwhitneyu(goal_weighted_gain(outcomes["teaching"]), goal_weighted_gain(outcomes[name]))
        for name in BASELINES
    }
    return SelectorComparison(
        selectors={name: _estimates(rows) for name, rows in draws.items()},
        best_baseline=best,
        gain_ratio={name: Estimate.of(ratio(gain, gains[best])) for name, gain in gains.items()},
        p_values={name: float(np.fmin(1, test.pvalue * len(tests))) for name, test in tests.items()},
        hypotheses={
            "H1": hypotheses.precision_predicts_engagement(outcomes["paper"], world.bootstrap),
            "H2": hypotheses.learning_peaks_midway(outcomes["random"], world.bootstrap),
            "H3": hypotheses.share_shifts_with_level(outcomes["paper"], world.bootstrap),
            "H4": hypotheses.beats_the_baselines(draws),
        },
    )


def _penalties_times(factor: float) -> Chooser:
    usual = Scoring(rule="paper")
    task, axis = usual.task_penalty * factor, usual.axis_penalty * factor
    return partial(free_energy, Scoring(rule="paper", task_penalty=task, axis_penalty=axis))


_VARIANTS: dict[str, tuple[Chooser, float]] = {
    "I from 10 samples": (partial(sampled_free_energy, 10), NORM_WEIGHT),
    "I from 200 samples": (partial(sampled_free_energy, 200), NORM_WEIGHT),
    "no population norm": (SELECTORS["paper"], 0.0),
    "penalties ÷ 3": (_penalties_times(1 / 3), NORM_WEIGHT),
    "penalties × 3": (_penalties_times(3), NORM_WEIGHT),
}


def run_study(design: Design) -> Results:
    with threadpool_limits(1):  # the products are small, and threads stall on a busy machine
        world = _World(design)
        models = {model: _compare(world, model) for model in design.models}
        sensitivity = {}
        if design.sensitivity:
            model = design.models[0]
            sensitivity["unchanged"] = models[model].selectors["paper"]
            sensitivity |= {name: world.estimates(model, *variant) for name, variant in _VARIANTS.items()}
            doubled = _World(replace(design, learners=2 * design.learners))
            sensitivity["twice the learners"] = doubled.estimates(model, SELECTORS["paper"])
    return Results(design, models, sensitivity)
