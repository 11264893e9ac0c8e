"""`conation tasks`: choose what a learner does next."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()
tasks = typer.Typer(no_args_is_help=True, help="Choose what a learner should do next.")
app.add_typer(tasks, name="tasks")


@tasks.command()
def predict(
    log: Annotated[Path, typer.Argument(help="Columns learner, item, skill and correct; oldest row first.")],
    train: Annotated[Path, typer.Option(help="A log in the same form, on which the items are fitted.")],
    out: Annotated[Path, typer.Option(help="Where to write the log's rows, each with p_correct.")],
) -> None:
    """Predict each answer in a log from that learner's earlier rows."""
    from conation_plugins.next_task.logs import predict_log

    done = predict_log(log, train, out)
    typer.echo(f"Wrote {done.rows:,} predictions to {out}; {done.unseen:,} are of items not in {train}.")
