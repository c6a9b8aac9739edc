"""A fitted classifier's beliefs, lined up with the market's classes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.frozen import FrozenEstimator
from sklearn.utils import check_array

from parimutuel.core.arrays import Floats, Mask, softmax
from parimutuel.core.labels import as_labels, positions


def model_beliefs(model: Any, X: Any, classes: NDArray[Any]) -> Floats:
    """Shape (rows, 1, classes), with 0 for a class that the model does not know."""
    own, probabilities = _probabilities(model, X, classes)
    beliefs = np.zeros((len(probabilities), 1, len(classes)))
    beliefs[:, 0, positions(own, classes)] = probabilities
    return beliefs


def _probabilities(model: Any, X: Any, classes: NDArray[Any]) -> tuple[NDArray[Any], Floats]:
    """Probabilities if the model has them; else a softmax of its scores; else its votes."""
    own = as_labels(getattr(model, "classes_", classes))
    if hasattr(model, "predict_proba"):
        return own, np.asarray(model.predict_proba(X))
    scores_pairs = _is_one_against_one(model) and len(own) > 2
    if hasattr(model, "decision_function") and not scores_pairs:
        scores = np.asarray(model.decision_function(X), dtype=float)
        if scores.ndim == 1:
            scores = np.column_stack([np.zeros(len(scores)), scores])
        if scores.shape[1] == len(own):
            return own, softmax(scores)
    return own, np.eye(len(own))[positions(as_labels(model.predict(X)), own)]


def _is_one_against_one(model: Any) -> bool:
    """Whether its decision function scores pairs of classes."""
    model = _unfrozen(model)
    values = model.get_params().values() if hasattr(model, "get_params") else []
    return any(isinstance(value, str) and value == "ovo" for value in values)


def _unfrozen(model: Any) -> Any:
    return model.estimator if isinstance(model, FrozenEstimator) else model


def is_bagged(model: Any) -> bool:
    """Whether this is a forest or a bagging model."""
    return hasattr(type(_unfrozen(model)), "estimators_samples_")


def bagged_beliefs(forest: Any, X: Any, classes: NDArray[Any], asked: Mask | None = None) -> Floats:
    """The beliefs of a forest's members, which know the classes by their positions.

    Those that the mask `asked` leaves out abstain.
    """
    features = getattr(forest, "estimators_features_", None)
    dtype = np.float32 if features is None else None
    X = check_array(X, accept_sparse="csr", dtype=dtype, ensure_all_finite=False)
    places = positions(as_labels(forest.classes_), classes)
    beliefs = np.zeros((X.shape[0], len(forest.estimators_), len(classes)))
    for i, member in enumerate(forest.estimators_):
        if asked is not None and not asked[i]:
            beliefs[:, i] = np.nan
            continue
        seen = X if features is None else X[:, features[i]]
        beliefs[:, i, places] = model_beliefs(member, seen, np.arange(len(places)))[:, 0]
    return beliefs


def out_of_bag_beliefs(forest: Any, X: Any, classes: NDArray[Any]) -> Floats:
    """Each member abstains on the rows that it was fitted on."""
    beliefs = bagged_beliefs(forest, X, classes)
    for i, rows in enumerate(forest.estimators_samples_):
        beliefs[rows, i] = np.nan
    return beliefs
