"""`blend` with and without `--time`, fitted on a stretch of forecasts and scored on the next."""

import numpy as np
import pandas as pd
from harness import arguments, print_table
from many_models import our_predictions, usual_task

from parimutuel.evaluation.folds import Folds

# The file, its column of times, and the columns that hold no model.
CHOSEN_ON = [
    ("forecasts/regional_load_experts.csv", "date", "rte_dayahead"),
    ("forecasts/temperature_ensemble.csv.gz", "valid", "issued", "station"),
    ("forecasts/retail_cv.csv.gz", "ds", "unique_id", "cutoff"),
    ("forecasts/solar_flares_c1.csv", "date", "AMOS", "NJIT"),
    ("forecasts/trump_approval.csv", "date"),
]
CONFIRMED_ON = [
    ("forecasts/german_prices.csv.gz", "date", "hour", "DNN_Ensemble", "LEAR_Ensemble"),
    ("forecasts/rain_ensemble.csv.gz", "valid", "issued", "station"),
    ("forecasts/electric_load_experts.csv", "date"),
    ("forecasts/uk_supply.csv", "date"),
    ("plans/tourism_backtest.csv.gz", "ds", "unique_id", "cutoff"),
]
SHARES = (0.1, 0.2, 0.3)  # Of the times, in a stretch.
LEAST_TIMES = 6


def read(folder, file, time, *left_out):
    """Predictions, truths and numbered times, of the rows with no gap."""
    table = pd.read_csv(folder / file).drop(columns=list(left_out)).dropna()
    _, times = np.unique(table.pop(time), return_inverse=True)
    y = table.pop("y").to_numpy()
    x = table.to_numpy(float)
    if set(y) == {0, 1}:
        return np.stack([1 - x, x], axis=2), y.astype(int), times
    return x, y, times


def losses(x, y, times, start, length):
    """On the next stretch: of the blend with times and without, and of the mean."""
    stretch = (times - start) // length
    is_held_out = stretch == 0
    test = x[stretch == 1]
    task = usual_task(x)
    blends = [
        our_predictions(x[is_held_out], y[is_held_out], test, task, periods)
        for periods in (Folds(times=times[is_held_out]).clusters, None)
    ]
    return [-task.gain(y[stretch == 1], own) for own in [*blends, test.mean(axis=1)]]


def leads(x, y, times, n_starts):
    """For each length of stretch."""
    n_times = times.max() + 1
    for share in SHARES:
        length = max(LEAST_TIMES, int(share * n_times))
        starts = np.linspace(0, n_times - 2 * length, n_starts).astype(int)
        ours, *others = np.mean([losses(x, y, times, start, length) for start in starts], axis=0)
        yield 100 * (1 - ours / np.array(others))


def report(title, sets, options):
    rows = []
    for own in sets:
        found = np.mean(list(leads(*read(options.data, *own), options.splits)), axis=0)
        rows.append([own[0], *(f"{lead:+.1f}" for lead in found)])
    header = ["Set", "Lead over the blend with no times", "over the mean"]
    print_table(f"{title}: % of the loss", header, rows)


if __name__ == "__main__":
    options = arguments(__doc__, n_splits=8)
    report("Sets that chose the method", CHOSEN_ON, options)
    report("Sets that shaped no choice", CONFIRMED_ON, options)
