"""`conation init`, `chat` and `demo`."""

import secrets
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from conation_cli.commands._models import Judge, JudgeUrl, chat_model, load_judge
from conation_cli.commands._options import AgentFile, DatabaseUrl, Tenant, agent_config

app = typer.Typer()

EXAMPLE = Path(__file__).parents[1] / "examples" / "support"
COMMANDS = "/why explains the last reply, /good and /bad [goal] rate it, and /quit ends."


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(help="Where to write it.")] = Path(),
    example: Annotated[
        str, typer.Option(help="Which agent: support, or one that a plugin brings.")
    ] = "support",
) -> None:
    """Write a working agent to start from."""
    from conation.errors import InputError, suggest
    from conation_cli import examples

    known = {
        file.parent.name: file.parent
        for path in examples.__path__[::-1]
        for file in Path(path).glob("*/agent.yaml")
    }
    if (source := known.get(example)) is None:
        raise InputError(f"--example: there is no example {example!r}. {suggest(example, sorted(known))}")
    for file in sorted(source.rglob("[!_]*.*")):
        if (target := folder / file.relative_to(source)).exists():
            raise InputError(f"folder: {target} exists already. Name an empty or new folder.")
    shutil.copytree(
        source, folder, ignore=shutil.ignore_patterns("_*"), dirs_exist_ok=True, copy_function=shutil.copyfile
    )
    steps = file.read_text("utf-8") if (file := source / "_steps.txt").exists() else ""
    typer.echo(f"Wrote an agent. {steps}".replace("./", "" if folder == Path() else f"{folder}/").strip())


@app.command()
def chat(
    agent: AgentFile = Path("agent.yaml"),
    model: Annotated[str | None, typer.Option(help="A LangChain chat model, as provider:name.")] = None,
    base_url: Annotated[str | None, typer.Option(help="The model's address, for a local server.")] = None,
    judge: Judge = None,
    judge_url: JudgeUrl = None,
    user: Annotated[str, typer.Option(help="Whose memories to use.")] = "local",
    tenant: Tenant = "default",
    database: DatabaseUrl = None,
    why: Annotated[bool, typer.Option("--why", help="Print each decision's reason.")] = False,
) -> None:
    """Talk to an agent. Without --model it replies from its goals' answers and its knowledge."""
    from conation import Engine
    from conation.errors import InputError
    from conation_cli.conversation import Conversation
    from conation_cli.display import print_decision

    llm = chat_model(model, base_url) if model else None
    with Engine(agent_config(agent, database), llm=llm, judge=load_judge(judge, judge_url)) as engine:
        session = f"chat-{secrets.token_hex(6)}"
        conversation = Conversation(engine, llm, session=session, user=user, tenant=tenant)
        typer.echo(COMMANDS, err=True)
        while (line := _read_line()) != "/quit":
            command, _, goal = line.partition(" ")
            try:
                if command not in ("/why", "/good", "/bad"):
                    conversation.send(line)
                    conversation.print_turn(why=why)
                elif not conversation.decisions:
                    raise InputError(f"{command}: there is no decision yet. Send a message first.")
                elif command == "/why":
                    print_decision(conversation.decisions[-1])
                else:
                    conversation.rate(command == "/good", goal.strip() or None)
            except InputError as error:
                typer.echo(f"Error: {error}", err=True)


@app.command()
def demo() -> None:
    """Play a conversation with an example support agent, and show each decision."""
    from conation_cli.demo import play_demo

    play_demo(EXAMPLE / "agent.yaml")
    typer.echo("\nWrite this agent to a folder, to change it and talk to it: conation init FOLDER")


def _read_line() -> str:
    try:
        while not (line := input("You: " if sys.stdin.isatty() else "").strip()):
            pass
    except EOFError:
        return "/quit"
    return line
