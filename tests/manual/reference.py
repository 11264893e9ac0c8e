"""Writes the parts of the manual that come from the models and the commands: `python -m tests.manual.reference`.

Such a part stands between `<!-- generated: NAME -->` and `<!-- end -->`. NAME is `commands` or a settings model's.
"""

import json
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from typer.main import get_command

from conation import Config
from conation_cli.main import build_app

DOCS = Path(__file__).parents[2] / "docs"
PART = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


class Entry(NamedTuple):
    """A setting, an argument or an option."""

    names: str
    default: str
    meaning: str

    def __str__(self):
        default = f" ({self.default})" if self.default else ""
        return f"- {self.names}{default}: {' '.join(self.meaning.split())}\n"


def settings(name):
    schema = Config.model_json_schema()
    models = {"Config": schema, **schema["$defs"]}
    model = models[name]
    entries = []
    for key, field in model["properties"].items():
        default = field.get("default")
        is_shown = "$ref" not in field and default not in (None, "", [], {})
        shown = f"`{json.dumps(default, ensure_ascii=False)}`" if is_shown else ""
        # Pydantic leaves out a description that only repeats that of the field's model.
        described = models.get(field.get("$ref", "").rpartition("/")[2], {}) | field
        is_required = key in model.get("required", ())
        entries.append(
            Entry(f"`{key}`", "required" if is_required else shown, described.get("description", ""))
        )
    return "".join(map(str, entries))


def commands():
    found = dict(leaves(get_command(build_app())))
    uses = Counter(entry(parameter) for command in found.values() for parameter in visible(command))
    shared = {}
    for each, count in uses.most_common():
        if count > 1:
            shared.setdefault(each.names, each)
    common = "".join(str(shared[names]) for names in sorted(shared, key=lambda names: ("--" in names, names)))
    sections = [section(name, command, shared) for name, command in found.items()]
    return "\n".join([f"## Shared arguments and options\n\n{common}", *sections])


def leaves(group, path=""):
    for name in sorted(group.list_commands(None)):
        command = group.get_command(None, name)
        if command.hidden:
            continue
        if hasattr(command, "commands"):
            yield from leaves(command, f"{path}{name} ")
        else:
            yield path + name, command


def visible(command):
    return [parameter for parameter in command.params if not getattr(parameter, "hidden", False)]


def is_argument(parameter):
    return parameter.param_type_name == "argument"


def spellings(parameter):
    if is_argument(parameter):
        return [(parameter.metavar or parameter.name).upper()]
    return [*parameter.opts, *parameter.secondary_opts]


def section(name, command, shared):
    usage, own = [name], []
    for parameter in sorted(visible(command), key=lambda parameter: not is_argument(parameter)):
        described = entry(parameter)
        is_shared = shared.get(described.names) == described
        if is_shared or is_argument(parameter) or parameter.required:
            usage.append(spellings(parameter)[0] if parameter.required else f"[{spellings(parameter)[0]}]")
        if not is_shared:
            own.append(str(described))
    listed = f"\n{''.join(own)}" if own else ""
    return f"## `{' '.join(usage)}`\n\n{' '.join((command.help or '').split())}\n{listed}"


def entry(parameter):
    default = parameter.default
    is_shown = isinstance(default, str | int | float | Path) and default is not False and default != ""
    # The page's opening gives the default of the agent's file, so that commands which require one share its entry.
    shown = f"`{default}`" if is_shown and str(default) != "agent.yaml" else ""
    variable = f" Or set `{parameter.envvar}`." if parameter.envvar else ""
    return Entry(
        ", ".join(f"`{name}`" for name in spellings(parameter)), shown, (parameter.help or "") + variable
    )


def refreshed(text):
    def write(part):
        return f"{part[1]}\n{commands() if part[2] == 'commands' else settings(part[2])}\n{part[3]}"

    return PART.sub(write, text)


if __name__ == "__main__":
    for page in DOCS.glob("*.md"):
        page.write_text(refreshed(page.read_text(encoding="utf-8")), encoding="utf-8")
