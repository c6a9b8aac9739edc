"""What the benchmarks share: options, timing and tables."""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np


def arguments(description, n_splits=10):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", nargs="?", type=Path, help="folder of data; else OpenML is used")
    parser.add_argument("--splits", type=int, default=n_splits)
    parser.add_argument("--first-seed", type=int, default=0, help="develop from 100 up")
    options = parser.parse_args()
    options.seeds = range(options.first_seed, options.first_seed + options.splits)
    options.uci = options.data
    if options.data and (options.data / "uci").is_dir():
        options.uci = options.data / "uci"
    warnings.simplefilter("ignore", UserWarning)
    return options


def best_times(*functions, repeats=5, clock=time.perf_counter):
    """Each function's least time. They take turns, so that a busy moment slows them alike."""
    times = np.empty((repeats, len(functions)))
    for repeat, j in np.ndindex(times.shape):
        start = clock()
        functions[j]()
        times[repeat, j] = clock() - start
    return times.min(axis=0)


def print_table(title, header, rows):
    print(f"\n### {title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def compare(title, results, baseline):
    """`results[set]` lists each split's losses by method; the market's are under "market"."""
    methods = list(next(iter(results.values()))[0])
    losses = np.array([[list(split.values()) for split in splits] for splits in results.values()])
    means = losses.mean(axis=1)
    ratios = means / means[:, [methods.index(baseline)]]
    rows = [[name, *(f"{it:.4f}" for it in row)] for name, row in zip(results, means, strict=True)]
    overall = np.exp(np.log(ratios).mean(axis=0))
    rows.append([f"*geometric mean, over {baseline}*", *(f"{it:.3f}" for it in overall)])

    # The delta method on the log of a ratio of means, paired by split.
    market = methods.index("market")
    relative = losses / means[:, None]
    paired = relative[:, :, [market]] - relative
    error = np.sqrt((paired.var(axis=1, ddof=1) / losses.shape[1]).sum(axis=0)) / len(results)
    against = overall[market] / overall
    rows.append(
        ["*market over this, ± s.e.*"]
        + [f"{it:.3f} ± {it * se:.3f}" if se else "" for it, se in zip(against, error, strict=True)]
    )
    worst = (means[:, [market]] / means).max(axis=0)
    rows.append(["*market over this, worst set*", *(f"{it:.3f}" for it in worst)])
    print_table(title, ["Test log loss", *methods], rows)
