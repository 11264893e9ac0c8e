"""Moves one learner's beliefs between their stored form and the response model's arrays."""

from __future__ import annotations

import numpy as np

from conation.kernel import bayes_update
from conation.kernel.tasks import Floats, Integers
from conation_plugins.next_task import scoring
from conation_plugins.next_task.learner import Skills, Track
from conation_plugins.next_task.library import TaskLibrary
from conation_plugins.next_task.progress import AxisProgress
from conation_plugins.next_task.response import AXIS_FORM_MEMORY, Learners, ResponseModel
from conation_plugins.next_task.settings import Fading

DAY = 86_400.0
_SCALARS = ("offset", "offset_variance", "scale", "scale_variance")


def fresh(model: ResponseModel) -> Skills:
    state = model.newcomers(1, 0)
    scalars = {name: getattr(state, name).item() for name in _SCALARS}
    return Skills(levels=model.levels.tolist(), form=state.form[0].tolist(), **scalars)


def track(beliefs: Skills, model: ResponseModel, axis: str) -> Track:
    """The learner's track on an axis, begun if need be."""
    if axis not in beliefs.tracks:
        beliefs.tracks[axis] = Track(posterior=model.prior.tolist(), form=[0.0] * len(AXIS_FORM_MEMORY))
    return beliefs.tracks[axis]


def rescale(beliefs: Skills, model: ResponseModel) -> None:
    """If the config's levels have changed, share each old level's probability between its neighbours."""
    levels = model.levels.tolist()
    if beliefs.levels != levels:
        shares = np.array([np.interp(beliefs.levels, levels, one) for one in np.eye(len(levels))])
        for kept in beliefs.tracks.values():
            posterior = shares @ kept.posterior + 1e-6
            kept.posterior = (posterior / posterior.sum()).tolist()
        beliefs.levels = levels


def retention(beliefs: Skills, library: TaskLibrary, fading: Fading, now: float) -> Floats:
    """For each axis, the share of skill that time away has left."""
    days_away, good_days = np.zeros((2, len(library.axes)))
    for axis, kept in beliefs.tracks.items():
        if (at := library.axis_index.get(axis)) is not None and kept.practised_at is not None:
            days_away[at], good_days[at] = (now - kept.practised_at) / DAY, kept.good_days
    return scoring.retention(days_away, good_days, fading)


def to_arrays(beliefs: Skills, library: TaskLibrary, retained: Floats) -> Learners:
    state = library.model.newcomers(1, len(library.axes))
    for name in _SCALARS:
        getattr(state, name)[0] = getattr(beliefs, name)
    state.form[0], state.last_track[0] = beliefs.form, library.axis_index.get(beliefs.last_axis or "", -1)
    for axis, kept in beliefs.tracks.items():
        if (at := library.axis_index.get(axis)) is not None:
            state.posterior[:, at], state.axis_form[at] = kept.posterior, kept.form
            state.attempts[at] = kept.attempts
    if retained.min() < 1:
        state.posterior = library.model.faded(state.posterior, retained)
    return state


def from_arrays(beliefs: Skills, library: TaskLibrary, state: Learners, axes: Integers, now: float) -> None:
    """Keep the state after an answer on these axes."""
    for name in _SCALARS:
        setattr(beliefs, name, getattr(state, name).item())
    beliefs.form, beliefs.last_axis = state.form[0].tolist(), library.axes[state.last_track[0]]
    for at in axes:
        kept = track(beliefs, library.model, library.axes[at])
        kept.posterior, kept.form = state.posterior[:, at].tolist(), state.axis_form[at].tolist()
        kept.attempts, kept.practised_at = state.attempts[at].item(), now


def place(beliefs: Skills, model: ResponseModel, axis: str, level: float, now: float) -> None:
    """Believe that the learner works at about this level."""
    without_offset = level - beliefs.offset / beliefs.scale * model.unit
    kept = track(beliefs, model, axis)
    kept.posterior, kept.practised_at = model.belief_around(without_offset, model.unit / 2).tolist(), now


def tilt(beliefs: Skills, model: ResponseModel, axis: str, evidence: float) -> None:
    """Take in soft evidence: each step up the scale becomes e^evidence times as likely."""
    kept = track(beliefs, model, axis)
    kept.posterior = bayes_update(kept.posterior, evidence * model.grid).tolist()


def describe_axes(
    beliefs: Skills, library: TaskLibrary, goal: dict[str, float], fading: Fading, now: float
) -> dict[str, AxisProgress]:
    retained = retention(beliefs, library, fading, now)
    state, model = to_arrays(beliefs, library, retained), library.model
    deviations = model.levels[:, None] - model.levels @ state.posterior
    spreads, levels = np.sqrt((deviations**2 * state.posterior).sum(axis=0)), model.working_levels(state)[0]
    return {
        axis: AxisProgress(
            level=levels[at],
            spread=spreads[at],
            posterior=state.posterior[:, at].tolist(),
            goal_weight=goal.get(axis, 0.0),
            attempts=int(state.attempts[at]),
            retention=retained[at],
            review_due=bool(retained[at] < fading.review_below and goal.get(axis)),
        )
        for at, axis in enumerate(library.axes)
    }
