"""True goal-weighted gain of the next-task selector against the best baseline, on three simulated cohorts."""

from conation_cli.study.run import Design, run_study

COMPARED = ("teaching", "paper", "goal+difficulty")
SEEDS = 3

if __name__ == "__main__":
    studies = [run_study(Design(seed=seed, sensitivity=False)).models for seed in range(SEEDS)]
    print(f"| Learner model | Seed | Best baseline | {' | '.join(COMPARED)} |", "|---" * 6 + "|", sep="\n")
    for model in studies[0]:
        for seed, study in enumerate(studies):
            ratios = " | ".join(str(study[model].gain_ratio[name]) for name in COMPARED)
            print(f"| {model} | {seed} | {study[model].best_baseline} | {ratios} |")

    print(f"\n| Seed 0 | {' | '.join(studies[0])} | Runs that support it |", "|---" * 5 + "|", sep="\n")
    for name, finding in studies[0]["zone"].hypotheses.items():
        support = sum(found.hypotheses[name].supported for study in studies for found in study.values())
        for label in finding.figures:
            figures = " | ".join(str(found.hypotheses[name].figures[label]) for found in studies[0].values())
            print(f"| {name}: {label} | {figures} | {support} of {SEEDS * len(studies[0])} |")
    for measure in ("regret", "axes_a_week"):
        for name in COMPARED:
            figures = " | ".join(str(found.selectors[name][measure]) for found in studies[0].values())
            print(f"| {measure.replace('_', ' ').capitalize()}: {name} | {figures} | |")
