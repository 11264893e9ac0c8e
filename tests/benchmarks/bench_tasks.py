"""True goal-weighted gain of the next-task selector against the best baseline, on three simulated cohorts."""

from conation_plugins.next_task.study.run import Design, run_study

if __name__ == "__main__":
    print("Gain over the best of the difficulty, random and symptom baselines (target for teaching: 1.3)")
    for seed in range(3):
        for model, found in run_study(Design(seed=seed, sensitivity=False)).models.items():
            ratios = ", ".join(
                f"{name} {found.gain_ratio[name]}" for name in ("teaching", "paper", "goal+difficulty")
            )
            supported = [name for name, finding in found.hypotheses.items() if finding.supported]
            print(f"seed {seed}, {model:8}: {ratios}; best: {found.best_baseline}; supported: {supported}")
