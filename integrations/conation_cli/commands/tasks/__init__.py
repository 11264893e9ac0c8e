"""`conation tasks`: choose what a learner does next."""

import typer

from conation_cli.commands.tasks import learning, modelling, supervising

tasks = typer.Typer(no_args_is_help=True, help="Choose what a learner should do next.")
for part in (learning, supervising, modelling):
    tasks.add_typer(part.app)

app = typer.Typer()
app.add_typer(tasks, name="tasks")
