"""What a stream shows of itself. Nothing here changes it."""

from __future__ import annotations

from collections import Counter
from copy import deepcopy
from dataclasses import replace

import numpy as np

from conation_plugins.monitor.advice import Experiment, SignalTrack, Status, StreamSummary, Timeline
from conation_plugins.monitor.arrays import Floats
from conation_plugins.monitor.reflection import dormant
from conation_plugins.monitor.settings import WAIT
from conation_plugins.monitor.stream import Stream

MOST_TRACKS = 24


def status(stream: Stream, now: float) -> Status:
    state, senses, words = stream.state, stream.state.senses, stream.model.words
    owed = {delivery.number for delivery in state.outbox.owed}
    failures = [replace(failure, retrying=n in owed) for n, failure in state.outbox.failures.items()]
    advice = deepcopy(stream.standing_advice(now))
    if advice:
        advice.failures = [f"{failure.handler}: {failure.error}" for failure in failures if failure.retrying]
    learning = senses.detector is None and bool(senses.signals)
    silent = stream.is_silent(now)
    expected = dict.fromkeys([*stream.model.hypotheses.signals, *stream.model.settings.limits])
    lost = [cause.signal for cause in advice.causes if cause.kind == "silent"] if advice else []
    missing = list(
        dict.fromkeys([*(name for name in expected if name not in senses.signals), *senses.unread, *lost])
    )

    parts = [
        words.say(
            "handler_failing" if f.attempts > 1 else "handler_failed", handler=f.handler, action=f.action
        )
        for f in failures[-3:]
    ]
    if advice and (advice.alarm or advice.action != WAIT):
        parts.insert(0, words.advice(advice))
    elif not learning:
        parts.append(words.say("quiet"))
    if learning:
        needed = stream.model.settings.baseline_rows
        parts.append(words.say("learning", rows=f"{senses.collected:,}", needed=f"{needed:,}"))
    for key, names in (("missing", {*missing} - {*lost}), ("unwatched", {*senses.unwatched} - {*missing})):
        if names:
            parts.append(words.say(key, signals=words.listing(sorted(names))))
    if state.drifts_told:
        parts.append(words.drift(state.drifts_told))
    return Status(
        stream.name,
        state.rows,
        summary=" ".join(dict.fromkeys(parts)),
        learning=learning,
        signals=list(senses.signals),
        unwatched=senses.unwatched,
        missing=missing,
        beliefs=dict(zip(state.hypotheses, state.beliefs.tolist(), strict=True)),
        dormant=dormant(state),
        weights=dict(state.reliability.weights),
        episodes=dict(Counter(episode.verdict for episode in stream.episodes.items.values())),
        advice=advice,
        reflection=deepcopy(state.reflection),
        silent=silent,
        failures=failures,
    )


def summary(stream: Stream, now: float) -> StreamSummary:
    """This needs only the stream's state."""
    whole = status(stream, now)
    if whole.advice and whole.advice.alarm:
        return StreamSummary(whole.stream, whole.summary, whole.rows, "alarm")
    if any(failure.retrying for failure in whole.failures):
        return StreamSummary(whole.stream, whole.summary, whole.rows, "failing")
    return StreamSummary(whole.stream, whole.summary, whole.rows, "learning" if whole.learning else "quiet")


def timeline(stream: Stream, now: float, *, whole: bool) -> Timeline:
    """The latest rows, after the earlier episodes if `whole`. The signals of recent alarms come first."""
    senses, history = stream.state.senses, stream.history
    rows, table = history.latest(len(senses.signals))
    if whole or not rows:
        earlier = [e for e in stream.episodes.items.values() if not rows or e.row < rows[0]]
        samples = np.full((len(earlier), table.shape[1]), np.nan)
        for sample, episode in zip(samples, earlier, strict=True):
            sample[: 1 + len(episode.values)] = [episode.at, *episode.values]
        rows, table = [episode.row for episode in earlier] + rows, np.vstack([samples, table])
    alarming = [signal for alarm in reversed(history.alarms) for signal in alarm.causes]
    tracks = []
    for name in list(dict.fromkeys([*alarming, *senses.signals]))[:MOST_TRACKS]:
        place, limit = senses.signals.index(name), stream.model.settings.limits.get(name)
        bounds = (limit.min, limit.max) if limit else (None, None)
        tracks.append(SignalTrack(name, _with_gaps(table[:, 1 + place]), senses.usual(place), *bounds))
    return Timeline(
        rows, table[:, 0].tolist(), tracks, [*deepcopy(history.alarms), *filter(None, [stream.silence(now)])]
    )


def experiments(stream: Stream) -> list[Experiment]:
    """This too needs only the stream's state."""
    gains = stream.model.hypotheses.information(stream.state.beliefs)
    return [Experiment(stream.name, signal, gain) for signal, gain in gains.items()]


def _with_gaps(values: Floats) -> list[float | None]:
    return [value if value == value else None for value in values.tolist()]
