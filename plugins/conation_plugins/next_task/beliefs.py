"""Moves one learner's beliefs between their stored form and the response model's arrays."""

from __future__ import annotations

import numpy as np

from conation.kernel import bayes_update
from conation_plugins.next_task.library import Library
from conation_plugins.next_task.records import AxisProgress, Beliefs, Track
from conation_plugins.next_task.response import AXIS_FORM_MEMORY, Learners, ResponseModel

_SCALARS = ("offset", "offset_variance", "scale", "scale_variance")


def fresh(model: ResponseModel) -> Beliefs:
    state = model.newcomers(1, 0)
    scalars = {name: getattr(state, name).item() for name in _SCALARS}
    return Beliefs(levels=model.levels.tolist(), form=state.form[0].tolist(), **scalars)


def track(beliefs: Beliefs, model: ResponseModel, axis: str) -> Track:
    """The learner's track on an axis, begun if need be."""
    if axis not in beliefs.tracks:
        beliefs.tracks[axis] = Track(posterior=model.prior.tolist(), form=[0.0] * len(AXIS_FORM_MEMORY))
    return beliefs.tracks[axis]


def rescale(beliefs: Beliefs, model: ResponseModel) -> None:
    """If the config's levels have changed, share each old level's probability between its neighbours."""
    levels = model.levels.tolist()
    if beliefs.levels != levels:
        shares = np.array([np.interp(beliefs.levels, levels, one) for one in np.eye(len(levels))])
        for kept in beliefs.tracks.values():
            posterior = shares @ kept.posterior + 1e-6
            kept.posterior = (posterior / posterior.sum()).tolist()
        beliefs.levels = levels


def to_arrays(beliefs: Beliefs, library: Library) -> Learners:
    state = library.model.newcomers(1, len(library.axes))
    for name in _SCALARS:
        getattr(state, name)[0] = getattr(beliefs, name)
    state.form[0], state.last_track[0] = beliefs.form, library.axis_index.get(beliefs.last_axis or "", -1)
    for axis, kept in beliefs.tracks.items():
        if (at := library.axis_index.get(axis)) is not None:
            state.posterior[:, at], state.axis_form[at] = kept.posterior, kept.form
            state.attempts[at] = kept.attempts
    return state


def from_arrays(beliefs: Beliefs, library: Library, state: Learners) -> None:
    for name in _SCALARS:
        setattr(beliefs, name, getattr(state, name).item())
    beliefs.form, beliefs.last_axis = state.form[0].tolist(), library.axes[state.last_track[0]]
    for at in np.flatnonzero(state.attempts):
        kept = track(beliefs, library.model, library.axes[at])
        kept.posterior, kept.form = state.posterior[:, at].tolist(), state.axis_form[at].tolist()
        kept.attempts = state.attempts[at].item()


def place(beliefs: Beliefs, model: ResponseModel, axis: str, level: float) -> None:
    """Believe that the learner works at about this level."""
    without_offset = level - beliefs.offset / beliefs.scale * model.unit
    track(beliefs, model, axis).posterior = model.belief_around(without_offset, model.unit / 2).tolist()


def tilt(beliefs: Beliefs, model: ResponseModel, axis: str, evidence: float) -> None:
    """Take in soft evidence: each step up the scale becomes e^evidence times as likely."""
    kept = track(beliefs, model, axis)
    kept.posterior = bayes_update(kept.posterior, evidence * model.grid).tolist()


def describe_axes(beliefs: Beliefs, library: Library, goal: dict[str, float]) -> dict[str, AxisProgress]:
    state, model = to_arrays(beliefs, library), library.model
    deviations = model.levels[:, None] - model.levels @ state.posterior
    spreads, levels = np.sqrt((deviations**2 * state.posterior).sum(axis=0)), model.working_levels(state)[0]
    return {
        axis: AxisProgress(
            level=levels[at],
            spread=spreads[at],
            posterior=state.posterior[:, at].tolist(),
            goal_weight=goal.get(axis, 0.0),
            attempts=int(state.attempts[at]),
        )
        for at, axis in enumerate(library.axes)
    }
