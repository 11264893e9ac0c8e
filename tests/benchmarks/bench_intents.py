"""The cost of a request on four intent sets, beside semantic-router and tuned thresholds, and what learning adds."""

import tempfile
from pathlib import Path

import numpy as np

from conation import Config
from conation.tables import write_table
from conation_cli.evaluation.scripted import play, read_requests, summarise, trial_engine
from tests.benchmarks.routers import SLIP, Thresholds, rank, semantic_router
from tests.benchmarks.stored_embeddings import stored_embeddings
from tests.benchmarks.support import DATA

SETS = ("banking77", "clinc150", "sofmattress", "powerplay11")
OURS = stored_embeddings()
THEIRS = stored_embeddings(file="onnx/model.onnx")


def agent(folder, calibration, **changes):
    goals = {"file": folder / "examples.csv", "calibration": calibration}
    return trial_engine(Config.from_mapping({"goals": goals}), OURS, **changes)


def score(engine, requests, name=""):
    return summarise([play(engine, request, f"{name}{n}", SLIP) for n, request in enumerate(requests)])


def routers(examples, calibration, dev):
    """The costs of (a) and (b)."""
    tried = [
        (
            router := semantic_router(examples, THEIRS, aggregation=aggregation, top_k=k),
            rank(router, calibration),
        )
        for aggregation, k in [("max", 50), *((a, k) for a in ("mean", "sum") for k in (3, 5, 10, 20))]
    ]
    for questions in (0, 1):
        tuned = [(Thresholds(rankings, calibration, questions), router) for router, rankings in tried]
        thresholds, router = min(tuned, key=lambda pair: pair[0].tuned_cost)
        yield thresholds.cost(rank(router, dev), dev)


def beliefs(engine, requests):
    found = [engine.decide(text, session="s", user="u", commit=False).beliefs for text, _ in requests]
    return [[*b.goals.items(), ("", 0.0), ("", 0.0)] for b in found], [sum(b.goals.values()) for b in found]


def thresholds_on_our_beliefs(folder, engine, calibration, dev):
    """(c). Our classifier learns from calibration rows, so the thresholds are tuned on beliefs that lacked each row."""
    rankings, scopes, rows = [], [], []
    with tempfile.TemporaryDirectory() as scratch:
        for fold in range(5):
            with write_table(path := Path(scratch, f"{fold}.csv"), ["text", "goal"]) as write:
                for request in (request for n, request in enumerate(calibration) if n % 5 != fold):
                    write(request)
            with agent(folder, path) as other:
                ranked, scope = beliefs(other, calibration[fold::5])
            rankings, scopes, rows = rankings + ranked, scopes + scope, rows + calibration[fold::5]
    tuned = [(Thresholds(rankings, rows, n, scope), scope) for n in (1, 2) for scope in (None, scopes)]
    thresholds, uses_scope = min(tuned, key=lambda pair: pair[0].tuned_cost)
    ranked, scope = beliefs(engine, dev)
    return thresholds.cost(ranked, dev, uses_scope and scope)


def learning():
    """Five folds of banking77's dev rows: 1,000 conversations, each a user's first, and then the other 240 rows."""
    folder, costs = DATA / "intents" / "banking77", {"before": [], "picks": [], "picks and feedback": []}
    for fold in range(5):
        for name, found in costs.items():
            with agent(folder, folder / "calibration.csv", learning=name != "before") as engine:
                dev = read_requests(folder / "dev.csv", engine)
                unseen, seen = dev[fold * 240 : fold * 240 + 240], dev[: fold * 240] + dev[fold * 240 + 240 :]
                for number, request in enumerate(seen if name != "before" else ()):
                    played = play(engine, request, f"taught{number}", SLIP)
                    if "feedback" in name:
                        last = engine.history(session=f"taught{number}", last=1)[0].decision
                        engine.feedback(last, success=played.ending.goal == request.goal, goal=request.goal)
                with agent(
                    folder, folder / "calibration.csv", database=str(engine.store.database.url)
                ) as frozen:
                    found.append(score(frozen, unseen, f"unseen{fold}-")["cost"])
    for name, found in costs.items():
        print(
            f"banking77, {name}: {np.mean(found):.3f} ({1 - np.mean(found) / np.mean(costs['before']):.0%} less)"
        )


def main():
    print("set          rows   ours    (a)    (b)    (c)  wrong  asked  ECE | no calibration: cost, ECE")
    ratios = []
    for name in SETS:
        folder = DATA / "intents" / name
        with agent(folder, folder / "calibration.csv") as engine, agent(folder, None) as plain:
            examples, calibration, dev = (
                read_requests(folder / f"{n}.csv", engine) for n in ("examples", "calibration", "dev")
            )
            ours, alone = score(engine, dev), score(plain, dev)
            peers = [
                *routers(examples, calibration, dev),
                thresholds_on_our_beliefs(folder, engine, calibration, dev),
            ]
        ratios.append([peer / cost for cost in (ours["cost"], alone["cost"]) for peer in peers])
        print(
            f"{name:12} {len(dev):4}  {ours['cost']:.3f}  " + "  ".join(f"{peer:.3f}" for peer in peers),
            f" {ours['wrong']:.1%}   {ours['questions']:.2f} {ours['calibration_error']:.3f} |",
            f"{alone['cost']:.3f}, {alone['calibration_error']:.3f}",
        )
    means = np.exp(np.log(ratios).mean(axis=0))
    print("Times lower than (a), (b), (c): {:.2f}, {:.2f}, {:.2f};".format(*means[:3]))
    print("with no calibration file: {:.2f}, {:.2f}, {:.2f}".format(*means[3:]))
    learning()


if __name__ == "__main__":
    main()
