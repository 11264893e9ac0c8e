"""True goal-weighted gain of the next-task selector against simple rules, on three simulated cohorts."""

from conation_plugins.next_task.study.run import Design, run_study

COMPARED = ("teaching", "focused", "paper", "goal+difficulty", "shares+difficulty")
PAIRS = (("teaching", "shares+difficulty"), ("teaching", "goal+difficulty"), ("focused", "goal+difficulty"))
SEEDS = (101, 102, 103)  # the weights were chosen on seeds 0 to 2

if __name__ == "__main__":
    studies = [run_study(Design(seed=seed, resamples=2000, sensitivity=False)).models for seed in SEEDS]
    headings = " | ".join(f"{ours} ÷ {rival}" for ours, rival in PAIRS)
    print(
        f"| Learner model | Seed | {headings} | teaching ÷ the paper's best baseline |",
        "|---" * 6 + "|",
        sep="\n",
    )
    for model in studies[0]:
        for seed, study in zip(SEEDS, studies, strict=True):
            gains = {name: row["goal_weighted_gain"].value for name, row in study[model].selectors.items()}
            ratios = " | ".join(f"{gains[ours] / gains[rival]:.3f}" for ours, rival in PAIRS)
            print(f"| {model} | {seed} | {ratios} | {study[model].gain_ratio['teaching']} |")

    print(
        f"\n| Seed {SEEDS[0]} | {' | '.join(studies[0])} | Runs that support it |", "|---" * 5 + "|", sep="\n"
    )
    for name, finding in studies[0]["zone"].hypotheses.items():
        support = sum(found.hypotheses[name].supported for study in studies for found in study.values())
        for label in finding.figures:
            figures = " | ".join(str(found.hypotheses[name].figures[label]) for found in studies[0].values())
            print(f"| {name}: {label} | {figures} | {support} of {len(SEEDS) * len(studies[0])} |")
    for measure in ("share_gap", "regret", "axes_a_week"):
        for name in COMPARED:
            figures = " | ".join(str(found.selectors[name][measure]) for found in studies[0].values())
            print(f"| {measure.replace('_', ' ').capitalize()}: {name} | {figures} | |")
