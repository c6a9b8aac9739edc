"""`auto` on real panels and single series: its loss, and the cost of wild cells."""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from forecast_sets import (
    OTHERS,
    PANELS,
    coverage,
    read_football,
    read_other_quantiles,
    read_sets,
    read_single_series,
    run,
    score,
)
from harness import print_table
from scipy.stats import gmean

SPOILERS = {"−999": lambda x: 0 * x - 999, "×1000": lambda x: 1000 * x}


def baseline(rounds):
    mean = score(rounds, np.nanmean(rounds.forecasts, axis=1))
    return min(mean, score(rounds, run(rounds, rule="median").forecasts))


def compare(title, sets):
    methods = {
        "`auto`": {},
        "With `shared`": {"shared": True},
        "`mlpol`": {"rule": "mlpol"},
        "`weighted-median`, shared": {"rule": "weighted-median", "shared": True},
    }
    rows, ratios = [], []
    for name, rounds in sets.items():
        runs, best = [run(rounds, **it) for it in methods.values()], baseline(rounds)
        ratios.append([score(rounds, it.forecasts) / best for it in runs])
        wild = f"{runs[0].wild_forecasts.sum()}, {runs[0].wild_truths.sum()}"
        rows.append([f"`{name}`, {rounds.loss}", *(f"{it:.3f}" for it in ratios[-1]), wild])
    rows.append(["*geometric mean*", *(f"{it:.3f}" for it in gmean(ratios)), ""])
    print_table(title, ["", *methods, "Wild forecasts, truths"], rows)


def compare_intervals(sets):
    rows = []
    for name, rounds in sets.items():
        ours, median = run(rounds).forecasts, run(rounds, rule="median").forecasts
        nominal = 1 - 2 * rounds.quantiles[0]
        shares = nominal, coverage(rounds, ours), coverage(rounds, median)
        ratio = score(rounds, ours) / baseline(rounds)
        rows.append([f"`{name}`", f"{ratio:.3f}", *(f"{share:.1%}" for share in shares)])
    header = ["", "`auto`", "Widest interval", "`auto`'s covers", "The median's covers"]
    print_table("Quantiles that are not of epidemics", header, rows)


def compare_with_mlpol(sets):
    ratios = {
        f"{name}, {rounds.loss}, {len(rounds.y):,} rounds": score(rounds, run(rounds).forecasts)
        / score(rounds, run(rounds, rule="mlpol").forecasts)
        for name, rounds in sets.items()
    }
    ratios["*geometric mean*"] = gmean(list(ratios.values()))
    rows = [[name, f"{ratio:.3f}"] for name, ratio in ratios.items()]
    print_table("Single series", ["", "`auto` over `mlpol`"], rows)


def spoil(rounds, n_trials):
    """The worst loss with spoilt cells, over that with them empty. Large rounds are hit most."""
    x, y, rng, worst = rounds.forecasts, rounds.y, np.random.default_rng(1), {}
    awake = ~np.isnan(x.reshape(*x.shape[:2], -1)[:, :, 0])

    def note(kind, spoilt, empty, start=0):
        counted = ~np.isnan(empty.forecasts.reshape(len(y), -1)[:, 0])
        counted[:start] = False
        ratio = score(rounds, spoilt.forecasts, counted) / score(rounds, empty.forecasts, counted)
        worst[kind] = max(worst.get(kind, 0), ratio)

    def with_cells(values, where, change):
        values = values.copy()
        values[where] = change(values[where])
        return values

    sizes = np.nan_to_num(np.abs(y[:-60]))
    for t in [0, *rng.choice(len(sizes), n_trials - 1, p=sizes / sizes.sum())]:
        i = rng.choice(np.flatnonzero(awake[t]))
        empty = run(rounds, with_cells(x, (t, i), lambda it: np.nan))
        unknown = run(rounds, y=with_cells(y, t, lambda it: np.nan))
        for change in SPOILERS.values():
            note("A forecast", run(rounds, with_cells(x, (t, i), change)), empty)
            note("A truth", run(rounds, y=with_cells(y, t, change)), unknown, t + 50)
        switched, gone = (
            run(rounds, with_cells(x, np.s_[t:, i], it))
            for it in (SPOILERS["×1000"], lambda it: np.nan)
        )
        note("An expert turns ×1000", switched, gone)
        newcomer = with_cells(1000 * x[:, [i]], np.s_[:t], lambda it: np.nan)
        note("A newcomer at ×1000", run(rounds, np.hstack([x, newcomer])), run(rounds))
    return worst


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--trials", type=int, default=8, help="of spoilt cells, for each set")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "All-NaN|Mean of empty")
    panels, others = read_sets(options.data, PANELS), read_sets(options.data, OTHERS)
    compare("Loss over the better of the mean and the median", panels)
    compare("The same on other sets", others | {"football_odds": read_football(options.data)})
    compare_intervals(read_other_quantiles(options.data))
    compare_with_mlpol(read_single_series())
    numbers = {n: it for n, it in (panels | others).items() if it.loss not in ("log", "brier")}
    worst = pd.DataFrame({name: spoil(it, options.trials) for name, it in numbers.items()})
    rows = [[kind, f"{row.max():.3f}", f"`{row.idxmax()}`"] for kind, row in worst.iterrows()]
    print_table("Loss with spoilt cells, over that with them empty", ["", "Worst", "On"], rows)
