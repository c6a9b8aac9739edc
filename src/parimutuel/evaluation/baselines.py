"""What a competitor would do instead: hill climbing on the metric, and stacking."""

from collections.abc import Callable
from warnings import catch_warnings

import numpy as np
from sklearn.linear_model import LogisticRegression, RidgeCV

from parimutuel.blending.decisions import Decider, Decision, by_search, likeliest
from parimutuel.blending.predictions import Predictions
from parimutuel.core.arrays import Floats, Integers, Truths, answered
from parimutuel.core.averages import mean_of_given
from parimutuel.core.parallel import at_most_rows
from parimutuel.targets.metric import Metric
from parimutuel.targets.target import Target

Predict = Callable[[Floats], Floats]

_STEPS = (0.5, 0.2, 0.05, -0.05, -0.2)
_MOST_SWEEPS = 5
# Both learn from a sample past this many numbers.
_MOST_CELLS = 500_000
_LEAST_ROWS = 3000
_THRESHOLDS = np.linspace(0.05, 0.7, 14)


def tune_labels(metric: Metric, probabilities: Floats, y: Truths) -> Predict:
    """A rival's way from its probabilities to labels. For several labels it is one threshold."""
    if metric.decider is not None:
        return _tune_decision(metric, metric.decider, probabilities, y).apply
    best = min(_THRESHOLDS, key=lambda cut: metric.cost(1.0 * (probabilities > cut), y))
    return lambda new: 1.0 * (new > best)


def tuning_rows(metric: Metric, n_rows: int, n_classes: int) -> Integers:
    """Those of the rows that `tune_labels` looks at."""
    most = int(np.clip(_MOST_CELLS // n_classes, 500, 5000))
    return at_most_rows(n_rows, most if metric.decider else n_rows)


def _tune_decision(metric: Metric, decider: Decider, probabilities: Floats, y: Truths) -> Decision:
    """For probabilities that may not mean what they say, so the truths are asked as well."""
    rows = np.flatnonzero(answered(probabilities))
    rows = rows[tuning_rows(metric, len(rows), probabilities.shape[1])]
    given = probabilities[rows]
    truth = y[rows].astype(np.intp)
    if decider is likeliest or not rows.size:
        return likeliest(given, truth)
    found = [decider(given, truth), by_search(metric.cost, given, truth)]
    return min(found, key=lambda decision: metric.cost(decision.apply(given), truth))


def fit_baselines(
    target: Target, predictions: Predictions, y: Truths, metric: Metric
) -> dict[str, Predict]:
    """Each fills a gap with the mean of the other models."""
    if target.has_partial_answers:
        return {}
    most = max(_LEAST_ROWS, _MOST_CELLS // int(np.prod(predictions.shape[1:])))
    rows = at_most_rows(len(y), most)
    x = _filled(predictions[rows])
    y = y[rows]
    climbed = _climb(x, y, metric, _as_probabilities if target.is_bounded else target.tidy)
    baselines = {"hill climbing": lambda new: climbed(_filled(new))}
    # A regression on the truth would give its mean, and no quantile.
    if not target.levels:
        stacked = _logistic(x, y) if target.is_bounded else _ridge(x, target.certain(y))
        baselines["stacking"] = lambda new: stacked(_filled(new))
    return baselines


def _filled(x: Floats) -> Floats:
    return np.where(np.isnan(x), mean_of_given(x)[:, None], x)


def _as_probabilities(blend: Floats) -> Floats:
    blend = np.maximum(blend, 1e-6)
    return blend / blend.sum(axis=1, keepdims=True)


def _climb(x: Floats, y: Truths, metric: Metric, valid: Predict) -> Predict:
    """From the best model, mix in each other by whichever step helps, of either sign."""
    models = x.swapaxes(0, 1)
    alone = np.eye(len(models))  # The weights of each model by itself.

    def cost_near(blend: Floats) -> Callable[[Floats], float]:
        decide = tune_labels(metric, valid(blend), y) if metric.decider else np.asarray
        return lambda near: float(np.nan_to_num(metric.cost(decide(valid(near)), y), nan=np.inf))

    order = np.argsort(list(map(cost_near(x.mean(axis=1)), models)), kind="stable")
    weights = alone[order[0]]
    blend = models[order[0]]
    for _ in range(_MOST_SWEEPS):
        cost = cost_near(blend)
        before = now = cost(blend)
        for i in order:
            lowest, step = min((cost(blend + size * (models[i] - blend)), size) for size in _STEPS)
            if lowest < now:
                now = lowest
                blend = blend + step * (models[i] - blend)
                weights = weights + step * (alone[i] - weights)
        if now >= before - 1e-4 * abs(before):
            break
    return lambda new: valid(np.tensordot(weights, new.swapaxes(0, 1), 1))


def _logistic(x: Floats, y: Truths) -> Predict:
    def features(new: Floats) -> Floats:
        # Scaled so that the default penalty is that of C = 0.1.
        return np.sqrt(0.1) * np.log(np.maximum(new, 1e-3)).reshape(len(new), -1)

    if len(np.unique(y)) < 2:
        return lambda new: new.mean(axis=1)
    centre = features(x).mean(axis=0)
    with catch_warnings(action="ignore"):
        model = LogisticRegression(max_iter=200).fit(features(x) - centre, y.astype(np.intp))
    places = np.eye(x.shape[2])[model.classes_]
    return lambda new: model.predict_proba(features(new) - centre) @ places


def _ridge(x: Floats, y: Floats) -> Predict:
    if y.ndim > 1:
        parts = [_ridge(x[:, :, j], truth) for j, truth in enumerate(y.T)]
        return lambda new: np.column_stack([part(new[:, :, j]) for j, part in enumerate(parts)])
    if len(y) < 3:
        return lambda new: new.mean(axis=1)
    return RidgeCV((y.var() or 1) * np.logspace(-3, 3, 13)).fit(x, y).predict
