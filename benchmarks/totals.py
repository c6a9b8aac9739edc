"""Forecasts that add up, beside hierarchicalforecast's MinT.

python benchmarks/totals.py FOLDER [--only errors|speed]

FOLDER holds each NAME_backtest.csv.gz with its NAME_totals.csv, as `hierarchies.py` writes them.
"""

import argparse
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import walmart
from harness import best_times, print_table
from hierarchicalforecast.methods import MinTrace, MinTraceSparse
from scipy import sparse
from scipy.stats import gmean

from parimutuel import forecast
from parimutuel.combining.totals import add_up
from parimutuel.combining.totals.hierarchy import Hierarchy
from parimutuel.combining.vintages import Stage
from parimutuel.inputs.forecast.request import Request
from parimutuel.inputs.forecast_tables import read_forecasts
from parimutuel.tables.options import ReadOptions
from parimutuel.tables.source import as_source

METHODS = ("mint_shrink", "wls_var", "wls_struct", "ols")


def as_wide(table, column, hierarchy):
    wide = table.pivot(index=["cutoff", "ds"], columns="unique_id", values=column)
    return wide[hierarchy.names]


def whole_matrix(hierarchy):
    return sparse.vstack([hierarchy.summing, sparse.eye(len(hierarchy.leaves))], "csr")


def reconciled(base, y, summing, method):
    """Each cutoff learns from the errors known by then; where that fails, it goes by structure."""
    cutoffs, days = (base.index.get_level_values(level) for level in (0, 1))
    found = base.copy()
    for cutoff in cutoffs.unique():
        now, past = cutoffs == cutoff, (days <= cutoff) & (cutoffs < cutoff)
        given = [own.to_numpy().T.copy() for own in (base[now], y[past], base[past])]
        result = MinTrace("wls_struct").fit_predict(summing, given[0])
        if past.sum() > 2:
            with suppress(Exception):  # It raises a bare one for a series with no error.
                result = MinTrace(method).fit_predict(summing, *given)
        found[now] = result["mean"].T
    return found


def errors(forecasts, y):
    """The RMSE, the MAE, and each series' MAE."""
    sizes = np.abs(forecasts - y).to_numpy()
    return np.sqrt(np.mean(sizes**2)), sizes.mean(), sizes.mean(axis=0)[y.any().to_numpy()]


def ratios(ours, theirs):
    return np.array([ours[0] / theirs[0], ours[1] / theirs[1], gmean(ours[2] / theirs[2])])


def compare_errors(folder):
    rows = []
    for path in sorted(folder.glob("*_backtest.csv.gz")):
        name = path.name.partition("_")[0]
        table, totals = pd.read_csv(path), pd.read_csv(folder / f"{name}_totals.csv")
        hierarchy = Hierarchy.of(totals.to_numpy())
        summing = whole_matrix(hierarchy).toarray()
        y = as_wide(table, "y", hierarchy)
        ours, without = (
            as_wide(forecast(table, totals=own).predictions, "forecast", hierarchy)
            for own in (totals, None)
        )
        gap = np.abs(ours.to_numpy() - ours[hierarchy.leaves].to_numpy() @ summing.T).max()
        rivals = [
            errors(reconciled(as_wide(table, model, hierarchy), y, summing, method), y)
            for model in table.columns.drop(["unique_id", "ds", "cutoff", "y"])
            for method in METHODS
        ]
        over_best = np.nanmax([ratios(errors(ours, y), own) for own in rivals], axis=0)
        figures = [*ratios(errors(ours, y), errors(without, y)), *over_best]
        share = f"{gap / y.abs().max(axis=None):.0e}"
        rows.append([f"`{name}`", y.shape[1], share, *(f"{it:.3f}" for it in figures)])
    scores = ["RMSE", "MAE", "Series' MAE"]
    header = ["", "Series", "Largest gap", *scores, *(f"{it}, over MinT" for it in scores)]
    print_table("With totals, over without; and over the best reconciled model", header, rows)


def compare_coverage(folder):
    """Of a plan for the last cutoff, from the earlier ones."""
    rows = []
    for path in sorted(folder.glob("*_backtest.csv*")):
        table = pd.read_csv(path)
        is_last = table.cutoff == table.cutoff.max()
        future = table[is_last].drop(columns=["cutoff", "y"])
        plan = forecast(table[~is_last], future=future, loss="square", interval=80).predictions
        y = table.y[is_last].to_numpy()
        share = ((plan["q0.1"] <= y) & (y <= plan["q0.9"])).mean()
        rows.append(
            [f"`{path.name.partition('_')[0]}`", table.cutoff.nunique() - 1, f"{share:.0%}"]
        )
    print_table("The future's 80% intervals", ["", "Cutoffs learned from", "Covered"], rows)


def compare_speed():
    pairs = walmart.hierarchy().to_numpy()
    hierarchy = Hierarchy.of(pairs)
    table = walmart.backtest(hierarchy.summing, hierarchy.names)
    rounds = read_forecasts([as_source(table, "table")], Request(), ReadOptions()).rounds
    base = as_wide(table, "model0", hierarchy).to_numpy(float).T
    summing = sparse.csr_matrix(whole_matrix(hierarchy))
    points = rounds.forecasts[:, 0].copy()

    def ours():
        add_up(rounds, points, hierarchy, [Stage(0, len(points), rounds.y)])

    def theirs(method):
        for start in range(0, base.shape[1], walmart.N_DAYS):
            reconciler = MinTraceSparse(method)
            now = base[:, start : start + walmart.N_DAYS]
            reconciler.fit_predict(summing, now)

    jobs = {
        "`totals`": ours,
        "`MinTraceSparse`, `ols`": lambda: theirs("ols"),
        "`MinTraceSparse`, `wls_struct`": lambda: theirs("wls_struct"),
    }
    seconds = best_times(*jobs.values(), repeats=2)
    rows = [[name, f"{own:.2f} s"] for name, own in zip(jobs, seconds, strict=True)]
    print_table(f"Adding up {len(hierarchy.names):,} series", ["", "Time"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", choices=["errors", "speed"])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.only != "speed":
        compare_errors(options.folder)
        compare_coverage(options.folder)
    if options.only != "errors":
        compare_speed()
