"""Reflection: revote, audit, recalibrate, replay. With no new data it changes nothing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from conation import kernel
from conation_plugins.monitor.advice import Reflection, Trigger
from conation_plugins.monitor.arrays import Floats
from conation_plugins.monitor.detector import standardise
from conation_plugins.monitor.envelope import mean_of
from conation_plugins.monitor.episodes import Episodes, StreamEpisode
from conation_plugins.monitor.hypotheses import dormancy, student_nats
from conation_plugins.monitor.sensing import Batch
from conation_plugins.monitor.settings import BELIEFS
from conation_plugins.monitor.state import MonitorModel, StreamState

REVOTED = 100
REPLAYED = 50


def predictive_surprise(beliefs: Floats, surprises: Floats) -> Floats:
    """−ln Σ P(h)·exp(−surprise under h), along the last axis."""
    return np.maximum(-kernel.log_bayes_update(np.log(beliefs), -surprises)[1], 0)


def reflect(
    model: MonitorModel,
    state: StreamState,
    episodes: Episodes,
    trigger: Trigger,
    norm: Floats,
    rolled_back: int | None = None,
) -> Reflection:
    """Audit a stream, and keep the report in its state. `norm` is the detector's as of the row reached."""
    due = {episode.row: episode for episode in islice(reversed(episodes.items.values()), REVOTED)}
    for episode in [episode for episode in episodes.items.values() if episode.flagged]:
        episode.flagged, due[episode.row] = False, episode
        episodes.touch(episode)
    changed = episodes.revote(list(due.values()))

    before, state.dormant = state.dormant, dormant(state)
    state.reliability.recalibrate(model.settings.arbitration)

    kept = list(episodes.items.values())
    count = min(REPLAYED, len(kept))
    sample = [kept[step * len(kept) // count] for step in range(count)]
    drifts = _replay(model, state, sample, norm) if sample else {}

    state.reflected_row, state.reflected_at = state.rows, state.latest
    # A drift that was told is forgotten only once it has halved, so that one at the margin is told once.
    least = model.settings.drift / 2
    state.drifts_told = [name for name in state.drifts_told if drifts.get(name, 0) > least]
    found = Reflection(
        trigger,
        state.rows,
        revoted=len(due),
        changed=changed,
        dormant=sorted({*state.dormant} - {*before}),
        returned=sorted({*before} & {*state.hypotheses} - {*state.dormant}),
        weights=dict(state.reliability.weights),
        replayed=count,
        drift=round(max(drifts.values(), default=0.0), 6),
        drifting=[name for name, drift in drifts.items() if drift > model.settings.drift],
        rolled_back=rolled_back,
    )
    state.reflection = replace(found, summary=model.words.reflection(found))
    return state.reflection


def dormant(state: StreamState) -> list[str]:
    return [state.hypotheses[place] for place in np.flatnonzero(state.beliefs < dormancy(len(state.beliefs)))]


def _replay(
    model: MonitorModel, state: StreamState, sample: Sequence[StreamEpisode], norm: Floats
) -> dict[str, float]:
    """The mean change in the episodes' surprise since they happened: for each signal, and for the beliefs."""
    signals = state.senses.signals
    values = np.full((len(sample), len(signals)), np.nan)
    scores = values[:, : norm.shape[1]].copy()
    for row, episode in enumerate(sample):
        values[row, : len(episode.values)] = episode.values
        scores[row, : len(episode.scores)] = episode.scores
    texts = {row: (e.text or "", e.embedding) for row, e in enumerate(sample) if e.embedding is not None}
    misfits = model.hypotheses.misfits(Batch(signals, values, np.zeros(len(sample)), texts))
    change = predictive_surprise(state.beliefs, misfits) - [episode.misfit for episode in sample]
    drifts = {BELIEFS: float(np.abs(change).mean())}
    today = standardise(values[:, : norm.shape[1]], norm)
    changes = np.nan_to_num(mean_of(np.abs(student_nats(today) - student_nats(scores))))
    return drifts | dict(zip(signals, changes.tolist(), strict=False))
