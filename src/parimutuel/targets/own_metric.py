"""A user's own metric: a scikit-learn scorer, or a function of the truths and predictions.

Neither says what it takes, so it is tried on made-up predictions that are good and bad.
"""

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from warnings import catch_warnings

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from parimutuel.blending.decisions import by_search
from parimutuel.blending.weights import Weights
from parimutuel.core.arrays import Floats, Truths
from parimutuel.core.errors import InputError
from parimutuel.tables.labels import typed_labels
from parimutuel.targets.kinds.classes import Classes
from parimutuel.targets.metric import Metric
from parimutuel.targets.target import Target

_TRIED_ROWS = 300

OwnFunction = Callable[..., float]
_Formula = Callable[[Floats, Truths, Weights], float]


class _Answer(BaseEstimator):
    """A fitted model for a scorer to question: whatever it is given is its prediction."""

    def predict(self, X: Truths) -> Truths:
        return X


class _Labels(ClassifierMixin, _Answer):
    classes_: Truths


class _Probabilities(ClassifierMixin, BaseEstimator):
    classes_: Truths

    def predict_proba(self, X: Floats) -> Floats:
        return X


def takes_numbers(function: OwnFunction) -> bool:
    """Whether it rewards predictions of a number for being nearer."""
    y = np.linspace(1.1, 9.7, 20)
    try:
        with catch_warnings(action="ignore"):
            near = _of_numbers(function, y + 0.01 * np.cos(y), y, None)
            far = _of_numbers(function, y + 0.4 * np.cos(y), y, None)
    except Exception:  # Each library refuses in its own way.
        return False
    return near != far


def own_metric(
    function: OwnFunction,
    target: Target,
    y: Truths,
    name: str | None = None,
    *,
    is_weighted: bool = False,
) -> Metric:
    name = name or getattr(getattr(function, "func", function), "__name__", "score")
    if not name.replace("_", "a").isalnum():
        name = "score"
    y = _truths_to_try(y if y.ndim == 1 else y[:, 0])
    shuffled = np.random.default_rng(0).permutation(y)
    ways: dict[str, _Formula]
    if isinstance(target, Classes):
        labels = typed_labels(target.classes)
        ways = {
            "probabilities": partial(_of_probabilities, function, labels),
            "labels": partial(_of_labels, function, labels),
        }
        good = 0.8 * target.certain(y) + 0.2 / len(labels)
        bad = 0.8 * target.certain(shuffled) + 0.2 / len(labels)
    else:
        ways = {"numbers": partial(_of_numbers, function)}
        good = 0.99 * y + 0.01 * shuffled
        bad = shuffled

    weight = np.ones(len(y)) if is_weighted else None
    reason = "it gives good and bad predictions the same value"
    for way, formula in ways.items():
        try:
            with catch_warnings(action="ignore"):
                gap = formula(good, y, weight) - formula(bad, y, weight)
        except Exception as error:
            reason = f"it raised {error!r}"
            continue
        if gap and not np.isnan(gap):
            metric = Metric(
                name,
                name.replace("_", " "),
                "number" if way == "numbers" else "classes",
                formula=_tolerant(formula),
                higher_is_better=gap > 0,
                is_thread_safe=False,
            )
            decider = partial(by_search, metric.cost) if way == "labels" else None
            return replace(metric, decider=decider)
    advice = "see {metric}; {loss} says what kind of target it is for"
    if is_weighted:
        advice += ". With {weight}, it must take the keyword sample_weight"
    raise InputError(f"the metric cannot score {' or '.join(ways)}: {reason}", advice=advice)


def _truths_to_try(y: Truths) -> Truths:
    """The first rows, and a row of each class."""
    one_of_each = np.unique(y, return_index=True)[1][:_TRIED_ROWS]
    return y[np.union1d(one_of_each, np.arange(len(y))[:_TRIED_ROWS])]


def _tolerant(formula: _Formula) -> Callable[..., float]:
    """A fold may lack a class, and a rival may predict a negative number: those have no score."""

    def tolerant(predictions: Floats, y: Truths, weight: Weights = None) -> float:
        try:
            with catch_warnings(action="ignore"):
                return formula(predictions, y, weight)
        except ValueError:
            return np.nan

    return tolerant


def _is_scorer(function: OwnFunction) -> bool:
    needed = [
        parameter
        for parameter in inspect.signature(function).parameters.values()
        if parameter.default is parameter.empty
        and parameter.kind <= parameter.POSITIONAL_OR_KEYWORD
    ]
    return len(needed) == 3


def _call(
    function: OwnFunction, model: BaseEstimator, predictions: Truths, y: Truths, weight: Weights
) -> float:
    weighting = {} if weight is None else {"sample_weight": weight}
    if _is_scorer(function):
        return float(function(model, predictions, y, **weighting))
    return float(function(y, predictions, **weighting))


def _of_numbers(function: OwnFunction, predictions: Floats, y: Truths, weight: Weights) -> float:
    return _call(function, _Answer(), predictions, y, weight)


def _of_labels(
    function: OwnFunction, labels: Truths, probabilities: Floats, y: Truths, weight: Weights
) -> float:
    model = _Labels()
    model.classes_ = np.sort(labels)
    chosen = labels[probabilities.argmax(axis=1)]
    return _call(function, model, chosen, labels[y.astype(np.intp)], weight)


def _of_probabilities(
    function: OwnFunction, labels: Truths, probabilities: Floats, y: Truths, weight: Weights
) -> float:
    """In scikit-learn's order of classes; a function gets one column if there are two."""
    order = np.argsort(labels)
    model = _Probabilities()
    model.classes_ = labels[order]
    given = probabilities[:, order]
    if len(order) == 2 and not _is_scorer(function):
        given = given[:, 1]
    return _call(function, model, given, labels[y.astype(np.intp)], weight)
