"""Follows docs/plugin-tutorial.md in one shell: it writes the files, runs the commands and compares the output."""

import re
import shlex
from pathlib import PurePosixPath

from tests.installs.support import ROOT, run
from tests.manual.pages import BLOCK, FILE_NAME

MARK = "<next block>"


def test_the_tutorial_leads_to_an_installed_and_tested_plugin(wheel, tmp_path):
    script, shown = ["set -euo pipefail"], []
    for _, language, body in BLOCK.findall((ROOT / "docs" / "plugin-tutorial.md").read_text("utf-8")):
        if named := FILE_NAME.match(body):
            path = PurePosixPath(named[1])
            script += [f"mkdir -p {path.parent}", f"printf %s {shlex.quote(body)} > {path}"]
        elif language == "bash":
            script += [f"echo '{MARK}'", body]
            shown.append([])
        else:
            assert language == "text", "A block must be a named file, commands or their output."
            shown[-1] += body.splitlines()
    script.append("python -c 'import conation_status; print(conation_status.__file__)'")

    output = run("bash", "-c", "\n".join(script), cwd=tmp_path, CONATION=str(wheel)).stdout

    for printed, lines in zip(output.split(MARK)[1:], shown, strict=True):
        for line in lines:
            assert " ".join(line.split()) in " ".join(printed.split())
    assert re.search(r"\d\d passed", output)
    assert re.search(rf"{re.escape(str(tmp_path))}/.*/site-packages/conation_status/", output)
