"""Conation installs with plain pip, from a wheel or a git URL, and works away from its checkout."""

import re
import socket
import tomllib
import zipfile

import docx
import pytest
from fpdf import FPDF

from conation import PolicyType
from tests.installs.support import ROOT, Environment, run

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PACKAGES = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
CLI = "from conation_cli.main import main; main({!r}.split())".format
READS = "import conation; conation.Engine({{'knowledge': [{!r}]}})".format
FEATURES = {
    "agents": ["import conation_langgraph.middleware"],
    "documents": [READS(f"terms.{suffix}") for suffix in ("pdf", "docx")],
    "mcp": [CLI("mcp agent.yaml --user u")],
    "otlp": [CLI("plugins")],
    "plots": [CLI("monitor signals.csv --baseline-rows 20 --plot signals.png")],
    "postgres": [
        "import os, conation; conation.Engine({'database': os.environ['URL']}).remember('a', user='u')"
    ],
    "server": [
        "import conation, conation_server; conation_server.create_app(conation.Engine())",
        "from conation_server import Client",
    ],
}
"""For each extra, code that needs it."""
TYPED_USE = """
from typing import assert_type

import conation_cli.main, conation_langgraph, conation_plugins.memory, conation_server
from conation import Decision, Engine

async def ask(engine: Engine) -> None:
    assert_type(engine.decide("Hello", session="s", user="u"), Decision)
    assert_type(await engine.adecide("Hello", session="s", user="u"), Decision)
    engine.decide("Hello", session=1, user="u")  # type: ignore[arg-type]
"""


@pytest.fixture(scope="module")
def from_wheel(tmp_path_factory, wheel):
    return Environment(tmp_path_factory.mktemp("wheel")).install(wheel)


@pytest.fixture
def from_git(tmp_path):
    """This installs the last commit."""
    return Environment(tmp_path).install(f"git+{ROOT.as_uri()}")


@pytest.mark.parametrize("source", ["from_wheel", "from_git"])
def test_the_demo_runs(request, source):
    environment = request.getfixturevalue(source)
    demo = run(environment.bin / "conation", "demo", cwd=environment.folder)
    assert [kind for kind in PolicyType if kind not in demo.stdout] == []
    assert "Traceback" not in demo.stderr
    assert str(environment.packages) in environment.python("-c", "import conation; print(conation)").stdout


def test_the_wheel_holds_every_file_of_the_packages(wheel):
    tracked = run("git", "ls-files", *PACKAGES, cwd=ROOT).stdout.splitlines()
    wanted = {path.partition("/")[2] for path in tracked if (ROOT / path).exists()}
    wanted |= {f"{package.partition('/')[2]}/py.typed" for package in PACKAGES}
    with zipfile.ZipFile(wheel) as archive:
        assert wanted - set(archive.namelist()) == set()


def test_a_users_type_checker_sees_the_types(from_wheel, tmp_path):
    (tmp_path / "use.py").write_text(TYPED_USE)
    checked = Environment(tmp_path, from_wheel).install("mypy").python("-m", "mypy", "--strict", "use.py")
    assert checked.stdout.startswith("Success")


def test_every_extra_is_tried():
    [every] = PROJECT["project"]["optional-dependencies"]["all"]
    assert every == f"conation[{','.join(FEATURES)}]"


def write_documents(folder, text="Parking is free."):
    pdf, word = FPDF(), docx.Document()
    pdf.add_page()
    pdf.set_font("helvetica")
    pdf.cell(text=text)
    pdf.output(folder / "terms.pdf")
    word.add_paragraph(text)
    word.save(folder / "terms.docx")


@pytest.mark.parametrize("extra", FEATURES)
def test_a_missing_extra_names_a_command_that_installs_it(request, from_wheel, tmp_path, extra):
    environment = Environment(tmp_path, from_wheel)
    (tmp_path / "agent.yaml").write_text("{}")
    (tmp_path / "signals.csv").write_text("time,flow\n" + "".join(f"{n},{n * 7 % 5}\n" for n in range(40)))
    with socket.create_server(("127.0.0.1", 0)) as collector:
        variables = {}
        if extra == "documents":
            write_documents(tmp_path)
        elif extra == "otlp":
            endpoint = f"http://127.0.0.1:{collector.getsockname()[1]}"
            variables = {"OTEL_TRACES_EXPORTER": "otlp", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": endpoint}
        elif extra == "postgres":
            variables = {"URL": request.getfixturevalue("postgres_url")}

        refusal = environment.python("-c", FEATURES[extra][0], check=False, **variables).stderr
        command = re.search(rf"\[{extra}\]\. Install it with: (.+)", refusal)
        assert command, refusal
        run("bash", "-c", command[1], cwd=tmp_path)
        for code in FEATURES[extra]:
            environment.python("-c", code, **variables)
