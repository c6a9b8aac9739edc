"""Rows a second of the linear online learners beside river's, and their cost on wide data."""

import time
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
from harness import arguments, best_times, print_table
from online_data import load_spam
from river import linear_model, optim
from scipy import sparse
from sklearn.base import clone, is_classifier

from parimutuel import (
    MultiTaskPerceptron,
    OnlineGradientClassifier,
    OnlineGradientRegressor,
    OnlineRanker,
    OnlineRidge,
    OnlineToBatch,
    PNormPerceptron,
)

N_ROWS, N_BATCHED, N_SLOW_ROWS = 50_000, 10_000, 4000
PAIRS = [
    (PNormPerceptron(), linear_model.Perceptron()),
    (OnlineGradientClassifier(), linear_model.LogisticRegression()),
    (OnlineGradientRegressor(), linear_model.LinearRegression(optim.SGD(0.001))),
    (OnlineRidge(), linear_model.BayesianLinearRegression()),
]


def run_river(model, rows, y):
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


def run_row_by_row(model, rows, targets):
    """As river's are run: two calls a row, on rows that are ready-made."""
    declared = {"classes": [False, True]} if is_classifier(model) else {}
    model = clone(model).partial_fit(rows[0], targets[0], **declared)
    for row, target in zip(rows, targets, strict=True):
        model.predict(row)
        model.partial_fit(row, target)


def against_river(n_features):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N_ROWS, n_features))
    signal = X @ rng.normal(size=n_features) / n_features**0.5 + 0.3 * rng.normal(size=N_ROWS)
    dicts = [dict(enumerate(row)) for row in X[:N_SLOW_ROWS].tolist()]
    rows = X[:N_SLOW_ROWS, None]
    for ours, theirs in PAIRS:
        y = signal > 0 if is_classifier(ours) else signal
        targets = y[:N_SLOW_ROWS, None]
        times = best_times(
            partial(ours.fit, X, y),
            partial(run_river, theirs, dicts, y[:N_SLOW_ROWS].tolist()),
            partial(run_row_by_row, ours, list(rows), list(targets)),
            partial(run_row_by_row, ours, rows.tolist(), targets.tolist()),
            partial(
                run_river_batches, theirs, pd.DataFrame(X[:N_BATCHED]), pd.Series(y[:N_BATCHED])
            ),
            repeats=20,
            clock=time.process_time,
        )
        whole, river, arrays, lists, batched = (
            np.array([N_ROWS, *[N_SLOW_ROWS] * 3, N_BATCHED]) / times
        )
        names = [f"`{type(it).__name__}`" for it in (ours, theirs)]
        ratios = [f"{arrays / river:.2f}×", f"{lists / river:.2f}×", f"{whole / river:.0f}×"]
        yield [*names, n_features, f"{river:,.0f}", *ratios, f"{whole / batched:.1f}×"]


def row_by_row_on_wide_data(X, y):
    X, y = X[:1000], y[:1000] > 0
    rows = [X[t : t + 1] for t in range(len(y))]
    dicts = [dict(zip(it.indices.tolist(), it.data.tolist(), strict=True)) for it in rows]
    for ours, theirs in PAIRS[:3]:
        targets = y if is_classifier(ours) else y.astype(float)
        river, single = best_times(
            partial(run_river, theirs, dicts, targets.tolist()),
            partial(run_row_by_row, ours, rows, list(targets[:, None])),
            clock=time.process_time,
        )
        yield [f"`{type(ours).__name__}`", f"{len(y) / river:,.0f}", f"{river / single:.1f}×"]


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
    header = ["Ours", "river's", "Features", "river's rows/s", "One row a call", "As lists"]
    table = [row for n_features in (10, 30, 100) for row in against_river(n_features)]
    print_table("Dense rows", [*header, "All in one call", "Against river's batches"], table)
    if options.data:
        X, y, tasks = load_spam(options.data, seed=0)
        header = ["Ours", "river's rows/s", "One row a call"]
        print_table("Sparse rows", header, list(row_by_row_on_wide_data(X, y)))
        header = ["Learner", "ms", "ms at ten times the width", "Peak MB"]
        print_table("Spam", header, list(on_wide_data(X, y, tasks)))
