"""The few dozen weights that every agent starts from. `python -m tests.benchmarks.fit_weights` fits them."""

from __future__ import annotations

from pathlib import Path

from pydantic import BaseModel


class Weights(BaseModel):
    credit: str
    goals: list[float]
    """Of a message's match with the goals, in the order of `calibration`."""
    switch: dict[str, tuple[float, float, float]]
    """Of each cue, for each of `switching.OUTCOMES`."""


PATH = Path(__file__).with_name("weights.json")
WEIGHTS = Weights.model_validate_json(PATH.read_bytes())
