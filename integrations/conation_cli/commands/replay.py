"""`conation replay`."""

import json
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from conation_cli.commands._models import Judge, JudgeUrl, load_judge
from conation_cli.commands._options import AsJson, Tenant

app = typer.Typer()


@app.command()
def replay(
    agent: Annotated[Path, typer.Argument(help="The changed agent's YAML file.")],
    log: Annotated[
        str | None,
        typer.Option("--log", "--database", help="The URL of the log's database, if not the agent's."),
    ] = None,
    against: Annotated[
        Path | None,
        typer.Option(help="The unchanged agent's YAML file, to compare with in place of the log."),
    ] = None,
    last: Annotated[int, typer.Option(min=1, help="How many of the latest decisions to read.")] = 20_000,
    show: Annotated[int, typer.Option(min=0, help="How many of the changed turns to print.")] = 50,
    tenant: Tenant = "default",
    judge: Judge = None,
    judge_url: JudgeUrl = None,
    as_json: AsJson = False,
) -> None:
    """List the logged turns that a changed config decides differently, and estimate what it would cost."""
    from conation import Config
    from conation.errors import InputError
    from conation.evaluation import replay_turns, trial_engine, whole_conversations
    from conation.evaluation.scripts import describe
    from conation.evaluation.trial import without_chance
    from conation.store.location import FIRST_FILE, database_url, parse_url
    from conation_cli.display import progress
    from conation_cli.evaluation import replay as estimating
    from conation_cli.log import read_log

    config, consulted = Config.from_file(agent), load_judge(judge, judge_url)
    unchanged = Config.from_file(against) if against else None
    logging = unchanged or config
    is_named = log or "database" in logging.model_fields_set
    if not (is_named or Path(str(parse_url(database_url(logging), logging.folder).database)).exists()):
        # A changed copy of the file counts as another agent, and has no log of its own.
        logging = logging.model_copy(update={"database": f"sqlite:///{FIRST_FILE}"})
    entries = read_log(logging, tenant, last=last, database=log)
    if not (turns := whole_conversations(entries)):
        raise InputError(f"--last: the latest {last:,} decisions hold no conversation's start. Raise it.")
    replayed = list(
        progress(replay_turns(config, turns, against=unchanged, judge=consulted), "Replaying", len(turns))
    )
    changed = [
        {
            "decision": one.logged.reply.id,
            "session": one.logged.first.session,
            "message": one.logged.first.message or f"(picks {one.logged.first.choice or 'none of these'})",
            "before": describe(one.before),
            "after": describe(one.after),
            "reason": one.after.reason,
            "verdict": one.verdict,
        }
        for one in replayed
        if one.differs
    ]
    changed.sort(key=lambda one: ("worse", "better", None).index(one["verdict"]))

    requests = estimating.finished_requests(entries)
    agreeing = {one.logged.first.id for one in replayed if not one.differs}
    with trial_engine(without_chance(config), judge=consulted) as engine:
        judged = [
            estimating.replay(engine, one, str(number))
            for number, one in enumerate(progress([one for one in requests if one.feedback], "Estimating"))
        ]
        stakes = max((goal.stakes for goal in engine.goals.values()), default=1)
        version = config.version(engine.goals)
    costs = config.costs
    worst = config.limits.questions * costs.question + max(costs.wrong * stakes, costs.handoff)
    same = sum(agreeing.issuperset(turn.first.id for turn in one.opening) for one in requests)
    result = {
        "config_version": version,
        "logged_versions": dict(Counter(turn.first.config_version or "unknown" for turn in turns)),
        "turns": len(replayed),
        "changed": changed,
        "requests": len(requests),
        "agreement": same / len(requests) if requests else 1.0,
        **estimating.estimate(judged, worst),
    }
    if as_json:
        typer.echo(json.dumps(result, indent=2))
    else:
        _print(result, show)


def _print(result: dict[str, Any], show: int) -> None:
    from conation_cli.display import plain, print_table, say, shorten

    changed = result["changed"]
    verdicts = Counter(one["verdict"] for one in changed)
    typer.echo(
        f"Config {result['config_version']} decides {len(changed):,} of {result['turns']:,} turns differently. "
        f"The log was made by {', '.join(result['logged_versions'])}."
    )
    if verdicts["worse"] or verdicts["better"]:
        typer.echo(
            f"Feedback shows {verdicts['worse']} of them to be worse, and {verdicts['better']} better."
        )
    for one in changed[:show]:
        say(plain(f"\n{shorten(one['message'])}", "bold"), plain(f"  {one['decision']}", "dim"))
        say(
            plain(
                "  Was {before}, now {after}".format(**one)
                + (f": {one['verdict']}." if one["verdict"] else ".")
            )
        )
        say(plain(f"  {one['reason']}", "dim"))
    if len(changed) > show:
        typer.echo(f"\n{len(changed) - show:,} more are not shown. Raise --show, or pass --json.")
    typer.echo(
        f"\n{result['requests']:,} requests, {result['with_feedback']:,} with usable feedback. "
        f"The changed agent makes the same moves in {result['agreement']:.0%}."
    )
    if result["with_feedback"]:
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
