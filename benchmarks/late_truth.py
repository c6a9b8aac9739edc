"""How often `forecast` reads an unstated timing rightly, on the tests' simulated tables.

PYTHONPATH=tests python benchmarks/late_truth.py
"""

from functools import partial

import numpy as np
import timed_tables

from parimutuel.inputs.forecast.lateness import find_lateness

SHAPES = [(30, 1), (60, 1), (120, 1), (400, 1), (2000, 1), (30, 10), (12, 60)]  # rounds, series
HORIZONS = (2, 4, 8, 12, 24)
REPEATS = 12  # For each kind of truth. Every other table has gaps and wild cells.
ONE_STEP = {
    "quick smoothers": partial(timed_tables.rolling, horizon=1),
    "slow, noisy smoothers": partial(
        timed_tables.rolling, horizon=1, rates=(0.3, 0.2, 0.1), noise=0.5
    ),
    "long averages": timed_tables.sluggish,
    "mostly seasonal": timed_tables.mostly_seasonal,
    "outside features": timed_tables.from_features,
}


def findings(make, shape, random):
    n_rounds, n_series = shape
    for kind in timed_tables.TRUTHS:
        for repeat in range(REPEATS):
            tables = [make(kind, n_rounds, random=random) for _ in range(n_series)]
            if repeat % 2:
                tables[0] = timed_tables.spoiled(tables[0], random)
            yield find_lateness(*timed_tables.stacked(tables))


def print_counts(name, make, is_counted, random):
    counts = [sum(map(is_counted, findings(make, shape, random))) for shape in SHAPES]
    print(name, *counts, sep=" | ", flush=True)


def is_late(lateness):
    return lateness.is_holdout or lateness.delays.any()


def has_horizon(horizon, lateness):
    return (lateness.delays == horizon - 1).all()


def main():
    random = np.random.default_rng(1)
    print(f"Of {REPEATS * len(timed_tables.TRUTHS)} tables", *SHAPES, sep=" | ")
    for name, make in ONE_STEP.items():
        print_counts(f"false alarms, {name}", make, is_late, random)
    for horizon in HORIZONS:
        make = partial(timed_tables.rolling, horizon=horizon)
        print_counts(f"exact delay, {horizon} steps", make, partial(has_horizon, horizon), random)
    print_counts("hold-out", timed_tables.holdout, lambda lateness: lateness.is_holdout, random)


if __name__ == "__main__":
    main()
