"""What a supervisor sees and sets."""

from __future__ import annotations

import getpass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from conation_cli import AsJson, Tenant
from conation_plugins.next_task.commands.shared import (
    AGENT,
    Flags,
    Goal,
    KeepsFlags,
    Source,
    User,
    echo,
    opened,
    print_progress,
    stated,
)

By = Annotated[str | None, typer.Option(help="Who makes the change, for the audit. [default: your login]")]

app = typer.Typer()


@app.command(cls=KeepsFlags)
def profile(
    invocation: typer.Context,
    source: Source = AGENT,
    learner: User = "learner",
    goal: Goal = None,
    level: Annotated[list[str] | None, typer.Option(help="AXIS=LEVEL; may be repeated.")] = None,
    age: Annotated[float | None, typer.Option(help="For the RMSSD norm.")] = None,
    sex: Annotated[Literal["female", "male"] | None, typer.Option(help="For the RMSSD norm.")] = None,
    baseline_rmssd_ms: Annotated[
        float | None, typer.Option("--baseline", help="Resting RMSSD in milliseconds.")
    ] = None,
    load_setpoint: Annotated[float | None, typer.Option(help="Their usual load, from 0 to 1.")] = None,
    distress_setpoint: Annotated[float | None, typer.Option(help="Their usual distress, likewise.")] = None,
    flags: Flags = None,
    clear_flags: Annotated[
        list[str] | None, typer.Option("--clear-flag", help="A flag that no longer holds.")
    ] = None,
    clear_refusals: Annotated[bool, typer.Option("--clear-refusals", help="End a run of refusals.")] = False,
    timezone: Annotated[str | None, typer.Option(help="Such as Europe/Lisbon, for the time of day.")] = None,
    difficulty_cap: Annotated[
        float | None, typer.Option("--cap", help="Give this learner no task above this level.")
    ] = None,
    clear_cap: Annotated[bool, typer.Option("--clear-cap", help="Lift their cap.")] = False,
    assign: Annotated[list[str] | None, typer.Option(help="A task to give next, if the rules allow.")] = None,
    clear_assignments: Annotated[
        list[str] | None, typer.Option("--clear-assignment", help="A task no longer assigned.")
    ] = None,
    veto: Annotated[list[str] | None, typer.Option(help="A task never to give them.")] = None,
    clear_vetoes: Annotated[
        list[str] | None, typer.Option("--clear-veto", help="A task no longer vetoed.")
    ] = None,
    by: By = None,
    tenant: Tenant = "default",
    as_json: AsJson = False,
) -> None:
    """Show where a learner stands, after any changes to their profile."""
    from conation_plugins.next_task.inputs import Profile

    changes = stated(invocation, Profile) | ({"goal": ";".join(goal)} if goal else {})
    if level:
        changes["levels"] = dict(value.partition("=")[::2] for value in level)
    with opened(source) as plugin:
        if changes:
            plugin.update_learner(user=learner, by=by or getpass.getuser(), tenant=tenant, **changes)
        print_progress(plugin.progress(user=learner, tenant=tenant), as_json)


@app.command()
def roster(
    source: Source = AGENT,
    everyone: Annotated[bool, typer.Option("--everyone", help="List those who are not at risk too.")] = False,
    limit: Annotated[int, typer.Option(help="The most learners to list.")] = 1000,
    tenant: Tenant = "default",
    as_json: AsJson = False,
) -> None:
    """List the learners at risk, the gravest first."""
    with opened(source, existing=True) as plugin:
        found = plugin.roster(everyone=everyone, limit=limit, tenant=tenant)
    lines = [
        f"{entry.learner}: {' '.join(concern.text for concern in entry.concerns) or 'There is no concern.'}"
        for entry in found.learners
    ]
    echo(found.model_dump_json() if as_json else "\n".join([found.summary, *lines]))


@app.command()
def link(
    source: Source = AGENT,
    learner: User = "learner",
    url: Annotated[
        str, typer.Option(help="Where learners reach `conation serve`.")
    ] = "http://127.0.0.1:8000",
    days: Annotated[float, typer.Option(help="How long the link works.")] = 90,
    revoke: Annotated[bool, typer.Option("--revoke", help="End their link, and make no new one.")] = False,
    tenant: Tenant = "default",
) -> None:
    """Print a link to a learner's own page. It replaces their last one."""
    with opened(source, existing=revoke) as plugin:
        if revoke:
            plugin.revoke_token(user=learner, tenant=tenant)
            echo(f"No link opens the page of {learner} any more.")
        else:
            echo(f"{url.rstrip('/')}/learner#{plugin.issue_token(user=learner, days=days, tenant=tenant)}")


@app.command()
def report(
    source: Source = AGENT,
    learner: User = "learner",
    out: Annotated[Path, typer.Option(help="Where to write the page.")] = Path("summary.html"),
    tenant: Tenant = "default",
) -> None:
    """Write a supervisor's summary of one learner, with plots and a safety audit."""
    from conation_plugins.next_task.report import render

    with opened(source, existing=True) as plugin:
        summary = plugin.summary(user=learner, tenant=tenant)
    out.write_text(render(summary), encoding="utf-8")
    echo(f"{summary.overview}\nWrote {out}.")


@app.command()
def audit(source: Source = AGENT, tenant: Tenant = "default", as_json: AsJson = False) -> None:
    """Check every recorded decision against its rules. Exits with 1 if one broke a rule."""
    from conation_plugins.next_task import prose

    with opened(source, existing=True) as plugin:
        found = plugin.audit(tenant=tenant)
    lines = [
        *prose.audit(found),
        *(f"{made.at:%F %R} {made.learner}: {prose.STATUSES[made.status]}" for made in found.without_a_task),
        *(
            f"{event.at:%F %R} {event.learner or 'everyone'}: {prose.event(event)}"
            for event in found.events
            if event.kind in ("flags", "rules", "profile")
        ),
    ]
    echo(found.model_dump_json() if as_json else "\n".join(lines))
    raise typer.Exit(bool(found.violations))


@app.command()
def rules(
    source: Source = AGENT,
    change: Annotated[
        list[str] | None, typer.Option("--set", help="RULE=VALUE, or RULE= for the config's value.")
    ] = None,
    by: By = None,
    tenant: Tenant = "default",
) -> None:
    """Show the safety rules, after any changes."""
    from conation.calls.arguments import parse
    from conation_plugins.next_task.settings import SafetyRules

    changes: dict[str, Any] = {}
    for name, sign, value in (each.partition("=") for each in change or ()):
        if not sign:
            raise typer.BadParameter(f"{name!r} has no value. Write RULE=VALUE.", param_hint="--set")
        changes[name.strip()] = value or None
    parse(SafetyRules, changes, "rules")
    with opened(source) as plugin:
        if changes:
            plugin.set_rules(by=by or getpass.getuser(), tenant=tenant, **changes)
        typer.echo(plugin.rules(tenant=tenant).model_dump_json(indent=2))
