"""An engine that is built before a fork, as under `gunicorn --preload`."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from conation import Engine
from conation.testing import FakeEmbeddings
from tests.pooler import is_listening
from tests.server.support import free_port, wait_for

USED_ENGINE = """
import asyncio, os, sys, threading
from conation import Engine
from conation.testing import FakeEmbeddings

engine = Engine({{"database": {url!r}}}, embedder=FakeEmbeddings())
asyncio.run(engine.aremember("from before the fork", user="parent"))
"""
FORK = """
ticked = threading.Event()
engine.runner.background.every(0.01, ticked.set)
(to_parent, from_child), (to_child, from_parent) = os.pipe(), os.pipe()
if not os.fork():
    ticked.clear()
    engine.remember("note 0", user="u")
    os.write(from_child, b".")
    os.read(to_child, 1)
    for number in range(1, 20):
        asyncio.run(asyncio.wait_for(engine.aremember(f"note {number}", user="u"), 20))
    os._exit(0 if ticked.wait(20) else 1)
os.close(from_child)
os.read(to_parent, 1)
engine.remember("from after the fork", user="parent")
engine.close()
os.write(from_parent, b".")
sys.exit(os.wait()[1] != 0)
"""
APP = """
def app(environ, start_response):
    memory = asyncio.run(engine.aremember(f"note {environ['QUERY_STRING']}", user="u"))
    start_response("200 OK", [])
    return [memory.id.encode()]
"""


def stored(url, user="u"):
    with Engine({"database": url}, embedder=FakeEmbeddings()) as engine:
        return [record["text"] for record in engine.export(user=user)["records"]]


def test_a_child_loses_nothing_when_its_parent_closes(database_url):
    subprocess.run(
        [sys.executable, "-c", USED_ENGINE.format(url=database_url) + FORK], check=True, timeout=120
    )
    assert stored(database_url) == [f"note {number}" for number in range(20)]
    assert len(stored(database_url, "parent")) == 2


def test_gunicorn_may_preload_an_engine(database_url, tmp_path):
    pytest.importorskip("gunicorn")
    (tmp_path / "preloaded.py").write_text(USED_ENGINE.format(url=database_url) + APP)
    port = free_port()
    # Workers are replaced every few requests, so the master forks again and again.
    options = f"--preload --workers 2 --max-requests 7 --bind 127.0.0.1:{port} --log-level warning".split()
    command = [sys.executable, "-m", "gunicorn", *options, "preloaded:app"]
    with subprocess.Popen(command, cwd=tmp_path, env={**os.environ, "HOME": str(tmp_path)}) as server:
        try:
            wait_for(lambda: is_listening(port), 60)
            with httpx.Client(trust_env=False, timeout=20) as http, ThreadPoolExecutor(4) as pool:
                answers = list(pool.map(http.get, [f"http://127.0.0.1:{port}/?{n}" for n in range(30)]))
        finally:
            server.terminate()
    assert {answer.status_code for answer in answers} == {200}
    assert sorted(stored(database_url)) == sorted(f"note {number}" for number in range(30))
