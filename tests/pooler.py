"""A real PgBouncer in transaction mode."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
import sqlalchemy as sa

from tests.server.support import free_port, wait_for

SETTINGS = """
[databases]
pooled = host={url.host} port={port} dbname={url.database} user={url.username} {password} connect_query='{query}'
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {listen}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = 4
server_round_robin = 1
"""


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def pgbouncer(postgres_url):
    """The URL at which the schema of the `postgres_url` fixture is reached through the pooler."""
    program = shutil.which(
        "pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin:{os.environ.get('CONATION_TEST_POSTGRES_BIN')}"
    )
    if not program:
        pytest.skip("pgbouncer is not installed")
    url, listen = sa.make_url(postgres_url), free_port()
    query = f"SET {url.query['options'].removeprefix('-c')}"
    password = f"password={url.password}" if url.password else ""

    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        settings = Path(folder, "pgbouncer.ini")
        settings.write_text(
            SETTINGS.format(url=url, port=url.port or 5432, password=password, query=query, listen=listen)
        )
        user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        with subprocess.Popen([program, "--quiet", settings], user=user) as process:
            try:
                wait_for(lambda: is_listening(listen))
                yield f"postgresql+psycopg://{url.username}@127.0.0.1:{listen}/pooled"
            finally:
                process.terminate()
