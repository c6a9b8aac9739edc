"""What a competitor would do instead: hill climbing on the metric, and stacking."""

from collections.abc import Callable
from functools import partial
from warnings import catch_warnings

import numpy as np

from parimutuel.blending.blender import MANY_MODELS
from parimutuel.blending.decisions import Decider, by_counting, by_search, likeliest
from parimutuel.blending.predictions import Predictions
from parimutuel.blending.weights import Weights, effective_counts, shares_of_rows, weights_at
from parimutuel.core.arrays import Floats, Integers, Truths, answered
from parimutuel.core.averages import filled_with_mean
from parimutuel.core.parallel import at_most_rows
from parimutuel.targets.metric import Metric
from parimutuel.targets.target import Target

Predict = Callable[[Floats], Floats]

_STEPS = (0.5, 0.2, 0.05, -0.05, -0.2)
_MOST_SWEEPS = 5
_LOGISTIC_C = 0.1  # Or less, with many models.
_PENALTIES = np.logspace(-3, 5, 17)  # Of ridge regression, over the variance of the truths.
# Both learn from a sample past this many numbers.
_MOST_CELLS = 500_000
_LEAST_ROWS = 3000
_THRESHOLDS = np.linspace(0.05, 0.7, 14)


def tune_labels(
    metric: Metric, probabilities: Floats, y: Truths, weight: Weights, *, briefly: bool = False
) -> Predict:
    """A rival's way from its probabilities to labels. For several labels it is one threshold."""
    if metric.decider is None:
        best = min(_THRESHOLDS, key=lambda cut: metric.cost(1.0 * (probabilities > cut), y, weight))
        return lambda new: 1.0 * (new > best)
    rows = np.flatnonzero(answered(probabilities))
    rows = rows[tuning_rows(metric, len(rows), probabilities.shape[1])]
    given = probabilities.take(rows, axis=0)
    truth = y[rows].astype(np.intp)
    weight = weights_at(weight, rows)
    deciders = _deciders(metric, metric.decider) if rows.size else [likeliest]
    if briefly or len(deciders) == 1:
        return deciders[0](given, truth, weight).apply
    found = [decide(given, truth, weight) for decide in deciders]
    return min(found, key=lambda decision: metric.cost(decision.apply(given), truth, weight)).apply


