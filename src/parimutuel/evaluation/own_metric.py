"""A user's own metric: a scikit-learn scorer, or a function of the truths and predictions.

Neither says what it takes, so it is tried on made-up predictions that are good and bad.
"""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any
from warnings import catch_warnings

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from parimutuel.blending.aim import Aim
from parimutuel.blending.decisions import by_search
from parimutuel.core.arrays import Floats
from parimutuel.core.errors import InputError
from parimutuel.evaluation.metric import Metric, Target

_TRIED_ROWS = 300


class _Answer(BaseEstimator):
    """A fitted model for a scorer to question: whatever it is given is its prediction."""

    def predict(self, X: Any) -> Any:
        return X


class _Labels(ClassifierMixin, _Answer):
    classes_: Any


class _Probabilities(ClassifierMixin, BaseEstimator):
    classes_: Any

    def predict_proba(self, X: Any) -> Any:
        return X


def takes_numbers(function: Any) -> bool:
    """Whether it rewards predictions of a number for being nearer."""
    y = np.linspace(1.1, 9.7, 20)
    try:
        with catch_warnings(action="ignore"):
            near, far = (_of_numbers(function, y + it * np.cos(y), y) for it in (0.01, 0.4))
    except Exception:  # Each library refuses in its own way.
        return False
    return near != far


def own_metric(function: Any, target: Target, name: str | None = None) -> Metric:
    name = name or getattr(getattr(function, "func", function), "__name__", "score")
    name = name if name.replace("_", "a").isalnum() else "score"
    y = target.y if target.y.ndim == 1 else target.y[:, 0]
    y = y[
        np.union1d(
            np.unique(y, return_index=True)[1][:_TRIED_ROWS], np.arange(len(y))[:_TRIED_ROWS]
        )
    ]
    other = np.random.default_rng(0).permutation(y)
    if target.labels is None:
        ways = {"number": partial(_of_numbers, function)}
        good, bad = 0.99 * y + 0.01 * other, other
    else:
        ways = {"probabilities": partial(_of_probabilities, function, target)}
        ways["labels"] = partial(_of_labels, function, target)
        eye = np.eye(len(target.labels))
        good, bad = (0.8 * eye[it] + 0.2 / len(eye) for it in (y, other))
    reason = "it gives good and bad predictions the same value"
    for way, measure in ways.items():
        try:
            with catch_warnings(action="ignore"):
                gap = measure(good, y) - measure(bad, y)
        except Exception as error:
            reason = f"it raised {error!r}"
            continue
        if gap and not np.isnan(gap):
            kind = "number" if way == "number" else "classes"
            metric = Metric(name, name.replace("_", " "), kind, _tolerant(measure), gap > 0)
            decider = partial(by_search, metric.cost) if way == "labels" else None
            return metric._replace(decider=decider, aim=Aim(cost=metric.cost))
    takes = "numbers" if target.labels is None else "probabilities or labels"
    advice = "see {metric}; {loss} says what kind of target it is for"
    raise InputError(f"the metric cannot score {takes}: {reason}", advice=advice)


def _tolerant(measure: Callable[[Floats, Any], float]) -> Callable[[Floats, Any], float]:
    """A fold may lack a class, and a rival may predict a negative number: those have no score."""

    def tolerant(predictions: Floats, y: Any) -> float:
        try:
            with catch_warnings(action="ignore"):
                return measure(predictions, y)
        except ValueError:
            return np.nan

    return tolerant


def _is_scorer(function: Any) -> bool:
    parameters = inspect.signature(function).parameters.values()
    needed = [
        it for it in parameters if it.default is it.empty and it.kind <= it.POSITIONAL_OR_KEYWORD
    ]
    return len(needed) == 3


def _call(function: Any, model: Any, predictions: Any, y: Any) -> float:
    return float(
        function(model, predictions, y) if _is_scorer(function) else function(y, predictions)
    )


def _of_numbers(function: Any, predictions: Floats, y: Floats) -> float:
    return _call(function, _Answer(), predictions, y)


def _of_labels(function: Any, target: Target, probabilities: Floats, y: Any) -> float:
    model, labels = _Labels(), target.labels
    model.classes_ = np.sort(labels)
    return _call(function, model, labels[probabilities.argmax(axis=1)], labels[y])


def _of_probabilities(function: Any, target: Target, probabilities: Floats, y: Any) -> float:
    """In scikit-learn's order of classes; a function gets one column if there are two."""
    model, order = _Probabilities(), np.argsort(target.labels)
    model.classes_, given = target.labels[order], probabilities[:, order]
    if len(order) == 2 and not _is_scorer(function):
        given = given[:, 1]
    return _call(function, model, given, target.labels[y])
