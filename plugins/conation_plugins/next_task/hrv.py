"""Heart-rate variability from RR intervals: reading them, dropping artefacts, and RMSSD."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import takewhile
from os import PathLike

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from conation.errors import InputError
from conation.kernel.tasks import Floats
from conation.tables import open_table, read_text

PLAUSIBLE_MS = (300.0, 2000.0)
SHORTEST_WINDOW_S, LONGEST_WINDOW_S = 60.0, 120.0
MAX_ARTEFACT_SHARE = 0.25
MAX_INTERVALS = 2_000_000
LONGEST_SPECTRUM_S, _SAMPLES_A_SECOND = 86_400.0, 4.0

_NUMBER = r"\d+(?:[.,]\d*)?(?:[eE][-+]?\d+)?|[.,]\d+"
_ONE_VALUE = re.compile(rf"\"?({_NUMBER})\"?\s*(?:ms|s)?[\s,;]*")
_NUMBERS = re.compile(r"[\[\d\s.,;\"eE+\-\]]+")
_EITHER_UNIT = re.compile(r"\d[.,]\d{3}")
_THOUSANDS = re.compile(r"\"?([1-9])(?:[\s']|,(?=\d{3}\.))(\d{3}(?:[.,]\d+)?)\"?(?: ?ms)?")
_SUMMARY = re.compile(r"\s*(?:(?:grand )?totals?|sum|average|mean)\b", re.IGNORECASE)
_SEVERAL_CELLS = re.compile(r"[,;\t|]\s*[^\s,;|]")
_COLUMN_NAMES = [
    f"{name}{unit}"
    for name in ("rr", "rri", "rr interval", "rr intervals", "nn", "nni", "ibi", "interval", "duration")
    for unit in ("", " ms", " [ms]", " (ms)", " s", " [s]", " (s)")
]


@dataclass(frozen=True, slots=True)
class Variability:
    """A recording, summarised."""

    rmssd_ms: float
    mean_heart_rate: float
    seconds: float
    intervals: int
    artefacts: int
    """Intervals that were left out."""

    @property
    def spoilt(self) -> float:
        """The artefacts' share of the beats or of the time, whichever is greater."""
        clean_seconds = (self.intervals - self.artefacts) * 60 / self.mean_heart_rate
        return max(self.artefacts / self.intervals, 1 - clean_seconds / self.seconds)


@dataclass(frozen=True, slots=True)
class Rhythm:
    hf_ms2: float
    """The power from 0.15 to 0.4 Hz."""
    breathing_rate: float | None
    """Breaths a minute, if one rate from 9 to 30 stands out."""


