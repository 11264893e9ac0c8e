"""`conation test`."""

import json
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from conation_cli.commands._models import Judge, JudgeUrl, load_judge
from conation_cli.commands._options import AgentFile, AsJson, Defer

app = typer.Typer()


@app.command("test")
def play_conversations(
    agent: AgentFile,
    files: Annotated[list[Path], typer.Argument(help="YAML files of conversations, or folders of them.")],
    defer: Defer = None,
    judge: Judge = None,
    judge_url: JudgeUrl = None,
    as_json: AsJson = False,
) -> None:
    """Play scripted conversations, and exit with 1 if a turn does not go as expected."""
    from conation import Config
    from conation.evaluation import play_scripts, read_scripts, trial_engine
    from conation_cli.display import plain, print_table, progress, say

    scripts = [script for file in files for script in read_scripts(file)]
    config = Config.from_file(agent, **({} if defer is None else {"defer": defer}))
    with trial_engine(config, judge=load_judge(judge, judge_url)) as engine:
        turns = [one for one in play_scripts(engine, progress(scripts, "Playing")) if one.checked]
    deferred, turns = sum(one.deferred for one in turns), [one for one in turns if not one.deferred]
    failures = [
        {
            "conversation": one.conversation,
            "turn": one.number,
            "kind": one.turn.kind,
            "user": one.turn.user,
            "expected": one.expected,
            "got": one.got,
            "reason": one.replies[0].reason,
            "note": one.turn.note,
        }
        for one in turns
        if not one.passed
    ]
    played, failed = Counter(one.turn.kind for one in turns), Counter(one["kind"] for one in failures)
    kinds = {kind or "(no kind)": {"passed": n - failed[kind], "turns": n} for kind, n in played.items()}
    passed = len(turns) - len(failures)
    if as_json:
        result = {
            "passed": passed,
            "turns": len(turns),
            "deferred": deferred,
            "kinds": kinds,
            "failures": failures,
        }
        typer.echo(json.dumps(result, indent=2))
    else:
        for one in failures:
            say(plain("FAILED {conversation}, turn {turn}: ".format(**one), "bold red"), plain(one["user"]))
            say(plain("  Expected {expected}, got {got}.".format(**one)))
            if one["note"]:
                say(plain("  {note}".format(**one), "yellow"))
            say(plain("  {reason}".format(**one), "dim"))
        if any(played):
            print_table(("Kind", "Passed", "Turns"), [(kind, *n.values()) for kind, n in kinds.items()])
        share = f" ({passed / len(turns):.0%})" if turns else ""
        typer.echo(
            f"{passed} of {len(turns)} turns passed{share}."
            + f" {deferred} more were left to the model." * bool(deferred)
        )
    raise typer.Exit(1 if failures else 0)
