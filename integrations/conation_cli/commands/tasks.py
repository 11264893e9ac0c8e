"""`conation tasks`: choose what a learner does next."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer.core import TyperCommand

from conation_cli.commands._options import AsJson, Tenant

if TYPE_CHECKING:
    from conation_plugins.next_task import NextTaskPlugin, Progress, TaskDecision

app = typer.Typer()
tasks = typer.Typer(no_args_is_help=True, help="Choose what a learner should do next.")
app.add_typer(tasks, name="tasks")

Source = Annotated[
    Path, typer.Argument(help="An agent.yaml with plugins.next_task, or a task library in CSV or YAML.")
]
User = Annotated[str, typer.Option("--learner", "--user", help="The learner's id.")]
Goal = Annotated[list[str] | None, typer.Option(help="AXIS or AXIS=WEIGHT; may be repeated. It is kept.")]
Flags = Annotated[
    list[str] | None,
    typer.Option(help="crisis, suicidal_ideation or a condition. Any other stops all tasks. It is kept."),
]
By = Annotated[str | None, typer.Option(help="Who makes the change, for the audit. [default: your login]")]
AGENT = Path("agent.yaml")


@contextmanager
def _open(source: Path) -> Iterator[NextTaskPlugin]:
    """An engine with this plugin alone. A bare library keeps its learners in ./conation.db."""
    from conation import Engine
    from conation.config import Config
    from conation.errors import ConfigError
    from conation.plugin.registry import installed
    from conation.tables import read_yaml
    from conation_plugins.next_task import NextTaskPlugin

    data = read_yaml(source) if source.suffix.casefold() in (".yaml", ".yml") else []
    if isinstance(data, list) or (isinstance(data, dict) and list(data) == ["tasks"]):
        config = Config.from_mapping({"plugins": {"next_task": {"library": source}}})
    else:
        config = Config.from_file(source)
    if not isinstance(settings := config.plugins.get("next_task"), dict):
        raise ConfigError(f"{source} has no tasks. Add `plugins: {{next_task: {{library: tasks.csv}}}}`.")
    alone = {**dict.fromkeys(installed(), False), "next_task": {**settings, "goal": None}}
    with Engine(config.model_copy(update={"plugins": alone})) as engine:
        yield engine.plugin(NextTaskPlugin)


class _KeepsFlags(TyperCommand):
    """A command line that is refused for another of its options still raises its flags."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, list(args))
        except typer.Exit:  # after --help
            raise
        except Exception:
            if not ctx.resilient_parsing:
                self._raise_flags(args)
            raise

    def _raise_flags(self, args: list[str]) -> None:
        lenient = self.make_context(self.name, args, resilient_parsing=True, ignore_unknown_options=True)
        if flags := (given := lenient.params).get("flag"):
            source = next(
                (Path(word) for word in (given["source"], *lenient.args) if _is_source(word)), AGENT
            )
            with _open(source) as plugin:
                raised = plugin.raise_flags(flags, user=given["learner"], tenant=given["tenant"])
            typer.echo(f"Flags raised all the same for {given['learner']!r}: {', '.join(raised)}.", err=True)


def _is_source(word: object) -> bool:
    path = Path(str(word))
    return path.suffix.casefold() in (".yaml", ".yml", ".csv", ".tsv") and path.is_file()


def _echo(text: str) -> None:
    """Names come from files and callers, and must not steer the terminal."""
    from conation_cli.display import plain

    typer.echo(plain(text).plain)


def _login(by: str | None) -> str:
    import getpass

    return by or getpass.getuser()


def _print_decision(decision: TaskDecision) -> None:
    from conation_cli.display import plain, print_table, say

    heading = decision.task.id if decision.task else decision.status.replace("_", " ")
    say(plain(f"{heading}: ", "bold"), plain(decision.message))
    if decision.task and decision.task.rationale:
        say(plain(f"Why: {decision.task.rationale}"))
    conditions = decision.conditions
    for flag in conditions.stopping_flags:
        _echo(f"The flag {flag} stops all tasks until a supervisor clears it with `tasks profile`.")
    typer.echo(f"γ {conditions.precision:.2f} from {conditions.source}; {decision.admissible} admissible.")
    for rule, count in decision.forbidden.items():
        typer.echo(f"The rule {rule} forbids {count}.")
    if decision.score:
        rows = []
        for score in (decision.score, *decision.alternatives):
            terms = (score.efe, score.epistemic, score.pragmatic, score.penalty, score.p_correct)
            shares = ", ".join(f"{axis} {share:.0%}" for axis, share in score.axis_shares.items())
            rows.append((score.task, *(f"{term:.3f}" for term in terms), shares))
        print_table(("Task", "G", "γI", "γU", "Penalty", "P(right)", "Axes"), rows)


