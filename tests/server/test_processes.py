"""The review loop across two `conation serve` processes that share only their database."""

import json
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import httpx
from playwright.sync_api import expect

from conation_cli.commands.chat import EXAMPLE
from tests.server.browser import PHONE, scrolls_sideways
from tests.server.test_loop import save, visit
from tests.server.test_mending import label

ODD = "My whatsit has gone wonky"


@contextmanager
def two_servers(folder, database_url):
    agent = folder / "agent.yaml"
    agent.write_text(json.dumps({"database": database_url, "goals": {"file": str(EXAMPLE / "examples.csv")}}))
    command = [
        sys.executable,
        "-c",
        "from conation_cli.main import main; main()",
        "serve",
        agent,
        "--port",
        "0",
    ]
    with ExitStack() as stack:
        servers = []
        for _ in range(2):
            servers.append(stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True)))
            stack.callback(servers[-1].terminate)
        yield [server.stdout.readline().split()[-1] for server in servers]


def goal_at(url, session):
    reply = httpx.post(f"{url}v1/decide", json={"text": ODD, "session": session, "user": session}, timeout=60)
    return reply.raise_for_status().json()["policy"]["goal"]


def test_a_label_given_in_one_process_counts_and_is_undone_in_the_other(page, database_url, tmp_path):
    page.set_viewport_size(PHONE)
    with two_servers(tmp_path, database_url) as (one, other):
        assert goal_at(one, "first") != "return_item"
        page.goto(f"{other}#session=first")
        expect(page.locator("#label blockquote")).to_have_text(ODD)
        label(page, "return_item")
        assert not scrolls_sideways(page)
        assert goal_at(one, "second") == "return_item"

        page.goto(one)
        visit(page, "Lessons")
        exported = save(page, tmp_path, "Export what is approved")
        assert exported.read_text().splitlines()[1:] == [f"{ODD},return_item"]
        page.goto(f"{one}#session=first")
        page.get_by_role("button", name="Undo").click()
        expect(page.locator(".labelled")).to_have_count(0)
        assert goal_at(other, "third") != "return_item"
