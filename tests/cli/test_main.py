import subprocess
import sys
from importlib.metadata import version

import pytest

from conation.errors import InputError
from conation_cli import main as cli


def test_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        cli.main(["--version"])
    assert capsys.readouterr().out == f"conation {version('conation')}\n"


def test_help_imports_nothing_heavy():
    code = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))\n"
    code += "from conation_cli.main import main; main(['--help'])"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert "Usage: conation" in run.stdout
    assert "Watch a file of observations" in run.stdout
    assert not {"conation", "numpy", "pydantic", "rich"} & set(run.stderr.split())


@pytest.mark.parametrize(
    ("error", "line"),
    [
        (InputError("a.csv is wrong.\n  Mend it."), "Error: a.csv is wrong. Mend it.\n"),
        (PermissionError(13, "Permission denied", "a.csv"), "Error: a.csv: Permission denied\n"),
    ],
)
def test_a_failure_is_one_line(monkeypatch, capsys, error, line):
    app = cli.build_app()

    @app.command()
    def fail():
        raise error

    monkeypatch.setattr(cli, "build_app", lambda: app)
    with pytest.raises(SystemExit, match="1"):
        cli.main(["fail"])
    assert capsys.readouterr() == ("", line)
