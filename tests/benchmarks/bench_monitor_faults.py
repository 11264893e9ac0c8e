"""Slow failures against steady signals, on generated streams of 10,000 rows with the default settings."""

import logging

import numpy as np
from scipy.signal import lfilter

from tests.plugins.monitor.support import feed, make_stream, noise

ROWS, SEEDS = 10_000, range(100, 120)
ROW = np.arange(ROWS)


def fall(size, start=500):
    return lambda values: values - np.outer(size * np.clip((ROW - start) / (ROWS - start), 0, 1), [1, 0, 0])


def correlated(values):
    return lfilter([np.sqrt(1 - 0.8**2)], [1, -0.8], values, axis=0)


CASES = {
    "Flow falls by 40 standard deviations over 9,500 rows": fall(40),
    "The same fall, under way during the baseline": fall(40, start=0),
    "The same fall, in correlated noise": lambda values: fall(40)(correlated(values)),
    "A fall of 15 standard deviations": fall(15),
    "Noise grows tenfold": lambda values: values * (1 + np.outer(9 * ROW / ROWS, [1, 0, 0])),
    "Steady": lambda values: values,
    "Steady, in correlated noise": correlated,
    "Steady, with 20 glitches of zeros": lambda values: np.where(ROW[:, None] % 490 == 489, -80, values),
}


def main():
    logging.getLogger("conation.monitor").setLevel(logging.ERROR)
    print(
        "| Stream | Runs with an alarm | In alarm at the end | Median first row | Runs with a drift notice |"
    )
    print("|---|--:|--:|--:|--:|")
    for name, shape in CASES.items():
        firsts, standing, notices = [], 0, 0
        for seed in SEEDS:
            stream = make_stream()
            advice = feed(stream, 80 + shape(noise(ROWS, seed=seed)), explain=False)
            firsts += [item.row for item in advice if item.alarm][:1]
            standing += advice[-1].alarm
            notices += any(item.notice for item in stream.news)
        first = f"{np.median(firsts):,.0f}" if firsts else ""
        print(f"| {name} | {len(firsts)} of {len(SEEDS)} | {standing} | {first} | {notices} |", flush=True)


if __name__ == "__main__":
    main()
