"""Writes the parts of the manual that come from the models and the commands: `python -m tests.manual.reference`.

Such a part stands between `<!-- generated: NAME -->` and `<!-- end -->`. NAME is `commands` or a settings model's.
"""

import json
import re
from pathlib import Path

from typer.main import get_command

from conation import Config
from conation_cli.main import build_app

DOCS = Path(__file__).parents[2] / "docs"
PART = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    cells = ([" ".join(cell.split()).replace("|", r"\|") for cell in line] for line in lines)
    return "".join(f"| {' | '.join(line)} |\n" for line in cells)


def settings(name):
    schema = Config.model_json_schema()
    models = {"Config": schema, **schema["$defs"]}
    model = models[name]
    rows = []
    for key, field in model["properties"].items():
        default = field.get("default")
        is_shown = "$ref" not in field and default not in (None, "", [], {})
        shown = f"`{json.dumps(default, ensure_ascii=False)}`" if is_shown else ""
        # Pydantic leaves out a description that only repeats that of the field's model.
        described = models.get(field.get("$ref", "").rpartition("/")[2], {}) | field
        is_required = key in model.get("required", ())
        rows.append([f"`{key}`", "required" if is_required else shown, described.get("description", "")])
    return table(["Key", "Default", "Meaning"], rows)


def commands(command=None, path="conation"):
    command = command or get_command(build_app())
    if hasattr(command, "commands"):
        children = {name: command.get_command(None, name) for name in command.list_commands(None)}
        listed = sorted(name for name, child in children.items() if not child.hidden)
        return "\n".join(commands(children[name], f"{path} {name}") for name in listed)
    rows = [row(parameter) for parameter in command.params if not getattr(parameter, "hidden", False)]
    parameters = f"\n{table(['Argument or option', 'Default', 'Meaning'], rows)}" if rows else ""
    return f"## {path}\n\n{' '.join((command.help or '').split())}\n{parameters}"


def row(parameter):
    if parameter.param_type_name == "argument":
        names = [(parameter.metavar or parameter.name).upper()]
    else:
        names = [*parameter.opts, *parameter.secondary_opts]
    default = parameter.default
    is_shown = isinstance(default, str | int | float | Path) and default is not False and default != ""
    meaning = [parameter.help or ""]
    if parameter.envvar:
        meaning.append(f"The variable `{parameter.envvar}` sets it too.")
    shown = "required" if parameter.required else f"`{default}`" if is_shown else ""
    return [", ".join(f"`{name}`" for name in names), shown, " ".join(meaning)]


def refreshed(text):
    def write(part):
        return f"{part[1]}\n{commands() if part[2] == 'commands' else settings(part[2])}\n{part[3]}"

    return PART.sub(write, text)


if __name__ == "__main__":
    for page in DOCS.glob("*.md"):
        page.write_text(refreshed(page.read_text(encoding="utf-8")), encoding="utf-8")