def _print_progress(progress: Progress, as_json: bool) -> None:
    if as_json:
        typer.echo(progress.model_dump_json())
        return
    for name, axis in progress.axes.items():
        _echo(
            f"{name}: level {axis.level:.1f} ± {axis.spread:.1f}, "
            f"answers {axis.attempts}, goal weight {axis.goal_weight:.2f}"
        )
    if progress.flags:
        _echo(f"Flags: {', '.join(progress.flags)}")
    for pattern in progress.patterns:
        _echo(f"To mark, {pattern.id}: {pattern.text}")


@tasks.command("next", cls=_KeepsFlags)
def next_task(
    source: Source = AGENT,
    learner: User = "learner",
    goal: Goal = None,
    rr: Annotated[Path | None, typer.Option("--rr", "--hrv", help="A file of RR intervals.")] = None,
    rmssd: Annotated[float | None, typer.Option(help="RMSSD in milliseconds.")] = None,
    load: Annotated[float | None, typer.Option(help="The learner's load, from 0 to 1.")] = None,
    distress: Annotated[float | None, typer.Option(help="The learner's distress, from 0 to 1.")] = None,
    flag: Flags = None,
    minutes: Annotated[float | None, typer.Option(help="The time that the learner has.")] = None,
    tenant: Tenant = "default",
    as_json: AsJson = False,
) -> None:
    """Choose a learner's next task, and say why."""
    from conation_plugins.next_task.hrv import current_rmssd, read_intervals

    with _open(source) as plugin:
        if rr is not None:
            if flag:  # first, so that a bad recording cannot lose them
                plugin.sense(user=learner, flags=flag, tenant=tenant)
            if rmssd is not None:
                raise typer.BadParameter("Give either --rr or --rmssd.")
            rmssd = current_rmssd(read_intervals(rr))
        decision = plugin.next_task(
            user=learner,
            goal=";".join(goal) if goal else None,
            rmssd_ms=rmssd,
            load=load,
            distress=distress,
            flags=flag or (),
            minutes=minutes,
            tenant=tenant,
        )
    if as_json:
        typer.echo(decision.model_dump_json())
    else:
        _print_decision(decision)


@tasks.command()
def respond(
    outcome: Literal["correct", "incorrect", "refused"],
    source: Source = AGENT,
    learner: User = "learner",
    decision: Annotated[str | None, typer.Option(help="Its id. [default: the learner's last]")] = None,
    tenant: Tenant = "default",
    as_json: AsJson = False,
) -> None:
    """Say what came of a task."""
    with _open(source) as plugin:
        _print_progress(plugin.respond(outcome, user=learner, decision=decision, tenant=tenant), as_json)


@tasks.command()
def mark(
    pattern: str,
    mark: Literal["confirmed", "partial", "uncertain"],
    source: Source = AGENT,
    learner: User = "learner",
    note: Annotated[str | None, typer.Option(help="The learner's own words.")] = None,
    tenant: Tenant = "default",
    as_json: AsJson = False,
) -> None:
    """Give the learner's mark on a pattern."""
    with _open(source) as plugin:
        _print_progress(plugin.mark(pattern, mark, user=learner, note=note, tenant=tenant), as_json)


@tasks.command(cls=_KeepsFlags)
def profile(
    source: Source = AGENT,
    learner: User = "learner",
    goal: Goal = None,
    level: Annotated[list[str] | None, typer.Option(help="AXIS=LEVEL; may be repeated.")] = None,
    age: Annotated[float | None, typer.Option(help="For the RMSSD norm.")] = None,
    sex: Annotated[Literal["female", "male"] | None, typer.Option(help="For the RMSSD norm.")] = None,
    baseline: Annotated[float | None, typer.Option(help="Resting RMSSD in milliseconds.")] = None,
    load_setpoint: Annotated[float | None, typer.Option(help="Their usual load, from 0 to 1.")] = None,
    distress_setpoint: Annotated[float | None, typer.Option(help="Their usual distress, likewise.")] = None,
    flag: Flags = None,
    clear_flag: Annotated[list[str] | None, typer.Option(help="A flag that no longer holds.")] = None,
    clear_refusals: Annotated[bool, typer.Option("--clear-refusals", help="End a run of refusals.")] = False,
    by: By = None,
    tenant: Tenant = "default",
    as_json: AsJson = False,
) -> None:
    """Show where a learner stands, after any changes to their profile."""
    levels = dict(value.partition("=")[::2] for value in level or ())
    fields: dict[str, Any] = {"goal": ";".join(goal or ()), "levels": levels, "sex": sex}
    fields |= {"flags": flag, "clear_flags": clear_flag, "clear_refusals": clear_refusals}
    changes = {name: value for name, value in fields.items() if value}
    numbers = {"age": age, "baseline_rmssd_ms": baseline}
    numbers |= {"load_setpoint": load_setpoint, "distress_setpoint": distress_setpoint}
    changes |= {name: value for name, value in numbers.items() if value is not None}
    with _open(source) as plugin:
        if changes:
            plugin.update_learner(user=learner, by=_login(by), tenant=tenant, **changes)
        _print_progress(plugin.progress(user=learner, tenant=tenant), as_json)


