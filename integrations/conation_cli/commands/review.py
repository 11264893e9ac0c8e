"""`conation discover` and `conation review`."""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from conation_cli.commands._options import AgentFile, AsJson, DatabaseUrl, Tenant, agent_config

if TYPE_CHECKING:
    from conation_plugins.goals.workbench import Workbench

app = typer.Typer()
review = typer.Typer(
    help="Label requests, review what was learned, and export the result.", no_args_is_help=True
)
app.add_typer(review, name="review")

MESSAGES_SHOWN = 5

Limit = Annotated[int, typer.Option(min=1, max=1000, help="How many to list.")]
Last = Annotated[int, typer.Option(min=1, max=200_000, help="How many of the latest decisions to read.")]
Output = Annotated[Path | None, typer.Option("--output", "-o", help="Write this file, and don't print.")]
Ids = Annotated[list[str], typer.Argument(metavar="ID...", help="Ids of requests, as they were listed.")]


@contextmanager
def _workbench(agent: Path, database: str | None) -> Iterator["Workbench"]:
    from conation import Engine
    from conation_plugins.goals.workbench import Workbench

    with Engine(agent_config(agent, database, existing=True)) as engine:
        yield Workbench(engine)


def _print_json(listed: Sequence[Any]) -> None:
    typer.echo(json.dumps([one.model_dump(mode="json") for one in listed], indent=2))


def _print_lessons(lessons: Sequence[Any]) -> None:
    from conation_cli.display import plain, say, shorten

    for one in lessons:
        say(
            plain(f"{one.id}  ", "dim"),
            plain(f"{one.status}  {one.goal or '(out of scope)'}: ", "bold"),
            plain(shorten(one.text)),
            plain("" if one.is_in_force else f"\n  {one.effect}", "yellow"),
        )


@app.command()
def discover(
    agent: AgentFile = Path("agent.yaml"),
    limit: Limit = 50,
    last: Last = 20_000,
    tenant: Tenant = "default",
    database: DatabaseUrl = None,
    as_json: AsJson = False,
) -> None:
    """Group the requests that no goal served, the largest group first."""
    from conation_cli.display import plain, say, shorten

    with _workbench(agent, database) as bench:
        groups = bench.discover(limit=limit, last=last, tenant=tenant)
    if as_json:
        return _print_json(groups)
    for group in groups:
        counts = f"requests: {group.size:,}, users: {group.users:,}, nearest goal: {group.nearest_goal}"
        say(plain(group.name, "bold"), plain(f"  ({counts})", "dim"))
        for message in group.messages[:MESSAGES_SHOWN]:
            say(plain(f"  {shorten(message)}"))
        if (more := len(group.messages) - MESSAGES_SHOWN) > 0:
            say(plain(f"  and {more:,} more", "dim"))
    advice = f"\nTurn a group into a goal with: conation review add-goal {agent} NAME --group GROUP"
    typer.echo(
        advice if groups else f"No request went unserved in the latest {last:,} decisions of {tenant!r}."
    )


@review.command()
def queue(
    agent: AgentFile = Path("agent.yaml"),
    limit: Limit = 20,
    last: Last = 5000,
    ask: Annotated[
        bool | None, typer.Option("--ask/--list", help="Ask for labels, as in a terminal.")
    ] = None,
    tenant: Tenant = "default",
    database: DatabaseUrl = None,
    as_json: AsJson = False,
) -> None:
    """Go through the requests whose labels would teach most."""
    from conation.errors import InputError
    from conation_cli.display import plain, say, shorten

    asks = sys.stdin.isatty() and sys.stdout.isatty() if ask is None else ask
    with _workbench(agent, database) as bench:
        queued = bench.queue(limit=limit, last=last, tenant=tenant)
        if as_json:
            return _print_json(queued)
        if not queued:
            typer.echo("There is nothing to label.")
        for one in queued:
            goals = {str(n): goal for n, goal in enumerate((s.goal for s in one.suggestions if s.goal), 1)}
            say(plain(f"\n{shorten(one.text, 600)}", "bold"), plain(f"\n  {one.id}: {one.outcome}", "dim"))
            say(plain("  " + "  ".join(f"{key} {goal}" for key, goal in goals.items())))
            while asks:
                typed = typer.prompt("  A number or a goal, 0 for out of scope, q to quit", "skip").strip()
                if typed == "q":
                    return
                try:
                    if typed != "skip":
                        goal = None if typed == "0" else goals.get(typed, typed)
                        say(plain(f"  {bench.label(one.id, goal, tenant=tenant).effect}", "dim"))
                    break
                except InputError as error:
                    typer.echo(f"  {error}", err=True)


