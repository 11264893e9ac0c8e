"""Decisions a second that server processes sustain over loopback, with a key, metrics and their upkeep.

Each row's processor time includes the work that is left when the load ends: storing episodes and indexing.
"""

import asyncio
import itertools
import json
import secrets
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import httpx
import numpy as np
import uvloop
from prometheus_client.parser import text_string_to_metric_families

from conation import Engine
from conation.embedding import OnnxEmbeddings
from conation.tables import open_table
from conation_cli.exporters import configure_exporters
from conation_server import ApiKey, ServerSettings, serving
from tests.benchmarks.databases import empty_databases
from tests.benchmarks.support import DATA, PrecomputedEmbeddings

FOLDER = DATA / "intents" / "banking77"
GOALS = {"file": FOLDER / "examples.csv", "calibration": FOLDER / "calibration.csv"}
TURNS, USERS = 4, 500
LOADS = [(1, 2), (16, 15), (160, 3)]  # connections and seconds


def read_messages():
    with open_table(FOLDER / "dev.csv", required=["text"]) as table:
        return [row.text("text") for row in table]


def serve(mode, database):
    """As `conation serve` does. The keys come on standard input, and the port goes to standard output."""
    app_key, metrics_key = input().split()
    settings = ServerSettings(
        keys=[ApiKey.of(app_key), ApiKey.of(metrics_key, role="metrics")], tick_seconds=0
    )
    configure_exporters(prometheus=True)
    embedder = OnnxEmbeddings()
    if mode == "without":
        embedder = PrecomputedEmbeddings(embedder)
        with Engine({"goals": GOALS, "database": "sqlite://"}, embedder=embedder) as scratch:
            for text in read_messages():  # its clauses are embedded too
                scratch.decide(text, session="s", user="u", commit=False)
    with (
        Engine({"goals": GOALS, "database": database}, embedder=embedder) as engine,
        serving.listen("127.0.0.1", 0, settings) as listener,
    ):
        print(listener.getsockname()[1], flush=True)
        serving.run(engine, settings, listener)


async def load(ports, key, seconds, connections, messages, sessions):
    """Each request's seconds. The client writes HTTP itself, to leave the cores to the server."""
    head = f"POST /v1/decide HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {key}\r\n"
    deadline, times = time.perf_counter() + seconds, []

    async def converse(port):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while time.perf_counter() < deadline:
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

    conversing = map(converse, itertools.islice(itertools.cycle(ports), connections))
    await asyncio.wait_for(asyncio.gather(*conversing), seconds + 60)
    return np.array(times)


def scrape(port, key):
    """The decisions that the server has stored, its processor time and its memory."""
    headers = {"Authorization": f"Bearer {key}"}
    text = httpx.get(f"http://127.0.0.1:{port}/metrics", headers=headers, trust_env=False, timeout=60).text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    names = ("conation_decisions_total", "process_cpu_seconds_total", "process_resident_memory_bytes")
    return np.array([sum(sample.value for sample in samples if sample.name == name) for name in names])


def scrape_when_idle(ports, key):
    last = sum(scrape(port, key) for port in ports)
    while True:
        time.sleep(2)
        before, last = last, sum(scrape(port, key) for port in ports)
        if last[1] - before[1] < 0.05 * len(ports):
            return last


@contextmanager
def server_process(database, embedder, keys):
    """Its port."""
    command = [sys.executable, "-m", __spec__.name, embedder, database]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        try:
            print(*keys, file=server.stdin, flush=True)
            yield int(server.stdout.readline())
        finally:
            server.terminate()


def measure(name, database, embedder, processes):
    app_key, metrics_key = keys = secrets.token_hex(), secrets.token_hex()
    with ExitStack() as stack:
        ports = [stack.enter_context(server_process(database, embedder, keys)) for _ in range(processes)]
        traffic = (itertools.cycle(read_messages()), itertools.count(secrets.randbits(30)))
        uvloop.run(load(ports, app_key, 1, 16, *traffic))
        after = scrape_when_idle(ports, metrics_key)
        for connections, seconds in LOADS if processes == 1 else LOADS[1:2]:
            before, started = after, time.perf_counter()
            times = uvloop.run(load(ports, app_key, seconds, connections, *traffic))
            elapsed, after = time.perf_counter() - started, scrape_when_idle(ports, metrics_key)
            stored, processor, _ = after - before
            assert stored == len(times)
            median, slowest = np.percentile(times, [50, 99]) * 1e3
            print(
                f"| {name} | {embedder} | {processes} | {connections} | {stored / elapsed:,.0f} | {median:.1f} "
                f"| {slowest:.1f} | {processor / stored * 1e3:.2f} | {after[2] / 2**20:.0f} |",
                flush=True,
            )


def main():
    print(
        "| Database | Embedder | Processes | Connections | Decisions a second | p50 (ms) | p99 (ms) "
        "| CPU each (ms) | MB |"
    )
    print("|---|---|--:|--:|--:|--:|--:|--:|--:|")
    for embedder in ("without", "with"):
        for name, url, _ in empty_databases():
            measure(name, url, embedder, 1)
            if name == "PostgreSQL":
                measure(name, url, embedder, 2)


if __name__ == "__main__":
    serve(*sys.argv[1:]) if sys.argv[1:] else main()
