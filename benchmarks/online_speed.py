"""Rows a second of the linear online learners beside river's, and their cost on wide data."""

import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
from harness import arguments, best_times, print_table
from online_data import load_spam
from river import linear_model, optim
from scipy import sparse
from sklearn.base import clone

from parimutuel import (
    MultiTaskPerceptron,
    OnlineGradientClassifier,
    OnlineGradientRegressor,
    OnlineRanker,
    OnlineRidge,
    OnlineToBatch,
    PNormPerceptron,
)

N_ROWS, N_BATCHED, N_SLOW_ROWS = 50_000, 10_000, 2000
PAIRS = [
    (PNormPerceptron(), linear_model.Perceptron()),
    (OnlineGradientClassifier(), linear_model.LogisticRegression()),
    (OnlineGradientRegressor(), linear_model.LinearRegression(optim.SGD(0.001))),
    (OnlineRidge(), linear_model.BayesianLinearRegression()),
]


def run_river(model, rows, y):
    """Ours predict every row before they learn it, so river's do too."""
    model = model.clone()
    for row, target in zip(rows, y, strict=True):
        model.predict_one(row)
        model.learn_one(row, target)


def run_river_batches(model, X, y, size=250):
    """Quicker, but the model changes only once a batch."""
    model = model.clone()
    for start in range(0, len(y), size):
        if start:
            model.predict_many(X[start : start + size])
        model.learn_many(X[start : start + size], y[start : start + size])


def run_row_by_row(model, X, y):
    model = clone(model).partial_fit(X[:50], y[:50])
    for t in range(len(y)):
        model.partial_fit(X[t : t + 1], y[t : t + 1])


def against_river(n_features):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N_ROWS, n_features))
    signal = X @ rng.normal(size=n_features) / n_features**0.5 + 0.3 * rng.normal(size=N_ROWS)
    rows = [dict(enumerate(row)) for row in X[:N_SLOW_ROWS].tolist()]
    for ours, theirs in PAIRS:
        y = signal > 0 if hasattr(ours, "decision_function") else signal
        times = best_times(
            partial(ours.fit, X, y),
            partial(run_river, theirs, rows, y[:N_SLOW_ROWS].tolist()),
            partial(run_row_by_row, ours, X[:N_SLOW_ROWS], y[:N_SLOW_ROWS]),
            partial(
                run_river_batches, theirs, pd.DataFrame(X[:N_BATCHED]), pd.Series(y[:N_BATCHED])
            ),
            repeats=9,
        )
        whole, river, single, batched = (
            np.array([N_ROWS, N_SLOW_ROWS, N_SLOW_ROWS, N_BATCHED]) / times
        )
        names = [f"`{type(it).__name__}`" for it in (ours, theirs)]
        ratios = [f"{whole / river:.0f}×", f"{single / river:.2f}×", f"{whole / batched:.1f}×"]
        yield [*names, n_features, f"{whole:,.0f}", f"{river:,.0f}", *ratios]


def on_wide_data(X, y, tasks):
    """The same non-zeros in ten times the columns show what width alone costs."""
    wider = sparse.csr_array((X.data, X.indices * 10, X.indptr), (len(y), 10 * X.shape[1]))
    for model, columns in [
        (PNormPerceptron(), {}),
        (PNormPerceptron(p="auto"), {}),
        (OnlineGradientClassifier(), {}),
        (OnlineGradientRegressor(), {}),
        (OnlineRanker(window=4), {}),
        (OnlineToBatch(PNormPerceptron()), {}),
        (MultiTaskPerceptron(), {"tasks": tasks}),
        (MultiTaskPerceptron(graph="complete"), {"tasks": tasks}),
    ]:
        times = best_times(*(partial(model.fit, it, y, **columns) for it in (X, wider)))
        tracemalloc.start()
        clone(model).fit(X, y, **columns)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield [f"`{model}`", *(f"{1000 * it:.0f}" for it in times), f"{peak / 1e6:.0f}"]


if __name__ == "__main__":
    options = arguments(__doc__)
    header = ["Ours", "river's", "Features", "Our rows/s", "river's rows/s", "Ratio"]
    table = [row for n_features in (10, 30, 100) for row in against_river(n_features)]
    print_table("Dense rows", [*header, "Ours one row a call", "river in batches"], table)
    if options.data:
        header = ["Learner", "ms", "ms at ten times the width", "Peak MB"]
        print_table("Spam", header, list(on_wide_data(*load_spam(options.data, seed=0))))