@tasks.command()
def report(
    source: Source = AGENT,
    learner: User = "learner",
    out: Annotated[Path, typer.Option(help="Where to write the page.")] = Path("summary.html"),
    tenant: Tenant = "default",
) -> None:
    """Write a supervisor's summary of one learner, with plots and a safety audit."""
    from conation_plugins.next_task.report import render

    with _open(source) as plugin:
        out.write_text(render(plugin.summary(user=learner, tenant=tenant)), encoding="utf-8")
    typer.echo(f"Wrote {out}.")


@tasks.command()
def audit(source: Source = AGENT, tenant: Tenant = "default", as_json: AsJson = False) -> None:
    """Check every recorded decision against its rules. Exits with 1 if one broke a rule."""
    with _open(source) as plugin:
        found = plugin.audit(tenant=tenant)
    lines = [
        f"{len(found.violations)} violations in {found.decisions:,} decisions.",
        *(f"{each.learner}: {each.task} broke {each.rule} in {each.decision}" for each in found.violations),
        *(f"{rule} was in force for {count:,}" for rule, count in found.rules_in_force.items()),
        *(f"{made.at:%F %R} {made.learner}: {made.status}" for made in found.without_a_task),
        *(
            f"{event.at:%F %R} {event.learner or 'everyone'}: {event.kind} {event.details} {event.by or ''}"
            for event in found.events
            if event.kind in ("flags", "rules")
        ),
    ]
    _echo(found.model_dump_json() if as_json else "\n".join(lines))
    raise typer.Exit(bool(found.violations))


@tasks.command()
def rules(
    source: Source = AGENT,
    change: Annotated[
        list[str] | None, typer.Option("--set", help="RULE=VALUE, or RULE= for the config's value.")
    ] = None,
    by: By = None,
    tenant: Tenant = "default",
) -> None:
    """Show the safety rules, after any changes."""
    from conation.calls.arguments import parse
    from conation_plugins.next_task.settings import SafetyRules

    changes: dict[str, Any] = {}
    for name, sign, value in (each.partition("=") for each in change or ()):
        if not sign:
            raise typer.BadParameter(f"{name!r} has no value. Write RULE=VALUE.", param_hint="--set")
        changes[name.strip()] = value or None
    parse(SafetyRules, changes, "rules")
    with _open(source) as plugin:
        if changes:
            plugin.set_rules(by=_login(by), tenant=tenant, **changes)
        typer.echo(plugin.rules(tenant=tenant).model_dump_json(indent=2))


@tasks.command()
def fit(
    source: Source = AGENT,
    log: Annotated[
        Path | None, typer.Option(help="Columns learner, item and correct. [default: the recorded answers]")
    ] = None,
    tenant: Tenant = "default",
) -> None:
    """Fit the tasks' difficulties to answers, and choose by the fit from now on."""
    with _open(source) as plugin:
        for task in plugin.fit(log, tenant=tenant):
            _echo(f"{task.task}: stated {task.stated:.2f}, fitted {task.fitted:.2f}, answers {task.answers}")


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


@tasks.command()
def simulate(
    learners: int = 1000,
    days: int = 28,
    library_size: Annotated[int, typer.Option("--tasks")] = 150,
    resamples: Annotated[int, typer.Option(help="For the bootstrap intervals.")] = 10_000,
    seed: int = 0,
    model: Annotated[
        list[str] | None, typer.Option(help="zone, mastery or practice; may be repeated. [default: all]")
    ] = None,
    sensitivity: Annotated[bool, typer.Option(help="Run the sensitivity checks too.")] = True,
    out: Annotated[Path, typer.Option(help="A folder for results.json and study.png.")] = Path("study"),
    plots: Annotated[bool, typer.Option(help="Draw study.png; needs the plots extra.")] = True,
    as_json: AsJson = False,
) -> None:
    """Compare the selector with baselines on a simulated cohort."""
    from rich.console import Console
    from rich.progress import Progress

    from conation_cli.study import display, run

    models = tuple(dict.fromkeys(model or run.Design().models))
    design = run.Design(learners, days, library_size, resamples, seed, models, sensitivity)
    design.check()
    if plots and find_spec("matplotlib") is None:
        typer.echo("Leaving out the plots, which need the plots extra.", err=True)
        plots = False
    out.mkdir(parents=True, exist_ok=True)
    with Progress(console=Console(stderr=True)) as progress:
        bar = progress.add_task("Simulating", total=run.count_trials(design))
        results = run.run_study(design, lambda: progress.advance(bar))
    text = json.dumps(display.as_data(results), indent=1, allow_nan=False)
    (out / "results.json").write_text(text, encoding="utf-8")
    if plots:
        display.plot_results(results, out / "study.png")
    if as_json:
        typer.echo(text)
    else:
        display.print_results(results, Console(markup=False, highlight=False))
        typer.echo(f"Wrote results.json{' and study.png' * plots} to {out}.")
