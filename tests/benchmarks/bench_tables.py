"""Rows a second for reading and writing a signal file of a time and eight signals."""

import csv
import random
import tempfile
import time
import tracemalloc
from datetime import datetime, timedelta
from pathlib import Path

from conation.tables import open_table, write_table

SIZES = (10_000, 100_000)
SIGNALS = [f"signal {number}" for number in range(8)]
FORMS = {
    "commas, ISO times": (",", ".", "%Y-%m-%d %H:%M:%S"),
    "semicolons, decimal commas, 31.01.2024": (";", ",", "%d.%m.%Y %H:%M:%S"),
    "tabs, 31 Jan 2024 02:30 PM": ("\t", ".", "%d %b %Y %I:%M:%S %p"),
}


def make(path, rows, separator, decimal, time_format):
    generator, start = random.Random(0), datetime(2024, 1, 31)
    with path.open("w", encoding="utf-8") as file:
        print("time", *SIGNALS, sep=separator, file=file)
        for row in range(rows):
            values = (f"{generator.gauss(0, 50):.4f}".replace(".", decimal) for _ in SIGNALS)
            print(f"{start + timedelta(seconds=row):{time_format}}", *values, sep=separator, file=file)


def read(path):
    with open_table(path, required=["time"]) as table:
        for row in table:
            row.time("time"), row.numbers(SIGNALS)


def read_bare(path):
    with path.open(newline="", encoding="utf-8") as file:
        rows = csv.reader(file)
        next(rows)
        for cells in rows:
            datetime.fromisoformat(cells[0]), list(map(float, cells[1:]))


def copy(path):
    with open_table(path) as table, write_table(path.with_suffix(".out"), table.header, like=table) as write:
        for row in table:
            write(row.cells)


def measure(job, path, rows):
    seconds = []
    for _ in range(3):
        start = time.process_time()
        job(path)
        seconds.append(time.process_time() - start)
    tracemalloc.start()
    job(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{round(rows / min(seconds), -3):,.0f} | {peak / 1e6:.2f}"


def main():
    print("| File |", *(f"{rows:,} rows: a second | Peak MB |" for rows in SIZES))
    print("|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as folder:
        paths = {rows: Path(folder) / f"{rows}.csv" for rows in SIZES}
        for name, form in FORMS.items():
            jobs = {name: read}
            if form[0] == ",":
                jobs |= {"the same by `csv.reader`, with no checks": read_bare, "the same, copied": copy}
            for rows, path in paths.items():
                make(path, rows, *form)
            for label, job in jobs.items():
                print(f"| {label} |", *(f"{measure(job, path, rows)} |" for rows, path in paths.items()))


if __name__ == "__main__":
    main()
