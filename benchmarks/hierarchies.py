"""Backtests of series that add up, for `totals.py`. It needs statsforecast.

python benchmarks/hierarchies.py SOURCE OUT

SOURCE holds, as CSV, aus_retail, aus_livestock and PBS from the R package tsibbledata, and
aus_births and aus_vehicle_sales from fpp3. All are monthly.
"""

import argparse
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from statsforecast import StatsForecast
from statsforecast.models import (
    HoltWinters,
    SeasonalNaive,
    SeasonalWindowAverage,
    SimpleExponentialSmoothingOptimized,
    Theta,
)

N_MONTHS = 156
# The file, its values, the columns that are crossed, the horizon and the number of cutoffs.
SETS = {
    "retail": ("aus_retail", "Turnover", ["State", "Industry"], 6, 12),
    "livestock": ("aus_livestock", "Count", ["State", "Animal"], 12, 4),
    "prescriptions": ("PBS", "Scripts", ["ATC1", "Concession", "Type"], 6, 8),
    "costs": ("PBS", "Cost", ["ATC2", "Concession"], 12, 3),
    "slow": (None, "Sales", ["Item", "Shop"], 6, 6),
    "births": ("aus_births", "Births", ["State"], 3, 24),
    "vehicles": ("aus_vehicle_sales", "Count", ["Type"], 12, 6),
}


def slow_movers():
    """Made-up counts, about half of which are 0."""
    random = np.random.default_rng(0)
    items, shops = [f"item{n}" for n in range(20)], [f"shop{n}" for n in range(5)]
    months = pd.date_range("2010-01-01", periods=N_MONTHS, freq="MS")
    shape = len(items), len(shops), N_MONTHS
    sizes = random.normal(-0.3, 1.2, (shape[0], 1, 1)) + random.normal(0, 0.04, shape).cumsum(2)
    sales = random.poisson(np.exp(sizes) * random.gamma(1.5, 1 / 1.5, shape))
    index = pd.MultiIndex.from_product([items, shops, months], names=["Item", "Shop", "Month"])
    return pd.DataFrame({"Sales": sales.ravel()}, index, dtype=float).reset_index()


def with_totals(table, values, columns):
    """Every series with a column each, and the table for `totals`."""
    parts = table.pivot_table(values, "Month", columns, "sum").iloc[-N_MONTHS:].dropna(axis=1)
    keys = parts.columns.to_frame(index=False)
    parts.columns = ["/".join(key) for key in keys.to_numpy()]
    pairs = [("Total", part) for part in parts]
    for size in range(1, len(columns)):
        for kept in combinations(columns, size):
            pairs += zip(map("/".join, keys[list(kept)].to_numpy()), parts, strict=True)
    totals = pd.DataFrame(pairs, columns=["total", "part"])
    sums = {total: parts[own].sum(axis=1) for total, own in totals.groupby("total")["part"]}
    return pd.concat([parts, pd.DataFrame(sums)], axis=1), totals


def backtest(series, horizon, n_cutoffs):
    history = series.rename_axis("ds").melt(
        var_name="unique_id", value_name="y", ignore_index=False
    )
    models = [
        HoltWinters(12),
        Theta(12),
        SeasonalNaive(12),
        SeasonalWindowAverage(12, 3),
        SimpleExponentialSmoothingOptimized(),
    ]
    forecaster = StatsForecast(models, freq="MS", fallback_model=SeasonalNaive(12))
    return forecaster.cross_validation(
        df=history.reset_index(), h=horizon, step_size=horizon, n_windows=n_cutoffs
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("out", type=Path)
    options = parser.parse_args()
    for name, (file, values, columns, horizon, n_cutoffs) in SETS.items():
        table = slow_movers()
        if file:
            table = pd.read_csv(options.source / f"{file}.csv", parse_dates=["Month"])
        series, totals = with_totals(table, values, columns)
        totals.to_csv(options.out / f"{name}_totals.csv", index=False)
        tested = backtest(series, horizon, n_cutoffs)
        tested.to_csv(options.out / f"{name}_backtest.csv.gz", index=False)


if __name__ == "__main__":
    main()
