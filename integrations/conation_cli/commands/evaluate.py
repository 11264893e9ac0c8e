"""`conation eval` and `conation replay`."""

import json
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Any

import typer

from conation_cli.commands._options import AgentFile, AsJson, Tenant

app = typer.Typer()

QUESTION_PRICES = (2, 1, 0.5, 0.25)
"""The curve's points, as multiples of the agent's own cost of a question."""


@app.command("eval")
def evaluate(
    agent: AgentFile,
    requests: Annotated[Path, typer.Argument(help="A table of text,goal. An empty goal is out of scope.")],
    report: Annotated[Path, typer.Option(help="Where to write the HTML report.")] = Path(
        "conation-eval.html"
    ),
    no_report: Annotated[
        bool, typer.Option("--no-report", help="Only print. It takes a fifth of the time.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Measure an agent's mistakes, questions and calibration on labelled requests."""
    from conation import Config, Engine
    from conation_cli.display import print_table, progress
    from conation_cli.evaluation.report import render
    from conation_cli.evaluation.scripted import (
        Played,
        headline,
        play,
        read_requests,
        summarise,
        trial_engine,
    )

    def run(engine: Engine, label: str) -> list[Played]:
        return [
            play(engine, row, str(number), config.slip) for number, row in enumerate(progress(rows, label))
        ]

    config = Config.from_file(agent)
    with trial_engine(config) as engine:
        rows = read_requests(requests, engine)
        source = engine.embedder.source
        remembering: Any = SimpleNamespace(
            embed_query=cache(source.embed_query), embed_documents=source.embed_documents
        )
        engine.embedder.source = remembering
        played = run(engine, "Playing")
    summary = summarise(played)
    if as_json:
        typer.echo(json.dumps(summary, indent=2))
    else:
        print_table(None, headline(summary).items())
        if summary["confused"]:
            print_table(("Wanted", "Answered", "Times"), [pair.values() for pair in summary["confused"]])
    if no_report:
        return

    variants: dict[str, dict[str, Any]] = {"never asks": {"disabled": [*config.disabled, "ask"]}}
    for price in (multiple * config.costs.question for multiple in QUESTION_PRICES):
        variants[f"{price:g}"] = {"costs": config.costs.model_copy(update={"question": price})}
    curve = []
    for label, changes in variants.items():
        if changes.get("costs") == config.costs:
            curve.append({**summary, "label": label, "current": True})
            continue
        with trial_engine(config, remembering, **changes) as engine:
            curve.append({**summarise(run(engine, f"Curve: {label}")), "label": label})
    report.write_text(render(config.soul.name, summary, curve, played), encoding="utf-8")
    typer.echo(f"Wrote {report}", err=True)


@app.command()
def replay(
    agent: Annotated[Path, typer.Argument(help="The changed agent's YAML file.")],
    log: Annotated[
        str | None, typer.Option(help="The URL of the log's database, if not the agent's.")
    ] = None,
    last: Annotated[int, typer.Option(min=1, help="How many of the latest decisions to read.")] = 20_000,
    tenant: Tenant = "default",
    as_json: AsJson = False,
) -> None:
    """Estimate what a changed config would have cost on logged decisions."""
    from conation import Config
    from conation.errors import InputError
    from conation_cli.display import print_table, progress
    from conation_cli.evaluation import replay as replaying
    from conation_cli.evaluation.scripted import trial_engine
    from conation_cli.log import read_log

    config = Config.from_file(agent)
    episodes = replaying.episodes(read_log(config, tenant, last=last, database=log))
    if not episodes:
        raise InputError("The log holds no request that ended in an answer or a hand-off. Raise --last.")
    with trial_engine(config, plugins={**config.plugins, "selectors": {"mode": "best"}}) as engine:
        replayed = [
            replaying.replay(engine, one, str(n)) for n, one in enumerate(progress(episodes, "Replaying"))
        ]
        stakes = max((goal.stakes for goal in engine.goals.values()), default=1)
    costs = config.costs
    worst = config.limits.questions * costs.question + max(costs.wrong * stakes, costs.handoff)
    result = replaying.estimate(replayed, worst)
    if as_json:
        typer.echo(json.dumps(result, indent=2))
        return
    typer.echo(
        f"{result['requests']:,} requests, {result['with_feedback']:,} with usable feedback. "
        f"The changed agent makes the same moves in {result['agreement']:.0%}."
    )
    rows = [
        (
            name.replace("_", " "),
            f"The log cannot support this: {found}"
            if isinstance(found, str)
            else "{cost:.3f} ({low:.3f} to {high:.3f})".format(**found),
        )
        for name, found in result["estimates"].items()
    ]
    print_table(("Estimate", "Mean cost of a request (95% interval)"), rows)
