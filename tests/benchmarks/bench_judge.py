"""What a judge saves, consultations included. The judge is each set's `dev_judge.csv`, a stand-in for a model."""

import argparse
import csv

from conation import Config
from conation.evaluation import trial_engine
from conation_cli.evaluation.scripted import play, read_requests, summarise
from tests.benchmarks.routers import SLIP
from tests.benchmarks.stored_embeddings import stored_embeddings
from tests.benchmarks.support import DATA

SETS = ("banking77", "clinc150")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, help="Play only every nth request.")
    step, embeddings = parser.parse_args().every, stored_embeddings()
    print("set        no judge  with judge  saving  consulted")
    for name in SETS:
        folder, cases, costs = DATA / "intents" / name, [], []
        with (folder / "dev_judge.csv").open(encoding="utf-8", newline="") as file:
            verdicts = {" ".join(row["text"].split()): row["judged"] or None for row in csv.DictReader(file)}

        def judge(case, verdicts=verdicts, cases=cases):
            cases.append(case)
            verdict = verdicts[" ".join(case.text.split())]
            return verdict if verdict in case.goals else None  # as a model that must choose among them

        goals = {"file": folder / "examples.csv", "calibration": folder / "calibration.csv"}
        for given in (None, judge):
            with trial_engine(Config.from_mapping({"goals": goals}), embeddings, judge=given) as engine:
                requests = read_requests(folder / "dev.csv", engine)[::step]
                played = [play(engine, request, str(n), SLIP) for n, request in enumerate(requests)]
            share = len(cases) / len(requests)
            costs.append(summarise(played)["cost"] + share * engine.config.costs.of("consult"))
        print(
            f"{name:10} {costs[0]:8.3f} {costs[1]:11.3f} {1 - costs[1] / costs[0]:7.1%} {share:10.1%}",
            flush=True,
        )


if __name__ == "__main__":
    main()
