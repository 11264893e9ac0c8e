"""The study's results as tables, as JSON and as plots."""

from __future__ import annotations

from pathlib import Path

from conation.errors import import_extra
from conation_cli.display import print_table
from conation_plugins.next_task.prose import listed
from conation_plugins.next_task.study.run import Results
from conation_plugins.next_task.study.statistics import Estimate

_HEADINGS = {
    "goal_weighted_gain": "Goal-weighted gain",
    "ratio": "× best baseline",
    "mean_gain": "Mean gain",
    "regret": "Regret",
    "axes_a_week": "Axes a week",
    "share_gap": "Gap to the goal's shares",
    "engagement": "Taken up",
    "engagement_auc": "Engagement AUC",
    "learning_auc": "Learning AUC",
}
_CURVES = {
    "H1": ("Readiness", "Share taken up"),
    "H2": ("I (nats)", "Levels in four weeks"),
    "H3": ("True mean level", "U / (I + U)"),
}


def _print_rows(title: str, rows: dict[str, dict[str, Estimate]]) -> None:
    """In parts, so that the intervals fit a terminal."""
    names = [name for name in _HEADINGS if name in next(iter(rows.values()))]
    for at in range(0, len(names), 3):
        part = names[at : at + 3]
        cells = ([label, *(row[name] for name in part)] for label, row in rows.items())
        print_table(["", *(_HEADINGS[name] for name in part)], cells, "" if at else title)


def _summary(results: Results) -> str:
    def lead(model: str, ours: str, rival: str) -> str:
        own, other = (
            results.models[model].selectors[name]["goal_weighted_gain"].value for name in (ours, rival)
        )
        if not (own and other):
            return f"too little to compare with {model} learners"
        return f"{abs(own / other - 1):.0%} {'more' if own >= other else 'less'} with {model} learners"

    return "\n".join(
        f"Against {words}, {ours} gains {listed(lead(model, ours, rival) for model in results.models)}."
        for ours, rival, words in (
            ("teaching", "shares+difficulty", "sharing practice by the goal at the nearest difficulty"),
            ("teaching", "goal+difficulty", "practising only the main goal at the nearest difficulty"),
            ("focused", "goal+difficulty", "the same"),
        )
    )


def print_results(results: Results) -> None:
    design = results.design
    print(_summary(results))
    print(
        f"{design.learners:,} simulated learners, {design.days} days, {design.tasks:,} tasks, "
        f"seed {design.seed}. Gains are in true levels; brackets hold 95% bootstrap intervals."
    )
    for model, comparison in results.models.items():
        rows = {
            name: {**row, "ratio": comparison.gain_ratio[name]} for name, row in comparison.selectors.items()
        }
        _print_rows(f"Learner model: {model} (best baseline: {comparison.best_baseline})", rows)
        tests = ", ".join(f"{name} p = {p:.1g}" for name, p in comparison.p_values.items())
        print(f"Teaching's gain against {tests} (Mann–Whitney, Bonferroni).")
        for name, finding in comparison.hypotheses.items():
            figures = "; ".join(f"{label} {figure}" for label, figure in finding.figures.items())
            verdict = "supported" if finding.supported else "not supported"
            print(f"{name} {verdict}: {finding.claim}.\n   {figures}")
    if results.sensitivity:
        _print_rows(f"Sensitivity: the paper's rule, {design.models[0]} learners", results.sensitivity)


def _with_errors(estimates: list[Estimate]) -> tuple[list[float], list[list[float]]]:
    known = [(each.value or 0, each.low or 0, each.high or 0) for each in estimates]
    below, above = [max(value - low, 0) for value, low, _ in known], [max(h - v, 0) for v, _, h in known]
    return [value for value, _, _ in known], [below, above]


def plot_results(results: Results, path: Path) -> None:
    """One row of panels for each learner model: the gains, then H1 to H4."""
    rows = len(results.models)
    figure = import_extra("matplotlib.figure", "plots").Figure(figsize=(19, 3.3 * rows))
    grid = figure.subplots(rows, 5, squeeze=False)
    figure.subplots_adjust(0.075, 0.16 / rows, 0.99, 1 - 0.1 / rows, wspace=0.55, hspace=0.45)
    for (model, comparison), (gains, *curves, areas) in zip(results.models.items(), grid, strict=True):
        names, found = list(comparison.selectors), list(comparison.selectors.values())
        values, errors = _with_errors([row["goal_weighted_gain"] for row in found])
        gains.barh(names, values, xerr=errors)
        gains.set(title=f"{model} learners", xlabel="Goal-weighted gain (levels)", ylim=(len(names), -1))
        for panel, (name, (x_label, y_label)) in zip(curves, _CURVES.items(), strict=True):
            finding = comparison.hypotheses[name]
            values, errors = _with_errors([estimate for _, estimate in finding.curve])
            panel.errorbar([x for x, _ in finding.curve], values, yerr=errors, marker="o")
            panel.set(title=name, xlabel=x_label, ylabel=y_label, ylim=(0, None if name == "H2" else 1))
        for measure in ("engagement_auc", "learning_auc"):
            values, errors = _with_errors([row[measure] for row in found])
            areas.errorbar(values, names, xerr=errors, fmt="o", label=_HEADINGS[measure])
        areas.set(title="H4", xlim=(0.4, 1), ylim=(len(names), -1))
        areas.legend(loc="lower right", fontsize="small")
    figure.savefig(path, dpi=90)
