"""Fitting the response model, and trying the selector on simulated learners."""

from __future__ import annotations

import json
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from conation_cli import AsJson, Tenant
from conation_plugins.next_task.commands.shared import AGENT, Source, echo, opened

app = typer.Typer()


@app.command()
def fit(
    source: Source = AGENT,
    log: Annotated[
        Path | None, typer.Option(help="Columns learner, item and correct. [default: the recorded answers]")
    ] = None,
    tenant: Tenant = "default",
) -> None:
    """Fit the tasks' difficulties to answers, and choose by the fit from now on."""
    with opened(source, existing=log is None) as plugin:
        for task in plugin.fit(log, tenant=tenant):
            echo(f"{task.task}: stated {task.stated:.2f}, fitted {task.fitted:.2f}, answers {task.answers}")


@app.command()
def predict(
    log: Annotated[Path, typer.Argument(help="Columns learner, item, skill and correct; oldest row first.")],
    train: Annotated[Path, typer.Option(help="A log in the same form, on which the items are fitted.")],
    out: Annotated[Path, typer.Option(help="Where to write the log's rows, each with p_correct.")],
) -> None:
    """Predict each answer in a log from that learner's earlier rows."""
    from conation_plugins.next_task.logs import predict_log

    rows, unseen = predict_log(log, train, out)
    typer.echo(f"Wrote {rows:,} predictions to {out}; {unseen:,} are of items not in {train}.")


@app.command()
def simulate(
    learners: Annotated[int, typer.Option(min=10, max=20_000, help="How many learners to simulate.")] = 1000,
    days: Annotated[int, typer.Option(min=1, max=365, help="How long they practise.")] = 28,
    library_size: Annotated[
        int, typer.Option("--tasks", min=10, max=10_000, help="The size of the library.")
    ] = 150,
    resamples: Annotated[
        int, typer.Option(min=100, max=20_000, help="For the bootstrap intervals.")
    ] = 10_000,
    seed: Annotated[int, typer.Option(min=0, help="Makes the run repeatable.")] = 0,
    model: Annotated[
        list[str] | None, typer.Option(help="zone, mastery or practice; may be repeated. [default: all]")
    ] = None,
    sensitivity: Annotated[bool, typer.Option(help="Run the sensitivity checks too.")] = True,
    out: Annotated[Path, typer.Option(help="A folder for results.json and study.png.")] = Path("study"),
    plots: Annotated[bool, typer.Option(help="Draw study.png; needs the plots extra.")] = True,
    as_json: AsJson = False,
) -> None:
    """Compare the selector with baselines on a simulated cohort."""
    from conation_plugins.next_task.study import display, run

    models = tuple(dict.fromkeys(model or run.Design().models))
    design = run.Design(learners, days, library_size, resamples, seed, models, sensitivity)
    if plots and find_spec("matplotlib") is None:
        typer.echo("Leaving out the plots, which need the plots extra.", err=True)
        plots = False
    out.mkdir(parents=True, exist_ok=True)
    results = run.run_study(design)
    text = json.dumps(asdict(results), indent=1, allow_nan=False)
    (out / "results.json").write_text(text, encoding="utf-8")
    if plots:
        display.plot_results(results, out / "study.png")
    if as_json:
        typer.echo(text)
    else:
        display.print_results(results)
        typer.echo(f"Wrote results.json{' and study.png' * plots} to {out}.")
