"""`conation learn` and `conation compare`: start from an agent's own transcripts."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from conation_cli.commands._options import AgentFile, AsJson

app = typer.Typer()

Transcripts = Annotated[
    Path,
    typer.Argument(
        help="JSON lines of OpenAI or LangChain messages, a folder of them, or SQLite checkpoints."
    ),
]
ToolsFile = Annotated[
    Path | None, typer.Option(help='The tools\' schemas in JSON, with "reads": true on each look-up.')
]
MIN_EXAMPLES = 3


@app.command()
def learn(agent: AgentFile, transcripts: Transcripts, tools: ToolsFile = None) -> None:
    """Learn routines and examples of goals from transcripts, into files beside the agent, which may be new."""
    import yaml

    from conation import Config
    from conation.evaluation import trial_engine
    from conation.events import read_events
    from conation.tables import write_table
    from conation_cli.display import plain, print_table, say, shorten
    from conation_cli.recordings import (
        EXAMPLES,
        ROUTINES,
        fingerprint,
        read_tools,
        read_transcripts,
        with_tools,
    )
    from conation_plugins.goals.lessons.transcripts import requests
    from conation_plugins.procedures import ProceduresPlugin
    from conation_plugins.procedures.repertoire import RoutinesFile

    conversations = read_transcripts(transcripts)
    stated, schemas = (
        Config.from_file(agent) if agent.exists() else Config(),
        read_tools(tools, conversations),
    )
    config = with_tools(stated, schemas)
    with trial_engine(config.model_copy(update={"plugins": {**config.plugins, "procedures": {}}})) as engine:
        engine.learn(conversations)
        routines = engine.plugin(ProceduresPlugin).routines()
        found = requests([read_events(one) for one in conversations], engine.tools, engine.embedder)
        goal_of = {tool: goals[0].name for tool, goals in engine.tools.goals.items()}
        unmarked = [one["name"] for one in schemas if engine.tools.acts(one["name"]) is False]
        unmarked = [name for name in unmarked if not engine.tools.reads(name)]
    examples = {tool: [text for text in found if found[text] == tool] for tool in sorted({*found.values()})}
    examples = {
        tool: texts for tool, texts in examples.items() if tool in goal_of or len(texts) >= MIN_EXAMPLES
    }

    agent.parent.mkdir(parents=True, exist_ok=True)
    learned = RoutinesFile(routines=routines, learned_from=sorted(map(fingerprint, conversations)))
    agent.with_name(ROUTINES).write_text(learned.as_yaml(), "utf-8")
    settings: dict[str, Any] = {}
    if added := config.tools[len(stated.tools) :]:
        settings["tools"] = [tool.model_dump(exclude_unset=True) for tool in added]
    if not (isinstance(own := stated.plugins.get("procedures"), dict) and "file" in own):
        settings["plugins"] = {"procedures": {"file": ROUTINES}}
    if examples:
        with write_table(agent.with_name(EXAMPLES), ("text", "goal")) as write:
            for tool, texts in examples.items():
                for text in texts:
                    write((text, goal_of.get(tool, tool)))
        goals = {"file": EXAMPLES} if EXAMPLES not in [path.name for path in stated.goals.files] else {}
        items = [{"name": tool, "tool": tool} for tool in examples if tool not in goal_of]
        settings |= {"goals": goals | ({"items": items} if items else {})} if goals or items else {}

    say(plain(f"Read {len(conversations):,} conversations, and found {len(routines)} routines.", "bold"))
    for kept in routines:
        say(plain(f"\n{kept.procedure.describe()}"))
    if examples:
        rows = [
            (goal_of.get(tool, tool), len(texts), shorten(texts[0], 90)) for tool, texts in examples.items()
        ]
        print_table(("Goal", "Examples", "Such as"), rows, "Goals")
    if unmarked:
        say(
            plain(
                f"\nNo routine may call {', '.join(unmarked)}. Give `reads: true` to each that only looks things up."
            )
        )
    written, text = [ROUTINES, *[EXAMPLES] * bool(examples)], yaml.safe_dump(settings, sort_keys=False)
    if not agent.exists():
        agent.write_text(text, "utf-8")
        written.append(agent.name)
    elif settings:
        say(plain(f"\nTo use them, merge this into {agent}:\n\n{text}"))
    say(plain(f"Wrote {', '.join(written)} in {agent.parent.resolve()}. Read them before you commit them."))


@app.command()
def compare(
    agent: AgentFile,
    transcripts: Transcripts,
    tools: ToolsFile = None,
    system_prompt: Annotated[
        Path | None, typer.Option(help="A file with the model's system prompt, if the transcripts lack it.")
    ] = None,
    report: Annotated[Path, typer.Option(help="Where to write the HTML report.")] = Path(
        "conation-compare.html"
    ),
    as_json: AsJson = False,
) -> None:
    """Replay transcripts with and without Conation, with no model and no live tools, and show what it would change."""
    from conation import Config
    from conation.errors import import_extra
    from conation.tables import read_text
    from conation_cli import recordings
    from conation_cli.display import plain, print_table, say
    from conation_cli.evaluation.report import ROWS_IN_PAGE, page

    import_extra("langchain", "agents")
    from conation_cli.evaluation import comparing
    from conation_langgraph.replaying import Replayer
    from conation_plugins.goals.lessons.transcripts import reaches_a_person

    stated, conversations = Config.from_file(agent), recordings.read_transcripts(transcripts)
    config = recordings.with_tools(stated, schemas := recordings.read_tools(tools, conversations))
    prompt = read_text(system_prompt) if system_prompt else recordings.system_prompt(conversations[0])
    hand_offs = [one["name"] for one in schemas if reaches_a_person(one["name"])]
    hand_offs += [tool.name for tool in config.tools if tool.hands_off]
    summary = comparing.compare(
        config, Replayer(schemas, prompt or None, hand_offs, conversations), conversations
    )
    if as_json:
        typer.echo(json.dumps(summary, indent=2))
    else:
        say(plain(comparing.lead(summary)))
        for title, (header, rows) in comparing.tables(summary, 3).items():
            if rows:
                print_table(header, rows, title)
    heading = f"{config.soul.name}, with and without Conation"
    report.write_text(
        page(heading, comparing.lead(summary), comparing.tables(summary, ROWS_IN_PAGE)), "utf-8"
    )
    typer.echo(f"Wrote {report}", err=True)