def tuning_rows(metric: Metric, n_rows: int, n_classes: int) -> Integers:
    """Those of the rows that `tune_labels` looks at."""
    most = int(np.clip(_MOST_CELLS // n_classes, 500, 5000))
    return at_most_rows(n_rows, most if metric.decider else n_rows)


def _deciders(metric: Metric, own: Decider) -> list[Decider]:
    """The quickest first. Probabilities may be miscalibrated, so one asks the truths alone."""
    if own is likeliest:
        return [own]
    if metric.of_counts:
        return [partial(by_counting, metric.of_counts), own]
    return [own, partial(by_search, metric.cost)]


def fit_baselines(
    target: Target, predictions: Predictions, y: Truths, weight: Weights, metric: Metric
) -> dict[str, Predict]:
    """Each fills a gap with the mean of the other models."""
    if target.has_partial_answers:
        return {}
    most = max(_LEAST_ROWS, _MOST_CELLS // int(np.prod(predictions.shape[1:])))
    rows = at_most_rows(len(y), most)
    x = filled_with_mean(predictions[rows])
    y = y[rows]
    weight = weights_at(weight, rows)
    climbed = _climb(target, x, y, weight, metric)
    baselines = {"hill climbing": lambda new: climbed(filled_with_mean(new))}
    # A regression on the truth would give its mean, and no quantile.
    if not target.levels:
        counts = effective_counts(weight, len(y))
        stack = _logistic if target.is_bounded else _ridge
        stacked = stack(x, y, counts)
        baselines["stacking"] = lambda new: stacked(filled_with_mean(new))
    return baselines


def _as_probabilities(blend: Floats) -> Floats:
    blend = np.maximum(blend, 1e-6)
    return blend / np.einsum("tk->t", blend)[:, None]


def _climb(target: Target, x: Floats, y: Truths, weight: Weights, metric: Metric) -> Predict:
    """From the best model, mix in each other by whichever step helps, of either sign."""
    valid = _as_probabilities if target.is_bounded else target.tidy
    models = np.ascontiguousarray(x.swapaxes(0, 1))
    alone = np.eye(len(models))  # The weights of each model by itself.

    def cost_near(blend: Floats) -> Callable[[Floats], float]:
        decide = tune_labels(metric, valid(blend), y, weight) if metric.decider else np.asarray

        def cost(near: Floats) -> float:
            found = metric.cost(decide(valid(near)), y, weight)
            return np.inf if np.isnan(found) else found

        return cost

    order = np.argsort(list(map(cost_near(models.mean(axis=0)), models)), kind="stable")
    weights = alone[order[0]]
    blend = models[order[0]]
    for _ in range(_MOST_SWEEPS):
        cost = cost_near(blend)
        before = now = cost(blend)
        if len(models) > MANY_MODELS:
            order = _most_promising(models, blend, target.certain(y), weight)
        for i in order:
            change = models[i] - blend
            lowest, step = min((cost(blend + size * change), size) for size in _STEPS)
            if lowest < now:
                now = lowest
                blend = blend + step * change
                weights = weights + step * (alone[i] - weights)
        if now >= before - 1e-4 * abs(before):
            break
    return lambda new: valid(np.tensordot(weights, new.swapaxes(0, 1), 1))


def _most_promising(models: Floats, blend: Floats, truths: Floats, weight: Weights) -> Integers:
    """By how far a step toward each, or away from it, could lower the square error."""
    root = np.repeat(np.sqrt(effective_counts(weight, len(blend))), blend[0].size)
    changes = (models - blend).reshape(len(models), -1)
    changes *= root
    along = changes @ (root * (truths - blend).ravel())
    gains = along**2 / (np.einsum("ij,ij->i", changes, changes) + 1e-300)
    return np.argsort(-gains, kind="stable")[:MANY_MODELS]


def _logistic(x: Floats, y: Truths, counts: Floats) -> Predict:
    from sklearn.linear_model import LogisticRegression

    strength = _LOGISTIC_C * min(1, MANY_MODELS / x.shape[1])

    def features(new: Floats) -> Floats:
        logs = np.log(np.maximum(new, 1e-3), dtype=np.float32).reshape(len(new), -1)
        return logs * np.float32(np.sqrt(strength))  # So that the default penalty will do.

    if len(np.unique(y)) < 2:
        return lambda new: new.mean(axis=1)
    centre = features(x).mean(axis=0)
    with catch_warnings(action="ignore"):
        model = LogisticRegression(max_iter=200)
        model.fit(features(x) - centre, y.astype(np.intp), counts)
    places = np.eye(x.shape[2])[model.classes_]
    return lambda new: model.predict_proba(features(new) - centre) @ places


def _ridge(x: Floats, y: Floats, counts: Floats) -> Predict:
    """The penalty is chosen by leaving one row out. `RidgeCV` takes six times as long."""
    if y.ndim > 1:
        parts = [_ridge(x[:, :, j], truth, counts) for j, truth in enumerate(y.T)]
        return lambda new: np.column_stack([part(new[:, :, j]) for j, part in enumerate(parts)])
    if len(y) < 3:
        return lambda new: new.mean(axis=1)
    shares = shares_of_rows(counts, len(y))
    centre = shares @ x
    usual = shares @ y
    root = np.sqrt(counts) / (y.std() or 1)
    design = root[:, None] * (x - centre)
    wanted = root * (y - usual)
    values, vectors = np.linalg.eigh(design.T @ design)
    scores = design @ vectors
    inverses = 1 / (np.maximum(values, 0)[:, None] + _PENALTIES)
    solutions = (wanted @ scores)[:, None] * inverses
    leverages = scores**2 @ inverses + shares[:, None]
    left_out = (wanted[:, None] - scores @ solutions) / np.maximum(1 - leverages, 1e-12)
    weights = vectors @ solutions[:, np.argmin((left_out**2).sum(axis=0))]
    return lambda new: (new - centre) @ weights + usual
