"""What a competitor would do instead: hill climbing on the metric, and stacking."""

from collections.abc import Callable
from typing import Any
from warnings import catch_warnings

import numpy as np
from sklearn.linear_model import LogisticRegression, RidgeCV

from parimutuel.blending.decisions import Decision, by_search, likeliest
from parimutuel.core.arrays import Floats, Integers, answered
from parimutuel.core.parallel import at_most_rows
from parimutuel.evaluation.metric import Metric

Predict = Callable[[Floats], Floats]

_STEPS, _MOST_SWEEPS = (0.5, 0.2, 0.05, -0.05, -0.2), 5
# Both learn from a sample past this many numbers.
_MOST_CELLS, _LEAST_ROWS = 500_000, 3000
_THRESHOLDS = np.linspace(0.05, 0.7, 14)


def tune_labels(metric: Metric, probabilities: Floats, y: Floats) -> Predict:
    """A rival's way from its probabilities to labels. For several labels it is one threshold."""
    if metric.decider is not None:
        return _tune_decision(metric, probabilities, y).apply
    best = min(_THRESHOLDS, key=lambda it: metric.cost(1.0 * (probabilities > it), y))
    return lambda new: 1.0 * (new > best)


def tuning_rows(metric: Metric, n_rows: int, n_classes: int) -> Integers:
    """Those of the rows that `tune_labels` looks at."""
    most = int(np.clip(_MOST_CELLS // n_classes, 500, 5000))
    return at_most_rows(n_rows, most if metric.decider else n_rows)


def _tune_decision(metric: Metric, probabilities: Floats, y: Floats) -> Decision:
    """For probabilities that may not mean what they say, so the truths are asked as well."""
    assert metric.decider is not None
    rows = np.flatnonzero(answered(probabilities))
    rows = rows[tuning_rows(metric, len(rows), probabilities.shape[1])]
    p, truth = probabilities[rows], y[rows].astype(np.intp)
    if metric.decider is likeliest or not rows.size:
        return likeliest(p, truth)
    found = [metric.decider(p, truth), by_search(metric.cost, p, truth)]
    return min(found, key=lambda it: metric.cost(it.apply(p), truth))


def fit_baselines(x: Any, y: Floats, metric: Metric, *, has_classes: bool) -> dict[str, Predict]:
    """Each fills a gap with the mean of the other models."""
    rows = at_most_rows(len(y), max(_LEAST_ROWS, _MOST_CELLS // int(np.prod(x.shape[1:]))))
    x, y = _filled(x[rows]), y[rows]
    climbed = _climb(x, y, metric, _as_probabilities if has_classes else np.asarray)
    stacked = _logistic(x, y) if has_classes else _ridge(x, y)
    return {
        "hill climbing": lambda new: climbed(_filled(new)),
        "stacking": lambda new: stacked(_filled(new)),
    }


def _filled(x: Floats) -> Floats:
    return np.where(np.isnan(x), np.nanmean(x, axis=1, keepdims=True), x)


def _as_probabilities(blend: Floats) -> Floats:
    blend = np.maximum(blend, 1e-6)
    return blend / blend.sum(axis=1, keepdims=True)


def _climb(x: Floats, y: Floats, metric: Metric, valid: Predict) -> Predict:
    """From the best model, mix in each other by whichever step helps, of either sign."""
    models, eye = x.swapaxes(0, 1), np.eye(x.shape[1])

    def cost_near(blend: Floats) -> Callable[[Floats], float]:
        decide = tune_labels(metric, valid(blend), y) if metric.decider else np.asarray
        return lambda it: float(np.nan_to_num(metric.cost(decide(valid(it)), y), nan=np.inf))

    order = np.argsort(list(map(cost_near(x.mean(axis=1)), models)), kind="stable")
    weights, blend = eye[order[0]], models[order[0]]
    for _ in range(_MOST_SWEEPS):
        cost = cost_near(blend)
        before = now = cost(blend)
        for i in order:
            lowest, step = min((cost(blend + it * (models[i] - blend)), it) for it in _STEPS)
            if lowest < now:
                blend, now = blend + step * (models[i] - blend), lowest
                weights = weights + step * (eye[i] - weights)
        if now >= before - 1e-4 * abs(before):
            break
    return lambda new: valid(np.tensordot(weights, new.swapaxes(0, 1), 1))


def _logistic(x: Floats, y: Floats) -> Predict:
    def features(new: Floats) -> Floats:
        # Scaled so that the default penalty is that of C = 0.1.
        return np.sqrt(0.1) * np.log(np.maximum(new, 1e-3)).reshape(len(new), -1)

    if len(np.unique(y)) < 2:
        return lambda new: new.mean(axis=1)
    centre = features(x).mean(axis=0)
    with catch_warnings(action="ignore"):
        model = LogisticRegression(max_iter=200).fit(features(x) - centre, y)
    places = np.eye(x.shape[2])[model.classes_]
    return lambda new: model.predict_proba(features(new) - centre) @ places


def _ridge(x: Floats, y: Floats) -> Predict:
    if y.ndim > 1:
        parts = [_ridge(x[:, :, j], truth) for j, truth in enumerate(y.T)]
        return lambda new: np.column_stack([it(new[:, :, j]) for j, it in enumerate(parts)])
    if len(y) < 3:
        return lambda new: new.mean(axis=1)
    return RidgeCV((y.var() or 1) * np.logspace(-3, 3, 13)).fit(x, y).predict
