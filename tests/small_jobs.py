"""Whole jobs that are small enough to be interpreted. Each returns a list of arrays of numbers.

As a script, this runs them all in a new process, and pickles what they gave to the file named.
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from kernels import kernels

from parimutuel import Aggregator, Market, blend, forecast

N_ROWS = 60
N_ROUNDS = 50
ERRORS = {"good": 0.6, "fair": 1.0, "poor": 1.4}
CLASSES = ["cat", "dog", "fox"]
LEVELS = [0.1, 0.5, 0.9]


def guesses(signal, seed):
    """For each model, the signal with that model's noise."""
    random = np.random.default_rng(seed)
    return {name: random.normal(signal, error) for name, error in ERRORS.items()}


def class_beliefs():
    y = np.arange(N_ROWS) % len(CLASSES)
    odds = {name: np.exp(logits) for name, logits in guesses(np.eye(len(CLASSES))[y], 0).items()}
    beliefs = {name: table / table.sum(axis=1, keepdims=True) for name, table in odds.items()}
    return beliefs, np.take(CLASSES, y)


def series_of_numbers():
    y = 50 + np.random.default_rng(1).normal(0, 2, N_ROUNDS).cumsum()
    forecasts = guesses(y, 2)
    forecasts["fair"][5] = np.nan
    return forecasts, y


def dates():
    return pd.date_range("2024-01-01", periods=N_ROUNDS)


def numbers_of(result):
    """The predictions, and every number of the summary."""
    return [result.predictions.select_dtypes("number").to_numpy(), np.array(floats(result.summary))]


def floats(told):
    if isinstance(told, dict):
        return floats(list(told.values()))
    if isinstance(told, list):
        return [number for part in told for number in floats(part)]
    return [told] if isinstance(told, float) else []


def blend_of_classes():
    beliefs, y = class_beliefs()
    tables = {name: pd.DataFrame(table, columns=CLASSES) for name, table in beliefs.items()}
    return numbers_of(blend(tables, pd.DataFrame({"y": y}), target="y", test=tables))


def blend_of_numbers():
    y = np.random.default_rng(3).normal(10, 3, N_ROWS)
    tables = {name: pd.DataFrame({"y": column}) for name, column in guesses(y, 4).items()}
    return numbers_of(blend(tables, pd.DataFrame({"y": y}), target="y", loss="square", test=tables))


def blend_of_labels():
    labels = ["red", "round"]
    y = np.random.default_rng(5).integers(2, size=(N_ROWS, len(labels)))
    tables = {
        name: pd.DataFrame(1 / (1 + np.exp(-logits)), columns=labels)
        for name, logits in guesses(2 * y - 1, 6).items()
    }
    return numbers_of(blend(tables, pd.DataFrame(y, columns=labels), target=labels, test=tables))


def forecast_of_numbers():
    forecasts, y = series_of_numbers()
    table = pd.DataFrame(forecasts).assign(date=dates(), y=y)
    return numbers_of(forecast(table, target="y", time="date", interval=80))


def forecast_of_quantiles():
    forecasts, y = series_of_numbers()
    parts = [
        pd.DataFrame({"date": dates(), "y": y, "value": middle + 3 * ERRORS[name] * (level - 0.5)})
        .assign(model=name, level=level)
        .dropna()
        for name, middle in forecasts.items()
        for level in LEVELS
    ]
    table = pd.concat(parts, ignore_index=True)
    columns = {"target": "y", "time": "date", "expert": "model", "quantile": "level"}
    return numbers_of(forecast(table, recalibrate=True, **columns))


def forecast_of_probabilities():
    y = np.random.default_rng(7).integers(2, size=N_ROUNDS)
    chances = {name: 1 / (1 + np.exp(-logits)) for name, logits in guesses(2 * y - 1, 8).items()}
    table = pd.DataFrame(chances).assign(date=dates(), y=y)
    return numbers_of(forecast(table, target="y", time="date", loss="log"))


def market():
    beliefs, y = class_beliefs()
    beliefs["poor"][::7] = np.nan
    fitted = Market().fit(beliefs, y)
    before = fitted.predict_proba(beliefs)
    importance = fitted.importance(beliefs, y)
    fitted.partial_fit({name: table[:10] for name, table in beliefs.items()}, y[:10])
    return [before, importance, fitted.predict_proba(beliefs), fitted.wealth_]


def aggregator():
    forecasts, y = series_of_numbers()
    service = Aggregator()
    run = service.run(forecasts, y, delay=1)
    latest = {name: column[-1] for name, column in forecasts.items()}
    issued = service.issue(latest, key="next")
    service.settle("next", y[-1])
    return [run.forecasts, run.weights, np.array([issued, service.predict(latest)])]


JOBS = {
    job.__name__: job
    for job in (
        blend_of_classes,
        blend_of_numbers,
        blend_of_labels,
        forecast_of_numbers,
        forecast_of_quantiles,
        forecast_of_probabilities,
        market,
        aggregator,
    )
}


def run_all():
    """For each job, its numbers, and the kernels that had machine code once it was done."""
    outcomes = {}
    for name, job in JOBS.items():
        numbers = job()
        compiled = sorted({kernel.__name__ for _, _, kernel in kernels() if kernel.signatures})
        outcomes[name] = (numbers, compiled)
    return outcomes


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(pickle.dumps(run_all()))
