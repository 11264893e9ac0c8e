"""Decisions a second that one server process sustains over loopback, with a key, metrics and SQLite."""

import argparse
import asyncio
import itertools
import json
import secrets
import subprocess
import sys
import tempfile
import time

import httpx
import numpy as np
import uvloop
from prometheus_client.parser import text_string_to_metric_families

from conation import Engine
from conation.embedding import OnnxEmbeddings
from conation.tables import open_table
from conation_cli.exporters import configure_exporters
from conation_server import ApiKey, ServerSettings, serving
from tests.benchmarks.support import DATA, PrecomputedEmbeddings

FOLDER = DATA / "intents" / "banking77"
TARGETS = {"without the embedder": 1000, "with the embedder": 300}
CONNECTIONS, TURNS, USERS = 16, 4, 500
MOST_REQUESTS = 30_000


def read_messages():
    with open_table(FOLDER / "dev.csv", required=["text"]) as table:
        return [row.text("text") for row in table]


def serve(mode, database):
    """As `conation serve` does. The keys come on standard input, and the port goes to standard output."""
    app_key, metrics_key = input().split()
    settings = ServerSettings(keys=[ApiKey.of(app_key), ApiKey.of(metrics_key, role="metrics")])
    configure_exporters(prometheus=True)
    embedder = OnnxEmbeddings()
    if mode == "without the embedder":
        embedder = PrecomputedEmbeddings(embedder)
        embedder.embed_documents(read_messages())
    goals = {"file": FOLDER / "examples.csv", "calibration": FOLDER / "calibration.csv"}
    with (
        Engine({"goals": goals, "database": database}, embedder=embedder) as engine,
        serving.listen("127.0.0.1", 0, settings) as listener,
    ):
        print(listener.getsockname()[1], flush=True)
        serving.run(engine, settings, listener)


async def load(port, key, seconds, connections, messages, sessions):
    """Each request's seconds. The client writes HTTP itself, to leave the cores to the server."""
    head = f"POST /v1/decide HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {key}\r\n"
    deadline, times = time.perf_counter() + seconds, []

    async def converse():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while time.perf_counter() < deadline and len(times) < MOST_REQUESTS:
            session = next(sessions)
            for text in itertools.islice(messages, TURNS):
                body = json.dumps({"text": text, "session": f"s{session}", "user": f"u{session % USERS}"})
                started = time.perf_counter()
                writer.write(
                    f"{head}Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
                )
                headers = await reader.readuntil(b"\r\n\r\n")
                answer = await reader.readexactly(int(headers.partition(b"content-length:")[2].split()[0]))
                assert b'"failures":[]' in answer, answer
                times.append(time.perf_counter() - started)
        writer.close()

    await asyncio.wait_for(asyncio.gather(*(converse() for _ in range(connections))), seconds + 60)
    return np.array(times)


def scrape(port, key):
    """The decisions that the server has stored, and the processor time that it has used."""
    text = httpx.get(
        f"http://127.0.0.1:{port}/metrics", headers={"Authorization": f"Bearer {key}"}, trust_env=False
    ).text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    names = ("conation_decisions_total", "process_cpu_seconds_total")
    return np.array([sum(sample.value for sample in samples if sample.name == name) for name in names])


def measure(mode, seconds, database):
    app_key, metrics_key = secrets.token_hex(), secrets.token_hex()
    command = [sys.executable, "-m", __spec__.name, "--serve", mode, "--database", database]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        try:
            print(app_key, metrics_key, file=server.stdin, flush=True)
            port = int(server.stdout.readline())
            traffic = (itertools.cycle(read_messages()), itertools.count(secrets.randbits(30)))
            uvloop.run(load(port, app_key, 1, CONNECTIONS, *traffic))
            alone = uvloop.run(load(port, app_key, 1, 1, *traffic))
            before, started = scrape(port, metrics_key), time.perf_counter()
            times = uvloop.run(load(port, app_key, seconds, CONNECTIONS, *traffic))
            elapsed = time.perf_counter() - started
            stored, processor = scrape(port, metrics_key) - before
        finally:
            server.terminate()
    assert stored == len(times)
    median, slowest = np.percentile(times, [50, 99]) * 1e3
    print(
        f"{mode}: {stored / elapsed:,.0f} decisions a second (target {TARGETS[mode]:,}) for {elapsed:.0f} s\n"
        f"  {CONNECTIONS} connections: median {median:.1f} ms, p99 {slowest:.1f} ms; "
        f"one connection: median {np.median(alone) * 1e3:.2f} ms\n"
        f"  server's processor time: {processor / stored * 1e3:.2f} ms a decision"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--database", help="a URL, in place of a new SQLite file")
    parser.add_argument("--only", choices=TARGETS)
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        return serve(options.serve, options.database)
    for mode in [options.only] if options.only else TARGETS:
        with tempfile.TemporaryDirectory() as folder:
            measure(mode, options.seconds, options.database or f"sqlite:///{folder}/conation.db")


if __name__ == "__main__":
    main()
