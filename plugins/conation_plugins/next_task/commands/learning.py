"""What a learner does: take a task, answer it, and mark a pattern."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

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

if TYPE_CHECKING:
    from conation_plugins.next_task import TaskDecision

app = typer.Typer()


def _print_decision(decision: TaskDecision) -> None:
    from conation_cli.display import plain, print_table, say
    from conation_plugins.next_task import prose

    heading = decision.task.id if decision.task else decision.status.replace("_", " ")
    say(plain(f"{heading}: ", "bold"), plain(decision.message))
    if decision.task and decision.task.rationale:
        say(plain(f"Why: {decision.task.rationale}"))
    echo("\n".join(prose.grounds(decision)))
    if decision.score:
        rows = []
        for score in (decision.score, *decision.alternatives):
            terms = (0 - score.efe, score.epistemic, score.pragmatic, score.penalty)
            shares = ", ".join(f"{axis} {share:.0%}" for axis, share in score.axis_shares.items())
            rows.append((score.task, *(f"{term:.2f}" for term in terms), f"{score.p_correct:.0%}", shares))
        print_table(("Task", "Worth", "Information", "Benefit", "Repetition", "Success", "Axes"), rows)


@app.command("next", cls=KeepsFlags)
def next_task(
    invocation: typer.Context,
    source: Source = AGENT,
    learner: User = "learner",
    goal: Goal = None,
    recording: Annotated[Path | None, typer.Option("--rr", "--hrv", help="A file of RR intervals.")] = None,
    rmssd_ms: Annotated[float | None, typer.Option("--rmssd", help="RMSSD in milliseconds.")] = None,
    hf_ms2: Annotated[float | None, typer.Option("--hf", help="HF-HRV in milliseconds squared.")] = None,
    breathing_rate: Annotated[float | None, typer.Option(help="Breaths a minute.")] = None,
    hour: Annotated[float | None, typer.Option(help="The learner's time of day, from 0 to 24.")] = None,
    context: Annotated[list[str] | None, typer.Option(help="Such as poor_sleep; may be repeated.")] = None,
    load: Annotated[float | None, typer.Option(help="The learner's load, from 0 to 1.")] = None,
    distress: Annotated[float | None, typer.Option(help="The learner's distress, from 0 to 1.")] = None,
    flags: Flags = None,
    minutes: Annotated[float | None, typer.Option(help="The time that the learner has.")] = None,
    tenant: Tenant = "default",
    as_json: AsJson = False,
) -> None:
    """Choose a learner's next task, and say why."""
    from conation_plugins.next_task.hrv import current_rmssd, read_intervals
    from conation_plugins.next_task.inputs import Signals

    signals = stated(invocation, Signals)
    with opened(source) as plugin:
        if recording is not None:
            plugin.raise_flags(
                flags, user=learner, tenant=tenant
            )  # first, so that a bad recording cannot lose them
            if rmssd_ms is not None:
                raise typer.BadParameter("Give either --rr or --rmssd.")
            signals["rmssd_ms"] = current_rmssd(read_intervals(recording))
        decision = plugin.next_task(user=learner, goal=";".join(goal or ()) or None, tenant=tenant, **signals)
    if as_json:
        typer.echo(decision.model_dump_json())
    else:
        _print_decision(decision)


@app.command()
def respond(
    outcome: Annotated[
        str, typer.Argument(help="correct, partial, incorrect, refused, or a grade from 0 to 1.")
    ],
    source: Source = AGENT,
    learner: User = "learner",
    decision: Annotated[str | None, typer.Option(help="Its id. [default: the learner's last]")] = None,
    emotion: Annotated[
        float | None, typer.Option(help="How they feel, from -1 (tense) to 1 (settled).")
    ] = None,
    amend: Annotated[bool, typer.Option("--amend", help="Replace their latest outcome.")] = False,
    tenant: Tenant = "default",
    as_json: AsJson = False,
) -> None:
    """Say what came of a task."""
    result: Any = outcome
    with suppress(ValueError):
        result = float(outcome)
    with opened(source, existing=True) as plugin:
        progress = plugin.respond(
            result, user=learner, decision=decision, emotion=emotion, amend=amend, tenant=tenant
        )
    print_progress(progress, as_json)


@app.command()
def mark(
    pattern: Annotated[str, typer.Argument(help="The pattern's id.")],
    mark: Annotated[
        Literal["confirmed", "partial", "uncertain"], typer.Argument(help="confirmed, partial or uncertain.")
    ],
    source: Source = AGENT,
    learner: User = "learner",
    note: Annotated[str | None, typer.Option(help="The learner's own words.")] = None,
    tenant: Tenant = "default",
    as_json: AsJson = False,
) -> None:
    """Give the learner's mark on a pattern."""
    with opened(source, existing=True) as plugin:
        print_progress(plugin.mark(pattern, mark, user=learner, note=note, tenant=tenant), as_json)
