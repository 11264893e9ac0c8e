"""Running commands as a stranger would: outside the checkout, and away from its environment."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
BASE_BIN = Path(sys.base_prefix, "bin")


def variables_of_a_stranger():
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "VIRTUAL"))}
    return kept | {"PATH": f"{BASE_BIN}{os.pathsep}{os.defpath}", "COLUMNS": "200", "PIP_COMPILE": "0"}


def run(*command, cwd, check=True, **variables):
    environment = variables_of_a_stranger() | variables
    done = subprocess.run(
        command, cwd=cwd, env=environment, input="", capture_output=True, encoding="utf-8", timeout=1200
    )
    assert not (check and done.returncode), f"{command} failed:\n{done.stdout}\n{done.stderr}"
    return done


class Environment:
    """A new virtual environment. With a `base`, it also sees what is installed there."""

    def __init__(self, folder, base=None):
        self.folder, self.bin = folder, folder / "venv" / "bin"
        run("python3", "-m", "venv", *(["--without-pip"] if base else []), "venv", cwd=folder)
        [self.packages] = folder.glob("venv/lib/*/site-packages")
        if base:
            (self.packages / "base.pth").write_text(str(base.packages))

    def python(self, *arguments, **options):
        return run(self.bin / "python", *arguments, cwd=self.folder, **options)

    def install(self, *requirements):
        self.python("-m", "pip", "install", "--quiet", *requirements)
        return self
