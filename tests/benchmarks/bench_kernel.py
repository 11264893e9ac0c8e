"""The kernel beside pymdp under `jax.jit`, in float32, and beside this machine's own limits.

Both sides are warmed up and return G and the policy posterior. Times are medians. The kernel's include
checking the beliefs; pymdp's arrays are already on its device.
"""

import statistics
import time
import timeit
from functools import partial

import jax
import numpy as np
from pymdp import control
from threadpoolctl import threadpool_info, threadpool_limits

from tests.kernel.reference import make_tables, random_table

SHAPES = [
    (16, 8, 6, 1),
    (64, 32, 6, 2),
    (64, 32, 6, 3),
    (256, 64, 6, 4),
    (1024, 128, 6, 3),
    (64, 16, 1000, 1),
]
THREE_FACTORS = {"states": [16, 8, 4], "outcomes": [16, 8], "controls": [4, 3, 1], "reads": [[0, 1], [1, 2]]}
ONE_FACTOR = {"states": [64], "outcomes": [32], "controls": [6]}
OTHERS = {
    "3 factors, horizon 2": THREE_FACTORS | {"horizon": 2},
    "3 factors, horizon 3": THREE_FACTORS | {"horizon": 3},
    "3 coupled factors, horizon 3": THREE_FACTORS | {"horizon": 3, "moves": [[0, 1], [1], [2, 0]]},
    "64 agents, (64, 32, 6, 2)": ONE_FACTOR | {"horizon": 2, "agents": 64},
    "64 agents, 3 factors, horizon 2": THREE_FACTORS | {"horizon": 2, "agents": 64},
    "novelty, (64, 32, 6, 3)": ONE_FACTOR | {"horizon": 3, "counts": True},
    "novelty, 3 factors, horizon 3": THREE_FACTORS | {"horizon": 3, "counts": True},
    "500 listed, (64, 32, 6, 8)": ONE_FACTOR | {"horizon": 8, "listed": 500},
}


def median_seconds(call, budget=0.2):
    call()
    times, end = [], time.perf_counter() + budget
    while len(times) < 2 or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def best_seconds(call, repeats):
    with threadpool_limits(1):
        return min(timeit.repeat(call, number=1, repeat=repeats))


def multiply_limit():
    """One core's float32 multiply-adds a second, at best."""
    square = np.ones((512, 512), np.float32)
    return len(square) ** 3 / best_seconds(lambda: square @ square, 100)


def seconds_to_read(size):
    """The best time for one core to read `size` bytes, from whichever cache holds that many."""
    table = np.ones((max(size // 4096, 64), 1024), np.float32)
    row = table[0].copy()
    return best_seconds(lambda: table @ row, 40) * size / table.nbytes


def least_work(tables, horizon, agents, listed):
    """A lower bound on a call: multiply-adds to predict outcomes once for each distinct belief, and bytes."""
    multiplies = 0
    for table, parents in zip(tables.likelihoods, tables.likelihood_dependencies, strict=True):
        branching = np.prod([tables.controls[f] for f in parents])
        nodes = sum(min(branching**step, listed or np.inf) for step in range(1, horizon + 1))
        multiplies += agents * nodes * len(table) * min(table.shape[1:])
    if len(tables.transitions) == 1 and not listed:
        fused = tables.likelihoods[0].nbytes * tables.controls[0]
        return multiplies, fused + (horizon > 2) * tables.transitions[0].nbytes
    return multiplies, sum(table.nbytes for table in tables.likelihoods + tables.transitions)


def measure(name, peak, horizon, agents=0, listed=0, **shape):
    rng = np.random.default_rng(0)
    tables = make_tables(rng, dtype=np.float32, **shape)
    beliefs = tables.beliefs
    if agents:
        beliefs = [random_table(rng, (len(q), agents), dtype=np.float32).T.copy() for q in beliefs]
    chosen = rng.integers(tables.controls[0], size=(listed, horizon, 1)) if listed else None
    policies = chosen if listed else control.construct_policies(shape["states"], tables.controls, horizon)

    peer = partial(
        control.update_posterior_policies,
        A_dependencies=tables.likelihood_dependencies,
        B_dependencies=tables.transition_dependencies,
        gamma=1.0,
        use_param_info_gain="counts" in shape,
    )
    peer = jax.jit(jax.vmap(peer, (None, 0, *[None] * 6)) if agents else peer)
    counts = (tables.likelihood_counts, tables.transition_counts) if "counts" in shape else (None, None)
    model_arrays = tables.likelihoods, tables.transitions, tables.log_preferences
    arrays = jax.device_put((policies, beliefs, *model_arrays, np.ones(len(policies), np.float32), *counts))
    model = tables.model()

    def score(model=model):
        return model.score(beliefs, horizon, policies=chosen)

    calls = (score, lambda: score().posterior(), lambda: peer(*arrays)[0].block_until_ready())
    # In turns, since a shared machine's speed changes from one moment to the next.
    efe, ours, theirs = np.median([[median_seconds(call, 0.03) for call in calls] for _ in range(9)], axis=0)
    build = median_seconds(lambda: score(tables.model()), 0.05)
    if "counts" not in shape:  # pymdp's novelty differs where states are uncertain
        np.testing.assert_allclose(score().efe, -peer(*arrays)[1], atol=1e-4)
    multiplies, read = least_work(tables, horizon, agents or 1, listed)
    share, limit = max((multiplies / peak / efe, "multiply"), (seconds_to_read(read) / efe, "memory"))
    print(
        f"| {name} | {efe * 1e3:.3f} | {ours * 1e3:.3f} | {theirs * 1e3:.3f} | {theirs / ours:.1f} "
        f"| {share:.1%} of {limit} | {build * 1e3:.1f} |",
        flush=True,
    )
    return theirs / ours, ours


def main():
    peak = multiply_limit()
    blas = threadpool_info()[0].get("architecture")
    print(
        f"One core, {blas} BLAS: {2 * peak / 1e9:.0f} GFLOP/s, {2**25 / seconds_to_read(2**25) / 1e9:.0f} GB/s\n"
    )
    print("| Case | G, ms | G and Q, ms | pymdp, ms | Ratio | Share of limit | Build and first call, ms |")
    print("|---|---|---|---|---|---|---|")
    six = [
        measure(str((s, o, a, h)), peak, h, states=[s], outcomes=[o], controls=[a]) for s, o, a, h in SHAPES
    ]
    others = [measure(name, peak, **case)[0] for name, case in OTHERS.items()]
    ratios, times = zip(*six, strict=True)
    print(f"\nSix shapes: geometric mean {statistics.geometric_mean(ratios):.1f}", end=", ")
    print(f"lowest {min(ratios):.1f}. Other cases: lowest {min(others):.1f}.")
    print(f"Slowest of the first four shapes: {max(times[:4]) * 1e3:.3f} ms.")


if __name__ == "__main__":
    main()
