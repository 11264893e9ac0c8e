"""`conation tasks` and `conation hrv`."""

import typer

from conation_plugins.next_task.commands import hrv, learning, modelling, supervising


def register_commands(cli: typer.Typer) -> None:
    tasks = typer.Typer(no_args_is_help=True, help="Choose what a learner should do next.")
    for part in (learning, supervising, modelling):
        tasks.add_typer(part.app)
    cli.add_typer(tasks, name="tasks")
    cli.command()(hrv.hrv)
