"""What the `tasks` commands share."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from conation_cli import agent_config

if TYPE_CHECKING:
    from pydantic import BaseModel

    from conation_plugins.next_task import NextTaskPlugin, Progress

Source = Annotated[
    Path, typer.Argument(help="An agent.yaml with plugins.next_task, or a task library in CSV or YAML.")
]
User = Annotated[str, typer.Option("--learner", "--user", help="The learner's id.")]
Goal = Annotated[list[str] | None, typer.Option(help="AXIS or AXIS=WEIGHT; may be repeated. It is kept.")]
Flags = Annotated[
    list[str] | None,
    typer.Option(
        "--flag", help="crisis, suicidal_ideation or a condition. Any other stops all tasks. It is kept."
    ),
]
AGENT = Path("agent.yaml")


@contextmanager
def opened(source: Path, *, existing: bool = False) -> Iterator[NextTaskPlugin]:
    """An engine with this plugin alone. With `existing`, a database that is not there is an error."""
    from conation import Engine
    from conation.config import Config
    from conation.errors import ConfigError
    from conation.plugin.registry import installed
    from conation.tables import read_yaml
    from conation_plugins.next_task import NextTaskPlugin

    data = read_yaml(source) if source.suffix.casefold() in (".yaml", ".yml") else []
    if isinstance(data, list) or (isinstance(data, dict) and list(data) == ["tasks"]):
        config = Config.from_mapping({"plugins": {"next_task": {"library": source}}})
    else:
        config = Config.from_file(source)
    if not isinstance(settings := config.plugins.get("next_task"), dict):
        raise ConfigError(f"{source} has no tasks. Add `plugins: {{next_task: {{library: tasks.csv}}}}`.")
    alone = {**dict.fromkeys(installed(), False), "next_task": {**settings, "goal": None}}
    config = agent_config(config, existing=existing)
    # These are about chat, and are refused when the plugins that they rely on are off.
    blank = Config()
    for_chat = {name: getattr(blank, name) for name in ("soul", "costs", "precision", "disabled")}
    with Engine(config.model_copy(update={**for_chat, "plugins": alone})) as engine:
        yield engine.plugin(NextTaskPlugin)


class KeepsFlags(TyperCommand):
    """A command line that is refused for another of its options still raises its flags."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, list(args))
        except typer.Exit:  # after --help
            raise
        except Exception:
            if not ctx.resilient_parsing:
                self._raise_flags(args)
            raise

    def _raise_flags(self, args: list[str]) -> None:
        lenient = self.make_context(self.name, args, resilient_parsing=True, ignore_unknown_options=True)
        if flags := (given := lenient.params).get("flags"):
            source = next(
                (Path(word) for word in (given["source"], *lenient.args) if _is_source(word)), AGENT
            )
            with opened(source) as plugin:
                raised = plugin.raise_flags(flags, user=given["learner"], tenant=given["tenant"])
            typer.echo(f"Flags raised all the same for {given['learner']!r}: {', '.join(raised)}.", err=True)


def _is_source(word: object) -> bool:
    path = Path(str(word))
    return path.suffix.casefold() in (".yaml", ".yml", ".csv", ".tsv") and path.is_file()


def stated(invocation: typer.Context, model: type[BaseModel]) -> dict[str, Any]:
    """The options that were given and are named like a model's fields."""
    given = invocation.params.items()
    return {
        name: value
        for name, value in given
        if name in model.model_fields and value not in (None, (), []) and value is not False
    }


def echo(text: str) -> None:
    """Names come from files and callers, and must not steer the terminal."""
    from conation_cli.display import plain

    typer.echo(plain(text).plain)


def print_progress(progress: Progress, as_json: bool) -> None:
    from conation_plugins.next_task import prose

    if as_json:
        typer.echo(progress.model_dump_json())
        return
    levels = [f"{name}: {sentence}" for name, sentence in prose.levels(progress).items()]
    patterns = [f"To mark, {pattern.id}: {pattern.text}" for pattern in progress.patterns]
    echo("\n".join([*prose.limits(progress), *levels, *patterns]))
