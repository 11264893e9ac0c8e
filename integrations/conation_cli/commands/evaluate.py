"""`conation eval`."""

import json
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Annotated, Any

import typer

from conation_cli.commands._models import Judge, JudgeUrl, load_judge
from conation_cli.commands._options import AgentFile, AsJson, Defer

app = typer.Typer()

QUESTION_PRICES = (2, 1, 0.5, 0.25)
"""The curve's points, as multiples of the agent's own cost of a question."""


@app.command("eval")
def evaluate(
    agent: AgentFile,
    requests: Annotated[
        Path, typer.Argument(help="A table of text,goal, or conversations as `conation test` takes them.")
    ],
    max_cost: Annotated[
        float | None,
        typer.Option("--max-cost", "--threshold", min=0, help="Exit with 1 above this mean cost."),
    ] = None,
    max_wrong: Annotated[
        float | None, typer.Option(min=0, max=1, help="Exit with 1 above this share of wrong answers.")
    ] = None,
    baseline: Annotated[
        Path | None, typer.Option(help="An earlier run's --json. Exit with 1 if the mean cost has risen.")
    ] = None,
    tolerance: Annotated[
        float, typer.Option(min=0, help="The share by which it may rise, such as 0.05.")
    ] = 0,
    report: Annotated[Path, typer.Option(help="Where to write the HTML report.")] = Path(
        "conation-eval.html"
    ),
    no_report: Annotated[
        bool, typer.Option("--no-report", help="Only print. It takes a fifth of the time.")
    ] = False,
    defer: Defer = None,
    judge: Judge = None,
    judge_url: JudgeUrl = None,
    as_json: AsJson = False,
) -> None:
    """Measure what an agent's mistakes, questions and hand-offs cost on labelled requests or conversations."""
    from conation import Config, Engine
    from conation.errors import InputError
    from conation.evaluation import play_scripts, read_scripts, trial_engine
    from conation_cli.display import plain, print_table, progress, say
    from conation_cli.evaluation import report as reporting
    from conation_cli.evaluation.limits import Baseline, breaches
    from conation_cli.evaluation.scripted import play, priced_turn, read_requests, summarise

    def run(engine: Engine, label: str) -> dict[str, Any]:
        if scripts:
            turns = play_scripts(engine, progress(scripts, label))
            return summarise([priced_turn(engine, turn) for turn in turns if turn.checked])
        rows = progress(read_requests(requests, engine), label)
        return summarise([play(engine, row, str(number), config.slip) for number, row in enumerate(rows)])

    config = Config.from_file(agent, **({} if defer is None else {"defer": defer}))
    earlier = Baseline.read(baseline) if baseline else None
    scripts = (
        read_scripts(requests) if requests.is_dir() or requests.suffix.lower() in (".yaml", ".yml") else []
    )
    if scripts and not any(turn.expect or turn.all for script in scripts for turn in script.turns):
        raise InputError(f"{requests}: no turn says what should happen. Add `expect` to some.")
    unit = "turn" if scripts else "request"
    with trial_engine(config, judge=load_judge(judge, judge_url)) as engine:
        source = engine.embedder.source
        remembering: Any = SimpleNamespace(
            embed_query=cache(source.embed_query), embed_documents=source.embed_documents
        )
        engine.embedder.source = remembering
        summary = run(engine, "Playing")
    if as_json:
        typer.echo(json.dumps(summary, indent=2))
    else:
        say(plain(reporting.lead(summary, unit)))
        for title, (header, rows) in reporting.tables(summary, unit, reporting.ROWS_IN_TERMINAL).items():
            if rows:
                print_table(header, rows, title)

    if not no_report:
        variants: dict[str, dict[str, Any]] = {"never asks": {"disabled": [*config.disabled, "ask"]}}
        for price in (multiple * config.costs.question for multiple in QUESTION_PRICES):
            variants[f"{price:g}"] = {"costs": config.costs.model_copy(update={"question": price})}
        curve = []
        for label, changes in () if judge else variants.items():  # each point would pay for the judge again
            if changes.get("costs") == config.costs:
                curve.append({**summary, "label": label, "current": True})
                continue
            with trial_engine(config, remembering, **changes) as engine:
                curve.append({**run(engine, f"Curve: {label}"), "label": label})
        report.write_text(reporting.render(config, summary, unit, curve), encoding="utf-8")
        typer.echo(f"Wrote {report}", err=True)

    if passed := breaches(summary, max_cost, max_wrong, earlier, tolerance):
        typer.echo("\n".join(f"FAILED: {sentence}" for sentence in passed), err=True)
        raise typer.Exit(1)
