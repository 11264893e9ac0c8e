"""Follows a page of the manual in the current folder, as its reader would.

- Python blocks run in order, in one namespace. What one prints must be in a `text` block right after it.
- A `console` block holds `$ conation ...` commands and their output. Lines that begin `You: ` are typed.
- A block whose first line is a comment with a file's name is written to that file.
- `<!-- add to FILE -->` before a block appends it to that file, and `<!-- no-run -->` skips it.
- In expected output, `...` stands for any text.
"""

import ast
import asyncio
import doctest
import inspect
import io
import re
import shlex
from contextlib import redirect_stdout
from pathlib import Path

from typer.testing import CliRunner

from conation_cli.main import build_app

BLOCK = re.compile(r"(?:<!-- (no-run|add to \S+) -->\n+)?^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
FILE_NAME = re.compile(r"(?:#|<!--) ([\w/-]+\.\w+)(?: -->)?\n")
OUTPUT = re.compile(r"\s*^```text\n(.*?)^```", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^\$ conation (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
TYPED = re.compile(r"^You: (.*\n)", re.MULTILINE)


def follow(page, namespace):
    """Run the page's blocks. Yield each example, the output that the page shows, and the real output."""
    text = page.read_text(encoding="utf-8")
    for block in BLOCK.finditer(text):
        note, language, body = block.groups()
        if note == "no-run":
            continue
        if note:
            with Path(note.removeprefix("add to ")).open("a", encoding="utf-8") as file:
                file.write(body)
        elif named := FILE_NAME.match(body):
            path = Path(named[1])
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(body[named.end() :], encoding="utf-8")
        elif language == "python":
            shown = OUTPUT.match(text, block.end())
            yield body, shown[1] if shown else "", run_python(body, page.name, namespace)
        elif language == "console":
            for command, session in COMMAND.findall(body):
                yield command, TYPED.sub("", session), run_command(command, "".join(TYPED.findall(session)))


def run_python(code, name, namespace):
    with redirect_stdout(io.StringIO()) as printed:
        result = eval(compile(code, name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), namespace)
        if inspect.iscoroutine(result):
            asyncio.run(result)
    return printed.getvalue()


def run_command(command, typed):
    arguments = shlex.split(command, comments=True)
    result = CliRunner().invoke(build_app(), arguments, typed, {"COLUMNS": "200"}, catch_exceptions=False)
    assert result.exit_code == ("# exits with 1" in command), result.output
    return result.stdout


def is_as_shown(shown, printed):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    return doctest.OutputChecker().check_output(shown, printed, flags)
