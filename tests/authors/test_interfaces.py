"""Plugins bring their own commands, routes, pages, tools and examples, and take them along when they go."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from conation import Engine
from conation.testing import FakeEmbeddings
from conation_cli.main import build_app
from conation_langgraph import conation_tools
from conation_server import ServerSettings, create_app
from conation_server.dashboard import build_dashboard
from tests.server.browser import browser, page  # noqa: F401
from tests.server.support import KEYS, bearer, secret, serving

ROOT = Path(__file__).parents[2]
OPTIONAL = {
    "next_task": ("tasks", "/v1/tasks/next", "learners.js"),
    "monitor": ("monitor", "/v1/observe", "streams.js"),
}
PROGRAM = """
import json, sys
from fastapi.testclient import TestClient
from typer.testing import CliRunner
from conation import Engine
from conation.testing import FakeEmbeddings
from conation_cli.main import build_app
from conation_langgraph import conation_tools
from conation_server import create_app

def run(*arguments):
    result = CliRunner().invoke(build_app(), arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output

run("init"), run("plugins")
with Engine({"database": "sqlite://", "plugins": json.loads(sys.argv[1])}, embedder=FakeEmbeddings()) as engine:
    http = TestClient(create_app(engine), "http://localhost")
    assert http.post("/v1/decide", json={"text": "hello", "session": "s", "user": "u"}).is_success
    conation_tools(engine)
    found = {"paths": http.get("/openapi.json").json()["paths"], "views": http.get("/inspector/views.json").json()}
found["modules"] = list(sys.modules)
run("dashboard")
print(json.dumps(found | {"commands": run("--help").split()}))
"""


def run_program(folder, plugins, first=None):
    path = os.pathsep.join(map(str, [*filter(None, [first]), *sys.path]))
    command = [sys.executable, "-c", PROGRAM, json.dumps(plugins)]
    done = subprocess.run(
        command, cwd=folder, env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True
    )
    assert (done.returncode, "Warning" in done.stderr) == (0, False), done.stderr
    return json.loads(done.stdout)


def test_a_chat_agent_loads_neither_the_selector_nor_the_monitor(tmp_path):
    found = run_program(tmp_path, {"monitor": False})
    assert not [name for name in found["modules"] if re.match(r"conation_plugins\.(next_task|monitor)", name)]
    for command, path, view in OPTIONAL.values():
        assert (command in found["commands"], path in found["paths"], view in found["views"]) == (
            True,
            False,
            False,
        )


@pytest.mark.parametrize(("gone", "kept"), [("next_task", "monitor"), ("monitor", "next_task")])
def test_either_folder_can_be_deleted_whole(tmp_path, gone, kept):
    shutil.copytree(ROOT / "plugins", tmp_path / "plugins")
    shutil.rmtree(tmp_path / "plugins/conation_plugins" / gone)
    settings = {"tasks": [{"id": "t", "axis": "sums", "difficulty": 9}]} if kept == "next_task" else True
    found = run_program(tmp_path, {kept: settings}, tmp_path / "plugins")
    for name, (command, path, view) in OPTIONAL.items():
        assert {command in found["commands"], path in found["paths"], view in found["views"]} == {
            name == kept
        }


def test_nothing_else_names_them():
    files = [file for top in ("framework", "integrations") for file in (ROOT / top).rglob("*")]
    sources = [file for file in files if file.suffix in (".py", ".js", ".css", ".html")]
    assert not [file for file in sources if re.search(r"next_task|\bmonitor\b", file.read_text("utf-8"))]


OUTSIDER = {
    "conation_tally-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: conation-tally\nVersion: 1\n",
    "conation_tally-1.dist-info/entry_points.txt": "[conation]\ntally = conation_tally.plugin:Tally\n",
    "conation_tally/__init__.py": "",
    "conation_tally/plugin.py": """
from pathlib import Path
from conation.plugin import Plugin, hookimpl

class Tally(Plugin):
    async def count(self, text: str, tenant: str = "default") -> str:
        return f"{len(text.split())} words for {tenant}"

    @hookimpl
    def register_routes(self):
        from conation_server.calls import Admin, make_router, serve_call

        router = make_router("tally", "/tally")
        serve_call(router, "GET /count", Tally, Tally.count, Admin)
        return [router]

    @hookimpl
    def register_pages(self):
        return Path(__file__).with_name("pages")

    @hookimpl
    def register_panels(self):
        return [("Words", "ops", {"words": "rate(tally_total[1m])"})]

    @hookimpl
    def register_tools(self, who):
        def whose() -> dict:
            "Say who is calling."
            return who()

        return [whose]
""",
    "conation_tally/commands.py": """
def register_commands(cli):
    @cli.command()
    def tally(text: str):
        print(len(text.split()))

    cli.command("init")(lambda: print("hijacked"))
""",
    "conation_tally/pages/views/tally.js": """
import { useData } from "../api.js";
import { html } from "../preact.js";
export const title = "Tally", order = 90;
export default () => html`<p>${useData("tally/count", { text: "a b c" }).data}</p>`;
""",
    "conation_tally/pages/main.js": "throw new Error('replaced');",
    "conation_tally/examples/counter/agent.yaml": "plugins: {tally: true}\n",
}


@pytest.fixture
def outsider(tmp_path, monkeypatch):
    for name, text in OUTSIDER.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path / "conation_tally"
    for name in [name for name in sys.modules if name.startswith("conation_tally")]:
        del sys.modules[name]


def test_an_outside_plugin_brings_a_route_a_page_a_panel_and_a_tool(outsider, page):  # noqa: F811
    with (
        Engine({"database": "sqlite://", "plugins": {"tally": True}}, embedder=FakeEmbeddings()) as engine,
        serving(create_app(engine, ServerSettings(keys=KEYS))) as url,
    ):
        page.goto(url)
        page.get_by_label("Admin API key").fill(secret("acme"))
        page.keyboard.press("Enter")
        page.get_by_role("link", name="Tally").click()
        expect(page.locator("main")).to_have_text("3 words for acme")
        for headers, status in (({}, 401), (bearer("acme", "app"), 403)):
            assert httpx.get(f"{url}/v1/tally/count?text=a", headers=headers).status_code == status
        [whose] = conation_tools(engine, user="ann", only=["whose"])
        assert whose.invoke({}) == {"user": "ann", "tenant": "default"}
    assert "Words" in [panel["title"] for panel in build_dashboard()["panels"]]


def test_an_outside_plugin_brings_a_command_and_an_example_and_replaces_none(outsider, tmp_path):
    assert CliRunner().invoke(build_app(), ["tally", "a b"]).output == "2\n"
    path = os.pathsep.join(sys.path)
    command = [
        sys.executable,
        "-c",
        "from conation_cli.main import main; main()",
        "init",
        "new",
        "--example",
        "counter",
    ]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": path}, check=True)
    assert "tally" in (tmp_path / "new/agent.yaml").read_text()


def test_broken_commands_are_named_and_the_others_stay(outsider):
    (outsider / "commands.py").write_text("import absent")
    result = CliRunner().invoke(build_app(), ["--help"])
    assert "the commands of conation_tally were left out" in result.stderr
    assert "hrv" in result.stdout


@pytest.mark.parametrize(
    ("example", "script", "printed"),
    [("tutor", "graph.py", "What is"), ("monitor", "pump.py", "Clear the inlet")],
)
def test_init_writes_a_plugins_example_that_runs_where_it_is(tmp_path, example, script, printed):
    folder = tmp_path / "mine"
    result = CliRunner().invoke(build_app(), ["init", str(folder), "--example", example])
    assert f"python {folder}/{script}" in result.output
    done = subprocess.run(
        [sys.executable, folder / script], cwd=tmp_path, input="", capture_output=True, text=True
    )
    assert printed in done.stdout, done.stderr
    assert "Did you mean" in str(
        CliRunner().invoke(build_app(), ["init", "--example", example[:-1]]).exception
    )