def in_milliseconds(intervals: ArrayLike, source: str = "rr") -> Floats:
    """Intervals given in seconds or in milliseconds, which their size tells apart. NaN is a gap."""
    try:
        values: Floats = np.array(intervals, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{source}: {error}. Give a list of numbers.") from None
    if values.ndim != 1 or not 2 <= len(values) <= MAX_INTERVALS:
        raise InputError(f"{source}: got {values.size:,} values. Give 2 to {MAX_INTERVALS:,} RR intervals.")
    if (invalid := (values < 0) | (values >= 1e9) | np.isnan(values).all()).any():
        place = int(invalid.argmax())
        raise InputError(f"{source}: interval {place + 1} is {values[place]}. Give a length of time.")
    typical = float(np.nanmedian(values))
    if 0.2 <= typical <= 3:
        values *= 1000
    elif not 200 <= typical <= 3000:
        raise InputError(
            f"{source}: the typical value is {typical:g}, which is no RR interval in seconds or "
            "milliseconds. Export the beat-to-beat intervals, not heart rates or times."
        )
    return values


def _polar_lines(lines: list[tuple[int, str]], path: object) -> list[tuple[int, str]]:
    texts = [text.casefold().replace(" ", "") for _, text in lines]
    if "interval=238" not in texts:
        raise InputError(f"{path} holds heart rates, not RR intervals. Record in Polar's R-R mode.")
    start = texts.index("[hrdata]") + 1
    stop = next((index for index in range(start, len(texts)) if texts[index].startswith("[")), None)
    return [(number, text.split()[0]) for number, text in lines[start:stop]]


def _read_column(path: str | PathLike[str]) -> Iterator[str]:
    """An empty cell is a row without a beat; a mark such as NaN is a beat that was lost."""
    with open_table(path, required=["rr"], aliases={"rr": _COLUMN_NAMES[1:]}) as table:
        for row in table:
            if _SUMMARY.match(row.cells[0]):
                raise row.error(0, "begins a row that sums up the others. Remove the row.")
            if text := row.text("rr"):
                yield text if _EITHER_UNIT.fullmatch(text) else f"{row.numbers(['rr'])[0]:.12g}"


def _cells(number: int, text: str, path: object) -> list[str]:
    if grouped := _THOUSANDS.fullmatch(text):
        return ["".join(grouped.groups())]
    one = _ONE_VALUE.fullmatch(text)
    if one and not re.fullmatch(r"\d{3,},\d{3,4}", one[1]):  # 812,790 is two intervals
        return [one[1]]
    commas_separate = not re.search(r";|\t|,\d+ +\d", text)
    cells = re.findall(r'[^\s,;"\[\]]+' if commas_separate else r'[^\s;"\[\]]+', text)
    for cell in cells:
        if not re.fullmatch(_NUMBER, cell):
            raise InputError(f"{path}, line {number}: {cell[:40]!r} is not an RR interval. Remove it.")
    return cells


def _values(cells: Iterable[str]) -> Floats:
    pointed = [cell.replace(",", ".") for cell in cells]
    values = np.array(pointed, dtype=float)
    # 1,114 is the same length of time whether its mark is a decimal one or stands between thousands.
    if (values >= 200).any():
        values[(values < 10) & np.array(["." in cell for cell in pointed])] *= 1000
    return values


def _read_list(lines: list[tuple[int, str]], path: object) -> Floats:
    rows = [cells for number, text in lines if (cells := _cells(number, text, path))]
    values = _values(cell for row in rows for cell in row)
    in_columns = len(rows) > 3 and len(rows[0]) > 1 and len(set(map(len, rows))) == 1
    if in_columns and (np.diff(values[:: len(rows[0])]) > 0).all():
        raise InputError(f"{path}: its first column looks like time. Add a header such as 'time,rr'.")
    return values


def read_intervals(path: str | PathLike[str]) -> Floats:
    """RR intervals in milliseconds, from a Polar or Elite HRV export, a table or a plain list."""
    whole = read_text(path)
    if re.fullmatch(r"[0-9\n]*", whole):  # the usual export, which may cover days
        return in_milliseconds(whole.split(), str(path))
    stripped = (line.strip() for line in whole.split("\n"))
    lines = [(number, text) for number, text in enumerate(stripped, 1) if text.strip(",;") and text[0] != "#"]
    if any(text.casefold() == "[hrdata]" for _, text in lines):
        return in_milliseconds(_read_list(_polar_lines(lines, path), path), str(path))
    head = [text for _, text in lines[:50]]
    words = list(takewhile(lambda text: not (_NUMBERS.fullmatch(text) or _ONE_VALUE.fullmatch(text)), head))
    one_column = len(words) < len(head) and not _SEVERAL_CELLS.search(head[len(words)])
    named = any(text.strip('",;').casefold() in _COLUMN_NAMES for text in head)
    if named or (not one_column and any(map(_SEVERAL_CELLS.search, words))):
        return in_milliseconds(_values(_read_column(path)), str(path))
    return in_milliseconds(_read_list(lines[len(words) :], path), str(path))


def _running_median(values: Floats, width: int) -> Floats:
    windows = sliding_window_view(np.pad(values, width // 2, mode="reflect"), width)
    # In blocks, because sorting copies every window.
    blocks = np.array_split(windows, 1 + len(values) // 20_000)
    return np.concatenate([np.sort(block, axis=1)[:, width // 2].copy() for block in blocks])


def find_artefacts(intervals: Floats) -> np.ndarray:
    """Mark intervals that are implausible, or much further from their neighbours than is usual nearby."""
    usual = _running_median(intervals, 11)
    deviation = np.abs(intervals - usual)
    allowed = np.clip(8 * _running_median(deviation, 91), 0.1 * usual, 0.35 * usual)
    marked: np.ndarray = (intervals < PLAUSIBLE_MS[0]) | (intervals > PLAUSIBLE_MS[1]) | (deviation > allowed)
    return marked


def measure(intervals: ArrayLike, *, clean: bool = True, last_seconds: float | None = None) -> Variability:
    """RMSSD over the whole recording or its end. No difference is taken across an artefact or a gap."""
    values = in_milliseconds(intervals)
    if last_seconds is not None:
        values = values[np.nancumsum(values[::-1])[::-1] <= last_seconds * 1000]
    places = np.flatnonzero(~np.isnan(values))
    values = values[places]
    kept = ~find_artefacts(values) if clean and len(values) else np.ones(len(values), dtype=bool)
    differences = np.diff(values)[kept[1:] & kept[:-1] & (np.diff(places) == 1)]
    if not len(differences):
        raise InputError(f"rr: no two neighbours among {len(values)} intervals are usable. Record again.")
    return Variability(
        rmssd_ms=float(np.sqrt(np.mean(differences**2))),
        mean_heart_rate=60_000 / float(values[kept].mean()),
        seconds=float(values.sum()) / 1000,
        intervals=len(values),
        artefacts=int((~kept).sum()),
    )


def _power(times: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Welch's spectrum, in NumPy because importing SciPy's would double the time of a command."""
    step = 1 / _SAMPLES_A_SECOND
    even = np.interp(np.arange(times[0], times[-1], step), times, values)
    window = np.hanning(min(len(even), 256))
    pieces = sliding_window_view(even, len(window))[:: len(window) // 2]
    waves = np.fft.rfft((pieces - pieces.mean(axis=1, keepdims=True)) * window, 1024)
    hertz, power = (
        np.fft.rfftfreq(1024, step),
        (np.abs(waves) ** 2).mean(axis=0) * 2 * step / (window @ window),
    )
    # Straight lines between beats damp the faster waves by this much.
    return hertz, power / np.sinc(np.minimum(hertz * np.median(values) / 1000, 0.5)) ** 4


def spectrum(intervals: ArrayLike, *, clean: bool = True, last_seconds: float | None = None) -> Rhythm | None:
    """HF power and the breathing rate that the heart's rhythm shows. None for under a minute of beats."""
    values = in_milliseconds(intervals)
    values = values[values > 0]
    times = values.cumsum() / 1000
    kept = ~find_artefacts(values) if clean else np.ones(len(values), dtype=bool)
    kept &= times >= times[-1] - min(last_seconds or np.inf, LONGEST_SPECTRUM_S)
    if kept.sum() < 20 or np.ptp(times[kept]) < SHORTEST_WINDOW_S:
        return None
    hertz, power = _power(times[kept], values[kept])
    hf_ms2 = power[(hertz >= 0.15) & (hertz <= 0.4)].sum() * hertz[1]
    # Slower waves are mostly of blood pressure, and would pass for breaths.
    band = (hertz >= 0.14) & (hertz <= 0.5)
    peak = power[band].argmax()
    clear = 0 < peak < band.sum() - 1 and power[band][peak] > max(3 * power[band].mean(), 1)
    return Rhythm(float(hf_ms2), 60 * float(hertz[band][peak]) if clear else None)


def current_rmssd(intervals: ArrayLike) -> float:
    """RMSSD over the last two minutes, for a decision. A short or noisy recording is refused."""
    window = measure(intervals, last_seconds=LONGEST_WINDOW_S)
    if window.seconds < SHORTEST_WINDOW_S:
        raise InputError(f"rr covers {window.seconds:.1f} s. Record for {SHORTEST_WINDOW_S:.0f} s or more.")
    if window.spoilt > MAX_ARTEFACT_SHARE:
        raise InputError(
            f"rr: {window.spoilt:.0%} of the last {window.seconds:.0f} s are artefacts. "
            "Check the sensor and record again."
        )
    return window.rmssd_ms
