import json
from dataclasses import asdict

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from conation.errors import InputError
from conation_plugins.next_task.study.cohort import CONDITION, make_cohort, make_library
from conation_plugins.next_task.study.learner_models import LEARNER_MODELS, Zone
from conation_plugins.next_task.study.run import Design, run_study
from conation_plugins.next_task.study.selectors import SELECTORS
from conation_plugins.next_task.study.statistics import Bootstrap
from conation_plugins.next_task.study.trial import CohortTrial


def test_the_cohort_is_the_papers():
    cohort = make_cohort(1000, 28, np.random.default_rng(0))
    groups = [slice(0, 250), slice(250, 600), slice(600, 900), slice(900, 1000)]
    assert [cohort.levels[group].mean() for group in groups] == pytest.approx([8.5, 10, 11, 8.5], abs=0.25)
    assert [cohort.baseline[group].mean() for group in groups] == pytest.approx([55, 42, 32, 25], abs=2.5)
    assert np.corrcoef(cohort.levels[groups[1]].T)[0, 1:].mean() == pytest.approx(0.35, abs=0.08)
    assert cohort.present.sum() / 28_000 == pytest.approx(2.1, abs=0.02)


@pytest.mark.parametrize("name", SELECTORS)
def test_every_selector_keeps_the_safety_rules(name):
    rng = np.random.default_rng(0)
    (library, difficulties), cohort, given = make_library(150, rng), make_cohort(300, 3, rng), []

    class Watched(CohortTrial):
        def _deliver(self, slot, who, tasks):
            given.extend(
                (slot, learner, library.tasks[task]) for learner, task in zip(who, tasks, strict=True)
            )
            super()._deliver(slot, who, tasks)

    trial = Watched(Zone(cohort, library.main_axis, difficulties), library, SELECTORS[name], 0, 0.15)
    assert (trial.run().deliveries["regret"] >= 0).all()
    assert {task.regulation for slot, who, task in given if cohort.rmssd[slot, who] < 15} == {True}
    assert max(task.difficulty for slot, who, task in given if trial.precision[slot, who] < 0.35) <= 10
    assert {CONDITION in task.contraindications for _, who, task in given if cohort.has_condition[who]} == {
        False
    }


def test_the_auc_and_its_interval_match_a_plain_bootstrap():
    rng = np.random.default_rng(0)
    scores = (rng.normal(size=(12, 80)) + rng.normal(size=80)).round(1)
    outcomes, given = scores + rng.logistic(size=scores.shape) > 0, rng.random(scores.shape) < 0.7
    bootstrap = Bootstrap(80, 40, rng)
    plain = [
        roc_auc_score(outcomes[given], scores[given], sample_weight=(given * counts)[given])
        for counts in bootstrap.counts
    ]
    draws = bootstrap.auc(scores, outcomes, given)
    assert draws[0] == pytest.approx(plain[0], abs=1e-6)
    assert draws == pytest.approx(plain, abs=0.005)


def test_teaching_leads_the_baselines_under_each_learner_model():
    results = run_study(Design(learners=200, resamples=200, sensitivity=False))
    assert list(results.models) == list(LEARNER_MODELS)
    for comparison in results.models.values():
        assert comparison.gain_ratio["teaching"].value >= 1.3
        assert comparison.selectors["teaching"]["share_gap"].value < 0.1
        assert list(comparison.hypotheses) == ["H1", "H2", "H3", "H4"]


def test_the_smallest_study_is_repeatable_and_the_largest_is_refused():
    design = Design(learners=10, days=1, tasks=10, resamples=100)
    assert json.dumps(asdict(run_study(design)), allow_nan=False) == json.dumps(asdict(run_study(design)))
    with pytest.raises(InputError, match="over 1,000,000"):
        Design(learners=20_000, days=365)
