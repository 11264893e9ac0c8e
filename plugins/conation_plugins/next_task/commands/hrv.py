"""`conation hrv`: heart-rate variability from a recording."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from conation_cli import AsJson


def hrv(
    file: Annotated[
        Path, typer.Argument(help="A Polar or Elite HRV export, or RR intervals in seconds or milliseconds.")
    ],
    clean: Annotated[bool, typer.Option(help="Leave out missed, extra and ectopic beats.")] = True,
    last: Annotated[float | None, typer.Option(min=1, help="Use only the last so many seconds.")] = None,
    as_json: AsJson = False,
) -> None:
    """Compute RMSSD, HF-HRV and the breathing rate from RR intervals."""
    from conation_plugins.next_task.hrv import MAX_ARTEFACT_SHARE, measure, read_intervals, spectrum

    found = measure(intervals := read_intervals(file), clean=clean, last_seconds=last)
    rhythm = spectrum(intervals, clean=clean, last_seconds=last)
    if found.spoilt > MAX_ARTEFACT_SHARE:
        typer.echo(f"Warning: {found.spoilt:.0%} of the recording is artefacts.", err=True)
    cleaning = f"{found.artefacts:,} left out as artefacts" if clean else "not cleaned"
    typer.echo(
        json.dumps(asdict(found) | (asdict(rhythm) if rhythm else {}))
        if as_json
        else f"RMSSD {found.rmssd_ms:.2f} ms at {found.mean_heart_rate:.0f} beats a minute, "
        f"from {found.intervals:,} intervals over {found.seconds:,.0f} s ({cleaning})."
    )
    if rhythm and not as_json:
        rate = rhythm.breathing_rate
        breathing = f"suggests {rate:.0f} breaths a minute" if rate else "shows no clear breathing rate"
        typer.echo(
            f"High-frequency power is {rhythm.hf_ms2:,.0f} square milliseconds. The rhythm {breathing}."
        )
