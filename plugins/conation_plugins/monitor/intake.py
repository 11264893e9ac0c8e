"""From checked readings to batches, with resends set aside."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
from pydantic_core import to_json

from conation_plugins.monitor.advice import Advice, Sample, seconds
from conation_plugins.monitor.arrays import Singles
from conation_plugins.monitor.sensing import Batch
from conation_plugins.monitor.stream import Stream

REMEMBERED_MARKS = 1000
MARK_LENGTH = 14


def observe(
    stream: Stream, readings: Sequence[Sample], vectors: Mapping[str, Singles], now: float, explain: bool
) -> list[Advice]:
    """Advice for each reading. `vectors` holds the embedding of each text."""
    state = stream.state
    marks = [_mark(reading) for reading in readings]
    known = state.seen.split() if any(marks) else []
    seen, counted = set(known), []
    for mark in marks:
        counted.append(mark not in seen)
        if mark and counted[-1]:
            seen.add(mark)
            known.append(mark)
    if known:
        state.seen = " ".join(known[-max(REMEMBERED_MARKS, len(readings)) :])

    if any(counted):
        stream.arrive(now)
    advice: list[Advice] = []
    runs = groupby(zip(readings, counted, strict=True), lambda pair: (pair[1], tuple(pair[0].values)))
    for (fresh, signals), pairs in runs:
        run = [reading for reading, _ in pairs]
        if fresh:
            values = np.array([[*reading.values.values()] for reading in run], dtype=np.float64)
            times = np.array([seconds(reading.at) if reading.at else now for reading in run])
            texts = {
                row: (r.text, vectors[r.text]) for row, r in enumerate(run) if r.text in vectors and r.text
            }
            advice += stream.observe(Batch(signals, values, times, texts), explain=explain)
        elif state.advice:
            advice += [replace(state.advice, duplicate=True, changed=False, reflection=None) for _ in run]
    return advice


def _mark(reading: Sample) -> str:
    """What a resend would share with its original, or "" if nothing could tell them from two readings."""
    if reading.id is None and reading.at is None:
        return ""
    identity = reading.id or (
        reading.at and seconds(reading.at),
        sorted(reading.values.items()),
        reading.text,
    )
    return hashlib.sha256(to_json(identity)).hexdigest()[:MARK_LENGTH]
