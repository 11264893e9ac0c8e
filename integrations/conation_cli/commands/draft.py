"""`conation draft`."""

from pathlib import Path
from typing import Annotated

import typer

from conation_cli.commands._models import chat_model
from conation_cli.commands._options import AgentFile

app = typer.Typer()
CALLS_AT_ONCE = 4


@app.command()
def draft(
    model: Annotated[str, typer.Option(help="The LangChain chat model that writes them, as provider:name.")],
    agent: AgentFile = Path("agent.yaml"),
    base_url: Annotated[str | None, typer.Option(help="The model's address, for a local server.")] = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="A new CSV file.")] = Path("drafted.csv"),
    count: Annotated[int, typer.Option(min=1, max=100, help="How many to ask for, for each goal.")] = 20,
    goal: Annotated[list[str] | None, typer.Option(help="Draft only this goal. It may be repeated.")] = None,
) -> None:
    """Have a model write examples of each goal, and of none, as a table for you to review."""
    from concurrent.futures import ThreadPoolExecutor

    from conation import Config
    from conation.errors import InputError, suggest
    from conation.evaluation import trial_engine
    from conation.tables import write_table
    from conation_cli.display import plain, progress, say, shorten
    from conation_cli.drafting import Drafter
    from conation_plugins.goals.examples import Labelled, read_examples

    if output.exists() or not output.parent.is_dir():
        problem = "exists already" if output.exists() else "is in a folder that does not exist"
        raise InputError(f"--output: {output} {problem}. Name a new file.")
    config, llm = Config.from_file(agent), chat_model(model, base_url)
    with trial_engine(config, knowledge=[]) as engine:
        goals, embedder = engine.goals, engine.embedder
    if not goals:
        raise InputError(f"goals: {agent} has none. Give each a name and a description, then draft.")
    for name in goal or ():
        if name not in goals:
            raise InputError(f"--goal: there is no goal {name!r}. {suggest(name, goals)}")
    own = read_examples(config.goals, embedder=embedder)
    drafter = Drafter(config, goals, [*own.written, *own.described, *own.calibration])

    def ask(name: str | None) -> list[Labelled]:
        prompt = drafter.prompt(name, count if name else count * 3 // 2)
        return list(drafter.rows(llm.invoke(prompt).text, name))

    wanted: list[str | None] = [*dict.fromkeys(goal)] if goal else [None, *goals]
    written: list[Labelled] = []
    failure = None
    with ThreadPoolExecutor(CALLS_AT_ONCE) as pool:
        try:
            for rows in progress(pool.map(ask, wanted), "Drafting", len(wanted)):
                written += rows
        except Exception as error:  # each provider has errors of its own; what was paid for is still saved
            failure = f"--model: {model!r} failed. {shorten(str(error), 500)}"
    new = drafter.new([row for row in written if row[1] in wanted])
    strays = drafter.strays(new, embedder)
    for (text, stated), other in strays.items():
        say(plain(f"Dropped from {stated or 'out of scope'}, as it reads like {other}: {shorten(text)}"))
    if not (kept := [row for row in new if row not in strays]):
        raise InputError(failure or f"--model: {model!r} wrote no new examples. Try a larger model.")
    with write_table(output, ["text", "goal"]) as write:
        for row in kept:
            write(row)
    say(plain(f"Examples in {output}: {len(kept):,}. Read them, then add the file to goals.file."))
    covered = {name for _, name in kept}
    if missing := [name for name in wanted if name and name not in covered]:
        say(plain(f"Got none for {', '.join(missing)}. Draft these to another file, with --goal."))
    if failure:
        raise InputError(failure)
