"""`conation conversations` and `conation overview`."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from conation_cli.commands._options import AgentFile, AsJson, DatabaseUrl, Tenant, agent_config

if TYPE_CHECKING:
    from conation.finding import Finder, Totals

app = typer.Typer()

Since = Annotated[datetime | None, typer.Option(formats=["%Y-%m-%d"], help="The first day, in UTC.")]
Until = Annotated[datetime | None, typer.Option(formats=["%Y-%m-%d"], help="The last day, in UTC.")]
MARK_HELP = "What happened, such as negative_feedback or handoff_person. `conation overview` lists them all."
OUTCOMES = ("Answered", "Wrong", "Deferred", "Asked", "Handed off", "Out of scope", "Cost")


@app.command()
def conversations(
    agent: AgentFile = Path("agent.yaml"),
    search: Annotated[str, typer.Option(help="Part of an id, or words that the user wrote.")] = "",
    mark: Annotated[list[str] | None, typer.Option(help=MARK_HELP)] = None,
    goal: Annotated[str | None, typer.Option(help="A goal that it was about.")] = None,
    user: Annotated[str | None, typer.Option(help="A user's whole id.")] = None,
    since: Since = None,
    until: Until = None,
    last: Annotated[int, typer.Option(help="How many to list.")] = 20,
    before: Annotated[int | None, typer.Option(help="Where the last page ended.")] = None,
    database: DatabaseUrl = None,
    tenant: Tenant = "default",
    as_json: AsJson = False,
) -> None:
    """List and count conversations by what happened in them, the latest first."""
    from pydantic_core import to_json

    from conation_cli.display import plain, say, shorten

    filters = {"search": search, "marks": mark, "goal": goal, "user": user, "since": since, "until": until}
    with _finder(agent, database) as finder:
        found = finder.conversations(**filters, last=last, before=before, tenant=tenant)
        counted = finder.count(**filters, tenant=tenant)
    if as_json:
        typer.echo(to_json({**dict(counted), "conversations": found}).decode())
        return
    for one in found:  # a table would fold the ids, which are there to be copied
        about = "  ".join([f"{one.updated_at:%Y-%m-%d %H:%M} UTC", f"user {one.user}", *one.marks])
        say(plain(one.session, "bold"), plain(f"\n  {about}", "dim"), plain(f"\n  {shorten(one.opening)}\n"))
    more = (
        f" For the next page, add --before {found[-1].sequence}."
        if last == len(found) < counted.count
        else ""
    )
    typer.echo(f"Conversations found: {'over ' * counted.is_capped}{counted.count:,}.{more}")


@app.command()
def overview(
    agent: AgentFile = Path("agent.yaml"),
    since: Since = None,
    until: Until = None,
    database: DatabaseUrl = None,
    tenant: Tenant = "default",
    as_json: AsJson = False,
) -> None:
    """Show the volume, outcomes and cost of conversations, by day and by goal."""
    from conation_cli.display import print_table

    with _finder(agent, database) as finder:
        seen = finder.overview(since=since, until=until, tenant=tenant)
    if as_json:
        typer.echo(seen.model_dump_json())
        return
    print_table(("Mark", "Conversations"), [("all", seen.conversations), *seen.marks.items()])
    print_table(("Goal", *OUTCOMES), [(one.goal or "no goal", *_cells(one)) for one in seen.goals])
    days = [(one.day, *_cells(one)) for one in seen.days]
    print_table(("Day (UTC)", *OUTCOMES), [*days, ("all", *_cells(seen.total))])
    typer.echo("A wrong answer is one that got negative feedback. The cost is in the units of `costs`.")


@contextmanager
def _finder(agent: Path, database: str | None) -> Iterator["Finder"]:
    from rich.console import Console

    from conation.finding import Finder

    config = agent_config(agent, database, existing=True)
    with Finder.open(config) as finder, Console(stderr=True).status("Indexing new decisions"):
        yield finder


def _cells(totals: "Totals") -> list[str]:
    counts = (
        totals.answered,
        totals.wrong,
        totals.deferred,
        totals.asked,
        totals.handed_off,
        totals.out_of_scope,
    )
    return [*(f"{count:,}" for count in counts), f"{totals.cost:,.1f}"]