@review.command()
def label(
    agent: AgentFile,
    id: Annotated[str, typer.Argument(help="The request's id.")],
    goal: Annotated[str, typer.Argument(help="The goal that it meant, or out_of_scope.")],
    tenant: Tenant = "default",
    database: DatabaseUrl = None,
) -> None:
    """Say what a message meant."""
    from conation import Config
    from conation_plugins.goals.examples import means_no_goal

    declared = [item.name.casefold() for item in Config.from_file(agent).goals.items]
    with _workbench(agent, database) as bench:
        _print_lessons([bench.label(id, None if means_no_goal(goal, declared) else goal, tenant=tenant)])


@review.command()
def lessons(
    agent: AgentFile = Path("agent.yaml"),
    status: Annotated[str | None, typer.Option(help="personal, shared, approved or rejected.")] = None,
    goal: Annotated[str | None, typer.Option(help="Only the lessons on this goal.")] = None,
    limit: Limit = 100,
    offset: Annotated[int, typer.Option(min=0, help="How many of the newest to pass over.")] = 0,
    tenant: Tenant = "default",
    database: DatabaseUrl = None,
    as_json: AsJson = False,
) -> None:
    """List what the agent has learned about its goals, the newest first."""
    with _workbench(agent, database) as bench:
        found = bench.lessons(status=status, goal=goal, limit=limit, offset=offset, tenant=tenant)  # type: ignore[arg-type]
    if as_json:
        return _print_json(found)
    _print_lessons(found)
    if not found:
        typer.echo("There are no such lessons.")


@review.command()
def approve(agent: AgentFile, ids: Ids, tenant: Tenant = "default", database: DatabaseUrl = None) -> None:
    """Let lessons count as your own examples."""
    with _workbench(agent, database) as bench:
        for id in ids:
            _print_lessons([bench.approve(id, tenant=tenant)])


@review.command()
def reject(agent: AgentFile, ids: Ids, tenant: Tenant = "default", database: DatabaseUrl = None) -> None:
    """Withdraw lessons or labels."""
    with _workbench(agent, database) as bench:
        for id in ids:
            _print_lessons([bench.reject(id, tenant=tenant)])


@review.command()
def undo(agent: AgentFile, ids: Ids, tenant: Tenant = "default", database: DatabaseUrl = None) -> None:
    """Take back the last label or verdict on requests."""
    with _workbench(agent, database) as bench:
        _print_lessons([lesson for id in ids if (lesson := bench.undo(id, tenant=tenant))])


@review.command()
def add_goal(
    agent: AgentFile,
    name: Annotated[str, typer.Argument(help="The goal's name, new or existing.")],
    group: Annotated[
        str | None, typer.Option(help="The name that `discover` gave the group, if another.")
    ] = None,
    answer: Annotated[str | None, typer.Option(help="What a new goal says without a model.")] = None,
    last: Last = 20_000,
    tenant: Tenant = "default",
    database: DatabaseUrl = None,
) -> None:
    """Make a group's requests the examples of a goal."""
    from conation.errors import NotFoundError, suggest

    with _workbench(agent, database) as bench:
        groups = {one.name: one for one in bench.discover(limit=1000, last=last, tenant=tenant)}
        if (wanted := group or name) not in groups:
            raise NotFoundError(
                f"--group: `conation discover` finds no {wanted!r}. {suggest(wanted, groups)}"
            )
        added = bench.add_goal(name, groups[wanted].requests, answer=answer, tenant=tenant)
    _print_lessons(added)
    if added[0].is_new_goal and not answer:
        typer.echo(
            f"{name} has no answer. Unless a model or the documents give one, add it under goals.items."
        )


@review.command("export")
def export_examples(
    agent: AgentFile = Path("agent.yaml"),
    output: Output = None,
    tenant: Tenant = "default",
    database: DatabaseUrl = None,
) -> None:
    """Print all that is approved, as a table of examples to commit."""
    from conation_plugins.goals.workbench import EXPORT_ADVICE

    with _workbench(agent, database) as bench:
        _deliver(bench.export(tenant=tenant), output)
    typer.echo(EXPORT_ADVICE, err=True)


@review.command()
def case(
    agent: AgentFile,
    session: Annotated[str, typer.Argument(help="The conversation's id.")],
    output: Output = None,
    tenant: Tenant = "default",
    database: DatabaseUrl = None,
) -> None:
    """Print a conversation as a case for `conation test`."""
    with _workbench(agent, database) as bench:
        _deliver(bench.case(session, tenant=tenant), output)


def _deliver(text: str, output: Path | None) -> None:
    from conation_cli.display import plain

    if output:
        output.write_text(text, encoding="utf-8")
    else:
        typer.echo(plain(text).plain, nl=False)
